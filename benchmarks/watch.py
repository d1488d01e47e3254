"""Seeded simulations of the watch on random graphs, and the speed of a pass.

python benchmarks/watch.py [--runs 100] [origins precursors estate speed]
"""

import argparse
import random
import statistics
import tempfile
import time
from collections import Counter
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

import watchkeep

HOUR, DAY = timedelta(hours=1), timedelta(days=1)
KINDS = ("deploy", "config", "schema")


class World:
    """A store and a random acyclic graph, in which each model depends on one to three earlier ones."""

    def __init__(self, seed, size):
        self.random = random.Random(seed)
        self.now = datetime(2026, 3, 2, tzinfo=UTC)
        self.nodes = [f"model:m{number:03}" for number in self.random.sample(range(size), size)]
        self.parents = {
            node: self.random.sample(self.nodes[max(0, place - 20) : place], self.random.randint(1, 3))
            if place >= size // 8
            else []
            for place, node in enumerate(self.nodes)
        }

    @contextmanager
    def opened(self):
        with (
            tempfile.TemporaryDirectory() as folder,
            watchkeep.open(Path(folder, "watch.db"), embedder=None, clock=lambda: self.now) as memory,
        ):
            with memory.batch():
                for node, parents in self.parents.items():
                    for parent in parents:
                        memory.graph.state(node, "depends_on", parent, valid_from="2025-01-01")
            yield memory

    def upstream(self, node):
        """In breadth-first order, from the node itself."""
        found = [node]
        for near in found:
            found += [parent for parent in self.parents[near] if parent not in found]
        return found

    def spread(self, origin, chance):
        """The hops to each model that a fault reaches, when it crosses each edge with this chance."""
        hops = {origin: 0}
        for node in self.nodes:
            if hit := [hops[one] for one in self.parents[node] if one in hops and self.random.random() < chance]:
                hops.setdefault(node, min(hit) + 1)
        return hops

    def some_time(self, days):
        return self.now - self.random.random() * days * DAY


def origins(seed):
    """The step at which `investigate`, and a breadth-first search, reach the origin of a fault.

    Of 80 models, half are monitored. The fault crosses an edge 4 times in 5, and a monitor shows it 9 times in 10.
    A change comes before it 6 times in 10, among 25 unrelated changes and 3 unrelated alerts.
    The search starts from the notice that holds an alert two or more hops downstream of the origin.
    """
    world = World(seed, 80)
    chance = world.random
    monitored = set(chance.sample(world.nodes, 40))
    far = []
    while not far:
        origin = chance.choice(world.nodes)
        reached = world.spread(origin, 0.8)
        alerting = {node: hops for node, hops in reached.items() if node in monitored and chance.random() < 0.9}
        far = [node for node, hops in alerting.items() if hops >= 2]
    start = chance.choice(far)
    with world.opened() as memory:
        with memory.batch():
            began = world.now - 6 * HOUR
            for node in chance.choices(world.nodes, k=25):
                memory.watch.change(node, chance.choice(KINDS), occurred_at=world.some_time(2))
            if chance.random() < 0.6:
                memory.watch.change(origin, chance.choice(KINDS), occurred_at=began - chance.random() * 3 * HOUR)
            noisy = chance.sample(sorted(monitored), 3)
            for node in sorted(monitored):
                if node in alerting or node in noisy:
                    onset = began + alerting[node] * HOUR / 4 if node in alerting else world.some_time(1)
                    memory.episodes.open("Off", about=node, kind="alert", occurred_at=min(onset, world.now))
                else:
                    memory.watch.check(node, "quality", "pass")
        memory.watch.run()
        (notice,) = memory.watch.notices(start)
        steps = [lead.entity for lead in memory.watch.investigate(notice.id, steps=80).steps]
    orders = {"investigate": steps, "breadth-first from the notice": world.upstream(notice.entity)}
    orders["breadth-first from the alert"] = world.upstream(start)
    return {name: order.index(origin) + 1 if origin in order else None for name, order in orders.items()}


def precursors(seed, *, planted):
    """The precursors reported after six weeks of 300 changes and 20 incidents on 4 of 30 models.

    In odd seeds both keep office hours. If `planted`, one further event leads to an incident 3 times of 4.
    """
    world = World(seed, 30)
    chance = world.random

    def when():
        moment = world.some_time(41) - DAY
        return moment.replace(hour=chance.randrange(9, 17)) if seed % 2 else moment

    sufferers = world.nodes[-4:]
    with world.opened() as memory:
        with memory.batch():
            for node in chance.choices(world.nodes, k=300):
                memory.watch.change(node, chance.choice(KINDS), occurred_at=when())
            for node in chance.choices(sufferers, k=20):
                memory.episodes.open("Wrong numbers", about=node, occurred_at=when())
            for follows in (True, True, False, True) if planted else ():
                moment = when()
                memory.watch.change(world.parents[sufferers[0]][0], "backfill", occurred_at=moment)
                if follows:
                    lead = timedelta(minutes=chance.uniform(25, 55))
                    memory.episodes.open("Wrong numbers", about=sufferers[0], occurred_at=moment + lead)
        return [found.event for found in memory.watch.precursors()]


