"""Facts in words: one line for an entity, with what contradicts a fact beside it."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from watchkeep.briefs.boundary import type_of
from watchkeep.briefs.entries import DOUBTED, Entry, Section, Wording, remarks, show_day
from watchkeep.briefs.piles import Pile
from watchkeep.briefs.stages import trait_of
from watchkeep.briefs.traversal import Neighbourhood
from watchkeep.core.records import encode_json
from watchkeep.core.text import clip, plural
from watchkeep.core.view import View
from watchkeep.graph.claims import Claim
from watchkeep.graph.people import EMPLOYER, LEAVER_FLAGS, LEFT, ROLES
from watchkeep.graph.records import DEPENDS_ON, FactRecord
from watchkeep.notes.candidates import Candidate as Reported
from watchkeep.notes.staleness import marks

# Imported cells that are shown only where the task asks for them, or room is left.
_MINOR = re.compile(
    r"mail|phone|mobile|fax|address|street|city|postal|zip|country|website|domain|url|(first|last)_?name|salutation"
    r"|(^|_)id$|number$|modif|sync|stamp|updated|viewed|referenced|fiscal|source|record_?type"
)
_MAJOR = re.compile(r"amount|value|price|discount|close|renew|end|expir|due|next|risk|health|description|owned_by")
_BRIEF_CELLS, _MOST_CELLS = 7, 24
_VALUE_SHARE, _BRIEF_VALUE_SHARE = 0.5, 0.1


class FactGroup(NamedTuple):
    """The facts of one line: those of an entity, or several that are in conflict."""

    section: Section
    sort: str
    holder: int
    claims: tuple[Claim, ...]
    doubters: tuple[tuple[int, Claim], ...] = ()
    """Observed facts, each after the position of the confirmed one whose place it claims."""


class FactLines:
    def __init__(self, view: View, around: Neighbourhood, wording: Wording, reports: Mapping[int, Reported]) -> None:
        """`reports` has, by fact, the unconfirmed statement that contradicts it."""
        self._view, self._around, self._wording, self._reports = view, around, wording, reports
        self._gone = around.gone
        self._records: dict[int, FactRecord] = {}
        self._doubted: set[int] = set()

    def entries(self, scores: Mapping[FactGroup, float]) -> list[Entry]:
        view = self._view
        shown = [claim for group in scores for claim in (*group.claims, *(claim for _, claim in group.doubters))]
        edges = view.cores(claim.position for claim in shown if claim.object)
        values = [claim.position for claim in shown if claim.object is None]
        # An edge that cites no evidence needs no more than its claim.
        records = view.load(FactRecord, values + [position for position, edge in edges.items() if edge.derived_from])
        self._records |= records
        if derived := [record for record in records.values() if record.derived_from]:
            self._doubted |= {position for position, found in marks(view, derived).items() if found.doubts}
        self._wording.learn([entity for claim in shown for entity in _ends(claim)])
        return [self._entry(group, score) for group, score in scores.items()]

    def _entry(self, group: FactGroup, score: float) -> Entry:
        first = group.claims[0]
        if group.section == "conflicts" and len(group.claims) > 1:
            versions = [self._said(claim) + remarks(self._source(claim), _doubt(claim)) for claim in group.claims]
            text = f"{self._wording.name(first.subject)} {first.predicate} is in conflict: {' or '.join(versions)}"
            ends = tuple(entity for claim in group.claims for entity in _ends(claim))
            return Entry("conflicts", score, text, tuple(c.position for c in group.claims), ends, sort=group.sort)
        cells = sorted(self._worth_saying(group), key=self._rank)
        needed = [cell for cell in cells if self._rank(cell) < 2]
        brief = needed + [cell for cell in cells if self._rank(cell) == 2][: max(_BRIEF_CELLS - len(needed), 0)]
        full = self._line(group, score, cells[: max(_MOST_CELLS, len(brief))], _VALUE_SHARE)
        short = self._line(group, score, brief or cells[:1], _BRIEF_VALUE_SHARE) if cells[0].origin else full
        return full if short.text == full.text else short._replace(fuller=full)

    def _worth_saying(self, group: FactGroup) -> list[Claim]:
        """Each once. That a contact belongs to the account in the title goes without saying."""
        cells = list({self._meaning(claim): claim for claim in reversed(group.claims)}.values())[::-1]
        if group.holder in self._gone:
            # A table that goes on describing someone who left is no longer about this customer.
            cells = [c for c in cells if c.object or c.predicate in (*ROLES, LEFT) or not c.origin] or cells
            return [cell for cell in cells if not self._tells_of_leaving(cell)] or cells
        anchors = self._around.anchors
        implied = [c for c in cells if c.origin and [c.object] == anchors and c.predicate in EMPLOYER and not c.end]
        return [cell for cell in cells if cell not in implied] or cells

    def _tells_of_leaving(self, claim: Claim) -> bool:
        ended_tie = claim.predicate in EMPLOYER and [claim.object] == self._around.anchors
        return claim.subject in self._gone and (claim.predicate in (LEFT, *LEAVER_FLAGS) or ended_tie)

    def _rank(self, claim: Claim) -> int:
        """0 and 1 are always shown, 2 up to a limit, and 3 where room is left."""
        value = None if claim.object else self._records[claim.position].value
        if trait_of(claim.predicate, value) is not None and value is not False:
            return 0
        if not claim.origin or claim.position in self._reports or self._wording.overlap(claim.predicate):
            return 1
        if _MINOR.search(claim.predicate) or isinstance(value, bool):
            return 3
        return 1 if _MAJOR.search(claim.predicate) else 2

    def _line(self, group: FactGroup, score: float, cells: Sequence[Claim], share: float) -> Entry:
        view, wording, holder = self._view, self._wording, group.holder
        doubters = {
            cell.position: [claim for position, claim in group.doubters if position == cell.position] for cell in cells
        }
        reports = [self._reports[cell.position] for cell in cells if cell.position in self._reports]
        reports = list({report.fact.position: report for report in reports}.values())
        *most, last = [self._cell(cell, holder, doubters[cell.position], share) for cell in cells]
        said = "; ".join([*(cell.removesuffix(".") for cell in most), last])
        name = wording.name(holder)
        if wording.is_bare(holder) and holder not in self._around.anchors:
            name += f" ({type_of(view, holder)})"
        if holder in self._gone and group.section == "changes":
            when = self._gone[holder]
            flagged = any(claim.predicate in LEAVER_FLAGS and claim.start == when for claim in group.claims)
            text = f"{name} {'had left by' if flagged else 'left on'} {show_day(when)}"
            text += "" if all(map(self._tells_of_leaving, cells)) else f"; formerly {said}"
        else:
            text = f"{name}{':' if len(cells) > 1 or cells[0].subject != holder or name[-1] == ')' else ''} {said}"
        for report in reports:
            text += f". Unconfirmed: {self._report(report)}"
        shown = [claim for cell in cells for claim in (cell, *doubters[cell.position])]
        shown += [claim for claim in group.claims if self._tells_of_leaving(claim) and claim not in shown]
        return Entry(
            group.section,
            score,
            text,
            cited=(*(claim.position for claim in shown), *(report.fact.position for report in reports)),
            entities=(holder, *(entity for claim in shown for entity in _ends(claim))),
            quoted=tuple(report.message.position for report in reports),
            sort=group.sort,
            meaning=(*map(self._meaning, cells), group.section == "conflicts"),
        )

    def _cell(self, claim: Claim, holder: int, doubters: Sequence[Claim], share: float) -> str:
        thing = self._around.stands_for.get
        if claim.object and thing(claim.subject, claim.subject) != thing(holder, holder):
            said = f"{self._wording.name(claim.subject)} {claim.predicate} it"
        else:
            said = f"{claim.predicate} {self._said(claim, share)}"
        others = [f"{self._said(one)}, {self._source(one)}" for one in doubters if self._said(one) != self._said(claim)]
        return said + remarks(
            self._window(claim),
            f"left {show_day(self._gone[claim.object])}" if claim.object in self._gone.keys() - {holder} else None,
            _doubt(claim),
            None if claim.status == "confirmed" else self._source(claim),
            DOUBTED if claim.position in self._doubted else None,
            "contradicted" if claim.position in self._reports else None,
            *(f"contradicted, unconfirmed: {other}" for other in others),
        )

    def _report(self, report: Reported) -> str:
        left = "has left. " if report.fact.predicate == LEFT else ""
        return f"{left}“{self._wording.excerpt(report.quote, 0.15)}” ({self._wording.said_by(report.message)})"

    def _said(self, claim: Claim, share: float = _VALUE_SHARE) -> str:
        if claim.object:
            return self._wording.name(claim.object)
        value = self._records[claim.position].value
        return self._wording.excerpt(value if isinstance(value, str) else encode_json(value), share)

    def _meaning(self, claim: Claim) -> object:
        thing = self._around.stands_for.get
        value = thing(claim.object, claim.object) if claim.object else self._records[claim.position].part("value")
        ended = None if claim.covers(self._view.at) else claim.end
        return thing(claim.subject, claim.subject), claim.predicate, value, ended

    def _window(self, claim: Claim) -> str | None:
        start = show_day(claim.start)
        if claim.end is None:
            # An import's facts mostly date from the import itself, which says nothing about them.
            dated = claim.origin is None and claim.predicate != DEPENDS_ON
            return f"since {start}" if dated and self._gone.keys().isdisjoint(_ends(claim)) else None
        if claim.end > self._view.at:
            return f"from {start} until {show_day(claim.end)}"
        if claim.subject in self._gone and claim.end >= self._gone[claim.subject]:
            return None
        return f"{'expired' if claim.exception else 'ended'} {show_day(claim.end)}, held from {start}"

    def _source(self, claim: Claim) -> str:
        return f"from {self._view.names.text(claim.origin or claim.author)}"


def pile_entry(around: Neighbourhood, wording: Wording, pile: Pile) -> Entry:
    """It cites, for each group of alike records, the fact that ties its latest to the hub."""
    wording.learn(entity for _, entity, _ in pile.samples)
    lead, named = wording.subject((pile.hub,))
    many = "at least " * pile.cut + plural(pile.size, f"{pile.state} {pile.type}".strip())
    days = " to ".join(f"{day // 10_000}-{day // 100 % 100:02}-{day % 100:02}" for day in pile.days)
    likes = ", ".join(f"{count:,} like “{clip(wording.called(entity), 50)}”" for count, entity, _ in pile.samples)
    return Entry(
        "facts",
        around.weight([pile.hub]) * (0.6 if pile.state == "closed" else 0.8),
        f"{lead}{many}{remarks(days)}: {likes}",
        entities=(*named, *(entity for _, entity, _ in pile.samples)),
        sort="pile",
        context=tuple(edge.position for _, _, edge in pile.samples),
    )


def _doubt(claim: Claim) -> str | None:
    return {"observed": "unconfirmed", "disputed": "disputed"}.get(claim.status)


def _ends(claim: Claim) -> tuple[int, ...]:
    return (claim.subject, claim.object) if claim.object else (claim.subject,)
