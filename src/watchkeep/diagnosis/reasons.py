"""The critic's work in words and values: what speaks for a cause, why a rival is out, and what to check next."""

from collections.abc import Callable

import numpy as np

from watchkeep.core.text import clip, inline, plural
from watchkeep.diagnosis import tuning
from watchkeep.diagnosis.backing import FIRING
from watchkeep.diagnosis.cases import Case, Fingerprint, Grid, Ints, Kind, Label, Live, lay_out, show_entry, show_number
from watchkeep.diagnosis.critic import Contender, Separator, Separators, tally
from watchkeep.diagnosis.discriminators import Reading
from watchkeep.diagnosis.line_matching import Sign
from watchkeep.diagnosis.ranking import Ranking
from watchkeep.diagnosis.results import Contrast
from watchkeep.diagnosis.unusual import Mark, excerpt, quote
from watchkeep.episodes.models import Episode

MOST_CONTRASTS = 4
MOST_REASONS = 2


def name(label: Label | None) -> str:
    if label is None:
        return "a cause with no name"
    return inline(" on ".join(filter(None, (label.fault, label.entity))))


class Reasons:
    def __init__(self, live: Live, ranking: Ranking) -> None:
        self._live = live
        self._ranking = ranking
        self._lead = ranking.contenders[0]
        self._spans: dict[tuple[int, int], str] = {}

    def contrasts(self, rival: Contender) -> list[Contrast]:
        by_lines = [_line_contrast(sign, leading=True) for sign in rival.lacks[:MOST_REASONS]]
        by_lines += [
            _line_contrast(sign, leading=False) for sign in rival.signs[:MOST_REASONS] if rival is not self._lead
        ]
        return [*by_lines, *(self._contrast(one, rival) for one in rival.separators[:MOST_CONTRASTS])][:MOST_CONTRASTS]

    def evidence(self, contender: Contender) -> list[str]:
        written = [
            f"{_clause(text, reading)} {reading.outcome}: {inline(reading.seen)}"
            for text, reading in _readings(contender)
            if reading.weight
        ]
        lines = dict.fromkeys(
            f"{sign.entity} {quote(sign.live)}, as in its precedent" for sign in contender.signs if sign.live
        )
        if not lines and (match := self._ranking.candidates.matches[contender.rows[0]]):
            lines = dict.fromkeys(f"{other} {quote(mark)}" for other, mark in self._live.lines.mentions(match.now)[:1])
        return [
            *list(lines)[:MOST_REASONS],
            *self._agreement(contender),
            *written[: 2 * MOST_REASONS],
            *self.misfits(contender),
        ]

    def misfits(self, contender: Contender) -> list[str]:
        return [
            f"unlike its precedents, {self._signal(column)}; in them it was {self._past(column, contender.rows)}"
            for column in contender.misfits[:MOST_REASONS]
        ]

    def objections(self, rival: Contender) -> list[str]:
        """What rules it out. A low score, or a signal that nobody read, rules nothing out."""
        reasons = []
        if rival.support < min(0, self._lead.support) or (rival.refuted and self._ranking.unknown):
            text, reading = min(_readings(rival), key=lambda pair: pair[1].weight)
            reasons.append(f"its discriminator is “{_quote(text)}”, but {inline(reading.seen)}")
        if rival is self._lead:
            return reasons
        outscored = rival.score <= tuning.OUTSCORED * self._lead.score or rival is self._ranking.overturned
        if outscored and rival.support <= max(self._lead.support, 0) and tally(rival.separators) >= tuning.CLEAR_VOTE:
            fresh = (each for each in rival.separators if not any(self._signal(each.column) in why for why in reasons))
            against = [separator.column for separator in fresh if separator.vote >= tuning.CLEAR_VOTE]
            reasons += [
                f"{self._signal(column)}, but in its precedents it was {self._past(column, rival.rows)}"
                for column in against[: MOST_REASONS - len(reasons)]
            ]
        # Look-alikes share most of their lines and so of their score. Then every line that differs must agree.
        if not self._ranking.unknown and rival.lean >= (tuning.CLEAR_VOTE if outscored else 1):
            reasons += _other_lines(rival)[: MOST_REASONS - len(reasons)]
        if not reasons and outscored and rival.readings and 0 < self._lead.support > 2 * rival.support:
            text, reading = max(_readings(self._lead), key=lambda pair: pair[1].weight)
            reasons.append(
                f"{inline(reading.seen)}, which fits the discriminator of {name(self._lead.label)}: “{_quote(text)}”"
            )
        if not reasons and outscored:
            reasons = self._other_alerts(rival)
        return reasons

    def next_check(self, rival: Contender | None, fingerprint_of: Callable[[Case], Fingerprint]) -> str | None:
        """The one look that would best separate the leader from a rival that still stands, or else confirm it."""
        for contender, other in ((self._lead, rival), (rival, self._lead)):
            for text, readings in contender.readings.items() if contender else ():
                told_apart = other is None or text not in other.readings
                if contender and told_apart and not any(reading.weight for reading in readings):
                    instead = f" rather than {name(other.label)}" if other else ""
                    return f"Check: “{_quote(text)}”. If so, it is {name(contender.label)}{instead}."
        for contender, own in (
            ((self._lead, rival.lacks), (rival, rival.signs)) if rival else ((self._lead, self._lead.signs),)
        ):
            if unread := next((sign for sign in own if sign.shown is None), None):
                return _read(unread, contender)
        if rival is None or rival.label is None or self._lead.label is None:
            return None
        if unobserved := self._unobserved(rival, fingerprint_of):
            return unobserved
        for contender in (self._lead, rival):
            for _, reading in _readings(contender):
                if not reading.weight:
                    return f"Check: “{_quote(reading.clause)}”. If so, it points to {name(contender.label)}."
        if rival.separators:
            return self._look_at(self._contrast(rival.separators[0], rival), rival, "Read again")
        return None

    def confirmation(self, precedent: Episode, fingerprint: Fingerprint) -> str:
        """When nothing separates it from a rival: what its nearest precedent showed, or was found to be."""
        if missing := next((sign for sign in self._lead.signs[:1] if not sign.shown), None):
            return _read(missing, self._lead)
        cause, read = precedent.cause, {metric for _, metric in self._live.fingerprint.names}
        moved = np.argsort(-np.abs(fingerprint.entries["change"]), kind="stable").tolist()
        unread = (one for one in moved if fingerprint.deviates[one] and fingerprint.names[one][1] not in read)
        if (column := next(unread, None)) is not None:
            entity, metric = fingerprint.names[column]
            return (
                f"Check {inline(metric)} on {self._place(entity)}: in {precedent.id} it was {fingerprint.show(column)}."
            )
        if cause and cause.description:
            return f"Check whether this holds again, as in {precedent.id}: “{_quote(cause.description)}”"
        if self._lead.signs:
            return _read(self._lead.signs[0], self._lead)
        if self._lead.label:
            mended = (
                f"; in {precedent.id} it took “{_quote(precedent.fix)}”"
                if precedent.fix and precedent.outcome == "succeeded"
                else f", as in {precedent.id}"
            )
            return f"Check for {name(self._lead.label)}{mended}."
        return f"Compare it with {precedent.id}, and record that one's cause if you know it."

    def _other_alerts(self, rival: Contender) -> list[str]:
        """An alert is recorded only when it fires, so an incident with other alerts and not this one did lack it."""
        candidates, prints = self._ranking.candidates, self._live.fingerprint
        if not all(FIRING in candidates.cases[row].labels.values() for row in rival.rows):
            return []
        recorded = candidates.grid.cells >= 0
        ours_alone = np.flatnonzero(recorded[self._lead.rows].all(axis=0) & ~recorded[rival.rows].any(axis=0))
        precedents = plural(len(rival.rows), "precedent")
        firing = (column for column in ours_alone.tolist() if prints.show(column) == FIRING)
        return [f"{self._signal(column)}, but in its {precedents} other alerts fired" for column in firing][:1]

    def _unobserved(self, rival: Contender, fingerprint_of: Callable[[Case], Fingerprint]) -> str | None:
        cases = self._ranking.candidates.cases
        example = Live("", fingerprint_of(cases[self._lead.rows[0]]), self._live.at)
        grid = lay_out(example, cases)
        seen = set(self._live.fingerprint.names)
        here = self._live.surroundings
        for separator in Separators(grid).between(self._lead.rows, rival.rows, most=len(example.fingerprint.names)):
            entity, metric = example.fingerprint.names[separator.column]
            if (entity, metric) not in seen and (entity in here or metric not in {metric for _, metric in seen}):
                past = [_span(grid, cases, separator.column, each.rows) for each in (self._lead, rival)]
                place = self._place(entity)
                contrast = Contrast(entity=place, metric=metric, live="", leading=past[0], rival=past[1], favours=None)
                return self._look_at(contrast, rival, "Check")
        return None

    def _place(self, entity: str) -> str:
        """A signal of another service is to be read on this one."""
        theirs, ours = self._ranking.candidates.cases[self._lead.rows[0]].subjects, self._live.subjects
        elsewhere = entity not in self._live.surroundings and entity in theirs and theirs.isdisjoint(ours)
        return ours[0] if ours and elsewhere else entity

    def _look_at(self, contrast: Contrast, rival: Contender, verb: str) -> str:
        return (
            f"{verb} {inline(contrast.metric)} on {contrast.entity}: it was {contrast.leading} with "
            f"{name(self._lead.label)}, and {contrast.rival} with {name(rival.label)}."
        )

    def _agreement(self, contender: Contender) -> list[str]:
        if contender is not self._lead:
            return []
        support: dict[int, float] = {}
        for rival in self._ranking.contenders[1:]:
            for separator in rival.separators:
                support[separator.column] = support.get(separator.column, 0) + separator.separation * separator.vote
        telling = sorted(
            (column for column in support if support[column] > tuning.LEAST_SEPARATION),
            key=lambda column: -support[column],
        )
        return [
            f"{self._signal(column)}; in its precedents it was {self._past(column, contender.rows)}"
            for column in telling[:1]
        ]

    def _contrast(self, separator: Separator, rival: Contender) -> Contrast:
        entity, metric = self._live.fingerprint.names[separator.column]
        return Contrast(
            entity=entity,
            metric=metric,
            live=self._live.fingerprint.show(separator.column),
            leading=self._past(separator.column, self._lead.rows),
            rival=self._past(separator.column, rival.rows),
            favours=None if abs(separator.vote) < tuning.CLEAR_VOTE else "leading" if separator.vote > 0 else "rival",
        )

    def _signal(self, column: int) -> str:
        entity, metric = self._live.fingerprint.names[column]
        return f"{entity} {inline(metric)} is {_quote(self._live.fingerprint.show(column))}"

    def _past(self, column: int, rows: Ints) -> str:
        if (key := (column, int(rows[0]))) not in self._spans:
            self._spans[key] = _span(self._ranking.candidates.grid, self._ranking.candidates.cases, column, rows)
        return self._spans[key]


