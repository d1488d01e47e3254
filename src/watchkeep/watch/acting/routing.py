"""Who is told what, and when. docs/watch.md gives the rules in words."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from watchkeep.core.time import HOUR, WEEK
from watchkeep.missions.scope import scope_of
from watchkeep.watch.acting.told import Told, is_cleared, mentions
from watchkeep.watch.notices.symptoms import CRITICAL, Anomaly, load_findings, much_worse
from watchkeep.watch.notices.triage import Group, ScoredGroup, Triage
from watchkeep.watch.queries import Step, latest
from watchkeep.watch.settings import ROUTES, Destination, destination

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
    """Findings that need no message, as an earlier one stands for them."""

    findings: Sequence[Anomaly]
    message: int | None


class Router:
    def __init__(self, board: Triage) -> None:
        self._board, self._view = board, board.view
        self._told = Told(board)

    def route(self, entry: ScoredGroup) -> Iterator[Due | Held]:
        """What a notice that is not quiet calls for."""
        for audience in self._audiences(entry):
            if outcome := self._decide(audience):
                yield outcome

    def recoveries(self, unended: Sequence[Group]) -> Iterator[Due]:
        """For each destination, the groups that it was told of and that have ended and stayed away."""
        active = [finding.symptom for group in unended for finding in group.members]
        troubles, keys = {one.trouble for one in active}, {one.evidence[:1] for one in active if one.alert}

        def is_over(finding: Anomaly) -> bool:
            back = finding.symptom.trouble in troubles or finding.symptom.evidence[:1] in keys
            return finding.ended_at is not None and not back and self._told.settled(finding)

        for to, findings in self._awaiting_recovery():
            # Each flap is a group of its own. They are told as one, newest first.
            flaps: defaultdict[object, list[Anomaly]] = defaultdict(list)
            for group in reversed(self._board.grouped(findings)):
                flaps[group.origin.symptom.trouble] += group.members
            for members in flaps.values():
                if all(map(is_over, members)):
                    newest = {one.symptom.trouble: one for one in reversed(members)}
                    yield Due(Audience(to, members), "recovery", [one for one in members if one in newest.values()])

    def _audiences(self, entry: ScoredGroup) -> Iterator[Audience]:
        members = entry.group.members
        critical = [one for one in members[1:] if one.symptom.severity == CRITICAL and not one.symptom.historical]
        own = list(self._destinations(entry.owner, members))
        if not own and members[0].symptom.severity == CRITICAL:
            own = self._last_resort(members[0])
        elif not own:
            self._view.degrade(f"nobody is told of {entry.notice.id}: there is no route for its owner, and no fallback")
        yield from (Audience(to, members) for to in own)

        owned: defaultdict[int | None, list[Anomaly]] = defaultdict(list)
        for finding, owner in zip(critical, self._board.owners.of([one.symptom for one in critical]), strict=True):
            owned[owner.entity].append(finding)
        others: dict[str, Audience] = {}
        for owner_entity, findings in owned.items():
            for to in self._destinations(owner_entity, findings):
                if (url := to.route.url) not in {one.route.url for one in own}:
                    earlier = others[url].members if url in others else ()
                    others[url] = Audience(to, [*earlier, *findings], downstream=True)
        yield from others.values()

    def _destinations(self, owner: int | None, findings: Sequence[Anomaly]) -> Iterator[Destination]:
        """The owner's route, else the fallback. The fallback is told too when messages do not get through."""
        if (first := destination(self._view, owner)) is None:
            return
        yield first
        if stuck := self._told.undelivered(findings, first):
            self._view.degrade(f"the message {stuck.record.id} about {findings[0].record.id} has not been delivered")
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

    def _has_lasted(self, finding: Anomaly, step: Step) -> bool:
        """It has gone on for a good while since it came back, or since its origin or its incident ended."""
        view, times = self._view, [(_released_since(finding, step) or step).time]
        if message := self._told.message(step):
            if message.plan.get("event") == "reminder" and not view.waited(
                message.record.written_at, _BETWEEN_REMINDERS
            ):
                return False
            times += filter(None, (one.ended_at for one in load_findings(view, [message.record.data["notice"]])))
        return view.waited(max(times), _LASTING * self._told.recovery_wait)

    def _awaiting_recovery(self) -> Iterator[tuple[Destination, list[Anomaly]]]:
        """For each route, the findings of the delivered messages of which any has ended lately, unannounced."""
        view = self._view
        if not (links := view.db.column(_UNANSWERED_ENDS, view.now - WEEK)):
            return
        sql = "SELECT DISTINCT target FROM watch_steps WHERE link IN ? AND name IN ('routed', 'held') ORDER BY target"
        findings = [one for one in load_findings(view, view.db.column(sql, links)) if not one.retracted]
        endings = view.records(step.position for one in findings if (step := latest(one.steps, "resolved")))
        by_url: defaultdict[str, dict[int, Anomaly]] = defaultdict(dict)
        for finding in findings:
            # A warning that lapses has no recovery, and nor has what ended under format 1.
            ending = latest(finding.steps, "resolved")
            if ending and (ending.position not in endings or "recovered" not in endings[ending.position].data):
                continue
            for step in mentions(finding):
                if (
                    (message := self._told.message(step))
                    and message.last == "succeeded"
                    and not is_cleared(finding, step)
                ):
                    by_url[message.plan["url"]][finding.position] = finding
        for record in ROUTES.records(view).values():
            if (route := ROUTES.value(record)) and route.url in by_url:
                yield Destination(route, record.position), list(by_url.pop(route.url).values())


def _is_worse(finding: Anomaly, known: list[tuple[Anomaly, Step]]) -> bool:
    """It is worse than all that was told, or has got worse since someone put it aside."""
    told = next((step for one, step in known if one is finding), None)
    since = told.position if told else 0
    if (aggravated := latest(finding.steps, "aggravated")) and aggravated.position > since:
        put_aside = latest(finding.steps, "acknowledged", "snoozed", "dismissed")
        if put_aside and since < put_aside.position < aggravated.position:
            return True
        return bool(known) and much_worse(finding.symptom.size, max(one.size_at(step.position) for one, step in known))
    return bool(known) and not told and finding.symptom.severity > max(one.symptom.severity for one, _ in known)


def _released_since(finding: Anomaly, told: Step) -> Step | None:
    """The closing of its incident, after which people take it to be over."""
    step = latest(finding.steps, "released")
    return step if step and step.position > told.position else None
