"""Notices as callers get them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from itertools import compress

from watchkeep.core.errors import NotFound
from watchkeep.core.ids import record_id
from watchkeep.core.records import Status
from watchkeep.core.results import Model
from watchkeep.core.time import DAY, moment, optional_moment
from watchkeep.core.view import View
from watchkeep.feeds.checks import latest_checks
from watchkeep.graph.claims import owners
from watchkeep.graph.entities import Entity, all_entities, describe
from watchkeep.graph.walk import Direction
from watchkeep.watch.lineage import FAR, Distances, Lineage
from watchkeep.watch.notices import scoring
from watchkeep.watch.notices.grouping import Owner, Owners, group
from watchkeep.watch.notices.incidents import WARNING, incidents_since
from watchkeep.watch.notices.loads import spares, users_of
from watchkeep.watch.notices.scoring import why_flaky
from watchkeep.watch.notices.symptoms import (
    CRITICAL,
    OPEN,
    Anomaly,
    Key,
    State,
    anomalies_about,
    current_anomalies,
    load_anomalies,
)
from watchkeep.watch.queries import latest
from watchkeep.watch.records import Kind, NoticeRecord
from watchkeep.watch.settings import Factor, watch_settings


class Effect(Model):
    """A further deviation that is put down to the same fault."""

    id: str
    entity: str | None
    kind: Kind
    text: str
    since: datetime


class Affected(Model):
    """Something downstream of a bad load."""

    entity: str
    owner: str | None


class Notice(Model):
    id: str
    entity: str | None
    """The likely origin. None only for an alert whose labels name no entity."""
    kind: Kind
    subject: str
    """The metric, check, alert or pattern."""
    text: str
    since: datetime
    noticed_at: datetime
    state: State
    status: Status
    score: float
    factors: dict[Factor, float]
    reasons: dict[Factor, str]
    """Each factor in words."""
    quiet: bool
    """Nobody is told and nothing is proposed: see `why_quiet`."""
    why_quiet: str | None
    """It scores too low, or is flaky, expected, disputed or old history."""
    environment: str | None
    """As an alert's labels give it."""
    cluster: str | None
    owner: str | None
    owner_of: str | None
    """What the owner owns: the notice's entity or, with neither an owner nor a `team` label, the nearest that has."""
    victims: list[str]
    """The other entities that deviate, alert or were skipped because of it."""
    effects: list[Effect]
    columns: list[str] = []
    """Those that a bad load has broken. Empty when it is whole rows that are missing or extra."""
    affected: list[Affected] = []
    """For a bad load, the models and dashboards that use those columns, or else the table. The nearest come first."""
    evidence: list[str]
    """The check result, samples, alert or events that it rests on."""
    expected_by: str | None
    """The expectation that covers it."""
    historical: bool
    incident: str | None
    outlived: str | None = None
    """While it has no incident: the last one, which was closed though this went on."""
    snoozed_until: datetime | None
    resolved_at: datetime | None


HISTORY = 90 * DAY

_DIRECTIONS: tuple[Direction, ...] = ("downstream", "upstream")


@dataclass(frozen=True)
class Group:
    origin: Anomaly
    effects: Sequence[Anomaly] = ()

    @property
    def members(self) -> list[Anomaly]:
        """Skipped runs are left out: they can belong to several groups, and nothing is done about them."""
        return [self.origin, *(effect for effect in self.effects if effect.symptom.kind != "skipped")]

    @property
    def entities(self) -> list[int]:
        return list(dict.fromkeys(filter(None, (one.symptom.entity for one in (self.origin, *self.effects)))))


@dataclass(frozen=True)
class ScoredGroup:
    group: Group
    notice: Notice
    owner: int | None


