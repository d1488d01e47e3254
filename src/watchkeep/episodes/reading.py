"""Reading episodes: gathering each one's records, and applying its closings, findings, joins and verdicts."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from copy import copy
from dataclasses import dataclass
from itertools import islice
from statistics import median
from typing import Any, Generic, TypeVar

from watchkeep.core.errors import NotFound
from watchkeep.core.ids import record_id
from watchkeep.core.records import PAYLOAD, PLACE, Record
from watchkeep.core.results import Model
from watchkeep.core.time import DAY, MINUTE, SECOND, moment, optional_moment, show_duration
from watchkeep.core.verdicts import Standing
from watchkeep.core.view import View
from watchkeep.episodes import queries
from watchkeep.episodes.models import Attempt, Cause, Episode, Finding
from watchkeep.episodes.records import (
    AlertUpdateRecord,
    AttemptRecord,
    ClosingRecord,
    EpisodeRecord,
    FindingRecord,
    JoinRecord,
    Outcome,
    SignalsRecord,
    SubjectsRecord,
)
from watchkeep.episodes.signals import SignalSet, signals_in
from watchkeep.episodes.vocabulary import FAULTS, REASONS

R = TypeVar("R", bound=Record)

_CLOCK_SKEW = 5 * MINUTE
_LATE_FOR_A_LIVE_FEED = DAY


@dataclass(slots=True)
class Event(Generic[R]):
    """A record that follows an opening, and has been neither retracted nor replaced."""

    position: int
    core: R
    """Its times and codes, which apply even where the record is hidden."""
    record: R | None
    """None when it is hidden from the reader, or is bulky signals."""
    trusted: bool
    standing: Standing


class Closing(Event[ClosingRecord]):
    @property
    def outcome(self) -> Outcome:
        return self.core.outcome

    @property
    def at(self) -> int:
        return self.core.at

    def yields_to(self, outcome: Outcome, *, trusted: bool) -> bool:
        """Whether a later closing overrides this one: a real outcome does `unknown`, a confirmed an observed one."""
        return (self.outcome == "unknown" and outcome != "unknown") or (trusted and not self.trusted)


@dataclass
class Chain:
    """The records that make up one episode."""

    opening: EpisodeRecord
    standing: Standing
    events: list[Event[Any]]

    def of(self, kind: type[R]) -> list[Event[R]]:
        return [event for event in self.events if isinstance(event.core, kind)]

    def records(self, kind: type[R]) -> list[R]:
        """Those of one kind that the reader may see."""
        return [event.record for event in self.of(kind) if event.record]

    @property
    def latest(self) -> EpisodeRecord | AlertUpdateRecord:
        """The record that describes it now: the opening, or an alert's last change."""
        return next((one for one in reversed(self.records(AlertUpdateRecord)) if "text" in one.parts), self.opening)

    @property
    def about(self) -> tuple[int, ...]:
        """As last corrected."""
        return [self.opening, *self.records(SubjectsRecord)][-1].about

    @property
    def closing(self) -> Closing | None:
        """The one that holds. A recovery says nothing of the outcome, so it overrides none."""
        held = None
        for one in (event for event in self.events if isinstance(event, Closing)):
            if held is None or held.yields_to(one.outcome, trusted=one.trusted and not one.core.recovered):
                held = one
        return held

    @property
    def recovered_at(self) -> int | None:
        return next((closing.core.at for closing in self.of(ClosingRecord) if closing.core.recovered), None)

    @property
    def swept(self) -> bool:
        """It is closed only because nothing was heard of it."""
        closings = [closing.record for closing in self.of(ClosingRecord)]
        return bool(closings) and all(one and one.source == "system" and one.outcome == "unknown" for one in closings)

    @property
    def last_heard(self) -> int | None:
        """When a live message was last noted to say that an alert fires. None if none has, as for one from a log."""
        noted = [update.core.at for update in self.of(AlertUpdateRecord) if update.core.live]
        return noted[-1] if noted else self.opening.written_at if self.opening.live else None

    @property
    def members(self) -> list[int]:
        return [join.member for join in self.records(JoinRecord) if join.episode == self.opening.position]

    @property
    def incident(self) -> int | None:
        return next((join.episode for join in self.records(JoinRecord) if join.member == self.opening.position), None)


