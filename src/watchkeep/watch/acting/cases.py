"""A notice with its diagnosis, as the people of some domains may see them."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from watchkeep.briefs.entries import Line
from watchkeep.core.ids import RECORD_ID, position_of
from watchkeep.core.names import SHARED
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


class Cases:
    """What leaves the store draws only on the domains of the notice and its owner, and on any that a route adds."""

    def __init__(self, board: Triage) -> None:
        self._view = board.view
        self._boards: dict[frozenset[str], Triage] = {}
        self._cases: dict[tuple[Triage, int], Case] = {}

    def about(self, finding: Anomaly, owner: int | None, domains: Iterable[str] = ()) -> "Case":
        """The notice that holds a finding, as the owner of that finding may see it."""
        board = self._board(finding, owner, domains)
        return self._cases.setdefault((board, finding.position), Case(board, finding.record.id))

    def recovery(self, told: Sequence[Anomaly], domains: Iterable[str] = (), owner: int | None = None) -> list[Line]:
        """The message that what a destination was told of, its origin first, has ended."""
        return messages.recovery(self._board(told[0], owner, domains), told)

    def _board(self, finding: Anomaly, owner: int | None, domains: Iterable[str]) -> Triage:
        view, record = self._view, finding.record
        entities = [*record.about, *record.needs, *filter(None, [owner])]
        numbers = {*record.domains, *map(view.names.domain, entities)} - {SHARED}
        held = frozenset({*domains, *map(view.names.text, numbers)})
        if held not in self._boards:
            narrowed = view.shifted(reader=replace(view.reader, domains=tuple(sorted(held))))
            # What the pass found degraded may name things in any domain.
            narrowed.degraded = []
            self._boards[held] = Triage(narrowed)
        return self._boards[held]


class Case:
    def __init__(self, board: Triage, notice_id: str) -> None:
        self.board, self._notice_id = board, notice_id
        self.view = board.view.shifted()
        self.view.degraded = []

    @cached_property
    def entry(self) -> ScoredGroup:
        return self.board.entry(self._notice_id)

    @cached_property
    def diagnosis(self) -> Diagnosis:
        return diagnose_group(self.view, self.entry.group)

    @cached_property
    def origins(self) -> "list[Candidate]":
        return where_to_look.origins(self.view, self.entry.group)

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
        return (self.entry.group.origin.position, *records), tuple(one for one in entities if view.sees([one]))

    def link(self) -> str | None:
        return messages.link(self.board, self.entry.notice.id)

    def lines(self, waiting: Sequence[str] = ()) -> list[Line]:
        """The first message. `waiting` names the actions that need approval."""
        return messages.trouble(self, waiting)

    def update(self, news: Sequence[Anomaly], waiting: Sequence[str] = (), *, first: bool = False) -> list[Line]:
        """A message that leads with what has joined or worsened. With `first`, its reader has had no other."""
        visible = self.view.records(finding.position for finding in news)
        return messages.trouble(self, waiting, [one for one in news if one.position in visible], again=not first)
