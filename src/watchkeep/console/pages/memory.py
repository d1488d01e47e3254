"""Memory: search, one record with where it came from and who was told it, and the review queue."""

from collections import Counter
from contextlib import suppress
from functools import partial

from starlette.responses import RedirectResponse, Response

from watchkeep.console.pages.diagnose import correct, near_entities
from watchkeep.console.request import PAGE_SIZE, Context, Done, Page, PageRequest, separated
from watchkeep.core.errors import InvalidInput, NotFound
from watchkeep.core.records import kinds_where
from watchkeep.core.text import plural
from watchkeep.notes.reading import Note
from watchkeep.review.queue import ReviewedRecord
from watchkeep.upkeep.history import HistoryEntry

_DEEPEST_HIT = 900
_VERSIONS = 5
_ERASED_SHOWN = 50
_OWN_PAGE = {"notice": "/notices", "bundle": "/ledger"}


def show_memory(request: PageRequest) -> Context:
    # Counting a large store takes longer than searching it, so only the opening page has the counts.
    counted = request.may("status") and not (request.query("q") or request.query("cursor") or _filters(request))
    status = request.optional("the counts", request.memory.status) if counted else None
    counts = status.sections.get("memories") if status else None
    try:
        found = _search(request) if request.query("q") else _browse(request)
    except (InvalidInput, NotFound) as error:
        found = {
            "rows": [],
            "listing": None,
            "error": str(error),
            "near": near_entities(request, request.query("about")),
        }
    return {
        "counts": counts,
        "filtered": _filters(request) or request.query("kind"),
        "next_start": None,
        "entities": None,
        **found,
    }


def _filters(request: PageRequest) -> Context:
    return {name: value for name in ("about", "status", "source", "author", "thread") if (value := request.query(name))}


def _search(request: PageRequest) -> Context:
    start = request.number("start", 0, most=_DEEPEST_HIT)
    end = start + PAGE_SIZE
    found = request.memory.recall(
        request.query("q"), kind=request.query("kind") or (), limit=end + 1, **_filters(request)
    )
    more = len(found.hits) > end and end <= _DEEPEST_HIT
    named = partial(request.memory.graph.entities, matching=request.query("q"), limit=6)
    return {
        "found": found,
        "rows": found.hits[start:end],
        "listing": None,
        "next_start": end if more else None,
        "entities": None if start else request.optional("the entities", named),
    }


def _browse(request: PageRequest) -> Context:
    memory, filters, kind = request.memory, _filters(request), request.query("kind") or "note"
    listing: object
    if kind == "note":
        listing = memory.notes(**filters, **request.paging)
    elif kind not in ("decision", "episode") or filters.keys() - {"about"}:
        raise InvalidInput(
            "with no words to search for, notes take every filter, and decisions and episodes only About"
        )
    elif kind == "decision":
        listing = memory.decisions(**filters, **request.paging)
    else:
        listing = memory.episodes.find(newest_first=True, **filters, **request.paging)
    return {"rows": listing, "listing": listing}


def follow_citation(request: PageRequest) -> Response:
    record = request.memory.why(request.path("id")).record
    return RedirectResponse(request.url(_OWN_PAGE.get(record.kind, "/memory"), record.id), 303)


def show_record(request: PageRequest) -> Context:
    memory, why = request.memory, request.memory.why(request.path("id"))
    record = why.record
    history = memory.history(record.id, limit=4 * PAGE_SIZE)
    note = memory.note(record.id) if record.kind == "note" else None
    return {
        "why": why,
        "record": record,
        "judged": record.kind in kinds_where(lambda policy: policy.takes_verdicts),
        "note": note,
        "latest": note and _latest_version(request, note),
        "account": _account(request) if record.kind == "episode" else None,
        "decision": _decision(request, record.about) if record.kind == "decision" else None,
        "history": history,
        "told": memory.ledger.told(record.id, **request.paging) if request.may("ledger.told") else None,
        "told_before": _told_earlier_versions(request, record, history.items),
        "erasure": None,
    }


def _latest_version(request: PageRequest, note: Note) -> Note:
    with suppress(NotFound):
        while note.replaced_by:
            note = request.memory.note(note.replaced_by)
    return note


def _told_earlier_versions(
    request: PageRequest, record: HistoryEntry, history: list[HistoryEntry]
) -> list[tuple[HistoryEntry, object]]:
    """After a correction, those who matter are the ones who were told the old words."""
    if not request.may("ledger.told"):
        return []
    earlier = [one for one in history if one.kind == record.kind and one.position < record.position]
    told = [(one, request.memory.ledger.told(one.id, limit=5)) for one in reversed(earlier[-_VERSIONS:])]
    return [(version, deliveries) for version, deliveries in told if deliveries]


