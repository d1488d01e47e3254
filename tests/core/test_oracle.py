"""Random histories, and a real one, against the naive oracle. WATCHKEEP_TEST_SEEDS=100-200 plays other seeds."""

import gzip
import itertools
import json
import os
import random
from contextlib import nullcontext, suppress
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test

import watchkeep
from tests.support.oracle import Episode, Fact, Note, Oracle
from watchkeep import Conflict, Forbidden, NotFound

FIRST, LAST = map(int, os.environ.get("WATCHKEEP_TEST_SEEDS", "1-2").split("-"))
START = datetime(2026, 6, 1, tzinfo=UTC)
DOMAINS = [None, "red", "blue"]
READERS = [None, [], ["red"], ["blue"]]
AUTHORS = {
    "ann": ("operator", None),
    "bob": ("operator", None),
    "bluma": ("operator", ["blue"]),
    "bot": ("agent", None),
    "redbot": ("agent", ["red"]),
}

days = st.integers(-3, 3).map(lambda offset: START + timedelta(days=offset))
authors = st.sampled_from(sorted(AUTHORS))
slots = st.integers(0, 2)
picks = st.integers(0, 1000)


def facts_of(answer):
    return {(fact.id, fact.valid_to, fact.status) for fact in answer}


class Machine(RuleBasedStateMachine):
    def __init__(self, target, number):
        super().__init__()
        self.now = self.record_time = START
        self.memory = watchkeep.open(target, embedder=None, clock=lambda: self.now)
        # Readers have a handle of their own, as another process would, so that a stale cache shows.
        self.reading = watchkeep.open(target, embedder=None, clock=lambda: self.now)
        self.oracle = Oracle(single=["tier"])
        self.numbers = itertools.count()
        self.chance = random.Random(number)
        self.answers = []
        self.memory.graph.declare("tier", single=True)
        self.entities = [self.new_entity(domain) for domain in DOMAINS]
        self.moments = [(self.memory.position(), START)]

    def teardown(self):
        with self.memory, self.reading:
            assert self.memory.ledger.verify(deep=True).problems == []

    def new_entity(self, domain):
        entity = f"thing:t{next(self.numbers)}"
        self.memory.graph.put(entity, domain=domain)
        self.oracle.domains[entity] = domain
        return entity

    def acting(self, author):
        role, domains = AUTHORS[author]
        return self.memory.acting_as(author, role=role, domains=domains)

    def wrote(self):
        """The position of the write just made. Its time is the later of the clock and the last record's."""
        position = self.memory.position()
        if position > self.moments[-1][0]:
            self.record_time = max(self.now, self.record_time)
            self.moments.append((position, self.record_time))
        return position

    def write(self, author, entities, call):
        """Make a write, which is Forbidden exactly when it names a hidden entity. Returns what the oracle needs."""
        role, held = AUTHORS[author]
        homes = {self.oracle.domains[entity] for entity in entities} - {None}
        if held is not None and not homes <= set(held):
            with pytest.raises(Forbidden):
                call(self.acting(author))
            return None
        written = call(self.acting(author))
        own = held[0] if held and not homes else None
        return {
            "id": written.id,
            "position": self.wrote(),
            "author": author,
            "confirmed": role == "operator",
            "entities": tuple(entities),
            "domain": own,
        }

    def pick(self, number, kind=object):
        items = [item for item in self.oracle.items if isinstance(item, kind)]
        return items[-1 - number % len(items)] if items else None

    @rule(hours=st.sampled_from([1, 20, -30]))
    def move_the_clock(self, hours):
        self.now += timedelta(hours=hours)
        if min(self.now, self.now - timedelta(hours=hours)) < self.record_time:
            self.answers.clear()  # While the clock is behind the log, ages go by the clock.

    @rule(author=authors, about=st.lists(slots, max_size=2, unique=True), when=days | st.none())
    def remember(self, author, about, when):
        text = "pool " + " ".join(self.chance.choices(["leak", "index", "storm"], k=2)) + f" n{next(self.numbers)}"
        entities = [self.entities[slot] for slot in about]
        if made := self.write(author, entities, lambda mem: mem.remember(text, about=entities, occurred_at=when)):
            self.oracle.add(Note(**made, text=text, occurred_at=when or self.now))

    @rule(
        author=authors,
        subject=slots,
        stated=st.lists(
            st.tuples(st.sampled_from(["tier", "tier", "tag"]), days | st.none(), st.sampled_from([None, None, 1, 3])),
            min_size=1,
            max_size=3,
        ),
    )
    def state(self, author, subject, stated):
        entity = self.entities[subject]
        for predicate, start, length in stated:
            value, end = next(self.numbers), start and length and start + timedelta(days=length)
            window = {"value": value, "valid_from": start, "valid_to": end}
            if made := self.write(author, [entity], lambda mem, p=predicate, w=window: mem.graph.state(entity, p, **w)):
                begins = start or self.record_time
                self.oracle.add(
                    Fact(**made, subject=entity, predicate=predicate, value=value, start=begins, stated_end=end)
                )

    @rule(number=picks, hours=st.sampled_from([12, 24, 60]))
    def end(self, number, hours):
        fact, known = self.pick(number, Fact), self.memory.position()
        if fact and fact.stands(known) and not fact.erased:
            end = fact.start + timedelta(hours=hours)
            with suppress(Conflict):
                self.memory.graph.end(fact.id, valid_to=end)
            fact.ends.append((self.wrote(), end))

    @rule(author=authors, slot=slots, when=days)
    def open_episode(self, author, slot, when):
        entity, summary = self.entities[slot], f"outage e{next(self.numbers)}"
        when = min(when, START - timedelta(days=1))  # and its closing, a day later, is not in the future either
        if made := self.write(author, [entity], lambda mem: mem.episodes.open(summary, about=entity, occurred_at=when)):
            self.oracle.add(Episode(**made, occurred_at=when))

    @rule(number=picks, author=st.sampled_from(["ann", "bot"]), outcome=st.sampled_from(["succeeded", "abandoned"]))
    def close_episode(self, number, author, outcome):
        episode, confirmed = self.pick(number, Episode), author == "ann"
        if episode and episode.stands(self.memory.position()):
            when = episode.occurred_at + timedelta(days=1)
            with suppress(Conflict):
                self.acting(author).episodes.close(episode.id, outcome, occurred_at=when)
            episode.closings.append((self.wrote(), when, confirmed, outcome))

    @rule(number=picks)
    def edit(self, number):
        old = self.pick(number, Note)
        if old and old.stands(self.memory.position()) and not old.erased:
            text = f"pool edited n{next(self.numbers)}"
            made = self.write("ann", old.entities, lambda mem: mem.edit(old.id, text)) | {"domain": old.domain}
            self.oracle.add(Note(**made, text=text, occurred_at=old.occurred_at, revises=old))
            old.verdicts.append((made["position"], "replaced"))

    @precondition(lambda self: self.oracle.items)
    @rule(
        number=picks, verdicts=st.lists(st.sampled_from(["confirmed", "disputed", "retracted"]), min_size=1, max_size=2)
    )
    def annotate(self, number, verdicts):
        item = self.pick(number)
        for verdict in verdicts:
            known = self.memory.position()
            with pytest.raises(Conflict) if item.verdict(known) == "replaced" else nullcontext():
                self.memory.annotate(item.id, verdict, reason="checked", seen=known)
            item.verdicts.append((self.wrote(), verdict))

    @rule(slot=slots, domain=st.sampled_from(DOMAINS))
    def move_entity(self, slot, domain):
        self.memory.graph.put(self.entities[slot], domain=domain or "")
        self.oracle.domains[self.entities[slot]] = domain
        self.wrote()
        self.answers.clear()

    @precondition(lambda self: len(self.oracle.items) > 3)
    @rule(number=picks, whole_entity=st.sampled_from([False, False, False, True]))
    def erase(self, number, whole_entity):
        slot = number % len(self.entities)
        entity, item = self.entities[slot], self.pick(number)
        self.memory.erase(entity if whole_entity else item.id, reason="asked")
        for gone in [one for one in self.oracle.items if entity in one.entities] if whole_entity else [item]:
            self.oracle.erase(gone)
        if whole_entity:
            self.entities[slot] = self.new_entity(self.oracle.domains[entity])
        self.wrote()
        self.answers.clear()

    @rule(slot=slots)
    def abandon_a_batch(self, slot):
        with suppress(KeyError), self.memory.batch():
            self.memory.remember("pool never written", about=self.entities[slot])
            self.memory.graph.state(self.entities[slot], "tier", value="never")
            assert self.memory.recall("pool never written").hits
            raise KeyError
        assert self.memory.position() == self.moments[-1][0]

    @invariant()
    def reads_agree_with_the_oracle(self):
        position, time = self.chance.choice(self.moments)
        at = START + timedelta(hours=12 * self.chance.randint(-7, 9))
        last_by_then = max(known for known, then in self.moments if then <= time)
        self.compare({}, max(self.now, self.record_time), self.moments[-1][0])
        self.compare(
            *self.chance.choice(
                [
                    ({"at": at}, at, self.moments[-1][0]),
                    ({"at": at, "known_at": position}, at, position),
                    ({"known_at": position}, time, position),
                    ({"known_at": time}, time, last_by_then),
                ]
            )
        )

    def compare(self, clocks, at, known):
        domains, observed, oracle = self.chance.choice(READERS), self.chance.random() < 0.7, self.oracle
        reader = self.reading.acting_as("reader", role="agent", domains=domains)
        facts = reader.graph.facts(observed=observed, **clocks)
        assert (facts.at, facts.position) == (at, known)
        assert facts_of(facts) == oracle.facts(at, known, domains, observed)
        recalled = reader.recall("pool", kind="note", limit=100, **clocks)
        assert {(hit.id, hit.text, hit.status) for hit in recalled.hits} == oracle.notes(at, known, domains)
        found = [(one.id, one.outcome, one.summary == "[erased]") for one in reader.episodes.find(**clocks)]
        assert found == oracle.episodes(at, known, domains)
        if hidden := [item for item in oracle.items if not oracle.may_see(item, domains)]:
            with pytest.raises(NotFound):
                reader.history(self.chance.choice(hidden).id)
        self.answers.append((reader, reader.recall("pool leak", **clocks)))

    @invariant()
    def reads_replay(self):
        if self.answers:
            reader, first = self.chance.choice(self.answers)
            again = reader.recall("pool leak", at=first.at, known_at=first.position)
            assert [(hit.id, hit.score) for hit in again.hits] == [(hit.id, hit.score) for hit in first.hits]


