"""Accuracy of `diagnose` on recorded incidents, beside simpler methods, and its speed on generated ones.

    python benchmarks/diagnosis.py DATA [--seeds 10] [--open-seeds 3] [--sample N] [--per-cause N] [--only WORD]
    python benchmarks/diagnosis.py --speed

DATA holds incidents/{petshop,dbpa,nezha_ob,dejavu}/incidents.jsonl.gz. docs/diagnosis.md describes the protocol.
"""

import argparse
import gzip
import json
import statistics
import tempfile
import time
import warnings
from collections import defaultdict
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import roc_auc_score

import watchkeep

PER_CAUSE = {"petshop": 3, "dbpa": 3, "nezha_ob": 1}
SYMPTOM = "incident"
"""The alert is hidden, so every incident has the same words."""


def load(path):
    with gzip.open(path, "rt") as lines:
        return [json.loads(line) for line in lines]


def entity_id(name):
    return f"service:{name}"


def signals_of(incident):
    return {entity_id(entity): metrics for entity, metrics in incident["signals"].items()}


def cause_of(incident):
    return entity_id(incident["cause"]["entity"]), incident["cause"]["fault"]


@contextmanager
def new_store():
    with (
        tempfile.TemporaryDirectory() as folder,
        watchkeep.open(Path(folder, "bench.db"), embedder=None, key=Path(folder, "key")) as memory,
    ):
        yield memory


def remember(memory, incident, summary=SYMPTOM, about=(), **closing):
    """The data's times are not given to the store: they must not be a feature."""
    episode = memory.episodes.open(summary, about=about, signals=signals_of(incident))
    entity, fault = cause_of(incident)
    memory.episodes.close(episode.id, "succeeded", cause=watchkeep.Cause(entity=entity, fault=fault), **closing)


@contextmanager
def store_of(incidents):
    with new_store() as memory:
        with memory.batch():
            for incident in incidents:
                remember(memory, incident)
        yield memory


def split(causes, per_cause, seed):
    random = np.random.default_rng(seed)
    kept = np.concatenate(
        [random.permutation(np.flatnonzero(causes == cause))[:per_cause] for cause in np.unique(causes)]
    )
    return kept, np.setdiff1d(np.arange(len(causes)), kept)


# Baselines. Each gives a score per tested incident and cause in memory.


def features(incidents):
    names = sorted(
        {(entity, metric) for each in incidents for entity, metrics in each["signals"].items() for metric in metrics}
    )
    raw, bounded, gated = np.zeros((3, len(incidents), len(names)))
    for row, incident in enumerate(incidents):
        for column, (entity, metric) in enumerate(names):
            window = incident["signals"].get(entity, {}).get(metric)
            if window and window["before"] and window["during"]:
                b, d = statistics.median(window["before"]), statistics.fmean(window["during"])
                mad = 1.4826 * statistics.median(abs(value - b) for value in window["before"])
                z = (d - b) / max(mad, 0.5 * np.std(window["before"]), 0.01 * max(abs(b), abs(d)), 1e-12)
                raw[row, column], bounded[row, column] = (d - b) / max(mad, 0.01 * abs(b), 1e-6), z
                gated[row, column] = (d - b) / (abs(d) + abs(b) + 1e-12) * z**2 / (z**2 + 9)
    texts = [
        " ".join(f"{' '.join(names[i])} {'up' if row[i] > 0 else 'down'}" for i in np.argsort(-abs(row))[:10])
        for row in bounded
    ]
    return {"raw": raw, "log": np.sign(bounded) * np.log1p(abs(bounded)), "gated": gated, "text": np.array(texts)}


def nearest_text(memory, causes, tested, ngrams=(1, 3), sublinear=False):
    vectorizer = TfidfVectorizer(ngram_range=ngrams, sublinear_tf=sublinear).fit(memory)
    cosines = (vectorizer.transform(tested) @ vectorizer.transform(memory).T).toarray()
    return np.column_stack([cosines[:, causes == cause].max(axis=1) for cause in np.unique(causes)])


def forest(memory, causes, tested):
    return RandomForestClassifier(100, random_state=0).fit(memory, causes).predict_proba(tested)


def whitened(memory, causes, tested):
    def unit(rows):
        return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-12)

    def means(rows):
        return np.array([rows[causes == cause].mean(axis=0) for cause in np.unique(causes)])

    _, s, directions = np.linalg.svd(
        memory - means(memory)[np.unique(causes, return_inverse=True)[1]], full_matrices=False
    )
    shrink = 1 / np.sqrt(1 + s**2 * (memory.std(axis=0) > 0).sum() / (3 * (s**2).sum() + 1e-12)) - 1
    centred = [rows - memory.mean(axis=0) for rows in (memory, tested)]
    past, live = (unit(rows + (rows @ directions.T * shrink) @ directions) for rows in centred)
    return live @ unit(means(past)).T


BASELINES = {
    "TF-IDF, bounded z": (nearest_text, "text"),
    "forest, raw z": (forest, "raw"),
    "forest, bounded log z": (forest, "log"),
    "whitened, bounded log z": (whitened, "log"),
    "whitened, gated change": (whitened, "gated"),
}