def load_chains(view: View, positions: Iterable[int]) -> dict[int, Chain]:
    """The visible episodes among these that have not been retracted, in the order asked."""
    if not (openings := view.load(EpisodeRecord, positions)):
        return {}
    rows = [
        row
        for row in queries.events_of(view.db, openings)
        if row.position <= view.position and (row.happened is None or row.happened <= view.at)
    ]
    standings = view.standings([*openings, *(row.position for row in rows)])
    records = view.records(row.position for row in rows if row.kind != SignalsRecord.kind)
    events: defaultdict[int, list[Event[Any]]] = defaultdict(list)
    for row in rows:
        if (standing := standings[row.position]).live:
            record = records.get(row.position)
            core = record or Record.of_kind(row.kind, data=json.loads(row.data))
            event: type[Event[Any]] = Closing if row.kind == ClosingRecord.kind else Event
            events[row.episode].append(
                event(row.position, core, record, standing.trusted(bool(row.confirmed)), standing)
            )
    return {
        position: Chain(opening, standings[position], events[position])
        for position, opening in openings.items()
        if standings[position].verdict != "retracted"
    }


def load_episodes(view: View, positions: Iterable[int]) -> dict[int, Episode]:
    """The visible episodes among these that have not been retracted, in the order asked."""
    chains = load_chains(view, positions)
    if not chains:
        return {}
    members = load_chains(view, [member for chain in chains.values() for member in chain.members])
    faults, reasons = FAULTS.renames(view), REASONS.renames(view)
    return {
        position: _episode(view, chain, [members[m] for m in chain.members if m in members], faults, reasons)
        for position, chain in chains.items()
    }


def load_episode(view: View, opening: Record) -> Episode:
    if episode := load_episodes(view, [opening.position]).get(opening.position):
        return episode
    raise NotFound(f"the episode {opening.id} has been retracted")


def corrected_subjects(view: View) -> dict[int, tuple[int, ...]]:
    """By episode, the entities of the last correction that the reader may see. Few episodes have one."""
    corrections = {record.position: record for record in view.each(SubjectsRecord)}
    live = view.live(corrections) if corrections else []
    return {corrections[position].episode: corrections[position].about for position in live}


def pointers_to(view: View, entities: Iterable[int], kinds: Collection[str]) -> list[tuple[int, int]]:
    """`View.pointers_to`, for kinds among which are episodes: a corrected one points to its new entities alone."""
    wanted, corrected = set(entities), corrected_subjects(view)
    kept = [pointer for pointer in view.pointers_to(wanted, kinds) if pointer[0] not in corrected]
    return kept + [(episode, entity) for episode, about in corrected.items() for entity in about if entity in wanted]


def records_about(view: View, entities: Iterable[int], kinds: Collection[str]) -> list[int]:
    """The positions of `pointers_to`, in order. Some may be hidden."""
    return sorted({position for position, _ in pointers_to(view, entities, kinds)})


def episodes_about(view: View, entities: Iterable[int]) -> list[int]:
    return records_about(view, entities, [EpisodeRecord.kind])


def as_corrected(view: View, records: Collection[Record]) -> list[Record]:
    """Each episode's opening with the entities that it is now about. The records are for showing, not for access."""
    corrected = corrected_subjects(view) if any(isinstance(one, EpisodeRecord) for one in records) else {}
    shown = [copy(one) if one.position in corrected else one for one in records]
    for one in shown:
        if one.position in corrected:
            object.__setattr__(one, "about", corrected[one.position])
    return shown


