"""The ranker: a pure function from a query and the visible notes to a score for each note, as a sum of signals."""

import math
from dataclasses import dataclass, field

import numpy as np

from watchkeep.core.time import DAY
from watchkeep.core.words import VAGUE_WORDS, names_in, words
from watchkeep.recall import tuning
from watchkeep.recall.arrays import Mask, Numbers, Scores, below, distinct
from watchkeep.recall.catalogue import Threads
from watchkeep.recall.corpus import VisibleCorpus
from watchkeep.recall.dates import TIME_WORDS, Period, is_date_word
from watchkeep.recall.keywords import Matches, rarity
from watchkeep.recall.queries import SPOKEN

_YEAR = 365 * DAY
_TIME_WORDS = words(TIME_WORDS)
_NEIGHBOUR_WEIGHTS = np.array(tuning.NEIGHBOURS)[:, None]


@dataclass(frozen=True)
class Query:
    matches: Matches
    """Where its words occur."""
    names: Mask
    """By word, those that `likeness` leaves out of account."""
    allowed: Mask
    """The notes that pass the filters. The others still give context."""
    period: Period | None = None
    likeness: Scores | None = None
    """By note: 0 for an unrelated text, 1 for the same meaning, NaN where there is no vector yet."""
    nearness: Scores | None = None
    """By note, how close its entities are to those that the query names."""
    by_asker: Mask | None = None
    """The notes spoken by the query's "I"."""
    asks_when: bool = False


@dataclass
class Ranking:
    matches: Matches
    allowed: Mask
    scores: Scores
    relevant: Mask
    """Only a note with some real tie to the query may be returned."""
    signals: dict[str, Scores] = field(default_factory=dict)
    sufficient: dict[str, Mask] = field(default_factory=dict)
    """For the signals that can make a note relevant, where they did."""

    def add(
        self, name: str, signal: Scores, *, relevant: Mask | None = None, ceiling: Scores | float | None = None
    ) -> None:
        """Adds a weighted signal, which lifts no note past `ceiling`."""
        if not tuning.WEIGHTS[name]:
            return
        gain = tuning.WEIGHTS[name] * signal
        if ceiling is not None:
            gain = np.minimum(gain, np.maximum(ceiling - self.scores, 0))
        self.signals[name] = gain
        self.scores += gain
        if relevant is not None:
            self.sufficient[name] = relevant
            self.relevant |= relevant

    def best(self, count: int) -> Numbers:
        """The highest-scoring relevant notes. Of two that tie, the later one comes first."""
        notes = (self.relevant & self.allowed).nonzero()[0]
        scores = self.scores[notes]
        if len(notes) > count:
            kept = (scores >= np.partition(scores, -count)[-count]).nonzero()[0]
            notes, scores = notes[kept], scores[kept]
        return notes[scores.argsort(kind="stable")[::-1][:count]]


def rank(corpus: VisibleCorpus, query: Query) -> Ranking:
    matches = query.matches
    ranking = Ranking(matches, query.allowed, np.zeros(matches.size), np.zeros(matches.size, np.bool_))
    bm25 = matches.by_note(matches.score)
    best_bm25 = float((bm25 * query.allowed).max()) or 1.0
    keywords, coverage = bm25 / best_bm25, matches.coverage()
    has_words = keywords > 0
    if query.likeness is not None:
        close = _close_in_meaning(corpus, query.likeness, query.allowed)
        ranking.add("meaning", _meaning(query.likeness, query.allowed, keywords), relevant=close)
        doubted = (query.likeness < tuning.UNRELATED) & (coverage < tuning.ENOUGH_WORDS) & ~close
        # The model cannot doubt a match on a name that it was not shown.
        doubted[matches.note[query.names[matches.word]]] = False
        has_words &= ~doubted
    ranking.add("keywords", keywords, relevant=has_words)
    if matches.role.any():
        ranking.add("title", np.minimum(matches.by_note(matches.title_shares()), 1) ** 2)
    wording = np.maximum(ranking.scores, 0)
    voices = _voices(query)
    if (spoken := voices > 0).any():
        ranking.add("speaker", voices * _distinctive(voices == 1).max())
    if query.nearness is not None:
        ranking.add("entity", query.nearness, relevant=query.nearness > 0)
    if query.period:
        _add_time(ranking, corpus, query.period, spoken)
    if query.asks_when:
        ranking.add("when", _tells_when(corpus) * wording / (wording.max() or 1))
    if corpus.threads:
        _add_thread_context(ranking, corpus, corpus.threads, wording, best_bm25)
    _add_second_hop(ranking, corpus, coverage, best_bm25)
    return ranking


