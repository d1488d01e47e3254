"""Printing decisions and all that is known about an entity."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

from watchkeep.cli.run import Columns, Run, cell
from watchkeep.core.text import clip
from watchkeep.core.time import show_time

if TYPE_CHECKING:
    from watchkeep.briefs.dossier import Dossier
    from watchkeep.core.results import Listing
    from watchkeep.graph.facts import Fact
    from watchkeep.notes.reading import Decision

T = TypeVar("T")

_FACTS: "Columns[Fact]" = {
    "id": lambda fact: fact.id,
    "fact": lambda fact: f"{fact.subject} {fact.predicate} {fact.said()}",
    "from": lambda fact: fact.valid_from,
    "to": lambda fact: fact.valid_to,
    "warning": lambda fact: ["disputed"] * (fact.status == "disputed") + ["in conflict"] * fact.conflict,
}


def show_each(run: Run, listing: "Listing[T]", show: Callable[[T], None], *, empty: str) -> None:
    """For items that are too long for a table's row."""

    def render() -> None:
        for place, item in enumerate(listing):
            if place:
                run.say()
            show(item)
        if listing.cursor:
            run.warn("there are more; raise --limit to see them")

    run.show(listing, render if listing.items else empty)


def show_decision(run: Run, decision: "Decision") -> None:
    status = "" if decision.status == "confirmed" else f"  ({decision.status})"
    run.say(f"{decision.id}  {show_time(decision.occurred_at)}  {cell(decision.text)}{status}", style="bold")
    made = [
        f"{fact.subject} {fact.predicate} {fact.said()}"
        f"{f' until {show_time(fact.valid_to)}' if fact.valid_to else ''} [{fact.id}]"
        for fact in decision.facts
    ]
    shown = ("about", "decided_by", "approved_by", "why", "exception_to", "evidence", "bundle")
    run.fields({f"  {name.replace('_', ' ')}": getattr(decision, name) for name in shown} | {"  made": made})


def show_dossier(run: Run, dossier: "Dossier") -> None:
    entity = dossier.entity
    run.say(entity.id, style="bold")
    own = entity.model_dump(include={"name", "aliases", "domain", "criticality"}) | {"retired": entity.retired_at}
    imported = {cell(name): clip(cell(value), 200) for name, value in dossier.attributes.items()}
    run.fields(imported | own | {"linked": dossier.linked, "owner": dossier.owner})
    tables: dict[str, Columns[Any]] = {
        "facts": _FACTS,
        "ended": _FACTS,
        "notes": {
            "id": lambda note: note.id,
            "when": lambda note: note.occurred_at,
            "text": lambda note: clip(note.text, 300),
            "author": lambda note: note.author,
            "warning": lambda note: [note.status] * (note.status != "confirmed") + note.stale + note.doubts,
        },
        "decisions": {
            "id": lambda decision: decision.id,
            "when": lambda decision: decision.occurred_at,
            "text": lambda decision: clip(decision.text, 300),
            "approved by": lambda decision: decision.approved_by,
            "warning": lambda decision: decision.status != "confirmed" and decision.status,
        },
        "episodes": {
            "id": lambda episode: episode.id,
            "when": lambda episode: episode.occurred_at,
            "kind": lambda episode: episode.kind,
            "summary": lambda episode: clip(episode.summary, 200),
            "outcome": lambda episode: episode.outcome or "open",
            "cause": lambda episode: episode.cause and clip(str(episode.cause), 100),
        },
        "changes": {
            "id": lambda change: change.id,
            "when": lambda change: change.occurred_at,
            "kind": lambda change: change.kind,
            "summary": lambda change: change.summary,
        },
        "observations": _FACTS,
    }
    for name, columns in tables.items():
        if rows := getattr(dossier, name):
            more = f" ({dossier.left_out[name]:,} more; raise --limit)" if name in dossier.left_out else ""
            run.say(f"\n{name.capitalize()}{more}", style="bold")
            run.table(rows, columns)