def find_episodes(
    view: View,
    *,
    about: Iterable[int] = (),
    since: int | None = None,
    until: int | None = None,
    kinds: Collection[str] = (),
    newest_first: bool = False,
) -> Iterator[Episode]:
    """Those begun by `at`, from `since` and before `until`, by occurrence. `about` matches a cause too."""
    among = _touching(view, entities) if (entities := view.linked(about)) else None
    for page in queries.episode_pages(
        view.db, kinds=kinds, among=among, since=since, before=until, happened_by=view.at, newest_first=newest_first
    ):
        yield from load_episodes(view, page).values()


def episode_positions(view: View, entities: Collection[int]) -> list[int]:
    """The positions of those that `find_episodes` gives for a linked set, newest first."""
    return view.live(queries.episodes_of(view.db, among=_touching(view, entities), happened_by=view.at)[::-1])


def _touching(view: View, entities: Collection[int]) -> list[int]:
    findings = view.cores(view.live(view.about(entities, [FindingRecord.kind]))).values()
    caused = [finding.episode for finding in findings if isinstance(finding, FindingRecord)]
    return [*episodes_about(view, entities), *caused]


def signals_of(view: View, positions: Iterable[int]) -> dict[int, SignalSet]:
    """Each episode's visible signals, with those of its members. Its own, and then the later, take precedence."""
    return {position: merge_signals(own.values()) for position, own in signals_by_record(view, positions).items()}


def merge_signals(sets: Iterable[SignalSet]) -> SignalSet:
    merged: SignalSet = {}
    for signals in sets:
        for entity, metrics in signals.items():
            merged.setdefault(entity, {}).update(metrics)
    return merged


def signals_by_record(view: View, positions: Iterable[int]) -> dict[int, dict[int, SignalSet]]:
    """For each episode, the signals in each of its records. The last takes precedence."""
    chains = load_chains(view, positions)
    members = load_chains(view, [member for chain in chains.values() for member in chain.members])
    sources = {
        position: [
            event.position
            for source in (*(members[m] for m in chain.members if m in members), chain)
            for event in source.of(SignalsRecord)
            if not event.standing.disputed
        ]
        for position, chain in chains.items()
    }
    records = view.load(SignalsRecord, (source for own in sources.values() for source in own))
    return {
        position: {source: signals_in(view, records[source]) for source in own if source in records}
        for position, own in sources.items()
    }


def _episode(
    view: View, chain: Chain, members: list[Chain], faults: Mapping[str, str], reasons: Mapping[str, str]
) -> Episode:
    opening, closing = chain.opening, chain.closing
    held, proposed = _findings(view, [chain, *members], faults)
    reason = closing.record.reason if closing and closing.record else None
    successor = chain.standing.successor or (closing and closing.core.superseded_by)
    outcome = closing.outcome if closing else None
    judged = [chain.standing, *([closing.standing] if closing else [])]
    disputed = any(standing.disputed for standing in judged) or any(found.status == "disputed" for found in held)
    return Episode(
        id=opening.id,
        kind=opening.episode_kind,
        summary=opening.shown(),
        about=[view.names.text(entity) for entity in chain.about],
        severity=chain.latest.severity,
        occurred_at=moment(opening.at),
        outcome=outcome,
        closed_at=moment(closing.at) if closing else None,
        recovered_at=optional_moment(chain.recovered_at),
        reason=reason and reasons.get(reason, reason),
        cause=_cause(*(_first([f.cause for f in held if f.cause], field) for field in Cause.model_fields)),
        fix=_first(held, "fix"),
        discriminator=_first(held, "discriminator"),
        fixed_by=_first(held, "fixed_by"),
        findings=[finding.id for finding in held],
        proposed=proposed,
        attempts=_attempts(view, chain),
        incident=record_id(chain.incident) if chain.incident else None,
        members=[member.opening.id for member in members],
        superseded_by=record_id(successor) if successor and view.records([successor]) else None,
        details=opening.details or {},
        payload=opening.dropped.get(PAYLOAD, "kept") if opening.payload_type else None,
        status="disputed" if disputed else chain.standing.status(opening.confirmed),
        observed=bool(closing and not closing.trusted) or any(finding.status == "observed" for finding in held),
        precedent=bool(closing)
        and outcome != "superseded"
        and not (disputed or successor or chain.incident or "text" in opening.dropped),
        time_warning=_time_warning(opening),
        author=view.names.text(opening.author),
        source=opening.source,
        origin=view.names.text(opening.origin) if opening.origin else None,
        recorded_at=moment(opening.recorded_at),
    )