def _close_in_meaning(corpus: VisibleCorpus, likeness: Scores, allowed: Mask) -> Mask:
    """The notes that are more like the query than the best of so many unrelated ones would be."""
    close = likeness >= max(_best_by_chance(len(likeness)), tuning.SIMILAR)
    if len(personal := corpus.layout.personal) and len(own := personal[allowed[personal]]):
        close[own] = likeness[own] >= max(_best_by_chance(len(own)), tuning.SIMILAR_IF_PERSONAL)
    return close


def _best_by_chance(notes: int) -> float:
    """The highest of n normal values lies near sqrt(2 ln n) standard deviations."""
    return min(tuning.CHANCE_SPREAD * math.sqrt(2 * math.log(notes)), tuning.SURELY_SIMILAR)


def _meaning(likeness: Scores, allowed: Mask, keywords: Scores) -> Scores:
    """Likeness from 0 for the typical note to 1 for the best. Keywords stand in for a missing vector."""
    missing = np.isnan(likeness).nonzero()[0]
    meaning = likeness.copy()
    meaning[missing] = 0
    typical = meaning.sum() / (len(meaning) - len(missing) + tuning.IMAGINED_NOTES)
    spread = max((meaning * allowed).max() - typical, tuning.LEAST_SPREAD)
    meaning -= typical
    meaning /= spread
    meaning[missing] = keywords[missing]
    return meaning


def _voices(query: Query) -> Scores:
    """By note: 1 if the first speaker whom the query names said it, less for another of them, else 0."""
    matches = query.matches
    voices = np.zeros(matches.size)
    if (rows := matches.role == SPOKEN).any():
        voices[matches.note[rows]] = tuning.SECOND_SPEAKER
        voices[matches.note[rows & (matches.word == matches.word[rows].min())]] = 1
    if query.by_asker is not None:
        voices[query.by_asker] = 1
    return voices


def _tells_when(corpus: VisibleCorpus) -> Mask:
    """The notes that place something in time, by a year or by a word such as "yesterday"."""
    tells: Mask = corpus.column("first_year") > 0
    tells[corpus.match(_TIME_WORDS).note] = True
    return tells


def _distinctive(notes: Mask) -> Scores:
    """What nearly every note has sets none of them apart."""
    return np.asarray(notes * (1 - np.count_nonzero(notes) / (len(notes) + 1)))


def _add_time(ranking: Ranking, corpus: VisibleCorpus, period: Period, spoken: Mask) -> None:
    """Favours what happened in the period, and texts that speak of its years."""
    nearly = (corpus.times >= period.start) & (corpus.times < period.end + tuning.REPORTING_DELAY)
    during = nearly & (corpus.times < period.end)
    asked = [word.text.lower() for word in ranking.matches.words]
    asks_nothing_else = all(is_date_word(word) or word in VAGUE_WORDS for word in asked)
    signal = _distinctive(nearly) * np.where(during, 1, tuning.REPORTED_LATE)
    ranking.add("date", signal, relevant=during & (spoken | asks_nothing_else))
    # A text that mentions the year says little about one day or month of it, if there are notes from that time.
    if period.names_a_year and (period.end - period.start >= _YEAR or not nearly.any()):
        first, last = corpus.column("first_year"), corpus.column("last_year")
        overlaps = (first <= period.last_year) & (last >= period.first_year)
        # What held over a period usually began at its start, so speaking of that counts double.
        ranking.add("years", overlaps * (1 + (first <= period.first_year)) / 2)