def _other_lines(rival: Contender) -> list[str]:
    shown = [f"{sign.entity} {quote(sign.live)}, which its precedent did not" for sign in rival.lacks if sign.live]
    absent = (sign for sign in rival.signs if sign.shown is False)
    return shown[:1] + [f"in its precedent {quote(sign.mark)}, but not now on {sign.entity}" for sign in absent][:1]


def _line_contrast(sign: Sign, *, leading: bool) -> Contrast:
    def said(mark: Mark) -> str:
        return f"{'without ' * (mark.kind == 'gone')}“{excerpt(mark)}” {mark.citation or ''}".rstrip()

    return Contrast(
        entity=sign.entity,
        metric=sign.mark.line.look,
        live=said(sign.live) if sign.live else "not read" if sign.shown is None else "not so",
        leading=said(sign.mark) if leading else "not so",
        rival="not so" if leading else said(sign.mark),
        favours=None if sign.shown is None else "leading" if sign.shown == leading else "rival",
    )


def _read(sign: Sign, contender: Contender) -> str:
    showed = "lacked" if sign.mark.kind == "gone" else "showed"
    where = f"{inline(sign.mark.line.look)} on {sign.entity}"
    return f"Check {where}: with {name(contender.label)} ({sign.mark.citation}) it {showed} “{excerpt(sign.mark)}”."