def _findings(view: View, chains: list[Chain], faults: Mapping[str, str]) -> tuple[list[Finding], list[Finding]]:
    """The findings that hold, the first taking precedence, and the observed ones that are set aside."""
    trusted: list[Finding] = []
    observed: list[Finding] = []
    for event in (event for chain in chains for event in chain.of(FindingRecord)):
        if (record := event.record) and record.parts.keys() - {PLACE}:
            entity = view.names.text(record.about[0]) if record.about else None
            finding = Finding(
                id=record.id,
                cause=_cause(entity, record.fault and faults.get(record.fault, record.fault), record.description),
                fix=record.fix,
                discriminator=record.discriminator,
                fixed_by=record.fixed_by,
                author=view.names.text(record.author),
                status=event.standing.status(record.confirmed),
            )
            (trusted if event.trusted else observed).append(finding)
    closing = chains[0].closing
    confirmed_account = trusted or (closing and closing.trusted and closing.outcome != "unknown")
    return (trusted, observed) if confirmed_account else (observed, [])


def _cause(entity: str | None, fault: str | None, description: str | None) -> Cause | None:
    # Masking can lengthen stored text past the limits that a caller's Cause is held to.
    given = entity or fault or description
    return Cause.model_construct(entity=entity, fault=fault, description=description) if given else None


def _first(items: Iterable[object], field: str) -> Any:
    return next(filter(None, (getattr(item, field) for item in items)), None)


def _attempts(view: View, chain: Chain) -> list[Attempt]:
    attempts = [
        Attempt(
            id=record.id,
            action=record.shown(),
            result="unknown" if event.standing.disputed else record.result,
            detail=record.detail,
            occurred_at=moment(record.at),
            author=view.names.text(record.author),
        )
        for event in chain.of(AttemptRecord)
        if (record := event.record)
    ]
    return sorted(attempts, key=lambda attempt: attempt.occurred_at)


def _time_warning(opening: EpisodeRecord) -> str | None:
    lag = opening.recorded_at - opening.at
    if lag < -_CLOCK_SKEW:
        return f"it is dated {show_duration(lag)} after it was recorded"
    if lag > _LATE_FOR_A_LIVE_FEED and opening.source in ("monitor", "agent") and not opening.history:
        return f"it came from a live feed {show_duration(lag)} after it is dated"
    return None


class Lag(Model):
    source: str
    """The origin of an import, else the author."""
    episodes: int
    median_seconds: float
    max_seconds: float
    implausible: int
    """Dated in the future, or far back on a live feed."""


def ingestion_lag(view: View, latest: int = 2_000) -> list[Lag]:
    """For each source, over the latest episodes to be recorded."""
    by_source: defaultdict[str, list[EpisodeRecord]] = defaultdict(list)
    for opening in islice(view.each(EpisodeRecord, newest_first=True), latest):
        by_source[view.names.text(opening.origin or opening.author)].append(opening)
    return [_lag(source, openings) for source, openings in sorted(by_source.items())]


def _lag(source: str, openings: list[EpisodeRecord]) -> Lag:
    seconds = [(opening.recorded_at - opening.at) / SECOND for opening in openings]
    return Lag(
        source=source,
        episodes=len(openings),
        median_seconds=median(seconds),
        max_seconds=max(seconds),
        implausible=sum(_time_warning(opening) is not None for opening in openings),
    )