def _add_thread_context(
    ranking: Ranking, corpus: VisibleCorpus, threads: Threads, wording: Scores, best_bm25: float
) -> None:
    """Lets a note borrow from the notes around it. `wording` is each note's score for its own text."""
    seeds, size = ranking.best(tuning.THREAD_SEEDS), len(wording)
    if not len(seeds) or not wording.any():
        return
    wording = wording / wording.max()
    notes = below(distinct(np.append(threads.neighbours[:, seeds], seeds)), size)
    around = threads.neighbours[:, notes]
    lengths = corpus.column("length")
    reliance = threads.trust * tuning.SELF_CONTAINED_WORDS / (lengths + float(tuning.SELF_CONTAINED_WORDS))
    borrowed, answers = np.zeros((2, size))
    borrowed[notes] = reliance[notes] * _borrowed_words(ranking.matches, notes, around) / best_bm25
    answers[notes] = reliance[notes] * np.append(wording * corpus.column("asks"), 0)[around[0]]
    best_in_thread = np.zeros(threads.number.max() + 1)
    np.maximum.at(best_in_thread, threads.number[seeds], wording[seeds])

    ranking.add("filler", (threads.trust > 0) * np.maximum(1 - lengths / tuning.FILLER_WORDS, 0))
    ranking.add("question", reliance * corpus.column("asks"))
    ceiling = np.where(ranking.matches.coverage() > 0, np.inf, tuning.JUST_BELOW * ranking.scores[seeds].max())
    ranking.add("neighbours", borrowed, relevant=borrowed > tuning.STRONG_LINK, ceiling=ceiling)
    ranking.add("reply", answers, relevant=answers > tuning.STRONG_LINK, ceiling=ceiling)
    ranking.add("thread", threads.trust * (best_in_thread[threads.number] - wording), ceiling=ceiling)


def _borrowed_words(matches: Matches, notes: Numbers, around: Numbers) -> Scores:
    """What each note would gain from the query's words that its neighbours have and it lacks."""
    is_topic = np.bincount(matches.word, matches.role == SPOKEN, len(matches.words)) == 0
    table = matches.table(np.vstack([around, notes]))[is_topic]
    return np.asarray(np.maximum((table[:, :-1] * _NEIGHBOUR_WEIGHTS).max(axis=1) - table[:, -1], 0).sum(axis=0))


def _add_second_hop(ranking: Ranking, corpus: VisibleCorpus, coverage: Scores, best_bm25: float) -> None:
    """When the best hit answers only part of the query, follows the rare names that the first hits mention."""
    seeds, matches = ranking.best(tuning.HOP_SEEDS), ranking.matches
    if not len(seeds) or coverage[seeds[0]] >= tuning.ANSWERED or (best := ranking.scores[seeds[0]]) <= 0:
        return
    asked = {word.terms[0] for word in matches.words}
    mentions = [
        [name for name in names_in(text) if name.terms[0] not in asked][: tuning.NAMES_PER_SEED]
        for text in corpus.texts(seeds)
    ]
    if not any(mentions):
        return
    names = corpus.match([name for mentioned in mentions for name in mentioned])
    seed_of = np.repeat(np.arange(len(seeds)), [len(mentioned) for mentioned in mentions])[names.word]
    notes, by_name, by_title = _reached(names, seed_of, names.note != seeds[seed_of], len(seeds))
    # What the seed lacks of the query and the note has.
    rest = ((matches.table(seeds) == 0)[:, :, None] * matches.table(notes)[:, None]).sum(axis=0) / best_bm25
    # A weaker or later seed counts for less.
    trust = (ranking.scores[seeds] / best) ** 2 / (1 + np.arange(len(seeds)) / 2)
    hop = np.zeros(matches.size)
    hop[notes] = (trust[:, None] * (by_name * (1 + rest) + by_title)).max(axis=0)
    ranking.add("hop", hop, relevant=hop > tuning.STRONG_LINK, ceiling=tuning.JUST_BELOW * best)


def _reached(names: Matches, seed_of: Numbers, rows: Mask, seeds: int) -> tuple[Numbers, Scores, Scores]:
    """The notes that share a name with a seed and, by seed and note, how strongly: by any name, and by their title."""
    # The rarest name that can link two notes stands in just those two.
    strength = names.score * names.rarity[names.word] / (rarity(min(2, names.size), names.size) ** 2 * (tuning.K1 + 1))
    rows = rows & (strength > tuning.TOO_COMMON)
    notes, strength = distinct(reached := names.note[rows]), strength[rows]
    cell, cells = seed_of[rows] * len(notes) + notes.searchsorted(reached), seeds * len(notes)
    strongest = np.zeros(cells)
    np.maximum.at(strongest, cell, strength)
    # Two shared names count for more than one, but a long list of them does not.
    shared = np.minimum(np.bincount(cell, strength, cells), 2 * strongest)
    title = np.minimum(np.bincount(cell, names.title_shares()[rows], cells), 1) ** 2
    return notes, shared.reshape(seeds, -1), title.reshape(seeds, -1)
