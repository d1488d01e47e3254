"""Accuracy and speed of `diagnose` on text: what `kubectl` said of a faulty cluster, and generated application logs.

    python -m benchmarks.clusters [DATA] [--seeds 0 1 2] [--tested 100]

DATA holds clusters/boutique/incidents.jsonl.xz. Without it, only the generated logs are tried. docs/diagnosis.md
describes the protocol.
"""

import argparse
import json
import lzma
import statistics
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path

import numpy as np

import watchkeep
from benchmarks.application_logs import generate


def split(incidents, seed, tested):
    """The first of each fault is remembered, wherever it struck."""
    kept, rest = {}, []
    for row in np.random.default_rng(seed).permutation(len(incidents)):
        if kept.setdefault(incidents[row]["cause"]["fault"], incidents[row]) is not incidents[row]:
            rest.append(incidents[row])
    return list(kept.values()), rest[:tested]


def store_of(stack, incidents, *, labelled):
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    memory = stack.enter_context(watchkeep.open(folder / "bench.db", embedder=None, key=folder / "key"))
    for incident in incidents:
        episode = memory.episodes.open(incident["symptom"], signals=incident["evidence"])
        cause = watchkeep.Cause(**incident["cause"]) if labelled else None
        memory.episodes.close(episode.id, "succeeded" if labelled else "unknown", cause=cause)
    return memory


def measure(incidents, seeds, tested):
    measured = defaultdict(list)
    for seed in seeds:
        kept, rest = split(incidents, seed, tested)
        with ExitStack() as stack:
            labelled, unlabelled = (store_of(stack, kept, labelled=flag) for flag in (True, False))
            for incident in rest:
                truth, start = watchkeep.Cause(**incident["cause"]), time.perf_counter()
                answer = labelled.diagnose(incident["symptom"], signals=incident["evidence"])
                measured["seconds"].append(time.perf_counter() - start)
                cause = answer.hypotheses[0].cause
                measured["cause@1"].append(cause == truth)
                measured["entity"].append(cause.entity == truth.entity)
                measured["unknown"].append(answer.verdict == "unknown")
                measured["likely"].append(answer.verdict == "likely")
                measured["likely is right"] += [cause == truth] * (answer.verdict == "likely")
                suspects = unlabelled.diagnose(incident["symptom"], signals=incident["evidence"]).suspects
                measured["first suspect, no labels"].append(bool(suspects) and suspects[0].entity == truth.entity)
    return measured


def report(name, measured):
    seconds = measured.pop("seconds")
    shares = ", ".join(f"{what} {statistics.fmean(marks):.2f}" for what, marks in measured.items() if marks)
    print(
        f"{name}: {shares}; a diagnosis takes {statistics.median(seconds):.2f} s (median), {seconds[0]:.2f} s at first"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, nargs="?")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--tested", type=int, default=100, help="incidents diagnosed for each seed")
    options = parser.parse_args()
    if options.data:
        with lzma.open(options.data / "clusters" / "boutique" / "incidents.jsonl.xz", "rt") as lines:
            report("boutique", measure([json.loads(line) for line in lines], options.seeds, options.tested))
    report("application logs", measure(generate(), options.seeds, options.tested))


if __name__ == "__main__":
    main()
