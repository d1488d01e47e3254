"""Random lives of alerts, as their senders tell them. WATCHKEEP_TEST_SEEDS=100-200 plays other seeds."""

import os
import random
import re
from dataclasses import dataclass, field
from datetime import datetime, timedelta

import pytest

import watchkeep
from tests.support.imports import stream
from tests.watch.notices.conftest import hook  # noqa: F401

FIRST, LAST = map(int, os.environ.get("WATCHKEEP_TEST_SEEDS", "1-2").split("-"))
STEPS = 40
ENDED = re.compile(r"^.*(recovered|no longer)", re.IGNORECASE)
GAPS_IN_MINUTES = [1, 3, 3, 10, 30, 4 * 60, 4 * 60, 26 * 60, 8 * 24 * 60]
FLAPPING = timedelta(hours=6)
"""An alert that comes back this soon after a message about it may be held back as a flap."""
HELD = timedelta(minutes=45)
"""One that is back before its recovery was told may wait this long, as its owner still takes it to be firing."""


@dataclass
class Sender:
    """One alert, with the truth about it."""

    kind: str
    service: str
    firing: bool = False
    start: datetime | None = None
    end: datetime | None = None
    incident: int = 0
    reopened: bool = False
    priority: str = "P1"
    began: datetime | None = None
    """When it last began to fire, which `start` need not say."""
    news: datetime | None = None
    """The same, unless it kept its start and lost its resolution, which looks like one long outage."""
    first_heard: datetime | None = None
    resolution_lost: bool = False
    events: int = 0
    """The changes that may each be worth a message."""
    sent: list = field(default_factory=list)

    def fire(self, now, chance):
        again = self.start is not None and chance.random() < 0.4
        self.firing, self.began, self.events = True, now, self.events + 1
        self.first_heard = None
        if not (again and self.resolution_lost):
            self.news = now
        if self.kind == "pagerduty":
            self.start, self.reopened, self.incident = now, again, self.incident + (not again)
            self.priority = chance.choice(["P1", "P4"])
        elif not again:
            self.start = now

    def body(self, now, event, chance):
        if self.kind == "pagerduty":
            data = {
                "type": "incident",
                "id": f"{self.service}-{self.incident}",
                "title": f"{self.service} is down",
                "status": "triggered" if self.firing else "resolved",
                "service": {"summary": self.service},
                "priority": {"summary": self.priority},
                "reopened_at" if self.reopened else "created_at": self.start.isoformat(),
            }
            return {"event": {"event_type": f"incident.{event}", "occurred_at": now.isoformat(), "data": data}}
        start = self.start
        if not self.firing and chance.random() < 0.3:
            start = now if self.kind == "grafana" else self.began + (now - self.began) / 2
        alert = {
            "status": "firing" if self.firing else "resolved",
            "labels": {"alertname": "Down", "service": self.service, "severity": "critical"},
            "startsAt": start.isoformat(),
            "endsAt": "0001-01-01T00:00:00Z" if self.firing else now.isoformat(),
        }
        return {"version": "4", "alerts": [alert]} | ({"orgId": 1} if self.kind == "grafana" else {})


def next_bodies(sender, now, chance):
    """What it sends in one step: maybe nothing, maybe a copy of an old resolution or event too."""
    if not sender.firing:
        if chance.random() < 0.5:
            return []
        sender.fire(now, chance)
        event = "reopened" if sender.reopened else "triggered"
    elif chance.random() < 0.3:
        sender.firing, sender.events, event = False, sender.events + 1, "resolved"
    else:
        event = "priority_updated"
        sender.events += sender.priority != "P1"
        sender.priority = "P1"
    bodies = [sender.body(now, event, chance)] * chance.choice([1, 1, 2])
    lost = chance.random() < 0.2
    if not sender.firing:
        sender.resolution_lost = lost
    if lost:
        return []
    if sender.sent and chance.random() < 0.3:
        bodies.insert(chance.randrange(len(bodies) + 1), chance.choice(sender.sent))
    if sender.kind == "pagerduty" or not sender.firing:
        sender.sent += [body for body in bodies if body not in sender.sent]
    return bodies


def is_open(memory, sender):
    episodes = memory.episodes.find(kind="alert", outcome="open")
    mine = [episode for episode in episodes if episode.about == [f"service:{sender.service}"]]
    # PagerDuty's earlier incidents are alerts of their own, which stay open if their resolutions were lost.
    return any(episode.occurred_at >= sender.start for episode in mine) if sender.kind == "pagerduty" else bool(mine)


@pytest.mark.parametrize("seed", range(FIRST, LAST + 1))
def test_every_critical_alert_is_told_and_none_without_bound(seed, tmp_path, clock, hook):  # noqa: F811
    chance = random.Random(seed)
    senders = [Sender("alertmanager", "basket"), Sender("grafana", "mailer"), Sender("pagerduty", "payouts")]
    memory = watchkeep.open(tmp_path / "alerts.db", embedder=None, clock=clock)
    memory.watch.route(url="env:FALLBACK")
    first, messages = clock.now, []

    def told(sender, since=first):
        return [text for at, text in messages if sender.service in text and at >= since]

    for _ in range(STEPS):
        clock.advance(minutes=chance.choice(GAPS_IN_MINUTES))
        if chance.random() < 0.1:
            memory.close()
            memory = watchkeep.open(tmp_path / "alerts.db", embedder=None, clock=clock)
        if chance.random() < 0.5:
            memory.episodes.sweep()
        if chance.random() < 0.1:
            for incident in memory.episodes.find(kind="incident", outcome="open"):
                memory.episodes.close(incident.id, "abandoned")
        heard = []
        for sender in senders:
            bodies = next_bodies(sender, clock.now, chance)
            for body in bodies:
                memory.import_file(stream(body), format=sender.kind)
            if bodies:
                assert is_open(memory, sender) == sender.firing, bodies
            if bodies and sender.firing and sender.priority == "P1":
                heard.append(sender)
        for _ in range(2):
            notices = memory.watch.run().notices
            messages += [(clock.now, text) for text in hook.texts()[len(messages) :]]
            clock.advance(seconds=65)
        for sender in heard:
            assert f"service:{sender.service}" in [notice.entity for notice in notices if not notice.quiet]
            sender.first_heard = sender.first_heard or clock.now
            if clock.now - sender.first_heard > HELD:
                assert told(sender, sender.news - FLAPPING), (clock.now, sender.news, messages[-3:])
            else:
                assert told(sender, clock.now - FLAPPING) or not ENDED.search(told(sender)[-1]), messages[-3:]
        if notices and chance.random() < 0.1:
            memory.watch.escalate(chance.choice(notices).id)
    days = (clock.now - first).days
    for sender in senders:
        assert len(told(sender)) <= 2 * sender.events + days, sender
    assert memory.ledger.verify(deep=True).problems == []
    memory.close()
