"""What each webhook has been told, as the steps of the notices record it.

A `routed` step links to a message that covered the notice. A `held` step links to an earlier message that stands for
it. A `cleared` step links to a message whose recovery has been told.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from watchkeep.core.time import HOUR, MINUTE, SECOND, WEEK
from watchkeep.missions.bundles import scope_of
from watchkeep.watch.acting.proposals import StoredProposal, load_proposals
from watchkeep.watch.notices.symptoms import CRITICAL, Anomaly, current_anomalies, load_anomalies, much_worse
from watchkeep.watch.notices.triage import Group, ScoredGroup, Triage
from watchkeep.watch.queries import Step, latest
from watchkeep.watch.settings import ROUTES, Destination, destination

_RETRY_REFUSED = HOUR
_UNDELIVERED = 5 * MINUTE
_FLAPS_COUNT_FOR = 6 * HOUR
# The multiple of `recovery_wait` for which trouble must stay away after its first, second and any later time.
_CALM = (1, 3, 9)


class Told:
    def __init__(self, triage: Triage) -> None:
        self._view = triage.view
        self.recovery_wait = triage.settings.recovery_wait.total_seconds() * SECOND
        self._messages: dict[int, StoredProposal | None] = {}

    def message(self, step: Step) -> StoredProposal | None:
        """None if it has been erased."""
        link = step.link or 0
        if link not in self._messages:
            self._messages[link] = next(iter(load_proposals(self._view, [link])), None)
        return self._messages[link]

    def step(self, anomaly: Anomaly, to: Destination) -> Step | None:
        """The last step by which this destination knows of an anomaly, or soon will."""
        return next((step for step in reversed(mentions(anomaly)) if self._counts(self.message(step), to)), None)

    def undelivered(self, anomalies: Iterable[Anomaly], to: Destination) -> StoredProposal | None:
        """The last message about them to this destination, if it was refused or has been retried for some minutes."""
        messages = filter(None, (self.message(step) for one in anomalies for step in mentions(one)))
        own = [message for message in messages if message.plan["url"] == to.route.url]
        if last := max(own, key=lambda message: message.record.position, default=None):
            late = last.last == "deferred" and self._view.waited(last.record.written_at, _UNDELIVERED)
            return last if late or last.last == "failed" else None
        return None

    def before_flap(self, anomaly: Anomaly, to: Destination) -> Step | None:
        """If this is trouble that came back soon and no worse, the step by which the destination knows of it."""
        earlier = [one for one in self._ended[anomaly.symptom.trouble] if one.position < anomaly.position]
        known = [(step, one) for one in earlier if (step := self.step(one, to)) and not is_cleared(one, step)]
        if not known or much_worse(anomaly.symptom.size, max(one.symptom.size for _, one in known)):
            return None
        began = anomaly.record.written_at
        # If no pass saw it end, it may have ended as soon as it began.
        ends = [one.ended_at if one.ended_at and one.ended_at < began else one.record.written_at for one in earlier]
        return max(step for step, _ in known) if 0 <= began - max(ends) < self._calm(earlier) else None

    def settled(self, anomaly: Anomaly) -> bool:
        """Whether its trouble has stayed away for long enough to be called recovered."""
        lately = self._ended[anomaly.symptom.trouble]
        calm = self._calm(lately)
        return all(self._view.waited(one.ended_at or 0, calm) for one in lately or [anomaly])

    def _calm(self, ended: list[Anomaly]) -> float:
        """How long this trouble must stay away. Anomalies that overlap, as those of several pods do, count once."""
        spells, over = 0, 0
        for anomaly in ended:
            spells += anomaly.record.written_at >= over
            over = max(over, anomaly.ended_at or 0, anomaly.record.written_at + 1)
        return self.recovery_wait * _CALM[min(max(spells, 1), len(_CALM)) - 1]

    @cached_property
    def _ended(self) -> defaultdict[Hashable, list[Anomaly]]:
        found: defaultdict[Hashable, list[Anomaly]] = defaultdict(list)
        since = self._view.now - max(_FLAPS_COUNT_FOR, round(self.recovery_wait * _CALM[-1]))
        for anomaly in current_anomalies(self._view, since=since):
            if anomaly.ended_at is not None:
                found[anomaly.symptom.trouble].append(anomaly)
        return found

    def _counts(self, message: StoredProposal | None, to: Destination) -> bool:
        if message is None:
            return True
        if message.last == "withdrawn":
            return False
        here = message.plan["url"] == to.route.url
        if message.last == "failed":
            mended = message.record.position < to.set_at
            return here and not mended and not self._view.waited(message.steps[-1].time, _RETRY_REFUSED)
        # Format 1 chose owners by other rules. What it told anyone is not told again to the owner under today's.
        return here or ("event" not in message.plan and message.last == "succeeded")


def mentions(anomaly: Anomaly) -> list[Step]:
    return [step for step in anomaly.steps if step.name in ("routed", "held")]


def is_cleared(anomaly: Anomaly, mention: Step) -> bool:
    return any(step.name == "cleared" and step.link == mention.link for step in anomaly.steps)


Event = Literal["trouble", "worse", "reminder", "recovery"]

# What was held back is told once it has lasted this many times `recovery_wait`.
_LASTING = 3
_BETWEEN_REMINDERS = 4 * HOUR
_UNHANDLED = ("open", "escalated")
_UNANSWERED_ENDS = """
    SELECT DISTINCT told.link FROM watch_steps AS ended JOIN watch_steps AS told ON told.target = ended.target
    WHERE ended.name = 'resolved' AND ended.time > ? AND told.name IN ('routed', 'held') AND NOT EXISTS (
        SELECT 1 FROM watch_steps AS done
        WHERE done.target = told.target AND done.name = 'cleared' AND done.link = told.link
    )
