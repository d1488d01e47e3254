"""Who is told what, and when. docs/watch.md gives the rules in words.

What a webhook has been told is in each anomaly's steps, which link to the message:

- `routed`: the message names it.
- `held`: an earlier message stands for it, as it is an effect of what was told, or the same trouble come back.
- `cleared`: the message says that it is over.
"""

from collections import defaultdict
from collections.abc import Container, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple, TypeVar

from watchkeep.core.log import recorded_at
from watchkeep.core.time import HOUR, MINUTE, SECOND, WEEK
from watchkeep.missions.bundles import scope_of
from watchkeep.watch import queries
from watchkeep.watch.acting.proposals import StoredProposal, load_proposals
from watchkeep.watch.notices.symptoms import (
    CRITICAL,
    INFO,
    Anomaly,
    current_anomalies,
    load_anomalies,
    much_worse,
    spells,
    standing_act,
    worst_first,
)
from watchkeep.watch.notices.triage import ScoredGroup, Triage
from watchkeep.watch.queries import Step, latest
from watchkeep.watch.records import StepName
from watchkeep.watch.settings import ROUTES, Destination, destination

T = TypeVar("T")
Event = Literal["trouble", "more", "worse", "reminder", "recovery"]

_RETRY_REFUSED = HOUR
_UNDELIVERED = 5 * MINUTE
_RECENT = 6 * HOUR
"""How long a flap, or a message about it, counts against the next."""

# These are multiples of `recovery_wait`, which is ten minutes by default.
_CALM = (1, 3, 9)
"""How long trouble must stay away to be over, after its first, second and any later time."""
_LASTING = 3
"""How long trouble that was held back must last to be told after all."""
_LASTING_IF_CRITICAL = (0.5, 1, _LASTING)
"""The same for a critical alert, after one, two and any more recent messages about it."""

_UNHANDLED = ("open", "escalated")


@dataclass(frozen=True)
class Audience:
    """A destination, and the members of one group that it answers for, the chief one first."""

    to: Destination
    members: Sequence[Anomaly]
    downstream: bool = False
    """It owns these effects and not the origin, so what is done with the notice does not keep them from it."""
    told_elsewhere: Container[int] = ()
    """The positions of the members whose own owners are told of them."""


@dataclass(frozen=True)
class Due:
    """Something that an audience should be told now."""

    audience: Audience
    event: Event
    news: Sequence[Anomaly]
    """The members that the message leads with, worst first."""
    unannounced: bool = False
    """For a recovery: the audience never heard of the trouble."""


class Covered(NamedTuple):
    """An anomaly that needs no message, as an earlier one stands for it."""

    anomaly: Anomaly
    step: StepName
    message: int | None


