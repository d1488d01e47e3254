"""Random lives of alerts, as their senders tell them. WATCHKEEP_TEST_SEEDS=100-200 plays other seeds."""

import json
import os
import random
import re
from dataclasses import dataclass, field
from datetime import datetime, timedelta

import pytest

import watchkeep
from tests.support.imports import stream
from tests.watch.notices.helpers import chain

FIRST, LAST = map(int, os.environ.get("WATCHKEEP_TEST_SEEDS", "1-2").split("-"))
STEPS = 40
GAPS_IN_MINUTES = [1, 3, 3, 10, 30, 4 * 60, 4 * 60, 26 * 60, 8 * 24 * 60]
ENDED = re.compile("Recovered: |No longer heard of: |Fired and recovered: ")
LONGEST_CALM = timedelta(minutes=90)


@dataclass
class Sender:
    """One alert, with the truth about it."""

    kind: str
    service: str
    route: str = "fallback"
    firing: bool = False
    start: datetime | None = None
    end: datetime | None = None
    incident: int = 0
    reopened: bool = False
    priority: str = "P1"
    began: datetime | None = None
    """When it last began to fire, which `start` need not say."""
    critical: bool = False
    """The store has heard that it is firing at its highest priority, and nothing since."""
    calm_since: datetime | None = None
    """The first pass after which it has had no open alert."""
    events: int = 0
    """The changes that may each be worth a message."""
    sent: list = field(default_factory=list)

    def fire(self, now, chance):
        again = self.start is not None and chance.random() < 0.4
        self.firing, self.began, self.events = True, now, self.events + 1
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
    if chance.random() < 0.2:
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


class Chat:
    """What the webhooks have received."""

    def __init__(self, hook, clock):
        self.hook, self.clock, self.messages = hook, clock, []

    def read(self):
        new = self.hook.delivered[len(self.messages) :]
        self.messages += [(self.clock.now, path[1:], json.loads(body)["text"]) for path, _, body in new]

    def words(self, sender):
        """What each message that reports on this alert told its owner."""
        report = re.compile(rf"(\A|^- |^Also \w+: ).*service:{sender.service}", re.MULTILINE)
        texts = [text for _, route, text in self.messages if route == sender.route and report.search(text)]
        return ["over" if ENDED.match(text) else "trouble" for text in texts]

    def is_pausing(self, sender, *, ends):
        """After five messages in 15 minutes, the next waits until five minutes have passed."""
        times = (at for at, route, text in self.messages if route == sender.route and bool(ENDED.match(text)) == ends)
        ages = [self.clock.now - at for at in times if self.clock.now - at < timedelta(minutes=15)]
        return len(ages) >= 5 and min(ages) < timedelta(minutes=5)


@pytest.mark.parametrize("seed", range(FIRST, LAST + 1))
def test_the_last_word_on_a_critical_alert_is_true_and_messages_are_bounded(seed, tmp_path, clock, hook):
    """Under an odd seed the services depend on one another and have their own owners. Now and then a post fails."""
    chance, chat = random.Random(seed), Chat(hook, clock)
    senders = [Sender("alertmanager", "basket"), Sender("grafana", "mailer"), Sender("pagerduty", "payouts")]
    memory = watchkeep.open(tmp_path / "alerts.db", embedder=None, clock=clock)
    memory.watch.route(url="env:FALLBACK")
    if seed % 2:
        chance.shuffle(senders)
        chain(memory, *(f"service:{sender.service}" for sender in senders))
        for sender, route in zip(senders, ("data", "fixer", "fallback"), strict=True):
            sender.route = route
            memory.graph.state(f"service:{sender.service}", "owned_by", f"team:{route}")
            memory.watch.route(f"team:{route}", url=f"env:{route.upper()}")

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
        hook.replies[:] = [503] * chance.choice([0, 0, 0, 0, 1, 3])
        for sender in senders:
            for body in (bodies := next_bodies(sender, clock.now, chance)):
                memory.import_file(stream(body), format=sender.kind)
            if bodies:
                assert is_open(memory, sender) == sender.firing, bodies
                sender.critical = sender.priority == "P1"
                sender.calm_since = None
            sender.critical &= sender.firing and is_open(memory, sender)

        # The second pass comes after the longest group wait.
        for seconds in (0, 65):
            clock.advance(seconds=seconds)
            notices = memory.watch.run().notices
            chat.read()
        troubled = {entity for notice in notices if not notice.quiet for entity in (notice.entity, *notice.victims)}
        for sender in senders:
            sender.calm_since = None if f"service:{sender.service}" in troubled else sender.calm_since or clock.now
            assert not (sender.critical and sender.calm_since)
        if not memory.watch.proposals(action="route"):
            assert_last_words(chat, senders, clock.now)
        if notices and chance.random() < 0.1:
            memory.watch.escalate(chance.choice(notices).id)
            for sender in senders:
                sender.events += 1

    # Each start, end, change of priority or closing of an incident is worth one message at most, and a start one more.
    for sender in senders:
        assert len(chat.words(sender)) <= 3 * (sum(one.events for one in senders) if seed % 2 else sender.events) / 2
    assert memory.ledger.verify(deep=True).problems == []
    memory.close()


def assert_last_words(chat, senders, now):
    all_calm = all(sender.calm_since and now - sender.calm_since >= LONGEST_CALM for sender in senders)
    for sender in senders:
        last = chat.words(sender)[-1:]
        if sender.critical and not chat.is_pausing(sender, ends=False):
            assert last == ["trouble"], (sender.service, now, chat.messages[-4:])
        if all_calm and not chat.is_pausing(sender, ends=True):
            assert last != ["trouble"], (sender.service, now, chat.messages[-4:])
