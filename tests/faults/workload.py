"""Writers to break, and the check that none of them was lied to."""

import itertools
import multiprocessing
import os
import random
import threading
import time
from collections import Counter
from contextlib import suppress

import watchkeep

# A fork of a process that has already imported the product starts in milliseconds.
PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(["watchkeep.memory", "watchkeep.core.backends.postgres", __name__])

BATCH = 3
THREADS = 8


def opened(target, key=None):
    return watchkeep.open(target, embedder=None, key=key)


def step(memory, writer, number):
    """One acknowledged unit of work: a batch of facts. Doing it again writes nothing."""
    with memory.batch():
        for part in range(BATCH):
            value = f"{writer} {number} {part}"
            memory.graph.state(f"writer:{writer}", "wrote", value=value, idempotency_key=value)


def shared_step(memory, writer, number):
    """The same work as one call, which shares its commit with those of other threads."""
    memory._transport.session.commit(lambda _: step(memory, writer, number))


def write(target, key, writer, acknowledge, steps=None, threads=0):
    """Write, and now and then sign or erase, so that a fault can land in those too. Other threads share commits."""
    sending = threading.Lock()

    def done(name, number):
        with sending:
            acknowledge.send((name, number))

    def share(name):
        try:
            for number in itertools.count():
                shared_step(memory, name, number)
                done(name, number)
        finally:
            os._exit(1)  # Only a kill may end it.

    with opened(target, key) as memory:
        for thread in range(threads):
            threading.Thread(target=share, args=[f"{writer}-{thread}"]).start()
        for number in itertools.islice(itertools.count(), steps):
            step(memory, writer, number)
            done(writer, number)
            if number % 3 == 1:
                memory.ledger.checkpoint()
            if number % 5 == 2:
                memory.erase(memory.graph.state("scratch:pad", "says", value=f"{writer} {number}!").id, reason="test")


def start(target, key, writer, steps=None, threads=0):
    receiving, sending = PROCESSES.Pipe(duplex=False)
    process = PROCESSES.Process(target=write, args=(target, key, writer, sending, steps, threads))
    process.start()
    sending.close()
    return process, receiving


def drain(receiving):
    steps = []
    with receiving, suppress(EOFError):
        while True:
            steps.append(receiving.recv())
    return steps


def tally(memory, acknowledged):
    """Count what is wrong with a store, given the (writer, number) of each step that was acknowledged."""
    found = Counter(tuple(fact.value.split()[:2]) for fact in memory.graph.facts(predicate="wrote"))
    return Counter(
        lost=sum((writer, str(number)) not in found for writer, number in acknowledged),
        torn=sum(count != BATCH for count in found.values()),
        problems=len(memory.ledger.verify(deep=True).problems),
    )


def kill_round(target, key, kills, seed):
    """Kill writers at random moments, the store's creation included, and check the store after each kill.

    Every other writer has many threads, which share their commits.
    """
    chance, acknowledged, counts = random.Random(seed), [], Counter()
    for kill in range(kills):
        process, receiving = start(target, key, f"w{kill}", threads=THREADS * (kill % 2))
        if kill:
            assert receiving.poll(60), "the writer did not start"
        time.sleep(chance.uniform(0, 0.15))
        process.kill()
        process.join()
        assert process.exitcode == -9, "the writer failed by itself"
        acknowledged += drain(receiving)
        with opened(target, key) as memory:
            counts.update(tally(memory, acknowledged), kills=1)
    counts.update(acknowledged=len(acknowledged) * BATCH)
    return counts