def _account(request: PageRequest) -> object:
    """None once the episode has been retracted, when only its entry is left to show."""
    try:
        return request.memory.episodes.get(request.path("id"))
    except NotFound:
        return None


def _decision(request: PageRequest, about: list[str]) -> object:
    return next((one for one in request.memory.decisions(about[:1]) if one.id == request.path("id")), None)


def remember(request: PageRequest) -> Done:
    request.ask_about_new_entities("about")
    about = separated(request.posted("about"))
    note = request.live.remember(
        request.posted("text") or "", about=about, **request.fields("key", "valid_to", "domain")
    )
    copies = f" It is a near copy of {', '.join(copy.id for copy in note.similar)}." if note.similar else ""
    if note.queued:
        return Done("The server is down, so the note waits in the outbox.")
    return Done(f"Remembered.{copies}", note, request.url("/memory", note.id))


def edit(request: PageRequest) -> Done:
    version = request.posted("version") or request.path("id")
    note = request.live.edit(version, request.posted("text") or "", **request.fields("seen"))
    if note.id == version:
        return Done("The text is the same, so nothing was changed.", tone="warn")
    return Done("Saved as a new version. The old one stays in its history.", note, request.url("/memory", note.id))


def annotate(request: PageRequest) -> Done:
    verdict = request.live.annotate(request.path("id"), request.posted("verdict"), **request.fields("reason", "seen"))
    marked = f" {plural(len(verdict.derived), 'memory', 'memories')} resting on it marked." if verdict.derived else ""
    told = f" {plural(len(verdict.told), 'agent')} had been told it." if verdict.told else ""
    return Done(f"{verdict.verdict.capitalize()}.{marked}{told}", verdict)


def erase(request: PageRequest) -> Done | Context:
    """A dry run, until the list of what would go has been seen and agreed to."""
    agreed, reason = bool(request.posted("agreed")), request.posted("reason") or ""
    derived = bool(request.posted("with_derived"))
    erasure = request.live.erase(request.path("id"), reason=reason, dry_run=not agreed, with_derived=derived)
    if not agreed:
        listed = [one.id for one in erasure.erased[:_ERASED_SHOWN]] + [one.id for one in erasure.kept[:_ERASED_SHOWN]]
        return {"erasure": erasure, "texts": {record: _text_of(request, record) for record in listed}}
    said = "; ".join([f"Erased {plural(len(erasure.erased), 'record')}", *erasure.degraded])
    return Done(f"{said}.", erasure, request.url("/memory"), "warn" if erasure.degraded else "good")


def _text_of(request: PageRequest, record: str) -> str:
    try:
        return request.live.why(record).record.text
    except NotFound:
        return ""


def show_review(request: PageRequest) -> Context:
    queue = request.memory.review(request.query("kind"), about=request.query("about") or (), **request.paging)
    namesakes = {entity for item in queue for entity in item.choices}
    return {
        "queue": queue,
        "meant": {entity: _told_apart(request, entity) for entity in namesakes},
        "said": {record.id: _by_name(request, record) for item in queue for record in item.records},
    }


def _by_name(request: PageRequest, record: ReviewedRecord) -> str:
    """A fact is written with ids, and those of a CRM say nothing."""
    text = record.text
    for entity in record.about if record.kind == "fact" else ():
        with suppress(NotFound):
            if (name := request.memory.graph.get(entity).entity.name) not in entity:
                text = f" {text} ".replace(f" {entity} ", f" {name} ", 1).strip()
    return text


def _told_apart(request: PageRequest, entity: str) -> str:
    """Namesakes differ in what they belong to, such as their firms."""
    graph = request.memory.graph
    others = [graph.get(fact.object).entity.name for fact in graph.facts(entity, limit=10) if fact.object]
    return f"{entity} ({', '.join(dict.fromkeys(others[:2]))})" if others else entity


def explain(request: PageRequest) -> Done:
    """A form of its own, so that a refusal finds its way back to these fields."""
    request.ask_about_new_entities("entity")
    return settle(request)


def settle(request: PageRequest) -> Done:
    record = request.posted("record") or request.posted("item")
    settled = request.live.settle(record, request.posted("action"), **request.fields("entity", "fault", "fix", "seen"))
    changes = [f"{plural(count, 'record')} {became}" for became, count in Counter(settled.changes.values()).items()]
    told = settled.spread.told if settled.spread else []
    warning = f" It had been told to {', '.join(one.agent for one in told)}." if told else ""
    return Done(f"Settled {record}: {', '.join(changes) or 'nothing had to change'}.{warning}", settled)


PAGES = [
    Page("/memory", "memory.html", show_memory, [remember]),
    Page("/memory/{id}", "record.html", show_record, [edit, annotate, correct, erase]),
    Page("/records/{id}", "record.html", follow_citation),
    Page("/review", "review.html", show_review, [settle, explain]),
]
