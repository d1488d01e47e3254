"""Recall@k on question sets, through the public API with the shipped defaults, beside BM25.

    python benchmarks/recall.py FOLDER

Each set is a subfolder with `corpus.jsonl.gz` ({group, id, text, thread, speaker, occurred_at}, in reading order) and
`questions.jsonl.gz` ({group, question, evidence}). A group is one store. The exit status is 1 if a target is missed.
"""

import argparse
import gzip
import json
import math
import random
import re
import sys
import tempfile
from collections import Counter, defaultdict
from pathlib import Path
from statistics import mean
from typing import NamedTuple
from unittest.mock import patch

import Stemmer

import watchkeep
from watchkeep.core.words import ENGLISH_STOP_WORDS
from watchkeep.recall.tuning import WEIGHTS

DEPTHS = defaultdict(lambda: 10, timeqa=3)
TARGETS = {"locomo": 84, "timeqa": 74, "musique": 81}
TARGETS_WITH_NO_EMBEDDER = {"locomo": 80}
STRESSED_GROUPS = 2
STEMMER = Stemmer.Stemmer("english")


class Group(NamedTuple):
    texts: list[dict]
    questions: list[dict]


def read_set(folder):
    groups = defaultdict(lambda: Group([], []))
    for part, name in enumerate(("corpus", "questions")):
        with gzip.open(folder / f"{name}.jsonl.gz", "rt", encoding="utf-8") as lines:
            for row in map(json.loads, lines):
                groups[row["group"]][part].append(row)
    return [group for group in groups.values() if group.questions]


def with_unrelated_threads(group):
    """The same texts, dealt at random into threads of twenty."""
    texts = random.Random(0).sample(group.texts, len(group.texts))
    return Group([{**row, "thread": f"t{n // 20}"} for n, row in enumerate(texts)], group.questions)


def with_long_replies(group):
    """Every other turn is buried among eight turns that answer no question."""
    chance = random.Random(0)
    evidence = {cited for question in group.questions for cited in question["evidence"]}
    padding = [row["text"] for row in group.texts if row["id"] not in evidence]

    def lengthened(row):
        turns = chance.choices(padding, k=8)
        turns.insert(chance.randrange(9), row["text"])
        return {**row, "text": " ".join(turns)}

    return Group([lengthened(row) if n % 2 else row for n, row in enumerate(group.texts)], group.questions)


def share_found(question, ids):
    return 100 * mean(cited in ids for cited in question["evidence"])


def stems(text):
    return STEMMER.stemWords([word for word in re.findall("[a-z0-9]+", text.lower()) if word not in ENGLISH_STOP_WORDS])


def bm25(group, depth, k1=1.2, b=0.75):
    documents = [Counter(stems(f"{row['speaker'] or ''}: {row['text']}")) for row in group.texts]
    average = mean(document.total() for document in documents)
    postings = defaultdict(dict)
    for n, document in enumerate(documents):
        for stem, count in document.items():
            postings[stem][n] = count * (k1 + 1) / (count + k1 * (1 - b + b * document.total() / average))
    for question in group.questions:
        scores = Counter(dict.fromkeys(range(len(documents)), 0.0))
        for found in (postings[stem] for stem in stems(question["question"])):
            idf = math.log(1 + (len(documents) - len(found) + 0.5) / (len(found) + 0.5))
            scores.update({n: idf * weight for n, weight in found.items()})
        yield share_found(question, {group.texts[n]["id"] for n, _ in scores.most_common(depth)})


def fill(memory, texts):
    """Returns the text's id for each note's. A repeated text is one note, which stands for its first copy only."""
    ids = {}
    with memory.batch():
        for row in texts:
            if row["text"].strip():
                note = memory.remember(
                    row["text"], **{name: row[name] for name in ("thread", "speaker", "occurred_at")}
                )
                ids.setdefault(note.id, row["id"])
    return ids


def ask(memory, group, ids, depth):
    for question in group.questions:
        answer = memory.recall(question["question"], limit=depth)
        if answer.degraded:
            sys.exit(f"a degraded answer is no measure: {answer.degraded[0]}")
        yield share_found(question, {ids[hit.id] for hit in answer.hits})


def measure(groups, depth, embedder, signals):
    """Mean recall by method, and by (method, signal) with that signal turned off."""
    shares = defaultdict(list)
    for group in groups:
        shares["BM25"] += bm25(group, depth)
        with tempfile.TemporaryDirectory() as folder:
            ids = None
            for method, model in (("watchkeep", embedder), ("no embedder", None)):
                with watchkeep.open(Path(folder, "store.db"), embedder=model) as memory:
                    ids = ids or fill(memory, group.texts)
                    shares[method] += ask(memory, group, ids, depth)
                    for signal in signals:
                        with patch.dict(WEIGHTS, {signal: 0}):
                            shares[method, signal] += ask(memory, group, ids, depth)
    return {name: mean(values) for name, values in shares.items()}


def report(name, groups, depth, embedder, signals):
    """Prints one set's figures, and returns whether they reach their targets. With none stated, that is BM25."""
    scores = measure(groups, depth, embedder, signals)
    targets = {"watchkeep": TARGETS.get(name, 0), "no embedder": TARGETS_WITH_NO_EMBEDDER.get(name, 0)}
    targets = {row: max(target, scores["BM25"]) for row, target in targets.items()}
    print(f"\n{name}: recall@{depth}, {sum(len(group.questions) for group in groups)} questions")
    print(f"  {'BM25':<12}{scores['BM25']:6.1f}")
    for row, target in targets.items():
        print(f"  {row:<12}{scores[row]:6.1f}  {'meets' if scores[row] >= target else 'MISSES'} {target:.1f}")
        if signals:
            print("    each signal adds:", ", ".join(f"{s} {scores[row] - scores[row, s]:+.1f}" for s in signals))
    sys.stdout.flush()
    return all(scores[row] >= target for row, target in targets.items())


def run(folder, embedder, *, ablate):
    sets = sorted(path.parent for path in folder.rglob("questions.jsonl.gz"))
    if not sets:
        sys.exit(f"{folder} holds no questions.jsonl.gz")
    met = []
    for path in sets:
        groups, depth = read_set(path), DEPTHS[path.name]
        # These sets name no entities, so that signal has nothing to work on.
        signals = [signal for signal in WEIGHTS if ablate and signal != "entity"]
        met.append(report(path.name, groups, depth, embedder, signals))
        if groups[0].texts[0]["speaker"]:
            for stress in (with_long_replies, with_unrelated_threads):
                name = f"{path.name} {stress.__name__.replace('_', ' ')}"
                met.append(report(name, [stress(group) for group in groups[:STRESSED_GROUPS]], depth, embedder, []))
    return all(met)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, help="one set, or a folder with sets below it")
    parser.add_argument("--embedder", default="default", help="a model's id or folder")
    parser.add_argument("--quick", action="store_true", help="do not measure what each signal adds")
    arguments = parser.parse_args()
    sys.exit(0 if run(arguments.folder, arguments.embedder, ablate=not arguments.quick) else 1)
