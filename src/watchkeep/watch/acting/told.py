"""What each webhook has been told, as the steps of the notices record it.

A `routed` step links to a message that covered the notice. A `held` step links to an earlier message that stands for
it. A `cleared` step links to a message whose recovery has been told.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from functools import cached_property

from watchkeep.core.time import HOUR, MINUTE, SECOND
from watchkeep.watch.acting.proposals import Tracked, load_proposals
from watchkeep.watch.notices.symptoms import Anomaly, current_findings, much_worse
from watchkeep.watch.notices.triage import Triage
from watchkeep.watch.queries import Step
from watchkeep.watch.settings import Destination

_RETRY_REFUSED = HOUR
_UNDELIVERED = 5 * MINUTE
_FLAPS_COUNT_FOR = 6 * HOUR
# The multiple of `recovery_wait` for which trouble must stay away after its first, second and any later time.
_CALM = (1, 3, 9)


class Told:
    def __init__(self, board: Triage) -> None:
        self._view = board.view
        self.recovery_wait = board.settings.recovery_wait.total_seconds() * SECOND
        self._messages: dict[int, Tracked | None] = {}

    def message(self, step: Step) -> Tracked | None:
        """None if it has been erased."""
        link = step.link or 0
        if link not in self._messages:
            self._messages[link] = next(iter(load_proposals(self._view, [link])), None)
        return self._messages[link]

    def step(self, finding: Anomaly, to: Destination) -> Step | None:
        """The last step by which this destination knows of a finding, or soon will."""
        return next((step for step in reversed(mentions(finding)) if self._counts(self.message(step), to)), None)

    def undelivered(self, findings: Iterable[Anomaly], to: Destination) -> Tracked | None:
        """The last message about them to this destination, if it was refused or has been retried for some minutes."""
        messages = filter(None, (self.message(step) for one in findings for step in mentions(one)))
        own = [message for message in messages if message.plan["url"] == to.route.url]
        if last := max(own, key=lambda message: message.record.position, default=None):
            late = last.last == "deferred" and self._view.waited(last.record.written_at, _UNDELIVERED)
            return last if late or last.last == "failed" else None
        return None

    def before_flap(self, finding: Anomaly, to: Destination) -> Step | None:
        """If this is trouble that came back soon and no worse, the step by which the destination knows of it."""
        earlier = [one for one in self._ended[finding.symptom.trouble] if one.position < finding.position]
        known = [(step, one) for one in earlier if (step := self.step(one, to)) and not is_cleared(one, step)]
        if not known or much_worse(finding.symptom.size, max(one.symptom.size for _, one in known)):
            return None
        began = finding.record.written_at
        # If no pass saw it end, it may have ended as soon as it began.
        ends = [one.ended_at if one.ended_at and one.ended_at < began else one.record.written_at for one in earlier]
        return max(step for step, _ in known) if 0 <= began - max(ends) < self._calm(earlier) else None

    def settled(self, finding: Anomaly) -> bool:
        """Whether its trouble has stayed away for long enough to be called recovered."""
        lately = self._ended[finding.symptom.trouble]
        calm = self._calm(lately)
        return all(self._view.waited(one.ended_at or 0, calm) for one in lately or [finding])

    def _calm(self, ended: list[Anomaly]) -> float:
        """How long this trouble must stay away. Findings that overlap, as those of several pods do, count once."""
        spells, over = 0, 0
        for finding in ended:
            spells += finding.record.written_at >= over
            over = max(over, finding.ended_at or 0, finding.record.written_at + 1)
        return self.recovery_wait * _CALM[min(max(spells, 1), len(_CALM)) - 1]

    @cached_property
    def _ended(self) -> defaultdict[Hashable, list[Anomaly]]:
        found: defaultdict[Hashable, list[Anomaly]] = defaultdict(list)
        since = self._view.now - max(_FLAPS_COUNT_FOR, round(self.recovery_wait * _CALM[-1]))
        for finding in current_findings(self._view, since=since):
            if finding.ended_at is not None:
                found[finding.symptom.trouble].append(finding)
        return found

    def _counts(self, message: Tracked | None, to: Destination) -> bool:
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


def mentions(finding: Anomaly) -> list[Step]:
    return [step for step in finding.steps if step.name in ("routed", "held")]


def is_cleared(finding: Anomaly, mention: Step) -> bool:
    return any(step.name == "cleared" and step.link == mention.link for step in finding.steps)
