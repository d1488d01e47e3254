"""Writers to break, and the check that none of them was lied to."""

import itertools
import multiprocessing
import random
import time
from collections import Counter
from contextlib import suppress

import watchkeep

# A fork of a process that has already imported the product starts in milliseconds.
PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(["watchkeep.memory", "watchkeep.core.backends.postgres", __name__])

BATCH = 3


def opened(target, key=None):
    return watchkeep.open(target, embedder=None, key=key)


def step(memory, writer, number):
    """One acknowledged unit of work: a batch of facts. Doing it again writes nothing."""
    with memory.batch():
        for part in range(BATCH):
            value = f"{writer} {number} {part}"
            memory.graph.state(f"writer:{writer}", "wrote", value=value, idempotency_key=value)


def write(target, key, writer, acknowledge, steps=None):
    """Write, and now and then sign or erase, so that a fault can land in those too."""
    with opened(target, key) as memory:
        for number in itertools.islice(itertools.count(), steps):
            step(memory, writer, number)
            acknowledge.send(number)
            if number % 3 == 1:
                memory.ledger.checkpoint()
            if number % 5 == 2:
                memory.erase(memory.graph.state("scratch:pad", "says", value=f"{writer} {number}!").id, reason="test")


def start(target, key, writer, steps=None):
    receiving, sending = PROCESSES.Pipe(duplex=False)
    process = PROCESSES.Process(target=write, args=(target, key, writer, sending, steps))
    process.start()
    sending.close()
    return process, receiving


def drain(receiving):
    numbers = []
    with receiving, suppress(EOFError):
        while True:
            numbers.append(receiving.recv())
    return numbers


def tally(memory, acknowledged):
    """Count what is wrong with a store, given the (writer, number) of each step that was acknowledged."""
    found = Counter(tuple(fact.value.split()[:2]) for fact in memory.graph.facts(predicate="wrote"))
    return Counter(
        lost=sum((writer, str(number)) not in found for writer, number in acknowledged),
        torn=sum(count != BATCH for count in found.values()),
        problems=len(memory.ledger.verify(deep=True).problems),
    )


def kill_round(target, key, kills, seed):
    """Kill writers at random moments, the store's creation included, and check the store after each kill."""
    chance, acknowledged, counts = random.Random(seed), [], Counter()
    for kill in range(kills):
        process, receiving = start(target, key, writer := f"w{kill}")
        if kill:
            assert receiving.poll(60), "the writer did not start"
        time.sleep(chance.uniform(0, 0.15))
        process.kill()
        process.join()
        assert process.exitcode == -9, "the writer failed by itself"
        acknowledged += [(writer, number) for number in drain(receiving)]
        with opened(target, key) as memory:
            counts.update(tally(memory, acknowledged), kills=1)
    counts.update(acknowledged=len(acknowledged) * BATCH)
    return counts
