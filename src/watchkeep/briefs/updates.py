"""Which statements a later one on the same matter has overtaken. Pure functions of sentences."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from watchkeep.briefs.salience import Sentence
from watchkeep.core.words import stems

# The matters on which a customer has one figure or date at a time, each with the words for it and its kinds of value.
_MATTERS = {
    "budget": ("budget spend funding ceiling envelope afford", {"money"}),
    "price": ("price pricing quote fee rate cost", {"money"}),
    "discount": ("discount rebate reduction", {"percent"}),
    "uplift": ("uplift increase rise indexation", {"percent"}),
    "launch": ("live launch rollout cutover", {"date"}),
    "deadline": ("deadline decide decision", {"date"}),
    "notice": ("notice", {"date", "day", "month"}),
    "payment": ("pay payment invoice", {"terms", "day"}),
    "signing": ("sign signature", {"date", "weekday"}),
    "term": ("term contract commitment", {"year", "month"}),
}
_MATTER_OF = {stem: matter for matter, (words, _) in _MATTERS.items() for stem in stems(words)}
_GENERAL = frozenset(
    stems("annual total overall new revised whole full final current year next need now first last time")
)
_STATES = {"risk", "rival", "rule", "firm", "authority", "compliance", "preference"}
_NEGATIONS = frozenset({"not", "no", "t", "never", "cannot"})
# A word in more statements than this does not tell one matter from another.
_RARE = 4


class Statement(NamedTuple):
    sentence: Sentence
    message: int
    """Its message's place in time."""
    thread: str | None
    context: frozenset[str]
    """The topic of the question or the sentence before it, where it leans on that."""
    kinds: frozenset[str]
    """Of the cues in its whole message: "Change of plan." often stands apart from the plan."""

    @property
    def topic(self) -> set[str]:
        return {_MATTER_OF.get(stem, stem) for stem in self.sentence.topic | self.context} - _GENERAL


def overtaken(statements: Sequence[Statement]) -> dict[int, int]:
    """For each that is out of date, the place of the latest that says otherwise. They are given oldest first."""
    topics = [one.topic | (one.sentence.values.keys() & {"seat"}) for one in statements]
    counts = Counter(word for topic in topics for word in topic)
    holders: defaultdict[object, list[int]] = defaultdict(list)
    found: dict[int, int] = {}
    for place, later in enumerate(statements):
        keys = [*topics[place], *([(later.thread,)] if later.thread else [])]
        for before in {before for key in keys for before in holders[key][-40:]}:
            earlier, shared = statements[before], topics[before] & topics[place]
            rare = {word for word in shared if counts[word] <= _RARE}
            if earlier.message < later.message and (
                _gives_another_value(earlier, later, shared, rare) or _takes_back(earlier, later, shared, rare)
            ):
                found[before] = place
        for key in keys:
            holders[key].append(place)
    return found


def _gives_another_value(earlier: Statement, later: Statement, shared: set[str], rare: set[str]) -> bool:
    old, new = earlier.sentence.values, later.sentence.values
    reverses = "reversal" in later.kinds
    changes = reverses or "change" in later.sentence.kinds
    differing = {k for k in old.keys() & new.keys() if new[k] - old[k] and (changes or new[k].isdisjoint(old[k]))}
    years = [{year for year in values.get("year", ()) if len(year) == 4} for values in (old, new)]
    # Another year's budget is another matter, and what was granted once stays true of that time.
    if (all(years) and years[0].isdisjoint(years[1]) and not changes) or "exception" in earlier.sentence.kinds:
        return False
    if not (differing := differing - {"clock"}):
        return False
    if reverses and earlier.thread == later.thread and later.message - earlier.message <= 2:
        return True
    if any(
        differing & _MATTERS[matter][1] and _same_sort(earlier, later, matter) for matter in shared & _MATTERS.keys()
    ):
        return changes or len(shared) > 1 or not shared.isdisjoint(("budget", "launch", "notice", "payment", "signing"))
    if "seat" in differing and old.keys() <= {"seat", "date", "year", "money"}:
        return changes or len(shared) > 1 or "risk" not in earlier.sentence.kinds | later.sentence.kinds
    if shared & _MATTERS.keys() and not rare - _MATTERS.keys():
        return False
    likeness = len(shared) / max(min(len(earlier.topic), len(later.topic)), 1)
    return bool(rare) and ((len(shared) >= 2 and (changes or likeness > 0.6)) or (changes and likeness >= 1 / 3))


def _same_sort(earlier: Statement, later: Statement, matter: str) -> bool:
    """The training budget is not the budget, though "the budget is now…" may speak of it."""

    def qualifiers(statement: Statement) -> set[str]:
        words = statement.sentence.stems
        before = {words[place - 1] for place in range(1, len(words)) if _MATTER_OF.get(words[place]) == matter}
        follows = {words[place + 1] for place in range(len(words) - 1) if words[place] in ("the", "our", "a", "their")}
        return before & follows & statement.topic - _MATTERS.keys()

    if qualifiers(later) - earlier.topic:
        return False
    return not qualifiers(earlier) - later.topic or not later.kinds.isdisjoint(("change", "reversal"))


def _takes_back(earlier: Statement, later: Statement, shared: set[str], rare: set[str]) -> bool:
    old, new = earlier.sentence, later.sentence
    if not rare:
        return False
    likeness = len(shared) / max(min(len(earlier.topic), len(later.topic)), 1)
    if "reversal" in new.kinds or ("reversal" in later.kinds and len(shared) >= 2):
        named = rare & (old.names | new.names)
        return len(shared) >= 2 or (bool(old.kinds & _STATES) and (bool(named) or likeness >= 1 / 3))
    opposite = _NEGATIONS.isdisjoint(old.stems) != _NEGATIONS.isdisjoint(new.stems)
    return len(shared) >= 2 and likeness > 0.6 and opposite and "change" in new.kinds
