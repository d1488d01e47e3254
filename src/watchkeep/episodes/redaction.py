"""Keeping erased names out of an alert that repeats them. Only their digests are known, so each must be guessed."""

import re
from collections.abc import Mapping

from watchkeep.core.erased import was_erased, without_erased
from watchkeep.core.records import ERASED
from watchkeep.core.view import View
from watchkeep.episodes.labels import clues_in

_USUAL_TYPES = ("service", "component", "resource", "host", "database", "person")
_WORDS_TRIED = 100
_LONGEST_NAME_IN_WORDS = 3


def erased_names(view: View, labels: Mapping[str, str], summary: str) -> set[str]:
    """The values of labels, and the phrases of a summary, that name something erased."""
    if not view.transaction.head.last_drop:
        return set()
    typed = [(label, value) for label, value in labels.items() if label not in ("alertname", "severity")]
    typed += [(clue.type, clue.name) for clue in clues_in(labels)]
    words = re.findall(r"\w(?:[\w.@-]*\w)?", summary)[:_WORDS_TRIED]
    lengths = range(1, _LONGEST_NAME_IN_WORDS + 1)
    phrases = {" ".join(words[start : start + length]) for start in range(len(words)) for length in lengths}
    names = {name for name in {*phrases, *(name for _, name in typed)} if was_erased(view, name)}
    names |= {name for own, name in typed if any(was_erased(view, f"{type}:{name}") for type in (own, *_USUAL_TYPES))}
    return {name for name in names if name.strip()}


def redact(view: View, names: set[str], text: str) -> str:
    text = without_erased(view, text)
    for name in sorted(names, key=len, reverse=True):
        words = r"\s+".join(map(re.escape, name.split()))
        text = re.sub(rf"(?<![^\W_]){words}(?![^\W_])", ERASED, text, flags=re.IGNORECASE)
    return text
