"""The notes and queries, and their vectors, which are computed once and kept."""

import gzip
import hashlib
import json
import random
import re
import statistics
import sys
import time

import numpy as np

from watchkeep.recall.embedding import DEFAULT_MODEL, load_model

from .systems import Note

DOMAINS = 20
_TEXTS_PER_FILE = 1_000


def prepare(data, cache, out, *, notes, samples):
    """Writes the workload into `out`. No read repeats a query of another measure, and no write repeats a text."""
    texts = _spliced(_column(data, "corpus", "text"), notes + 3 * samples)
    questions = sorted(set(_column(data, "questions", "question")))
    random.Random(0).shuffle(questions)
    queries = questions[: 7 * samples]
    if len(queries) < 7 * samples:
        raise SystemExit(f"{data} has questions for only {len(questions) // 7} samples")
    rows = [Note(str(number), domain_of(number), text) for number, text in enumerate(texts)]
    np.save(out / "vectors.npy", np.concatenate([_vectors(texts, cache), _vectors(queries, cache)]))
    workload = {"model": DEFAULT_MODEL, "notes": rows[:notes], "spare": rows[notes:], "queries": queries}
    (out / "workload.json").write_text(json.dumps(workload | {"samples": samples}))
    return queries


def domain_of(number):
    return f"domain-{number % DOMAINS:02}"


def time_model(queries):
    model, seconds = load_model(DEFAULT_MODEL), []
    for query in queries:
        started = time.perf_counter()
        model.embed_query(query)
        seconds.append(time.perf_counter() - started)
    return statistics.median(seconds)


def _column(data, name, field):
    paths = sorted(data.glob(f"*/{name}.jsonl.gz"))
    if not paths:
        raise SystemExit(f"no folder in {data} holds a {name}.jsonl.gz")
    return [json.loads(line)[field] for path in paths for line in gzip.decompress(path.read_bytes()).splitlines()]


def _spliced(passages, count):
    """Distinct short texts with a natural vocabulary: the start of one real sentence, and the end of another."""
    sentences = [sentence.split() for passage in passages for sentence in re.split(r"(?<=[.!?])\s+", passage)]
    sentences = [words for words in sentences if 8 <= len(words) <= 30]
    chance, texts = random.Random(0), {}
    while len(texts) < count:
        first, second = chance.sample(sentences, 2)
        texts[" ".join(first[: len(first) // 2] + second[len(second) // 2 :])] = None
    return list(texts)


def _vectors(texts, cache):
    """Of unit length, so that every distance measure gives the same order."""
    cache.mkdir(parents=True, exist_ok=True)
    parts = []
    for start in range(0, len(texts), _TEXTS_PER_FILE):
        some = texts[start : start + _TEXTS_PER_FILE]
        path = cache / f"{hashlib.sha256(json.dumps([DEFAULT_MODEL, some]).encode()).hexdigest()}.npy"
        if not path.exists():
            print(f"embedding {start + len(some):,} of {len(texts):,}", file=sys.stderr)
            vectors = np.array(load_model(DEFAULT_MODEL).embed_documents(some))
            np.save(partial := path.with_suffix(".partial.npy"), vectors / np.linalg.norm(vectors, axis=1)[:, None])
            partial.replace(path)
        parts.append(np.load(path))
    return np.concatenate(parts)
