"""Which statements a later one on the same matter has overtaken. Pure functions of sentences."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from watchkeep.briefs.salience import Sentence
from watchkeep.core.words import stems

# The matters on which a customer has one figure or date at a time, each with the words for it and its kinds of value.
_MATTERS = {
    "budget": ("budget spend funding ceiling envelope afford", {"money"}),
    "price": ("price pricing quote fee rate cost", {"money"}),
    "refund": ("refund compensation penalty damages", {"money"}),
    "discount": ("discount rebate reduction", {"percent"}),
    "uplift": ("uplift increase rise indexation", {"percent"}),
    "launch": ("live launch rollout cutover", {"date"}),
    "deadline": ("deadline decide decision", {"date"}),
    "notice": ("notice", {"date", "day", "length"}),
    "payment": ("pay paid payment invoice", {"terms", "day"}),
    "signing": ("sign signature", {"date", "weekday"}),
    "term": ("term contract commitment deal", {"length"}),
}
_MATTER_OF = {stem: matter for matter, (words, _) in _MATTERS.items() for stem in stems(words)}
_GENERAL = frozenset(
    stems("annual total overall new revised whole full final current year next need now first last time")
)
_STATES = {"risk", "rival", "rule", "firm", "authority", "compliance", "preference"}
_ONE_AT_A_TIME = {"budget", "launch", "notice", "payment", "signing"}
_NOT_COUNTS = {"money", "percent", "date", "weekday", "year", "number", "day", "week", "length", "time"}
_NO, _MAYBE, _SURE = range(3)
_TELLS = 0.7
# A statement is compared with this many of the latest that share a rare word or a kind of value with it.
_COMPARED, _COMPARED_ON_A_MATTER = 8, 40
# A word in more statements than this does not tell one matter from another.
_RARE = 4


@dataclass(frozen=True)
class Statement:
    sentence: Sentence
    message: int
    """Its message's place in time."""
    thread: str | None
    speaker: str | None
    context: frozenset[str]
    """The topic of the question or the sentence before it, where it leans on that."""
    kinds: frozenset[str]
    """Of the cues in its whole message: "Change of plan." often stands apart from the plan."""
    from_customer: bool
    dated: bool

    @cached_property
    def topic(self) -> set[str]:
        dates = self.sentence.values.get("date", set())
        return {_MATTER_OF.get(stem, stem) for stem in self.sentence.topic | self.context} - _GENERAL | dates


class Update(NamedTuple):
    place: int
    sure: bool


