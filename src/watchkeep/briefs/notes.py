"""The entries for notes, write-backs and decisions."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from watchkeep.briefs.entries import Entry, Section
from watchkeep.briefs.wording import DOUBTED, Wording, remarks, sentence, show_day
from watchkeep.core.records import Record
from watchkeep.core.text import fold
from watchkeep.core.view import View
from watchkeep.graph.claims import Claim
from watchkeep.notes.reading import Appraised, appraise, claims_made, decider, occurred_at

OPEN_THREAD = "open-thread"
"""The tag of a note that says what is still to do."""

_OLD, _OVERTAKEN, _DOUBTED = 0.85, 0.7, 0.6


class _Marking(NamedTuple):
    """What a memory's standing and marks do to its entry."""

    section: Section | None = None
    """Set when it does not belong with the confirmed ones of its kind."""
    share: float = 1.0
    """Of its worth."""
    warnings: tuple[str | None, ...] = ()
    entities: tuple[int, ...] = ()
    quoted: tuple[int, ...] = ()
    """With `entities`, what the warnings name and copy from."""


_SOUND = _Marking()


def note_entries(
    view: View,
    wording: Wording,
    scores: Mapping[int, float],
    section: Section | None = None,
    at_hand: Iterable[Appraised] = (),
) -> list[Entry]:
    """`section` overrides the one that each would have by its status and tags. Those `at_hand` are not loaded again."""
    entries = []
    for memory in _load(view, wording, scores, at_hand):
        record, text, mark = memory.record, memory.record.shown(), _marking(view, wording, memory)
        details = record.json("details", {}) if record.kind == "note" else {}
        end = record.data.get("valid_to")
        ended = end is not None and end <= view.now
        said = remarks(
            show_day(occurred_at(record)),
            f"said by {details['speaker']}" if "speaker" in details else None,
            None if end is None else f"{'ended' if ended else 'until'} {show_day(end)}",
            f"the outcome was {record.data['outcome']}" if record.kind != "note" and "outcome" in record.data else None,
            *mark.warnings,
        )
        lead, named = wording.subject(record.about)
        entities = named + mark.entities
        is_work = OPEN_THREAD in details.get("tags", ()) and not ended and not memory.standing.disputed
        entries.append(
            Entry(
                section or ("work" if is_work else mark.section or ("changes" if ended else "notes")),
                mark.share * scores[record.position],
                lead + wording.excerpt(text) + said,
                (record.position,),
                entities,
                mark.quoted,
                record.kind,
                gist=(" ".join(fold(text).split()), entities[:1], ended),
                loaded=record,
            )
        )
    return entries


def decision_entries(view: View, wording: Wording, scores: Mapping[int, float]) -> list[Entry]:
    made = claims_made(view, scores)
    entries = []
    for memory in _load(view, wording, scores):
        record, claims, mark = memory.record, made[memory.record.position], _marking(view, wording, memory)
        text = " ".join(map(sentence, filter(None, (*_clauses(view, wording, record), _fate(view, claims)))))
        lead, named = wording.subject(record.about)
        entries.append(
            Entry(
                mark.section or "decisions",
                mark.share * scores[record.position],
                lead + text + remarks(show_day(occurred_at(record)), *mark.warnings),
                (record.position,),
                named + mark.entities + record.needs,
                mark.quoted + tuple(claim.position for claim in claims),
                record.kind,
            )
        )
    return entries


def _load(
    view: View, wording: Wording, positions: Collection[int], at_hand: Iterable[Appraised] = ()
) -> list[Appraised]:
    found = {memory.record.position: memory for memory in at_hand}
    if missing := [position for position in positions if position not in found]:
        found |= {memory.record.position: memory for memory in appraise(view, view.records(missing).values())}
    memories = [m for m in map(found.get, positions) if m and m.standing.live and "text" in m.record.parts]
    wording.learn_subjects([memory.record.about for memory in memories])
    return memories


def _marking(view: View, wording: Wording, memory: Appraised) -> _Marking:
    record, standing, marks = memory.record, memory.standing, memory.marks
    status = standing.status(record.confirmed)
    if status == "confirmed" and not any(marks):
        return _SOUND
    dispute, quoted = wording.dispute(standing)
    warnings = (
        None if standing.trusted(record.confirmed) else f"unconfirmed, from {view.names.text(record.author)}",
        dispute,
        f"stale: {', '.join(marks.stale[:2])}" if marks.stale else None,
        DOUBTED if marks.doubts else None,
    )
    return _Marking(
        None if status == "confirmed" else "conflicts" if status == "disputed" else "observations",
        _OLD ** bool(marks.old) * _OVERTAKEN ** bool(marks.overtaken) * _DOUBTED ** bool(marks.doubts),
        warnings,
        tuple(sorted(view.linked(record.about))) if marks.overtaken else (),
        quoted,
    )


def _clauses(view: View, wording: Wording, decision: Record) -> list[str | None]:
    approver, why, rule = (decision.shown(part) for part in ("approved_by", "why", "exception_to"))
    approval = f", approved by {wording.person(approver, decision.needs)}" if approver else ""
    return [
        wording.excerpt(decision.shown(), 0.6),
        f"Exception to: {wording.excerpt(rule, 0.3)}" if rule else None,
        f"Decided by {wording.person(decider(view, decision), decision.needs)}{approval}",
        f"Why: {wording.excerpt(why, 0.6)}" if why else None,
    ]


def _fate(view: View, claims: Sequence[Claim]) -> str | None:
    """Whether what a decision put in place still stands."""
    ends = [claim.end for claim in claims if claim.end is not None]
    if not claims or len(ends) < len(claims):
        return None
    return f"{'It expired on' if max(ends) <= view.at else 'It holds until'} {show_day(max(ends))}"