"""


@dataclass(frozen=True)
class Audience:
    """A destination, and the members of one group that it answers for."""

    to: Destination
    members: Sequence[Anomaly]
    downstream: bool = False
    """They are another owner's critical alerts. What is done with the notice does not keep them from that owner."""


@dataclass(frozen=True)
class Due:
    """Something that an audience should be told now."""

    audience: Audience
    event: Event
    news: Sequence[Anomaly]
    """The members that it is about, the chief one first."""


@dataclass(frozen=True)
class Held:
    """Anomalies that need no message, as an earlier one stands for them."""

    anomalies: Sequence[Anomaly]
    message: int | None


class Router:
    def __init__(self, triage: Triage) -> None:
        self._triage, self._view = triage, triage.view
        self._told = Told(triage)

    def route(self, scored: ScoredGroup) -> Iterator[Due | Held]:
        """What a notice that is not quiet calls for."""
        for audience in self._audiences(scored):
            if outcome := self._decide(audience):
                yield outcome

    def recoveries(self, unended: Sequence[Group]) -> Iterator[Due]:
        """For each destination, the groups that it was told of and that have ended and stayed away."""
        active = [anomaly.symptom for group in unended for anomaly in group.members]
        troubles, keys = {one.trouble for one in active}, {one.evidence[:1] for one in active if one.alert}

        def is_over(anomaly: Anomaly) -> bool:
            back = anomaly.symptom.trouble in troubles or anomaly.symptom.evidence[:1] in keys
            return anomaly.ended_at is not None and not back and self._told.settled(anomaly)

        for to, anomalies in self._awaiting_recovery():
            # Each flap is a group of its own. They are told as one, newest first.
            flaps: defaultdict[object, list[Anomaly]] = defaultdict(list)
            for group in reversed(self._triage.grouped(anomalies)):
                flaps[group.origin.symptom.trouble] += group.members
            for members in flaps.values():
                if all(map(is_over, members)):
                    newest = {one.symptom.trouble: one for one in reversed(members)}
                    yield Due(Audience(to, members), "recovery", [one for one in members if one in newest.values()])

    def _audiences(self, scored: ScoredGroup) -> Iterator[Audience]:
        members = scored.group.members
        critical = [one for one in members[1:] if one.symptom.severity == CRITICAL and not one.symptom.historical]
        own = list(self._destinations(scored.owner, members))
        if not own and members[0].symptom.severity == CRITICAL:
            own = self._last_resort(members[0])
        elif not own:
            self._view.degrade(
                f"nobody is told of {scored.notice.id}: there is no route for its owner, and no fallback"
            )
        yield from (Audience(to, members) for to in own)

        owned: defaultdict[int | None, list[Anomaly]] = defaultdict(list)
        for anomaly, owner in zip(critical, self._triage.owners.of([one.symptom for one in critical]), strict=True):
            owned[owner.entity].append(anomaly)
        others: dict[str, Audience] = {}
        for owner_entity, anomalies in owned.items():
            for to in self._destinations(owner_entity, anomalies):
                if (url := to.route.url) not in {one.route.url for one in own}:
                    earlier = others[url].members if url in others else ()
                    others[url] = Audience(to, [*earlier, *anomalies], downstream=True)
        yield from others.values()

    def _destinations(self, owner: int | None, anomalies: Sequence[Anomaly]) -> Iterator[Destination]:
        """The owner's route, else the fallback. The fallback is told too when messages do not get through."""
        if (first := destination(self._view, owner)) is None:
            return
        yield first
        if stuck := self._told.undelivered(anomalies, first):
            self._view.degrade(f"the message {stuck.record.id} about {anomalies[0].record.id} has not been delivered")
            if (fallback := destination(self._view, None)) and fallback.route.url != first.route.url:
                yield fallback

    def _last_resort(self, alert: Anomaly) -> list[Destination]:
        """A critical alert with no route of its own goes to the oldest route that may see it."""
        view = self._view
        needed = set(map(view.names.text, scope_of(view, [alert.position]).domains))
        problem = f"there is no route for the owner of {alert.record.id}, and no fallback"
        for record in sorted(ROUTES.records(view).values(), key=lambda record: record.position):
            held = map(view.names.text, scope_of(view, record.about).domains)
            if (route := ROUTES.value(record)) and needed <= {*held, *route.domains}:
                view.degrade(f"{problem}, so {route.owner} is told of it")
                return [Destination(route, record.position)]
        view.degrade(f"nobody is told: {problem}")
        return []

    def _decide(self, audience: Audience) -> Due | Held | None:
        to, members = audience.to, audience.members
        known = [(one, step) for one in members if (step := self._told.step(one, to))]
        untold = [one for one in members if not self._told.step(one, to)]
        heeded = [one for one in members if audience.downstream or one.state in _UNHANDLED]
        if worse := [one for one in heeded if _is_worse(one, known)]:
            return Due(audience, "worse", worse)
        if stated := [step for one, step in known if step.name == "routed" and not _released_since(one, step)]:
            return Held(untold, max(stated).link) if untold else None
        flaps = [self._told.before_flap(one, to) for one in untold]
        if flaps and all(flaps):
            return Held(untold, max(filter(None, flaps)).link)
        if members[0] not in heeded:
            return None
        if untold:
            return Due(audience, "trouble", members)
        return Due(audience, "reminder", members) if any(self._has_lasted(*pair) for pair in known) else None

    def _has_lasted(self, anomaly: Anomaly, step: Step) -> bool:
        """It has gone on for a good while since it came back, or since its origin or its incident ended."""
        view, times = self._view, [(_released_since(anomaly, step) or step).time]
        if message := self._told.message(step):
            if message.plan.get("event") == "reminder" and not view.waited(
                message.record.written_at, _BETWEEN_REMINDERS
            ):
                return False
            times += filter(None, (one.ended_at for one in load_anomalies(view, [message.record.data["notice"]])))
        return view.waited(max(times), _LASTING * self._told.recovery_wait)

    def _awaiting_recovery(self) -> Iterator[tuple[Destination, list[Anomaly]]]:
        """For each route, the anomalies of the delivered messages of which any has ended lately, unannounced."""
        view = self._view
        if not (links := view.db.column(_UNANSWERED_ENDS, view.now - WEEK)):
            return
        sql = "SELECT DISTINCT target FROM watch_steps WHERE link IN ? AND name IN ('routed', 'held') ORDER BY target"
        anomalies = [one for one in load_anomalies(view, view.db.column(sql, links)) if not one.retracted]
        endings = view.records(step.position for one in anomalies if (step := latest(one.steps, "resolved")))
        by_url: defaultdict[str, dict[int, Anomaly]] = defaultdict(dict)
        for anomaly in anomalies:
            # A warning that lapses has no recovery, and nor has what ended under format 1.
            ending = latest(anomaly.steps, "resolved")
            if ending and (ending.position not in endings or "recovered" not in endings[ending.position].data):
                continue
            for step in mentions(anomaly):
                if (
                    (message := self._told.message(step))
                    and message.last == "succeeded"
                    and not is_cleared(anomaly, step)
                ):
                    by_url[message.plan["url"]][anomaly.position] = anomaly
        for record in ROUTES.records(view).values():
            if (route := ROUTES.value(record)) and route.url in by_url:
                yield Destination(route, record.position), list(by_url.pop(route.url).values())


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
