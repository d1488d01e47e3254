"""What the embedder is asked: the query without the names that would drown the rest of it.

To a small model a name outweighs the topic, so "What does Ana paint?" lies closest to "Thanks, Ana!". Keywords and the
speaker signal count those names already.
"""

import re
from itertools import compress

import numpy as np

from watchkeep.recall import tuning
from watchkeep.recall.arrays import Mask
from watchkeep.recall.keywords import Matches
from watchkeep.recall.queries import SPOKEN


def common_names(query: str, matches: Matches) -> Mask:
    """By word, whether it names a speaker or is a name that many notes share. None does if the query has no more."""
    count = len(matches.words)
    notes = np.bincount(matches.word, minlength=count)
    names = 2 * np.bincount(matches.word, matches.role == SPOKEN, count) > notes
    common = notes >= max(tuning.COMMON_NAME_NOTES, tuning.COMMON_NAME_SHARE * matches.size)
    for place in np.flatnonzero(common).tolist():
        text = matches.words[place].text
        names[place] |= text[0].isupper() and not query.startswith(text)
    return np.asarray(names & ~names.all())


def without_names(query: str, matches: Matches, names: Mask) -> str:
    if not names.any():
        return query
    any_name = "|".join(re.escape(word.text) for word in compress(matches.words, names))
    return re.sub(rf"(?<![\w-])(?:{any_name})(?:['\u2019]s)?(?![\w-]) ?", "", query)
