import random
from datetime import timedelta
from itertools import pairwise


def chain(mem, *entities):
    """Each depends on the one before it."""
    for upstream, downstream in pairwise(entities):
        mem.graph.state(downstream, "depends_on", upstream, valid_from="2020-01-01")


def fail(mem, entity, status="error", message="boom"):
    return mem.watch.check(entity, "run", status, kind="run", message=message)


def steady(mem, clock, entity, hours=120, seed=1):
    """Hourly points around 100, the last of them now."""
    noise = random.Random(seed)
    points = [(clock.now - timedelta(hours=age), 100 + noise.uniform(-1, 1)) for age in reversed(range(hours))]
    mem.watch.observe(entity, "rows", points)


def feed(mem, clock, **values):
    """An hour passes, and each `model:NAME` reports a value."""
    clock.advance(hours=1)
    for name, value in values.items():
        mem.watch.observe(f"model:{name}", "rows", [(clock.now, value)])
    return mem.watch.run()


def entities(notices):
    return [notice.entity for notice in notices]


def assert_settled(mem):
    before = mem.position()
    mem.watch.run()
    assert mem.position() == before