class Trial:
    """One data set, and what has been measured on it."""

    def __init__(self, folder, options):
        self.incidents = load(folder / "incidents.jsonl.gz")
        self.healthy = load(folder / "normal.jsonl.gz") if (folder / "normal.jsonl.gz").exists() else []
        names = sorted({cause_of(incident) for incident in self.incidents})
        self.causes = np.array([names.index(cause_of(incident)) for incident in self.incidents])
        self.features = features(self.incidents)
        self.per_cause, self.sample = options.per_cause or PER_CAUSE[folder.name], options.sample
        self.methods = {name: baseline for name, baseline in BASELINES.items() if options.only in name}
        self.random = np.random.default_rng(0)
        self.measured = defaultdict(list)
        for seed in range(options.seeds):
            self.closed_set(seed)
        for seed in range(options.open_seeds):
            for cause in np.unique(self.causes):
                self.open_set(seed, cause)

    def mean(self, *name):
        return statistics.fmean(self.measured[name]) if self.measured[name] else float("nan")

    def some(self, rows):
        return self.random.permutation(rows)[: self.sample]

    def ask(self, memory, incident, **options):
        return memory.diagnose(SYMPTOM, signals=signals_of(incident), **options)

    def baselines(self, kept, tested):
        for name, (method, kind) in self.methods.items():
            yield name, method(self.features[kind][kept], self.causes[kept], self.features[kind][tested])

    def closed_set(self, seed):
        kept, tested = split(self.causes, self.per_cause, seed)
        tested = self.some(tested)
        with store_of(self.incidents[row] for row in kept) as memory:
            for incident in (self.incidents[row] for row in tested):
                self.grade("watchkeep, critic off", self.ask(memory, incident, critic=False), incident)
                right = self.grade("watchkeep", answer := self.ask(memory, incident), incident)
                self.measured["confidence",].append((answer.hypotheses[0].confidence, right))
                self.measured["likely, known",].append(answer.verdict == "likely")
                self.measured["likely is right",] += [right] * (answer.verdict == "likely")
            for row in self.some(np.arange(len(self.healthy))):
                answer = self.ask(memory, self.healthy[row])
                self.measured["unknown, healthy",].append(answer.verdict == "unknown")
                self.measured["called healthy",].append(answer.unknown == "healthy")
        for name, scores in self.baselines(kept, tested):
            order = np.argsort(-scores - 1e-9 * self.random.random(scores.shape), axis=1)
            for top in (1, 3):
                self.measured[name, top] += (order[:, :top] == self.causes[tested, None]).any(axis=1).tolist()

    def grade(self, name, answer, incident):
        ranked = [(hypothesis.cause.entity, hypothesis.cause.fault) for hypothesis in answer.hypotheses]
        for top in (1, 3):
            self.measured[name, top].append(cause_of(incident) in ranked[:top])
        return cause_of(incident) in ranked[:1]

    def open_set(self, seed, unseen):
        kept, tested = split(self.causes, self.per_cause, seed)
        kept = kept[self.causes[kept] != unseen]
        tested = np.concatenate(
            [self.some(tested[self.causes[tested] != unseen]), self.some(np.flatnonzero(self.causes == unseen))]
        )
        known = self.causes[tested] != unseen
        with store_of(self.incidents[row] for row in kept) as memory:
            answers = [self.ask(memory, self.incidents[row]) for row in tested]
        for answer in np.array(answers, object)[~known]:
            self.measured["likely, unseen",].append(answer.verdict == "likely")
            self.measured["unknown, unseen",].append(answer.verdict == "unknown")
        confidences = np.array([[answer.hypotheses[0].confidence] for answer in answers])
        for name, scores in [("watchkeep", confidences), *self.baselines(kept, tested)]:
            self.measured[name, "open"].append(roc_auc_score(known, scores.max(axis=1)))

    def calibration_error(self):
        """Expected calibration error of the leading cause's confidence, in ten bins, when its cause is in memory."""
        confidence, right = np.array(self.measured["confidence",]).T
        bins = np.minimum(confidence * 10, 9).astype(int)
        return np.abs(np.bincount(bins, confidence - right)).sum() / len(bins)


def accuracy(data, options):
    trials = {name: Trial(data / "incidents" / name, options) for name in PER_CAUSE}

    def line(title, cells, values):
        cells = [cell.replace("nan", "  - ") for cell in cells]
        print(f"{title:28}", *(f"{cell:22}" for cell in cells), f"{np.nanmean(values):.3f}")

    print(f"{'cause@1 / @3 / open AUROC':28}", *(f"{name:22}" for name in trials), "mean cause@1")
    for method in ["watchkeep", "watchkeep, critic off", *trials["dbpa"].methods]:
        cells = [" / ".join(f"{trial.mean(method, part):.2f}" for part in (1, 3, "open")) for trial in trials.values()]
        line(method, cells, [trial.mean(method, 1) for trial in trials.values()])
    print(f"\n{'share of answers':28}", *(f"{name:22}" for name in trials), "mean")
    for name in [
        "likely is right",
        "likely, known",
        "likely, unseen",
        "unknown, unseen",
        "unknown, healthy",
        "called healthy",
    ]:
        values = [trial.mean(name) for trial in trials.values()]
        line(name, [f"{value:.2f}" for value in values], values)
    errors = [trial.calibration_error() for trial in trials.values()]
    line("calibration error", [f"{error:.2f}" for error in errors], errors)