class History:
    """What has gone wrong lately, and what each webhook has been told of it."""

    def __init__(self, triage: Triage) -> None:
        self._view = triage.view
        self.recovery_wait = triage.settings.recovery_wait.total_seconds() * SECOND
        self._since = self._view.now - max(_RECENT, round(self.recovery_wait * (_CALM[-1] + 1)))
        self._messages: dict[int | None, StoredProposal | None] = {}

    @cached_property
    def recent(self) -> list[Anomaly]:
        """Those that are going on, or ended lately."""
        return current_anomalies(self._view, since=self._since)

    @cached_property
    def _by_identity(self) -> defaultdict[Hashable, list[Anomaly]]:
        found: defaultdict[Hashable, list[Anomaly]] = defaultdict(list)
        for anomaly in self.recent:
            found[anomaly.symptom.identity].append(anomaly)
        return found

    def alike(self, anomaly: Anomaly) -> list[Anomaly]:
        """The recent occurrences of the same trouble, oldest first."""
        return self._by_identity[anomaly.symptom.identity]

    def messages(self, anomaly: Anomaly) -> Iterator[tuple[Step, StoredProposal]]:
        """In order. One that was erased may never have gone out, so it is left out and the trouble is told anew."""
        for step in anomaly.steps:
            if step.name in ("routed", "held", "cleared"):
                if step.link not in self._messages:
                    self._messages[step.link] = next(iter(load_proposals(self._view, [step.link or 0])), None)
                if message := self._messages[step.link]:
                    yield step, message

    def told(self, anomaly: Anomaly, to: Destination) -> list[Step]:
        """The steps whose messages this destination has had, or soon will."""
        return [step for step, message in self.messages(anomaly) if self._reaches(message, to)]

    def last_told(self, anomaly: Anomaly, to: Destination) -> Step | None:
        return max(self.told(anomaly, to), default=None)

    def naming(self, anomaly: Anomaly, to: Destination) -> Step | None:
        """The last step that named this trouble to a destination as about this bad, unless it has heard of its end."""
        found = []
        for other in self.alike(anomaly):
            steps = self.told(other, to)
            step = None if latest(steps, "cleared") else latest(steps, "routed")
            if step and not much_worse(anomaly.symptom.size, other.size_at(step.position)):
                found.append(step)
        return max(found, default=None)

    def times_told(self, anomaly: Anomaly, to: Destination, name: StepName) -> int:
        """The number of recent messages with this step for the same trouble."""
        steps = (step for other in self.alike(anomaly) for step in self.told(other, to))
        return len({step.link for step in steps if step.name == name and step.time >= self._since})

    def undelivered(self, anomalies: Iterable[Anomaly], to: Destination) -> StoredProposal | None:
        """The last message about them to this destination, if it was refused or has been retried for some minutes."""
        own = [message for one in anomalies for _, message in self.messages(one) if message.url == to.route.url]
        if last := max(own, key=lambda message: message.record.position, default=None):
            late = last.last == "deferred" and self._view.waited(last.record.written_at, _UNDELIVERED)
            return last if late or last.last == "failed" else None
        return None

    def is_flap(self, anomaly: Anomaly) -> bool:
        """Whether it began before the same trouble had stayed away for long enough."""
        began = anomaly.record.written_at
        earlier = [one for one in self.alike(anomaly) if one.ended_at and one.position < anomaly.position]
        # If nothing saw it end, it may have ended as soon as it began.
        seen = [one for one in earlier if one.recovered or (one.ended_at or 0) < began]
        ends = [*(one.ended_at or 0 for one in seen), *(one.record.written_at for one in earlier)]
        return bool(ends) and 0 <= began - max(ends) < self._calm(earlier)

    def is_unbroken(self, anomaly: Anomaly) -> bool:
        """Whether it took over from the same trouble with no gap, as when one crashing pod replaces another."""
        since = anomaly.symptom.since
        return any(one.symptom.since < since <= (one.ended_at or 0) for one in self.alike(anomaly))

    def is_back(self, anomaly: Anomaly) -> bool:
        """Whether the same trouble is going on, or its alert is firing under another name or entity."""
        return anomaly.symptom.identity in self._going_on or anomaly.symptom.evidence[:1] in self._going_on

    def is_over(self, anomaly: Anomaly) -> bool:
        """Whether it has ended, and its trouble has stayed away for long enough to be called recovered."""
        if anomaly.ended_at is None or self.is_back(anomaly):
            return False
        ended = self.alike(anomaly) or [anomaly]
        return self._view.waited(max(one.ended_at or 0 for one in ended), self._calm(ended))

    @cached_property
    def _going_on(self) -> set[Hashable]:
        symptoms = [one.symptom for one in self.recent if one.ended_at is None]
        return {*(one.identity for one in symptoms), *(one.evidence[:1] for one in symptoms if one.alert)}

    def _calm(self, ended: list[Anomaly]) -> float:
        """How long this trouble must stay away, which grows with the times that it has come."""
        return self.recovery_wait * _nth(_CALM, spells(ended))

    def _reaches(self, message: StoredProposal, to: Destination) -> bool:
        here = message.url == to.route.url
        if message.last == "failed":
            mended = message.record.position < to.set_at
            return here and not mended and not self._view.waited(message.steps[-1].time, _RETRY_REFUSED)
        # Format 1 chose owners by other rules. What it told anyone is not told again to the owner under today's.
        return (here and message.last != "withdrawn") or (message.event is None and message.last == "succeeded")