def _span(grid: Grid, cases: list[Case], column: int, rows: Ints) -> str:
    """What these cases recorded for a signal: its labels, its range, or its typical move."""
    rows = rows[grid.cells[rows, column] >= 0]
    entries = grid.entries[grid.cells[rows, column]]
    alike = (entries["kind"] == Kind.LABEL) == (grid.live["kind"][column] == Kind.LABEL)
    rows, entries = rows[alike], entries[alike]
    if not len(entries):
        return "not recorded"
    if entries["kind"][0] == Kind.LABEL:
        labels = {cases[row].labels[int(level)] for row, level in zip(rows, entries["level"], strict=True)}
        return _quote(" or ".join(sorted(labels)))
    if (entries["kind"] == Kind.WINDOW).all() and grid.live["kind"][column] == Kind.WINDOW:
        return show_entry(entries[np.argsort(entries["change"], kind="stable")[len(entries) // 2]], {})
    return " to ".join(
        dict.fromkeys(show_number(level, 4) for level in (entries["level"].min(), entries["level"].max()))
    )


def _readings(contender: Contender) -> list[tuple[str, Reading]]:
    return [(text, reading) for text, readings in contender.readings.items() for reading in readings]


def _clause(discriminator: str, reading: Reading) -> str:
    whole = f"“{_quote(discriminator)}”"
    return whole if discriminator.strip(" .") == reading.clause else f"in {whole}, “{_quote(reading.clause)}”"


def _quote(text: str) -> str:
    return clip(inline(text), 300)