def estate(seed):
    """Whether each of five things goes right on a random graph of 24 models."""
    world = World(seed, 24)
    chance, right = world.random, {}
    sink = world.nodes[-1]
    feed = world.parents[sink][0]
    late = next(node for node in world.nodes if node not in world.upstream(sink)[:8])

    def hourly(memory, hours, entities):
        start, world.now = world.now, world.now + hours * HOUR
        for entity in entities:
            points = [(start + hour * HOUR, chance.gauss(1000, 10)) for hour in range(1, hours + 1)]
            memory.watch.observe(entity, "rows", points)

    def loud(memory):
        return [notice for notice in memory.watch.run().notices if not notice.quiet]

    def point(memory, entity, value):
        world.now += HOUR
        memory.watch.observe(entity, "rows", [(world.now, value)])

    with world.opened() as memory:
        memory.graph.put(sink, criticality=0.9)
        memory.watch.expect(late, "Late on Mondays", late=True, days="monday")
        hourly(memory, 14 * 24, [feed, late, "model:scratch"])
        hourly(memory, 8, [feed, "model:scratch"])
        right["quiet on the Monday delay"] = late not in [notice.entity for notice in loud(memory)] and any(
            notice.entity == late for notice in memory.watch.notices(state="expected")
        )
        point(memory, "model:scratch", 1200)
        spikes = [notice for notice in memory.watch.run().notices if notice.entity == "model:scratch"]
        right["quiet on the unused table"] = bool(spikes) and spikes[0].quiet
        for entity in (late, "model:scratch"):
            memory.graph.put(entity, retired_at=world.now)

        for turn in ("miss", "repeat"):
            hourly(memory, 7 * 24, [feed])
            memory.watch.run()
            point(memory, feed, 960)
            memory.watch.run()
            world.now += HOUR
            memory.episodes.open(f"Short totals: the {turn}", about=sink)
            for proposal in memory.watch.run().proposals:
                if proposal.action == "sensitivity":
                    memory.watch.approve(proposal.id)
        right["catches the repeat"] = memory.watch.report().incidents[-1].caught

        for _ in range(4):
            hourly(memory, chance.randrange(30, 70), [feed])
            memory.watch.change(feed, "config")
            warned = any(notice.kind == "precursor" for notice in loud(memory))
            world.now += timedelta(minutes=40)
            memory.episodes.open("Wrong currency", about=sink)
        right["warns of the recurring incident"] = warned

        hourly(memory, 72, [feed])
        origin = chance.choice([node for node in world.upstream(sink)[1:] if node != late])
        victims = set(world.spread(origin, 1)) - {origin, late}
        with memory.batch():
            for node in world.nodes:
                memory.graph.state(node, "owned_by", f"team:{node[6:]}")
            memory.watch.check(origin, "run", "error", kind="run")
            for node in sorted(victims):
                if chance.random() < 0.5:
                    memory.watch.check(node, "run", "skipped", kind="run")
                else:
                    memory.episodes.open("Stale", about=node, kind="alert")
        found = [notice for notice in loud(memory) if notice.kind in ("error", "alert")]
        right["one notice for the right owner"] = [(one.owner, set(one.victims)) for one in found] == [
            (f"team:{origin[6:]}", victims)
        ]
    return right


def speed(series=10_000, changed=100, points=50):
    """Seconds for a pass, as (wall clock, CPU). A tenth of the series that change deviate."""
    world = World(0, 1000)
    with world.opened() as memory:
        keys = [(world.nodes[number % 1000], f"metric{number // 1000}") for number in range(series)]
        with memory.batch():
            for entity, metric in keys:
                history = [(world.now - age * DAY, world.random.gauss(100, 1)) for age in range(points)]
                memory.watch.observe(entity, metric, history)
        memory.watch.run()
        timings = []
        for _ in range(5):
            world.now += HOUR
            for place, key in enumerate(world.random.sample(keys, changed)):
                memory.watch.observe(*key, [(world.now, 100 if place % 10 else 500)])
            wall, cpu = time.perf_counter(), time.process_time()
            memory.watch.run()
            timings.append((time.perf_counter() - wall, time.process_time() - cpu))
        return [statistics.median(column) for column in zip(*timings, strict=True)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["origins", "precursors", "estate", "speed"])
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--first-seed", type=int, default=0)
    arguments = parser.parse_args()
    runs = arguments.runs
    seeds = range(arguments.first_seed, arguments.first_seed + runs)
    if "origins" in arguments.parts:
        results = [origins(seed) for seed in seeds]
        for name in results[0]:
            within = [sum((result[name] or 99) <= steps for result in results) for steps in (1, 5)]
            print(f"{name}: the origin first in {within[0]} of {runs} runs, within five steps in {within[1]}")
    if "precursors" in arguments.parts:
        print(
            f"unrelated events: no precursor in {sum(not precursors(s, planted=False) for s in seeds)} of {runs} runs"
        )
        print(f"a planted one: found in {sum('backfill' in precursors(s, planted=True) for s in seeds)} of {runs} runs")
    if "estate" in arguments.parts:
        tally = Counter()
        for seed in seeds:
            tally.update({name: int(right) for name, right in estate(seed).items()})
        for name, count in tally.items():
            print(f"{name}: {count} of {runs} runs")
    if "speed" in arguments.parts:
        print("a pass over 10,000 series with 100 changed: {:.2f} s, {:.2f} s of CPU".format(*speed()))


if __name__ == "__main__":
    main()