@pytest.mark.parametrize("number", range(FIRST, LAST + 1), ids="seed{}".format)
@pytest.mark.parametrize("back_end", ["sqlite", "postgres"])
def test_random_histories(back_end, number, new_target):
    new_target(back_end)  # skips here, rather than inside Hypothesis, when there is no server
    print(f"Play this again with WATCHKEEP_TEST_SEEDS={number}-{number}")
    limits = settings(
        max_examples=4,
        stateful_step_count=40,
        database=None,
        phases=[Phase.generate],
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(seed(number)(lambda: Machine(new_target(back_end), number)), settings=limits)


def test_nine_years_of_the_united_states_congress(target, shared, clock):
    """Real corrections, with real record times. A seat's term is a fact; a removal is a retraction."""
    with gzip.open(shared / "data/congress/term_changes.jsonl.gz") as lines:
        changes = [json.loads(line) for line in lines]
    changes = [change for change in changes if (change["new"] or change["old"])["state"] in ("NY", "OH", "TX", "AZ")]
    oracle, standing, moments = Oracle(single=["seat"]), {}, []
    clock.now = datetime(2017, 1, 1, tzinfo=UTC)
    with watchkeep.open(target, embedder=None, clock=clock) as memory:
        memory.graph.declare("seat", single=True)
        for recorded_at, commit in itertools.groupby(changes, lambda change: change["recorded_at"]):
            clock.now = datetime.fromisoformat(recorded_at)
            with memory.batch():
                for change in commit:
                    if old := change["old"]:
                        fact = standing.pop((old["bioguide"], old["type"], old["start"]))
                        memory.annotate(fact.id, "retracted")
                        fact.verdicts.append((memory.position(), "retracted"))
                    if new := change["new"]:
                        standing[new["bioguide"], new["type"], new["start"]] = oracle.add(state_term(memory, new))
            moments.append((clock.now, memory.position()))

        assert len(moments) > 30
        compared = 0
        for time, _ in moments[:: len(moments) // 8]:
            known = max(position for _, position in itertools.takewhile(lambda m, t=time: m[0] <= t, moments))
            for at in time, datetime(2011, 6, 1, tzinfo=UTC), datetime(2019, 1, 3, tzinfo=UTC):
                expected = oracle.facts(at, known, None, observed=False)
                assert facts_of(memory.graph.facts(predicate="seat", at=at, known_at=time)) == expected
                compared += len(expected)
        assert compared > 1000
        assert memory.ledger.verify(deep=True).ok


def state_term(memory, term):
    start, end = (datetime.fromisoformat(term[edge]).replace(tzinfo=UTC) for edge in ("start", "end"))
    person, seat = f"person:{term['bioguide']}", {name: term[name] for name in ("type", "state", "district", "party")}
    fact = memory.graph.state(person, "seat", value=seat, valid_from=start, valid_to=end)
    stated = {"subject": person, "predicate": "seat", "value": seat, "start": start, "stated_end": end}
    return Fact(fact.id, memory.position(), "admin", True, (person,), **stated)
