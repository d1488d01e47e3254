"""Entities: the list, and one entity with its neighbourhood, facts, memories and brief."""

from starlette.responses import RedirectResponse, Response

from watchkeep.console.drawing import Step, fact_timeline, lay_out
from watchkeep.console.pages.memory import erase
from watchkeep.console.request import Context, Page, PageRequest
from watchkeep.core import limits
from watchkeep.core.errors import InvalidInput, NotFound

_LISTED = 10
_PER_COLUMN = 7


def show_entities(request: PageRequest) -> Context | Response:
    context: Context = {}
    if name := request.query("name"):
        try:
            return RedirectResponse(request.url("/entities", request.memory.graph.get(name).entity.id), 303)
        except (NotFound, InvalidInput) as error:
            context["error"] = str(error)
    entities = request.memory.graph.entities(request.query("type"), **request.paging)
    return context | {"entities": entities, "trouble": _trouble(request)}


def show_entity(request: PageRequest) -> Context:
    memory = request.memory
    dossier = memory.about(request.path("id"), limit=_LISTED)
    entity = dossier.entity.id
    hops = request.number("hops", 2, least=1, most=limits.WALK_HOPS)
    most = request.number("most", _PER_COLUMN, least=1, most=limits.WALK_ENTITIES)
    facts = memory.graph.facts(entity, observed=True, history=True, **request.paging)
    holding = {fact.id for fact in memory.graph.facts(entity, observed=True)}
    sides = {side: _side(request, entity, side, hops) for side in ("upstream", "downstream")}
    return {
        "dossier": dossier,
        "graph": lay_out(entity, sides["upstream"][0], sides["downstream"][0], _trouble(request), most),
        "cut": any(cut for _, cut in sides.values()),
        "hops": hops,
        "more": min(4 * most, limits.WALK_ENTITIES),
        "facts": facts,
        "timeline": fact_timeline(facts.items, holding, dossier.at),
        "notices": memory.watch.notices(entity, limit=_LISTED),
        "brief": memory.brief(f"What to know about {entity}", entity, budget=700),
        "erasure": None,
    }


def _side(request: PageRequest, entity: str, side: str, hops: int) -> tuple[list[Step], bool]:
    """Every relation for the first hop, and lineage beyond it; and whether there was too much to fetch."""
    graph, upstream = request.memory.graph, side == "upstream"
    walk = graph.walk(entity, direction="upstream" if upstream else "downstream", hops=hops)
    facts = graph.facts(entity if upstream else None, object=None if upstream else entity, limit=limits.WALK_ENTITIES)
    steps = {one.entity: Step(one.entity, one.hops, one.through, one.predicate) for one in walk}
    for fact in facts:
        if (other := fact.object if upstream else fact.subject) and other != entity:
            steps.setdefault(other, Step(other, 1, entity, fact.predicate))
    return list(steps.values()), bool(facts.cursor) or len(walk) >= limits.WALK_ENTITIES


def _trouble(request: PageRequest) -> dict[str, str]:
    notices = request.memory.watch.notices()
    victims = {victim: "victim" for notice in notices for victim in notice.victims}
    return victims | {notice.entity: "origin" for notice in notices if notice.entity}


PAGES = [
    Page("/entities", "entities.html", show_entities),
    Page("/entities/{id:path}", "entity.html", show_entity, [erase]),
]