def overtaken(statements: Sequence[Statement]) -> dict[int, Update]:
    """For each that is or may be out of date, the latest that says otherwise. They are given oldest first."""
    topics = [one.topic for one in statements]
    counts = Counter(word for topic in topics for word in topic)
    seldom = {word for word, count in counts.items() if count <= max(_RARE, len(statements) // 100)}
    holders: defaultdict[object, list[int]] = defaultdict(list)
    found: dict[int, Update] = {}
    for place, later in enumerate(statements):
        kinds, matters = later.sentence.values.keys(), topics[place] & _MATTERS.keys()
        keys: dict[object, int] = dict.fromkeys(topics[place] & seldom, _COMPARED)
        keys |= {(kind,): _COMPARED for kind in kinds}
        keys |= {(matter, kind): _COMPARED_ON_A_MATTER for matter in matters for kind in kinds & _MATTERS[matter][1]}
        keys |= dict.fromkeys(matters, _COMPARED)
        rivals = {before for key, most in keys.items() for before in holders[key][-most:]}
        for before in () if later.sentence.asks else rivals:
            # A question is answered, not overtaken, by what follows it.
            if later.message - (earlier := statements[before]).message <= earlier.sentence.asks:
                continue
            if not later.dated and later.thread != earlier.thread:
                continue
            shared = topics[before] & topics[place]
            likeness = len(shared) / max(min(len(topics[before]), len(topics[place])), 1)
            # Much is said of one person, who stands in a topic as a number.
            rare = {word for word in shared & seldom if len(shared) > 1 or not word.isdigit()}
            pair = _Pair(earlier, later, shared, rare, likeness)
            evidence = max(_gives_another_value(pair), _takes_back(pair), _reopens(pair))
            if evidence == _SURE or (evidence == _MAYBE and not (before in found and found[before].sure)):
                found[before] = Update(place, evidence == _SURE)
        for key in keys:
            holders[key].append(place)
    return found


class _Pair(NamedTuple):
    earlier: Statement
    later: Statement
    shared: set[str]
    rare: set[str]
    """Those of the shared words that few other statements have."""
    likeness: float


def _gives_another_value(pair: _Pair) -> int:
    earlier, later, shared, rare, likeness = pair
    old, new = earlier.sentence.values, later.sentence.values
    if old.keys().isdisjoint(new):
        return _NO
    reverses = "reversal" in later.kinds
    changes = reverses or "change" in later.sentence.kinds
    differing = {k for k in old.keys() & new.keys() if new[k] - old[k] and (changes or new[k].isdisjoint(old[k]))}
    # An appointment is no rule: "on Monday" is not overtaken by "on Thursdays".
    differing -= {"clock"} if all(day.endswith("s") for day in old.get("weekday", ())) else {"clock", "weekday"}
    years = [{year for year in values.get("year", ()) if len(year) == 4} for values in (old, new)]
    # Another year's budget is another matter, and what was granted once stays true of that time.
    other_year = all(years) and years[0].isdisjoint(years[1]) and not changes
    if not differing or other_year or "exception" in earlier.sentence.kinds:
        return _NO
    corrects = reverses and earlier.thread == later.thread and later.message - earlier.message <= 2
    repeats_the_old = any(old[kind] & new[kind] for kind in differing - {"date", "weekday", "year"})
    if corrects or repeats_the_old or "terms" in differing:
        return _SURE
    # With little else in common, our figure is no update of theirs.
    same_side = earlier.from_customer == later.from_customer
    matters = [{m for m in one.topic & _MATTERS.keys() if differing & _MATTERS[m][1]} for one in (earlier, later)]
    if same := matters[0] & matters[1]:
        if not any(_same_sort(earlier, later, matter) for matter in same):
            return _NO
        return _SURE if changes or len(shared) > 1 or same & _ONE_AT_A_TIME else _MAYBE if same_side else _NO
    if "seat" in differing:
        tells_of_use = "risk" in earlier.sentence.kinds | later.sentence.kinds or old.keys() - new.keys() - {"date"}
        return _MAYBE if tells_of_use else _SURE
    if rare and len(shared) >= 2 and (changes or likeness > 0.6):
        return _SURE
    if differing - _NOT_COUNTS:
        return _MAYBE
    if all(matters) or (not any(matters) and min(earlier.sentence.worth, later.sentence.worth) < _TELLS):
        return _NO
    is_figure = not differing.isdisjoint(("money", "percent")) or ("length" in differing and any(matters))
    # A share of something is no rate, and a figure for a new matter is no new figure for the last one.
    alike = ("% of " in earlier.sentence.text) == ("% of " in later.sentence.text)
    follows = alike and same_side and (changes or (earlier.speaker == later.speaker and not matters[1]))
    return _MAYBE if len(rare) >= 2 or (rare and changes) or (is_figure and (rare or follows)) else _NO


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


def _takes_back(pair: _Pair) -> int:
    earlier, later, shared, rare, likeness = pair
    old, new = earlier.sentence, later.sentence
    if not rare or old.worth < _TELLS or "exception" in old.kinds:
        return _NO
    named = bool(rare & (old.names | new.names))
    if "reversal" in new.kinds or ("reversal" in later.kinds and len(shared) >= 2):
        if (len(shared) >= 2 and likeness >= 1 / 3) or (old.kinds & _STATES and (named or likeness >= 1 / 3)):
            return _SURE
        return _MAYBE if named or len(shared) >= 2 or rare & _MATTERS.keys() else _NO
    turns = ("change" in new.kinds) + (old.denies != new.denies)
    if len(shared) >= 2 and likeness > 0.6 and turns == 2:
        return _SURE
    return _MAYBE if turns and len(shared) >= 2 and likeness >= 0.4 else _NO


def _reopens(pair: _Pair) -> int:
    """It turns to the same matter with no figure to compare: "no discount after all", "invoices now go by post"."""
    old, new = pair.earlier.sentence, pair.later.sentence
    matters = {one for one in pair.shared & _MATTERS.keys() if _same_sort(pair.earlier, pair.later, one)}
    if not matters or old.asks or old.worth < _TELLS or "exception" in old.kinds:
        return _NO
    denies_a_figure = new.denies and not new.values and any(old.values.keys() & _MATTERS[one][1] for one in matters)
    same_word = any(_MATTER_OF.get(word) in matters for word in old.topic & new.topic)
    turns = "reversal" in pair.later.kinds or ("now" in new.stems and same_word)
    return _MAYBE if (turns or denies_a_figure) and pair.earlier.speaker == pair.later.speaker else _NO