def replay(incidents):
    """dejavu: in order, each with the earlier ones in memory, graded on the fault once its service has three."""
    right = defaultdict(list)
    with new_store() as memory:
        for index, incident in enumerate(incidents):
            (service, fault), earlier = cause_of(incident), incidents[:index]
            if sum(cause_of(other)[0] == service for other in earlier) >= 3:
                for name, critic in (("watchkeep", True), ("critic off", False)):
                    answer = memory.diagnose(
                        incident["summary"], about=service, signals=signals_of(incident), critic=critic
                    )
                    right[name].append(answer.hypotheses[0].cause.fault == fault)
                summaries = [other["summary"] for other in earlier]
                nearest = nearest_text(summaries, np.arange(index), [incident["summary"]], (1, 2), True).argmax()
                right["TF-IDF"].append(cause_of(earlier[nearest])[1] == fault)
            told = {"fix": incident["fix"], "discriminator": incident["discriminator"]}
            remember(memory, incident, incident["summary"], service, **told)
    print("\ndejavu:", ", ".join(f"{name} {sum(marks)} of {len(marks)}" for name, marks in right.items()))


def suspects(folder, *, graph=True, about=True):
    """With nothing in memory: how often the struck entity is the first suspect, and among the first three."""
    places = []
    with new_store() as memory:
        with memory.batch():
            for caller, callee in json.loads((folder / "graph.json").read_text())["edges"] if graph else ():
                if caller != callee:
                    memory.graph.state(entity_id(caller), "depends_on", entity_id(callee))
        for incident in load(folder / "incidents.jsonl.gz"):
            alert = incident.get("alert")
            showing = [entity_id(alert["entity"])] if alert and about else []
            found = memory.diagnose(alert["metric"] if alert else SYMPTOM, about=showing, signals=signals_of(incident))
            places.append([suspect.entity == cause_of(incident)[0] for suspect in found.suspects])
    return tuple(sum(any(row[:top]) for row in places) for top in (1, 3))


def generated(random, signals):
    """An incident of one of 40 causes, each of which moves three signals."""
    cause = int(random.integers(40))
    values = random.normal(100, 3, (signals, 15))
    values[np.random.default_rng(cause).choice(signals, 3, replace=False), 10:] *= 3
    windows = defaultdict(dict)
    for index, row in enumerate(values.round(2).tolist()):
        windows[f"s{index // 10}"][f"m{index % 10}"] = {"before": row[:10], "during": row[10:]}
    return {"signals": windows, "cause": {"entity": "s0", "fault": f"fault_{cause}"}}


def speed(episodes, signals):
    random = np.random.default_rng(0)
    with store_of(generated(random, signals) for _ in range(episodes)) as memory:
        took = defaultdict(list)
        for when in ["first", *["steady", "after a close"] * 50]:
            if when == "after a close":
                remember(memory, generated(random, signals))
            live = signals_of(generated(random, signals))
            start = time.perf_counter()
            memory.diagnose(SYMPTOM, signals=live)
            took[when].append(1000 * (time.perf_counter() - start))
    medians = ", ".join(f"{when} {statistics.median(times):,.0f} ms" for when, times in took.items())
    print(f"{episodes:,} episodes of {signals:,} signals: {medians}")
    slowest = np.percentile(took["steady"] + took["after a close"], 95)
    print(f"  95th percentile after the first, which takes in each cause's first use: {slowest:,.0f} ms")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, nargs="?")
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--open-seeds", type=int, default=3)
    parser.add_argument("--sample", type=int, help="test at most this many incidents of each sort per memory")
    parser.add_argument("--per-cause", type=int, help="keep so many incidents of each cause in memory, in every set")
    parser.add_argument("--only", default="", help="try only the baselines with this word in their name")
    parser.add_argument("--speed", action="store_true")
    options = parser.parse_args()
    warnings.filterwarnings("ignore", "The number of unique classes")
    warnings.filterwarnings("ignore", "Mean of empty slice")
    if not options.data and not options.speed:
        parser.error("give a data folder, or --speed")
    if options.data:
        accuracy(options.data, options)
        replay(load(options.data / "incidents" / "dejavu" / "incidents.jsonl.gz"))
        for name, about in (("petshop", True), ("petshop", False), ("nezha_ob", False)):
            for graph in (True, False):
                first, three = suspects(options.data / "incidents" / name, graph=graph, about=about)
                print(f"{name}, {graph=}, {about=}: the first suspect in {first}, among the first three in {three}")
    if options.speed:
        speed(10_000, 30)
        speed(500, 2_000)


if __name__ == "__main__":
    main()
