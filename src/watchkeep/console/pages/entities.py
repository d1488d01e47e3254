"""Entities: the list, and one entity with its neighbourhood, facts, memories and brief."""

from itertools import islice

from starlette.responses import RedirectResponse, Response

from watchkeep.briefs.api import Dossier
from watchkeep.console.drawing import Step, fact_timeline, lay_out
from watchkeep.console.pages.diagnose import near_entities
from watchkeep.console.pages.memory import erase
from watchkeep.console.pages.tables import drawn_table
from watchkeep.console.request import Context, Page, PageRequest
from watchkeep.core import limits
from watchkeep.episodes.models import Episode
from watchkeep.notes.reading import Note

_LISTED = 10
_MESSAGES = 200
_NAMED = 40
_PER_COLUMN = 7


def show_entities(request: PageRequest) -> Context | Response:
    graph, name = request.memory.graph, request.query("name")
    entities = graph.entities(request.query("type"), matching=name, **request.paging)
    if name and (exact := [one for one in entities if one.id == name or (len(entities) == 1 and one.name == name)]):
        return RedirectResponse(request.url("/entities", exact[0].id), 303)
    near = near_entities(request, name) if not entities else []
    return {"entities": entities, "near": near, "trouble": _trouble(request)}


def show_entity(request: PageRequest) -> Context:
    memory = request.memory
    dossier = memory.about(request.path("id"), limit=_LISTED)
    entity = dossier.entity.id
    hops = request.number("hops", 2, least=1, most=limits.WALK_HOPS)
    most = request.number("most", _PER_COLUMN, least=1, most=limits.WALK_ENTITIES)
    facts = memory.graph.facts(entity, observed=True, history=True, **request.paging)
    holding = {fact.id for fact in memory.graph.facts(entity, observed=True)}
    sides = {side: _side(request, entity, side, hops) for side in ("upstream", "downstream")}
    conversations = _conversations(request, dossier)
    graph = lay_out(entity, sides["upstream"][0], sides["downstream"][0], _trouble(request), most)
    # A CRM's ids say nothing, so around a customer the graph goes by names.
    named = [node.entity for node in graph.nodes[:_NAMED] if node.entity and conversations]
    return {
        "dossier": dossier,
        "graph": graph,
        "names": {one: memory.graph.get(one).entity.name for one in named},
        "neighbours": {side: steps for side, (steps, _) in sides.items()},
        "cut": any(cut for _, cut in sides.values()),
        "hops": hops,
        "more": min(4 * most, limits.WALK_ENTITIES),
        "facts": facts,
        "timeline": fact_timeline(facts.items, holding, dossier.at),
        "notices": memory.watch.notices(entity, limit=_LISTED),
        "episodes": _open_first(request, dossier),
        "conversations": conversations,
        "table": drawn_table(request, entity),
        "brief": memory.brief(f"What to know about {entity}", entity, budget=1500 if conversations else 700),
        "erasure": None,
    }


def _open_first(request: PageRequest, dossier: Dossier) -> list[Episode]:
    """An open episode is listed, however many have closed since it began."""
    episodes = dossier.episodes
    if dossier.left_out.get("episodes"):
        still_open = request.memory.episodes.find(
            about=dossier.entity.id, outcome="open", newest_first=True, limit=_LISTED
        )
        episodes = [*still_open, *(one for one in episodes if one.outcome)]
    return sorted(episodes, key=lambda one: one.outcome is not None)


def _conversations(request: PageRequest, dossier: Dossier) -> dict[str, list[Note]]:
    """The latest threads in which someone spoke, each with its latest message first."""
    notes = dossier.notes
    if dossier.left_out.get("notes"):
        notes = request.memory.notes(about=dossier.entity.id, limit=_MESSAGES).items
    threads: dict[str, list[Note]] = {}
    for note in notes:
        if note.thread and note.speaker:
            threads.setdefault(note.thread, []).append(note)
    return dict(islice(threads.items(), _LISTED))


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
