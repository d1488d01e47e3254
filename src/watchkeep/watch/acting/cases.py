"""A notice with its diagnosis, as the people of some domains may see them."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from watchkeep.briefs.entries import Line
from watchkeep.core.ids import RECORD_ID, position_of
from watchkeep.core.records import SHARED
from watchkeep.core.view import View
from watchkeep.diagnosis.results import Diagnosis
from watchkeep.episodes.reading import load_episodes
from watchkeep.watch.acting import messages
from watchkeep.watch.notices import where_to_look
from watchkeep.watch.notices.symptoms import Anomaly
from watchkeep.watch.notices.triage import Group, ScoredGroup, Triage

if TYPE_CHECKING:
    from watchkeep.diagnosis.suspects import Candidate


def diagnose_group(view: View, group: Group) -> Diagnosis:
    from watchkeep.diagnosis.answer import diagnose

    return diagnose(view, where_to_look.question_of(view, group))


class Explanations:
    """What leaves the store draws only on the domains of the notice and its owner, and on any that a route adds."""

    def __init__(self, triage: Triage) -> None:
        self._view = triage.view
        self._triages: dict[frozenset[str], Triage] = {}
        self._explanations: dict[tuple[Triage, int], Explanation] = {}

    def about(self, anomaly: Anomaly, owner: int | None, domains: Iterable[str] = ()) -> "Explanation":
        """The notice that holds an anomaly, as the owner of that anomaly may see it."""
        triage = self._triage(anomaly, owner, domains)
        return self._explanations.setdefault((triage, anomaly.position), Explanation(triage, anomaly.record.id))

    def recovery(self, told: Sequence[Anomaly], domains: Iterable[str] = (), owner: int | None = None) -> list[Line]:
        """The message that what a destination was told of, its origin first, has ended."""
        return messages.recovery(self._triage(told[0], owner, domains), told)

    def _triage(self, anomaly: Anomaly, owner: int | None, domains: Iterable[str]) -> Triage:
        view, record = self._view, anomaly.record
        entities = [*record.about, *record.needs, *filter(None, [owner])]
        numbers = {*record.domains, *map(view.names.domain, entities)} - {SHARED}
        held = frozenset({*domains, *map(view.names.text, numbers)})
        if held not in self._triages:
            narrowed = view.shifted(reader=replace(view.reader, domains=tuple(sorted(held))))
            # What the pass found degraded may name things in any domain.
            narrowed.degraded = []
            self._triages[held] = Triage(narrowed)
        return self._triages[held]


class Explanation:
    def __init__(self, triage: Triage, notice_id: str) -> None:
        self.triage, self._notice_id = triage, notice_id
        self.view = triage.view.shifted()
        self.view.degraded = []

    @cached_property
    def scored(self) -> ScoredGroup:
        return self.triage.scored_group_of(self._notice_id)

    @cached_property
    def diagnosis(self) -> Diagnosis:
        return diagnose_group(self.view, self.scored.group)

    @cached_property
    def origins(self) -> "list[Candidate]":
        return where_to_look.origins(self.view, self.scored.group)

    @cached_property
    def sources(self) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """The records and the entities that the diagnosis may quote."""
        answer, view = self.diagnosis, self.view
        episodes = load_episodes(view, filter(None, map(position_of, answer.episodes)))
        cited = [found for episode in episodes.values() for found in episode.findings]
        cited += [attempt.id for episode in episodes.values() for attempt in episode.attempts]
        cited += RECORD_ID.findall(answer.summary)
        ids = [
            *(hypothesis.cause.entity for hypothesis in answer.hypotheses),
            *(contrast.entity for hypothesis in answer.hypotheses for contrast in hypothesis.contrasts),
            *(suspect.entity for suspect in answer.suspects),
        ]
        entities = filter(None, (view.names.number("entity", one) for one in ids if one))
        records = view.records([*episodes, *filter(None, map(position_of, cited))])
        return (self.scored.group.origin.position, *records), tuple(one for one in entities if view.sees([one]))

    def link(self) -> str | None:
        return messages.link(self.triage, self.scored.notice.id)

    def lines(self, waiting: Sequence[str] = ()) -> list[Line]:
        """The first message. `waiting` names the actions that need approval."""
        return messages.trouble(self, waiting)

    def update(self, news: Sequence[Anomaly], waiting: Sequence[str] = (), *, first: bool = False) -> list[Line]:
        """A message that leads with what has joined or worsened. With `first`, its reader has had no other."""
        visible = self.view.records(anomaly.position for anomaly in news)
        return messages.trouble(self, waiting, [one for one in news if one.position in visible], again=not first)
