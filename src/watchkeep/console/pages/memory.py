"""Memory: search and filter, and one record with where it came from and who was told it."""

from starlette.responses import RedirectResponse, Response

from watchkeep.console.request import PAGE_SIZE, Context, Done, Page, Visit, separated
from watchkeep.core.errors import InvalidInput, NotFound
from watchkeep.core.text import plural
from watchkeep.upkeep.history import HistoryEntry

_DEEPEST_HIT = 900
_VERSIONS = 5
_OWN_PAGE = {"notice": "/notices", "bundle": "/ledger"}
# These are evidence of what the store did, on which `annotate` takes no verdict.
_EVIDENCE = frozenset({"name", "call", "drop", "key", "setting", "annotation", "bundle", "delivery", "custody"})


def show_memory(visit: Visit) -> Context:
    # Counting a large store takes longer than searching it, so only the opening page has the counts.
    counted = visit.may("status") and not (visit.query("q") or visit.query("cursor") or _filters(visit))
    status = visit.optional("the counts", visit.memory.status) if counted else None
    counts = status.sections.get("memories") if status else None
    try:
        found = _search(visit) if visit.query("q") else _browse(visit)
    except (InvalidInput, NotFound) as error:
        found = {"rows": [], "listing": None, "error": str(error)}
    return {"counts": counts, "filtered": _filters(visit) or visit.query("kind"), "next_start": None, **found}


def _filters(visit: Visit) -> Context:
    return {name: value for name in ("about", "status", "source", "author") if (value := visit.query(name))}


def _search(visit: Visit) -> Context:
    start = visit.number("start", 0, most=_DEEPEST_HIT)
    end = start + PAGE_SIZE
    found = visit.memory.recall(visit.query("q"), kind=visit.query("kind") or (), limit=end + 1, **_filters(visit))
    more = len(found.hits) > end and end <= _DEEPEST_HIT
    return {"found": found, "rows": found.hits[start:end], "listing": None, "next_start": end if more else None}


def _browse(visit: Visit) -> Context:
    memory, filters, kind = visit.memory, _filters(visit), visit.query("kind") or "note"
    listing: object
    if kind == "note":
        listing = memory.notes(**filters, **visit.paging)
    elif kind not in ("decision", "episode") or filters.keys() - {"about"}:
        raise InvalidInput(
            "with no words to search for, notes take every filter, and decisions and episodes only About"
        )
    elif kind == "decision":
        listing = memory.decisions(**filters, **visit.paging)
    else:
        listing = memory.episodes.find(newest_first=True, **filters, **visit.paging)
    return {"rows": listing, "listing": listing}


def follow_citation(visit: Visit) -> Response:
    record = visit.memory.why(visit.path("id")).record
    return RedirectResponse(visit.url(_OWN_PAGE.get(record.kind, "/memory"), record.id), 303)


def show_record(visit: Visit) -> Context:
    memory, why = visit.memory, visit.memory.why(visit.path("id"))
    record = why.record
    history = memory.history(record.id, limit=4 * PAGE_SIZE)
    return {
        "why": why,
        "record": record,
        "judged": record.kind not in _EVIDENCE,
        "note": memory.note(record.id) if record.kind == "note" else None,
        "account": _account(visit) if record.kind == "episode" else None,
        "decision": _decision(visit, record.about) if record.kind == "decision" else None,
        "history": history,
        "told": memory.ledger.told(record.id, **visit.paging) if visit.may("ledger.told") else None,
        "told_before": _told_earlier_versions(visit, record, history.items),
        "erasure": None,
    }


def _told_earlier_versions(
    visit: Visit, record: HistoryEntry, history: list[HistoryEntry]
) -> list[tuple[HistoryEntry, object]]:
    """After a correction, those who matter are the ones who were told the old words."""
    if not visit.may("ledger.told"):
        return []
    earlier = [one for one in history if one.kind == record.kind and one.position < record.position]
    told = [(one, visit.memory.ledger.told(one.id, limit=5)) for one in reversed(earlier[-_VERSIONS:])]
    return [(version, deliveries) for version, deliveries in told if deliveries]


def _account(visit: Visit) -> object:
    """None once the episode has been retracted, when only its entry is left to show."""
    try:
        return visit.memory.episodes.get(visit.path("id"))
    except NotFound:
        return None


def _decision(visit: Visit, about: list[str]) -> object:
    return next((one for one in visit.memory.decisions(about[:1]) if one.id == visit.path("id")), None)


def remember(visit: Visit) -> Done:
    about = separated(visit.posted("about"))
    note = visit.live.remember(visit.posted("text") or "", about=about, **visit.fields("key", "valid_to", "domain"))
    copies = f" It is a near copy of {', '.join(copy.id for copy in note.similar)}." if note.similar else ""
    if note.queued:
        return Done("The server is down, so the note waits in the outbox.")
    return Done(f"Remembered.{copies}", note, visit.url("/memory", note.id))


def edit(visit: Visit) -> Done:
    note = visit.live.edit(visit.path("id"), visit.posted("text") or "", **visit.fields("seen"))
    return Done("Saved as a new version. The old one stays in its history.", note, visit.url("/memory", note.id))


def annotate(visit: Visit) -> Done:
    verdict = visit.live.annotate(visit.path("id"), visit.posted("verdict"), **visit.fields("reason", "seen"))
    marked = f" {plural(len(verdict.derived), 'memory', 'memories')} resting on it marked." if verdict.derived else ""
    told = f" {plural(len(verdict.told), 'agent')} had been told it." if verdict.told else ""
    return Done(f"{verdict.verdict.capitalize()}.{marked}{told}", verdict)


def erase(visit: Visit) -> Done | Context:
    """A dry run, until the list of what would go has been seen and agreed to."""
    agreed, reason = bool(visit.posted("agreed")), visit.posted("reason") or ""
    derived = bool(visit.posted("with_derived"))
    erasure = visit.live.erase(visit.path("id"), reason=reason, dry_run=not agreed, with_derived=derived)
    if not agreed:
        return {"erasure": erasure}
    said = "; ".join([f"Erased {plural(len(erasure.erased), 'record')}", *erasure.degraded])
    return Done(f"{said}.", erasure, visit.url("/memory"))


PAGES = [
    Page("/memory", "memory.html", show_memory, [remember]),
    Page("/memory/{id}", "record.html", show_record, [edit, annotate, erase]),
    Page("/records/{id}", "record.html", follow_citation),
]
