"""The ranker: a pure function from a query and the visible notes to a score for each note."""

import numpy as np

from watchkeep.core.time import DAY
from watchkeep.core.words import VAGUE_WORDS
from watchkeep.recall.arrays import Mask, Scores
from watchkeep.recall.association import add_second_hop, add_thread_context
from watchkeep.recall.dates import Period, is_date_word
from watchkeep.recall.queries import SPOKEN
from watchkeep.recall.scoring import Corpus, Query, Ranking

# The likeness at which a note is relevant without sharing a word with the query.
_SIMILAR = 0.21
_UNRELATED = 0.14
# A note that the model finds unrelated needs this much of the query's words.
_ENOUGH_WORDS = 1 / 3
# A handful of notes say little about what is typical, so this many unrelated ones are imagined among them.
_IMAGINED_NOTES = 10
# Where even the best note is a poor match, small differences in likeness are noise.
_LEAST_SPREAD = 0.3
# Things are often written down a little after they happen.
_REPORTING_DELAY = 2 * DAY
_YEAR = 365 * DAY


def rank(corpus: Corpus, query: Query) -> Ranking:
    matches = corpus.match(query.words)
    ranking = Ranking(matches, query.allowed, np.zeros(matches.size), np.zeros(matches.size, np.bool_))
    bm25 = matches.by_note(matches.score)
    best_bm25 = float((bm25 * query.allowed).max()) or 1.0
    keywords, coverage = bm25 / best_bm25, matches.coverage()
    has_words = keywords > 0
    if query.likeness is not None:
        ranking.add("meaning", _meaning(query.likeness, query.allowed, keywords), relevant=query.likeness >= _SIMILAR)
        has_words &= ~(query.likeness < _UNRELATED) | (coverage >= _ENOUGH_WORDS)
    ranking.add("keywords", keywords, relevant=has_words)
    spoken = np.zeros(matches.size, np.bool_) if query.by_asker is None else query.by_asker.copy()
    if matches.role.any():
        ranking.add("title", np.minimum(matches.by_note(matches.title_shares()), 1) ** 2)
        spoken[matches.note[matches.role == SPOKEN]] = True
    wording = np.maximum(ranking.scores, 0)
    if spoken.any():
        ranking.add("speaker", _distinctive(spoken))
    if query.nearness is not None:
        ranking.add("entity", query.nearness, relevant=query.nearness > 0)
    if query.period:
        during = (corpus.times >= query.period.start) & (corpus.times < query.period.end + _REPORTING_DELAY)
        on_the_day = during & (corpus.times < query.period.end)
        is_the_question = all(is_date_word(word.text) or word.text.lower() in VAGUE_WORDS for word in query.words)
        ranking.add(
            "date", _distinctive(during) * (0.8 + 0.2 * on_the_day), relevant=on_the_day & (spoken | is_the_question)
        )
        # A text that mentions the year says little about one day or month of it, if there are notes from that time.
        is_long = query.period.end - query.period.start >= _YEAR
        if query.period.names_a_year and (is_long or not during.any()):
            ranking.add("years", _years(corpus, query.period))
    if corpus.threads:
        add_thread_context(ranking, corpus, corpus.threads, wording, best_bm25)
    add_second_hop(ranking, corpus, coverage, best_bm25)
    return ranking


def _meaning(likeness: Scores, allowed: Mask, keywords: Scores) -> Scores:
    """Likeness from 0 for the typical note to 1 for the best. Keywords stand in for a missing vector."""
    missing = np.isnan(likeness).nonzero()[0]
    meaning = likeness.copy()
    meaning[missing] = 0
    typical = meaning.sum() / (len(meaning) - len(missing) + _IMAGINED_NOTES)
    spread = max((meaning * allowed).max() - typical, _LEAST_SPREAD)
    meaning -= typical
    meaning /= spread
    meaning[missing] = keywords[missing]
    return meaning


def _distinctive(notes: Mask) -> Scores:
    """What nearly every note has sets none of them apart."""
    return np.asarray(notes * (1 - np.count_nonzero(notes) / (len(notes) + 1)))


def _years(corpus: Corpus, period: Period) -> Scores:
    """Favours texts that speak of the period's first year, or of years around it, then those that come close."""
    first, last = corpus.column("first_year").astype(np.int16), corpus.column("last_year").astype(np.int16)
    years_apart = np.maximum(np.maximum(first - period.last_year, period.first_year - last), 0)
    spans_start = (first <= period.first_year) & (last >= period.first_year)
    return np.asarray((first > 0) * (3 / (3 + years_apart) + spans_start) / 2)
