"""What has happened to the records that a bundle cites, since it was put together."""

from collections.abc import Iterator
from typing import Literal

from watchkeep.core.ids import record_id
from watchkeep.core.records import Record
from watchkeep.core.results import Model
from watchkeep.core.view import View
from watchkeep.episodes.reading import load_episodes
from watchkeep.graph import claims
from watchkeep.missions.bundles import line_parts

Became = Literal[
    "disputed", "retracted", "replaced", "confirmed", "ended", "closed", "reclassified", "erased", "expired"
]


class Change(Model):
    record: str
    became: Became
    line: str
    """The bundle's line that cites it."""
    reason: str | None = None
    successor: str | None = None
    """The record that took its place."""


def changes_since(view: View, bundle: Record) -> list[Change]:
    then = view.shifted(at=bundle.data["briefed_at"], position=bundle.data["known_at"])
    lines = {
        source: bundle.shown(part) for part in reversed(line_parts(bundle)) for source in bundle.quotes.get(part, ())
    }
    cited = view.records(bundle.derived_from)
    found = {
        **dict(_episodes(view, then, cited)),
        **dict(_facts(view, then, cited)),
        **dict(_verdicts(view, then, cited)),
    }
    return [
        Change.model_validate({"record": record_id(position), "line": lines.get(position, ""), **found[position]})
        for position in cited
        if position in found
    ]


def _verdicts(view: View, then: View, cited: dict[int, Record]) -> Iterator[tuple[int, dict[str, str | None]]]:
    for position, standing in view.standings(cited).items():
        gone = cited[position].dropped
        if cause := gone.get("text") or gone.get("value"):
            yield position, {"became": cause}
        elif standing.annotation and standing.annotation > then.position:
            visible = view.records(filter(None, (standing.annotation, standing.successor)))
            annotation, successor = visible.get(standing.annotation), visible.get(standing.successor or 0)
            yield (
                position,
                {
                    "became": standing.verdict,
                    "reason": annotation.text if annotation else None,
                    "successor": successor.id if successor else None,
                },
            )


def _facts(view: View, then: View, cited: dict[int, Record]) -> Iterator[tuple[int, dict[str, str | None]]]:
    facts = [record for record in cited.values() if record.kind == "fact"]
    subjects, predicates = {fact.about[0] for fact in facts}, {fact.data["predicate"] for fact in facts}
    held, holds = (
        {claim.position for claim in claims.holding(when, subjects=subjects, predicates=predicates, observed=True)}
        for when in (then, view)
    )
    return ((position, {"became": "ended"}) for position in held - holds)


def _episodes(view: View, then: View, cited: dict[int, Record]) -> Iterator[tuple[int, dict[str, str | None]]]:
    positions = [position for position, record in cited.items() if record.kind == "episode"]
    before = load_episodes(then, positions)
    for position, now in load_episodes(view, before).items():
        if now.outcome != before[position].outcome:
            yield position, {"became": "closed", "reason": now.outcome}
        elif (now.cause, now.fix) != (before[position].cause, before[position].fix):
            yield position, {"became": "reclassified", "reason": str(now.cause) if now.cause else None}
