"""Signals that reach a note through other notes: its neighbours in a thread, and the first hits' mentions."""

import numpy as np

from watchkeep.core.words import names_in
from watchkeep.recall.arrays import Mask, Numbers, Scores, below, distinct
from watchkeep.recall.catalogue import Threads
from watchkeep.recall.keywords import K1, Matches, rarity
from watchkeep.recall.queries import SPOKEN
from watchkeep.recall.scoring import Corpus, Ranking

_THREAD_SEEDS = 40
# In the order of Threads.neighbours.
_NEIGHBOUR_WEIGHTS = np.array([[1.0], [0.7], [0.7], [0.5]])
# A note of this many words leans half as much on its neighbours as a bare "yes" does.
_SELF_CONTAINED_WORDS = 30
_FILLER_WORDS = 8
_HOP_SEEDS = 3
_NAMES_PER_SEED = 32
# A hit that holds this much of the query has left nothing to look for.
_ANSWERED = 0.85
_STRONG_ENOUGH = 0.15
_TOO_COMMON = 0.03
# What is found only through other notes stays just below the best direct hit.
_JUST_BELOW = 0.95


def add_thread_context(ranking: Ranking, corpus: Corpus, threads: Threads, wording: Scores, best_bm25: float) -> None:
    """`wording` is each note's score for its own text."""
    seeds, size = ranking.best(_THREAD_SEEDS), len(wording)
    if not len(seeds) or not wording.any():
        return
    wording = wording / wording.max()
    notes = below(distinct(np.append(threads.neighbours[:, seeds], seeds)), size)
    around = threads.neighbours[:, notes]
    lengths = corpus.column("length")
    reliance = threads.trust[notes] * _SELF_CONTAINED_WORDS / (lengths[notes] + float(_SELF_CONTAINED_WORDS))
    borrowed, answers = np.zeros((2, size))
    borrowed[notes] = reliance * _borrowed_words(ranking.matches, notes, around) / best_bm25
    answers[notes] = reliance * np.append(wording * corpus.column("asks"), 0)[around[0]]
    best_in_thread = np.zeros(threads.number.max() + 1)
    np.maximum.at(best_in_thread, threads.number[seeds], wording[seeds])

    ranking.add("filler", (threads.trust > 0) * np.maximum(1 - lengths / _FILLER_WORDS, 0))
    ceiling = np.where(ranking.matches.coverage() > 0, np.inf, _JUST_BELOW * ranking.scores[seeds].max())
    ranking.add("neighbours", borrowed, relevant=borrowed > _STRONG_ENOUGH, ceiling=ceiling)
    ranking.add("reply", answers, relevant=answers > _STRONG_ENOUGH, ceiling=ceiling)
    ranking.add("thread", threads.trust * (best_in_thread[threads.number] - wording), ceiling=ceiling)


def _borrowed_words(matches: Matches, notes: Numbers, around: Numbers) -> Scores:
    """What each note would gain from the query's words that its neighbours have and it lacks."""
    is_topic = np.bincount(matches.word, matches.role == SPOKEN, len(matches.words)) == 0
    table = matches.table(np.vstack([around, notes]))[is_topic]
    return np.asarray(np.maximum((table[:, :-1] * _NEIGHBOUR_WEIGHTS).max(axis=1) - table[:, -1], 0).sum(axis=0))


def add_second_hop(ranking: Ranking, corpus: Corpus, coverage: Scores, best_bm25: float) -> None:
    """When the best hit answers only part of the query, follows the rare names that the first hits mention."""
    seeds, matches = ranking.best(_HOP_SEEDS), ranking.matches
    if not len(seeds) or coverage[seeds[0]] >= _ANSWERED or (best := ranking.scores[seeds[0]]) <= 0:
        return
    asked = {word.terms[0] for word in matches.words}
    mentions = [
        [name for name in names_in(text) if name.terms[0] not in asked][:_NAMES_PER_SEED]
        for text in corpus.texts(seeds)
    ]
    if not any(mentions):
        return
    names = corpus.match([name for mentioned in mentions for name in mentioned])
    seed_of = np.repeat(np.arange(len(seeds)), [len(mentioned) for mentioned in mentions])[names.word]
    notes, by_name, by_title = _reached(names, seed_of, names.note != seeds[seed_of], len(seeds))
    # What the seed lacks of the query and the note has.
    rest = ((matches.table(seeds) == 0)[:, :, None] * matches.table(notes)[:, None]).sum(axis=0) / best_bm25
    standing = (ranking.scores[seeds] / best) ** 2 / (1 + np.arange(len(seeds)) / 2)
    hop = np.zeros(matches.size)
    hop[notes] = (standing[:, None] * (by_name * (1 + 0.6 * rest) + 0.6 * by_title)).max(axis=0)
    ranking.add("hop", hop, relevant=hop > _STRONG_ENOUGH, ceiling=_JUST_BELOW * best)


def _reached(names: Matches, seed_of: Numbers, rows: Mask, seeds: int) -> tuple[Numbers, Scores, Scores]:
    """The notes that share a name with a seed and, by seed and note, how strongly: by any name, and by their title."""
    # The rarest name that can link two notes stands in just those two.
    strength = names.score * names.rarity[names.word] / (rarity(min(2, names.size), names.size) ** 2 * (K1 + 1))
    rows = rows & (strength > _TOO_COMMON)
    notes, strength = distinct(reached := names.note[rows]), strength[rows]
    cell, cells = seed_of[rows] * len(notes) + notes.searchsorted(reached), seeds * len(notes)
    strongest = np.zeros(cells)
    np.maximum.at(strongest, cell, strength)
    # Two shared names count for more than one, but a long list of them does not.
    shared = np.minimum(np.bincount(cell, strength, cells), 2 * strongest)
    title = np.minimum(np.bincount(cell, names.title_shares()[rows], cells), 1) ** 2 * np.minimum(2 * shared, 1)
    return notes, shared.reshape(seeds, -1), title.reshape(seeds, -1)