class Triage:
    def __init__(self, view: View) -> None:
        self.view = view
        self.lineage = Lineage(view)
        self.settings = watch_settings(view)
        self.owners = Owners(view, self.lineage)
        self._holding: dict[int, Group] = {}

    def groups(self, about: set[int] | None = None) -> list[Group]:
        """All that have not resolved, or those with any of these entities as their origin or among their victims."""
        return _touching(self._pooled(self._around(about)), about)

    def resolved_groups(self, since: int, about: set[int] | None) -> list[Group]:
        past = [anomaly for anomaly in self._around(about, since) if latest(anomaly.steps, "resolved")]
        return _touching(self.grouped(past), about)

    def open_groups(self) -> list[Group]:
        return [one for one in self.groups() if one.origin.state in OPEN]

    def _around(self, entities: set[int] | None, since: int | None = None) -> list[Anomaly]:
        anomalies = current_anomalies(self.view, since=since, about=entities)
        return anomalies if entities is None else self._connected(anomalies, since)

    def _connected(self, anomalies: list[Anomaly], since: int | None = None) -> list[Anomaly]:
        """These and all that bear on their grouping: whatever a chain of short walks from one to the next reaches."""
        # These walks only choose what to load, so one that is cut degrades nothing.
        view = self.view.shifted()
        view.degraded = []
        lineage, searched = Lineage(view), set[int]()
        found = {anomaly.position: anomaly for anomaly in anomalies}
        while starts := {entity for anomaly in anomalies if (entity := anomaly.symptom.entity)}:
            nodes = {node for direction in _DIRECTIONS for node in lineage.around(starts, direction)}
            if view.degraded:
                return current_anomalies(self.view, since=since)
            anomalies = current_anomalies(view, since=since, about=lineage.ids(nodes - searched))
            found |= {anomaly.position: anomaly for anomaly in anomalies}
            searched |= nodes
        if self._may_involve_a_hook(list(found.values())):
            return current_anomalies(self.view, since=since)
        return [found[position] for position in sorted(found)]

    def _may_involve_a_hook(self, anomalies: list[Anomaly]) -> bool:
        """A hook fails on its project and stops the project's models, which no walk leads to."""
        failed = [one.symptom.entity for one in anomalies if one.symptom.kind in ("error", "failure")]
        unexplained = not failed and any(one.symptom.kind == "skipped" for one in anomalies)
        return unexplained or any((self._name(entity) or "").startswith("project:") for entity in failed)

    def _stopped_by_hooks(self, anomalies: Sequence[Anomaly]) -> Iterator[tuple[int, int]]:
        """The indexes of each skipped run and of the failed hook that stopped it."""
        if not any(one.symptom.kind == "skipped" for one in anomalies):
            return
        index = {(one.symptom.entity, one.symptom.subject): at for at, one in enumerate(anomalies)}
        checks = latest_checks(self.view, {entity for entity, _ in index if entity})
        checks = [check for check in checks if (check.entity, check.name) in index]
        for failed in (check for check in checks if check.status in ("fail", "error")):
            for skipped in filter(failed.stops, checks):
                yield index[skipped.entity, skipped.name], index[failed.entity, failed.name]

    def _pooled(self, anomalies: list[Anomaly]) -> list[Group]:
        """Dismissed, expected and disputed anomalies each group among themselves, so that none hides a live one."""
        pools: defaultdict[str, list[Anomaly]] = defaultdict(list)
        for anomaly in anomalies:
            aside = anomaly.state in ("dismissed", "expected", "resolved")
            pools[anomaly.state if aside else "disputed" if anomaly.status == "disputed" else "live"].append(anomaly)
        return [found for pool in pools.values() for found in self.grouped(pool)]

    def grouped(self, anomalies: Sequence[Anomaly]) -> list[Group]:
        """Anomalies that were never open together are separate faults."""
        entities = [anomaly.symptom.entity for anomaly in anomalies]
        spans = [(anomaly.symptom.since, anomaly.ended_at or self.view.at) for anomaly in anomalies]
        above = self.lineage.reach(set(filter(None, entities)), "upstream")
        located = defaultdict(list)
        for index, entity in enumerate(entities):
            if entity:
                located[self.lineage.node(entity)].append(index)
        upstream = [
            {
                other: hops
                for node, hops in above.get(entity or 0, {}).items()
                for other in located.get(node, ())
                if other != index and spans[other][0] <= end and start <= spans[other][1]
                if not _would_hide(anomalies[other], anomalies[index])
            }
            for index, (entity, (start, end)) in enumerate(zip(entities, spans, strict=True))
        ]
        self._spare_other_columns(anomalies, upstream)
        for skipped, hook in self._stopped_by_hooks(anomalies):
            upstream[skipped][hook] = 1
        return [
            Group(anomalies[origin], [anomalies[index] for index in effects])
            for origin, effects in group([anomaly.symptom for anomaly in anomalies], upstream).items()
        ]

    def _spare_other_columns(self, anomalies: Sequence[Anomaly], upstream: list[dict[int, int]]) -> None:
        """A broken column explains nothing downstream that is known not to use it."""
        for origin, anomaly in enumerate(anomalies):
            if anomaly.symptom.columns:
                below = {at: anomalies[at].symptom for at, above in enumerate(upstream) if above.get(origin)}
                nodes = [(self.lineage.node(one.entity or 0), one) for one in below.values()]
                for at in compress(below, spares(self.view, anomaly.symptom, nodes) if below else ()):
                    del upstream[at][origin]

    def group_of(self, notice_id: str) -> Group:
        """The group that a notice leads, else the one that it has joined since. A resolved one stands alone."""
        position = self.view.record(notice_id, NoticeRecord.kind).position
        if position in self._holding:
            return self._holding[position]
        found = load_anomalies(self.view, [position])
        if not found or found[0].retracted:
            raise NotFound(f"the notice {notice_id} has been retracted or erased, or had not begun by then")
        if not latest(found[0].steps, "resolved"):
            for one in self._pooled(self._connected(found)):
                for anomaly in (one.origin, *one.effects):
                    self._holding.setdefault(anomaly.position, one)
        return self._holding.get(position) or Group(found[0])

    def scored_group_of(self, notice_id: str) -> ScoredGroup:
        return self.scored([self.group_of(notice_id)])[0]

    def scored(self, groups: Sequence[Group]) -> list[ScoredGroup]:
        """Most urgent first."""
        origins = {entity for one in groups if (entity := one.origin.symptom.entity)}
        below = self.lineage.reach(origins, "downstream", FAR)
        described = describe(self.view, [*origins, *(node for reached in below.values() for node in reached)])
        patterns = self._by_pattern(origins)
        entries = []
        for one, owner in zip(groups, self.owners.of([one.origin.symptom for one in groups]), strict=True):
            earlier = [
                anomaly
                for anomaly in patterns[one.origin.symptom.pattern]
                if anomaly.position < one.origin.position and not anomaly.symptom.expected_by
            ]
            entity = one.origin.symptom.entity or 0
            reached, users = below.get(entity, {}), users_of(self.view, one.origin.symptom)
            downstream = [node for node, hops in reached.items() if hops and self._in_use(described.get(node))]
            hurt = [node for node in downstream if users is None or node in users]
            consumers = [described[node] for node in hurt]
            worst = max((anomaly.symptom for anomaly in one.members), key=lambda symptom: symptom.size)
            factors: dict[Factor, scoring.Reasoned] = {
                "criticality": scoring.criticality(described.get(entity)),
                "use_cases": scoring.use_cases(consumers),
                "consumers": scoring.consumers(len(consumers)),
                "size": scoring.Reasoned(worst.size, worst.text),
                "history": self._history(one.origin, earlier, reached),
            }
            if flaky := why_flaky(self.view, one.origin, earlier):
                factors["history"] = factors["history"]._replace(reason=flaky)
            notice = self._notice(one, factors, owner, flaky)
            if one.origin.symptom.kind == "load":
                notice = self._of_load(notice, described.get(entity), hurt, read=bool(downstream))
            entries.append(ScoredGroup(one, notice, owner.entity))
        return sorted(entries, key=lambda scored: (-scored.notice.score, scored.group.origin.position))

    def _of_load(self, notice: Notice, table: Entity | None, hurt: list[int], *, read: bool) -> Notice:
        """A bad load is told whatever its score, unless the table is known to have no readers or to matter little."""
        owned = owners(self.view, hurt)
        # A table that was covered before dbt named it goes by dbt's name.
        ids = [sorted(map(self.view.names.text, self.lineage.same(one))) for one in hurt]
        named = [min(same, key=lambda one: one.startswith(("table:", "dataset:"))) for same in ids]
        affected = [
            Affected(entity=name, owner=self._name(owned.get(one))) for one, name in zip(hurt, named, strict=True)
        ]
        fields: dict[str, object] = {"affected": affected}
        if table and notice.why_quiet in (None, self._too_low):
            # dbt knows every reader of a source, and of a model once the project says what its dashboards read.
            known = table.type == "source" or (table.type in ("model", "seed", "snapshot") and self._has_exposures)
            if table.criticality is not None:
                why = notice.why_quiet if table.criticality < scoring.USUAL_CRITICALITY else None
            else:
                why = "nothing reads it" if known and not read and not table.placeholder else None
            if why is None or not notice.effects:
                fields |= {"quiet": why is not None, "why_quiet": why}
        return notice.model_copy(update=fields)

    @cached_property
    def _has_exposures(self) -> bool:
        return any(map(self._in_use, all_entities(self.view, "exposure")))

    @property
    def _too_low(self) -> str:
        return f"it scores under {self.settings.notify_from:g}"

    def _in_use(self, entity: Entity | None) -> bool:
        return entity is not None and (entity.retired_at is None or entity.retired_at > moment(self.view.at))

    def _by_pattern(self, entities: set[int]) -> defaultdict[Key, list[Anomaly]]:
        found: defaultdict[Key, list[Anomaly]] = defaultdict(list)
        for anomaly in anomalies_about(self.view, entities, since=self.view.now - HISTORY):
            found[anomaly.symptom.pattern].append(anomaly)
        return found

    def _history(self, anomaly: Anomaly, earlier: list[Anomaly], downstream: Distances) -> scoring.Reasoned:
        if anomaly.symptom.kind == "precursor":
            return scoring.Reasoned(anomaly.symptom.size, "how often an incident has followed")
        if not earlier:
            return scoring.history(0, 0)
        incidents = incidents_since(self.view, self.view.now - HISTORY, about=self.lineage.ids(downstream))
        times = [incident.time for incident in incidents]
        mattered = sum(
            not one.dismissed
            and (one.incident is not None or any(0 <= time - one.symptom.since <= WARNING for time in times))
            for one in earlier
        )
        return scoring.history(len(earlier), mattered)

    def _why_quiet(self, one: Group, score: float, flaky: str | None) -> str | None:
        origin, live = one.origin, [anomaly for anomaly in one.members if not anomaly.symptom.historical]
        if origin.symptom.expected_by:
            return f"expected, by {record_id(origin.symptom.expected_by)}"
        if origin.status == "disputed":
            return "disputed"
        if not live:
            return "old history"
        if any(anomaly.symptom.kind in ("alert", "precursor") for anomaly in live):
            return None
        if not flaky and score >= self.settings.notify_from:
            return None
        # An origin that matters little must not silence an effect that would be told on its own.
        alone = [Group(anomaly) for anomaly in live if anomaly is not origin]
        if alone and not all(scored.notice.quiet for scored in self.scored(alone)):
            return None
        return flaky or self._too_low

    def _notice(self, one: Group, factors: dict[Factor, scoring.Reasoned], owner: Owner, flaky: str | None) -> Notice:
        origin, symptom, name = one.origin, one.origin.symptom, self._name
        score = scoring.score(factors, self.settings.weights)
        why_quiet = self._why_quiet(one, score, flaky)
        snooze = latest(origin.steps, "snoozed") if origin.state == "snoozed" else None
        incident = self.view.records(filter(None, (anomaly.incident for anomaly in one.members)))
        outlived = {} if incident else self.view.records(origin.incidents[-1:])
        return Notice(
            id=origin.record.id,
            entity=name(symptom.entity),
            kind=symptom.kind,
            subject=symptom.subject,
            text=symptom.text,
            since=moment(symptom.since),
            noticed_at=moment(origin.record.recorded_at),
            state=origin.state,
            status=origin.status,
            score=score,
            factors={name: factor.value for name, factor in factors.items()},
            reasons={name: factor.reason for name, factor in factors.items()},
            quiet=why_quiet is not None,
            why_quiet=why_quiet,
            environment=symptom.alert.environment if symptom.alert else None,
            cluster=symptom.cluster,
            owner=owner.name,
            owner_of=name(owner.of),
            victims=[self.view.names.text(entity) for entity in one.entities if entity != symptom.entity],
            effects=[self._effect(effect) for effect in one.effects],
            columns=list(symptom.columns),
            evidence=[record_id(position) for position in symptom.evidence],
            expected_by=record_id(symptom.expected_by) if symptom.expected_by else None,
            historical=all(anomaly.symptom.historical for anomaly in one.members),
            incident=next((record.id for record in incident.values()), None),
            outlived=next((record.id for record in outlived.values()), None),
            snoozed_until=optional_moment(snooze.until if snooze else None),
            resolved_at=optional_moment(origin.ended_at),
        )

    def _effect(self, anomaly: Anomaly) -> Effect:
        symptom = anomaly.symptom
        entity, since = self._name(symptom.entity), moment(symptom.since)
        return Effect(id=anomaly.record.id, entity=entity, kind=symptom.kind, text=symptom.text, since=since)

    def _name(self, entity: int | None) -> str | None:
        return None if entity is None else self.view.names.text(entity)


def _would_hide(origin: Anomaly, effect: Anomaly) -> bool:
    """A snoozed notice is not listed, so it takes in no critical alert that was not snoozed with it."""
    return origin.state == "snoozed" and effect.state != "snoozed" and effect.symptom.severity == CRITICAL


def _touching(groups: Iterable[Group], entities: set[int] | None) -> list[Group]:
    return [one for one in groups if entities is None or not entities.isdisjoint(one.entities)]


def open_notices(view: View) -> list[Notice]:
    """Most urgent first."""
    triage = Triage(view)
    return [scored.notice for scored in triage.scored(triage.open_groups())]
