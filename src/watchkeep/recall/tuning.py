"""Every number that shapes recall's ranking, and the reason for it. `benchmarks/recall.py` measures a change."""

from watchkeep.core.time import DAY

# Each signal lies roughly between 0 and 1, and a note's score is their weighted sum.
WEIGHTS = {
    "keywords": 1.0,
    "meaning": 0.7,
    "title": 0.4,
    "speaker": 0.6,
    "entity": 0.5,
    "date": 0.9,
    "years": 1.0,
    "when": 0.4,
    "neighbours": 0.8,
    "reply": 0.5,
    "thread": 0.3,
    "filler": -0.3,
    "question": -0.25,
    "hop": 0.8,
}

# Keywords

K1, B = 1.2, 0.75
"""BM25's usual constants."""
LENGTH_OFFSET = 8
"""Added to every length: between short notes, a few words more or less say little about focus."""

# Meaning. Likeness runs from 0 for an unrelated text to 1 for the same meaning.

CHANCE_COSINE = 0.05
"""Under any model, two texts score at least this just for being language."""
SIMILAR, SURELY_SIMILAR = 0.21, 0.3
"""The likeness at which a note is relevant without sharing a word with the query, in a small store and a large one."""
CHANCE_SPREAD = 0.068
"""The standard deviation of likeness among unrelated texts. It sets how the bar rises between those two."""
SIMILAR_IF_PERSONAL = 0.1
"""The bar starts here for a user's own notes: they are few, and a missed allergy costs more than a stray hit."""
COMMON_NAME_SHARE, COMMON_NAME_NOTES = 0.15, 5
"""A name in this share of the notes, and at least this many, is left out of the query that is embedded."""
UNRELATED, ENOUGH_WORDS = 0.14, 1 / 3
"""Below this likeness, a note is relevant only if it holds this share of the query's words."""
IMAGINED_NOTES = 10
"""A handful of notes say little about the typical likeness, so this many unrelated ones are counted among them."""
LEAST_SPREAD = 0.3
"""Where even the best note is a poor match, small differences in likeness are noise, and are not scaled up."""

# Speakers, entities and dates

SECOND_SPEAKER = 0.5
"""In "What did Ana tell Bo?", Bo's notes count this much of Ana's."""
NEIGHBOUR_NEARNESS = 0.4
"""A note about the neighbour of a named entity counts this much of one about the entity itself."""
HUB_FACTS = 50
"""An entity at one end of more facts than this is a hub, and being next to it says nothing."""
REPORTING_DELAY, REPORTED_LATE = 2 * DAY, 0.8
"""Things are often written down a little after they happen. Such a note counts this much of one from the day."""

# Threads

THREAD_SEEDS = 40
"""Only the neighbours of this many best notes are scored, which bounds the work."""
NEIGHBOURS = (1.0, 0.7, 0.7, 0.5)
"""What the note before, the one after, two before and two after lend. An answer follows its question."""
SELF_CONTAINED_WORDS = 30
"""A note of this many words leans half as much on its neighbours as a bare "yes" does."""
FILLER_WORDS = 8
"""A turn that is shorter than this is seldom the answer."""
PILE, CONVERSATION = 1.1, 1.5
"""A thread counts for nothing, or in full, if its neighbours share this many times the words that strangers do."""
PRIOR_OVERLAPS = 8
"""How many chance overlaps it takes to outweigh the assumption that threads hang together."""

# Notes that are found through other notes

HOP_SEEDS, NAMES_PER_SEED = 3, 32
"""The second hop follows this many names from each of this many best hits, which bounds the work."""
ANSWERED = 0.85
"""A hit that holds this much of the query has left nothing to look for."""
TOO_COMMON = 0.03
"""A name that links more weakly than this is in too many notes to be worth scoring them."""
STRONG_LINK = 0.15
"""A link of this strength makes a note relevant that has no tie of its own to the query."""
JUST_BELOW = 0.95
"""What is found only through other notes stays this far below the best direct hit."""

# Factors on the sum. No question set tests these; they give the order that docs/recall.md states.

OBSERVED, DISPUTED = 0.85, 0.4
OLD, OVERTAKEN, DOUBTED = 0.9, 0.7, 0.6
FADING, FADING_FOR_LATEST = (0.15, 365 * DAY), (0.4, 30 * DAY)
"""The share of a score that fades with age, and the age at which half of that is gone."""
ROUTINE, ROUTINE_HITS = 0.7, 3
"""Alerts and write-backs come in thousands, so they rank lower and take only a few places."""