class Router:
    def __init__(self, triage: Triage) -> None:
        self._triage, self._view = triage, triage.view
        self._history = History(triage)

    # Trouble

    def route(self, scored: ScoredGroup) -> Iterator[Due | Covered]:
        """What a notice that is not quiet calls for."""
        for audience in self._audiences(scored):
            yield from self._decide(audience)

    def _audiences(self, scored: ScoredGroup) -> Iterator[Audience]:
        """The origin's owner hears of the whole group, and each other owner of its own alerts."""
        members = scored.group.members
        own = list(self._destinations(scored.owner, members))
        alerts = worst_first(filter(self._concerns_its_owner, members[1:]))
        others: dict[str, Audience] = {}
        for alert, owner in zip(alerts, self._triage.owners.of([one.symptom for one in alerts]), strict=True):
            if own and destination(self._view, owner.entity) is None:
                continue
            for to in self._destinations(owner.entity, [alert]):
                if (url := to.route.url) not in {one.route.url for one in own}:
                    earlier = others[url].members if url in others else ()
                    others[url] = Audience(to, [*earlier, alert], downstream=True)
        elsewhere = {one.position for other in others.values() for one in other.members}
        yield from (Audience(to, members, told_elsewhere=elsewhere) for to in own)
        yield from others.values()

    def _concerns_its_owner(self, effect: Anomaly) -> bool:
        """A lesser alert is left to the origin's owner at first, as most end with their cause."""
        symptom = effect.symptom
        if symptom.kind != "alert" or symptom.historical or symptom.severity == INFO:
            return False
        lasting = self._view.waited(effect.record.written_at, _LASTING * self._history.recovery_wait)
        return symptom.severity == CRITICAL or lasting

    def _destinations(self, owner: int | None, anomalies: Sequence[Anomaly]) -> Iterator[Destination]:
        """The owner's route, and a stand-in if there is none or its messages do not get through.

        The stand-in is the fallback or, for a critical alert, any route that may see it.
        """
        view, chief = self._view, anomalies[0]
        if first := destination(view, owner):
            yield first
            if not (stuck := self._history.undelivered(anomalies, first)):
                return
            problem = f"the message {stuck.record.id} about {chief.record.id} has not been delivered"
        else:
            problem = f"{chief.record.id} has no route for its owner, and no fallback"
        fallback = destination(view, None)
        stand_ins = [fallback] if fallback else self._may_see(chief) if chief.pages else []
        if stand_in := next((to for to in stand_ins if not first or to.route.url != first.route.url), None):
            view.degrade(f"{problem}, so {stand_in.route.owner or 'the fallback route'} is told of it")
            yield stand_in
        else:
            view.degrade(f"{problem}, so nobody is told of it")

    def _may_see(self, anomaly: Anomaly) -> Iterator[Destination]:
        """The routes that hold its domains, oldest first."""
        view = self._view
        needed = set(map(view.names.text, scope_of(view, [anomaly.position]).domains))
        for record in sorted(ROUTES.records(view).values(), key=lambda record: record.position):
            held = map(view.names.text, scope_of(view, record.about).domains)
            if (route := ROUTES.value(record)) and needed <= {*held, *route.domains}:
                yield Destination(route, record.position)

    def _decide(self, audience: Audience) -> Iterator[Due | Covered]:
        history, to, members = self._history, audience.to, audience.members
        known = [(one, step) for one in members if (step := history.last_told(one, to))]
        untold = [one for one in members if not history.last_told(one, to)]
        heeded = [one for one in members if audience.downstream or one.state in _UNHANDLED]
        paging = [one for one in heeded if one.pages and one.position not in audience.told_elsewhere]
        unnamed = [one for one in paging if not history.naming(one, to)]
        stated = [step for one, step in known if step.name == "routed" and not _released_since(one, step)]
        if worse := [one for one in heeded if _is_worse(one, known)]:
            yield Due(audience, "worse", worst_first(worse))
        elif stated:
            # Critical alerts that keep joining are told together, a pause after the last message.
            if unnamed and self._paused(audience):
                yield Due(audience, "more", unnamed)
                return
            for one in untold:
                named = history.naming(one, to)
                yield Covered(one, "routed" if named else "held", (named or max(stated)).link)
        elif members[0] not in heeded:
            if unnamed:
                yield Due(audience, "trouble", unnamed)
        elif unnamed or not all(history.is_flap(one) and history.naming(one, to) for one in untold):
            yield Due(audience, "trouble", members[:1] if members[0] in untold else unnamed or members[:1])
        elif untold:
            for one in untold:
                name: StepName = "routed" if history.is_unbroken(one) else "held"
                yield Covered(one, name, named.link if (named := history.naming(one, to)) else None)
        elif any(self._has_lasted(one, step, to) for one, step in known):
            yield Due(audience, "reminder", members[:1])

    def _paused(self, audience: Audience) -> bool:
        """Whether a pause has passed since the last message that named any of its members."""
        history, url = self._history, audience.to.route.url
        sent = (message for one in audience.members for _, message in history.messages(one) if message.url == url)
        times = (message.record.written_at for message in sent if message.last != "withdrawn")
        return self._view.waited(max(times, default=0), self._triage.settings.pause)

    def _has_lasted(self, anomaly: Anomaly, told: Step, to: Destination) -> bool:
        """Whether it has gone on for a good while since it came back, or since its origin or its incident ended."""
        view, history = self._view, self._history
        if released := _released_since(anomaly, told):
            return view.waited(released.time, _LASTING * history.recovery_wait)
        messages = history.times_told(anomaly, to, "routed")
        if anomaly.pages:
            return view.waited(told.time, _nth(_LASTING_IF_CRITICAL, messages) * history.recovery_wait)
        origins = load_anomalies(
            view, [one.record.notice or 0 for step, one in history.messages(anomaly) if step == told]
        )
        since = max([told.time, *(one.ended_at or 0 for one in origins)])
        return messages < 2 and view.waited(since, _LASTING * history.recovery_wait)

    # Its end

    def recoveries(self) -> Iterator[Due]:
        """For each destination, what it was told of that is over, and its critical alerts that ended untold."""
        view, history = self._view, self._history
        ended = [one.position for one in history.recent if one.ended_at is not None]
        # A week back from the last pass, so that a watch which was stopped for longer still tells how things ended.
        last_pass = min(recorded_at(view.db, seen), view.now) if (seen := queries.progress(view)) else view.now
        positions = queries.told_together(view, [*ended, *queries.ended_uncleared(view, last_pass - WEEK)])
        # A warning that lapses has no recovery, and nor has what ended under format 1.
        anomalies = [
            one
            for one in load_anomalies(view, positions)
            if not one.retracted and (one.resolution is None or one.resolution.recovered is not None)
        ]
        delivered: defaultdict[str | None, dict[int, Anomaly]] = defaultdict(dict)
        for one in anomalies:
            for _, message in history.messages(one):
                if message.last == "succeeded":
                    delivered[message.url][one.position] = one
        for record in ROUTES.records(view).values():
            if route := ROUTES.value(record):
                to, told = Destination(route, record.position), delivered.pop(route.url, {}).values()
                yield from self._recovered(to, [one for one in told if not latest(history.told(one, to), "cleared")])
        yield from self._ended_untold(anomalies)

    def _recovered(self, to: Destination, told: list[Anomaly]) -> Iterator[Due]:
        # Each flap is a group of its own. They are told as one, newest first.
        flaps: defaultdict[Hashable, list[Anomaly]] = defaultdict(list)
        for group in reversed(self._triage.grouped(told)):
            flaps[group.origin.symptom.identity] += group.members
        for members in flaps.values():
            if all(map(self._history.is_over, members)):
                yield Due(Audience(to, members), "recovery", members)

    def _ended_untold(self, anomalies: list[Anomaly]) -> Iterator[Due]:
        """Critical alerts that recovered before a message got through, and that nobody had handled."""
        history = self._history
        ended = [
            one
            for one in anomalies
            if one.pages and one.recovered and not history.is_back(one)
            if one.warned and one.status != "disputed" and not standing_act(one.steps)
        ]
        untold: dict[tuple[str, Hashable], Audience] = {}
        for one, owner in zip(ended, self._triage.owners.of([one.symptom for one in ended]), strict=True):
            for to in self._destinations(owner.entity, [one]):
                if self._is_news(one, to):
                    key = to.route.url, one.symptom.identity
                    untold[key] = Audience(to, [one, *(untold[key].members if key in untold else ())])
        for audience in untold.values():
            first = audience.members[-1]
            wait = _nth(_CALM, history.times_told(first, audience.to, "cleared") + 1) * history.recovery_wait
            if self._view.waited(first.ended_at or 0, wait):
                yield Due(audience, "recovery", audience.members, unannounced=True)

    def _is_news(self, ended: Anomaly, to: Destination) -> bool:
        """The destination has had no word of this trouble since it began, and is not waiting for its recovery."""
        history = self._history
        words = filter(None, (history.last_told(one, to) for one in (ended, *history.alike(ended))))
        if any(word.name != "cleared" or word.time >= ended.symptom.since for word in words):
            return False
        # A new route hears of the past only where messages about it failed.
        attempts = [message.last for _, message in history.messages(ended)]
        return to.set_at < ended.position or (bool(attempts) and "succeeded" not in attempts)


def _is_worse(anomaly: Anomaly, known: list[tuple[Anomaly, Step]]) -> bool:
    """It is worse than all that was told, or has got worse since someone put it aside."""
    told = next((step for one, step in known if one is anomaly), None)
    since = told.position if told else 0
    if (aggravated := latest(anomaly.steps, "aggravated")) and aggravated.position > since:
        put_aside = latest(anomaly.steps, "acknowledged", "snoozed", "dismissed")
        if put_aside and since < put_aside.position < aggravated.position:
            return True
        return bool(known) and much_worse(anomaly.symptom.size, max(one.size_at(step.position) for one, step in known))
    return bool(known) and not told and anomaly.symptom.severity > max(one.symptom.severity for one, _ in known)


def _released_since(anomaly: Anomaly, told: Step) -> Step | None:
    """The closing of its incident, after which people take it to be over."""
    step = latest(anomaly.steps, "released")
    return step if step and step.position > told.position else None


def _nth(values: Sequence[T], count: int) -> T:
    """The first for a count of one or none, and the last for any count beyond them."""
    return values[min(max(count, 1), len(values)) - 1]
