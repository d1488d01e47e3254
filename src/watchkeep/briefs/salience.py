"""How much a sentence matters to someone who takes over an account, whatever their task. Pure functions of text."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from watchkeep.briefs.cues import ROUTINE, WEIGHTS, cues_in
from watchkeep.core.words import STOP_WORDS, stems

_SMALL = frozenset(
    stems(
        " ".join(STOP_WORDS)
        + """
        s t d m ll re ve don won didn doesn isn aren wasn haven hasn wouldn couldn get got go going make made take
        think know see say said tell told let like want thing one well yes yeah ok okay oh sure right good great
        fine really still even much many bit lot way back up out off down over around though please sorry afraid may
        might shall must something anything everything anyone someone everyone come put look"""
    )
)
# Any brief is for such things, so they say nothing of what this one is after.
_TASK_WORDS = frozenset(
    stems(
        """
        prepare prep ready brief briefing call meeting meet talk visit review renewal renew account customer client
        need help give summary summarise summarize catch speed context background upcoming ahead next week today
        tomorrow morning afternoon qbr write draft plan monday tuesday wednesday thursday friday"""
    )
)

_SENTENCE_END = re.compile(
    r"(?<=[.!?。])(?<!\b[A-Z]\.)(?<!\b(?:Mr|Ms|Dr|vs)\.)(?<!Mrs\.)(?<!\.[ge]\.)\s+(?![a-z])|\n\s*\n|\n(?=[-*•])"
)
_MONTHS = (
    "January|February|March|April|(?<=[\\w,] )May|June|July|August|September|October|November|December"
    "|Jan|Feb|Apr|Aug|Sept?|Oct|Nov|Dec|Januar|Februar|März|Mai|Juni|Juli|Oktober|Dezember"
)
_SPELT = "two three four five six seven eight nine ten eleven twelve fifteen eighteen twenty thirty forty fifty sixty"
_DIGITS = dict(zip(f"one {_SPELT}".split(), map(str, [*range(1, 13), 15, 18, 20, 30, 40, 50, 60]), strict=True))
_NUMBER = rf"(?:\d+(?:[,.' ]\d{{3}})*(?:[.,]\d+)?|(?i:{_SPELT.replace(' ', '|')})(?: hundred)?)"
_SCALE = r"(?: ?(?:k|K|m|M|million|thousand|grand|Mio)\b)"
_VALUE = re.compile(
    rf"(?P<clock>\b\d\d?(?::\d\d ?(?:[ap]m)?| ?[ap]m)\b)"
    rf"|(?P<date>\b(?:\d\d?(?:st|nd|rd|th|\.)? (?:of )?)?(?:{_MONTHS})\b(?: \d\d?(?:st|nd|rd|th)?\b)?|\b[QH][1-4]\b"
    r"|\b\d{4}-\d\d-\d\d\b"
    r"|(?:(?<=by )|(?<=before )|(?<=until ))(?:Easter|Christmas|(?:the )?(?:spring|summer|autumn|winter|year.end))"
    r"|\bthe \d\d?(?:st|nd|rd|th)\b)"
    r"|(?P<weekday>\b(?:Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)days?\b)"
    rf"|(?P<percent>\b{_NUMBER} ?(?:%|per ?cent|Prozent))"
    rf"|(?P<money>(?:[$€£]|\b(?:USD|EUR|GBP|CHF) ?){_NUMBER}{_SCALE}?|\b{_NUMBER}{_SCALE}"
    rf"|\b{_NUMBER} ?(?:[€$£]|(?i:euros?|dollars|pounds|francs|kroner|usd|eur|gbp|chf)\b))"
    rf"|(?P<length>\b(?:{_NUMBER}|[Oo]ne|single)[ -](?:year|month)s?\b(?! ago))"
    r"|(?P<year>\b20\d\d\b)"
    rf"|(?P<terms>\b[Nn]et[- ]?\d\d\b)"
    rf"|(?<![\w#-])(?P<count>{_NUMBER})\b(?:[ -](?:more |extra |additional |named |full )?(?P<unit>[^\W\d_]+))?"
)
_PHONE = re.compile(r"(?:\+\d|\(\d{3}\)|\b0\d{2,4} )[\d ()/-]{6,}\d|\b\d{3}[ -]\d{3}[ -]\d{4}\b")
_UNDERTAKES = re.compile(r"\b(?:I|[Ww]e|[Yy]ou)(?:.ll| will)\b.* (?:by|before) ")
_NAME = re.compile(r"(?<=[a-z,] )[A-ZÄÖÜ][a-zäöüß]{2,}")
_FLEETING = frozenset(stems("minute min second sec hour slide page degree"))
_UNITS = dict.fromkeys(stems("seats licences licenses users"), "seat")

TELLS = 1.2
"""The worth from which a sentence is plainly no small talk."""
_SAYS_NOTHING, _OUTWEIGHS_CHATTER = 0.2, 0.7
_VALUE_WORTH = {"money": 1.1, "percent": 1.1, "terms": 0.6, "date": 0.4, "year": 0.3, "number": 0.2}
_COUNT, _HABIT, _NEW_NAME = 0.5, 0.7, 0.3
_SECOND_CUE = 0.35
# Small talk is made of short words.
_PER_WORD, _PER_LONG_WORD, _LONG_WORD, _MOST_FOR_WORDS = 0.07, 0.13, 6, 1.0
_WE, _DENIAL = 0.25, 0.15
_NEGATIONS = frozenset({"not", "no", "t", "never", "cannot", "nicht", "kein"})
# One cue is often chance ("I must bring a cable"), unless the sentence has some substance.
_SUBSTANCE, _FULL_SENTENCE = 0.6, 10
_PER_ROUTINE_CUE, _MOST_ROUTINE_CUES = 0.6, 3


class Sentence(NamedTuple):
    text: str
    worth: float
    """About 0 for small talk, 1 for a plain statement, and from 2 for what must be known."""
    kinds: frozenset[str]
    """Of its cues."""
    stems: list[str]
    topic: frozenset[str]
    """The stems that say what it is about."""
    values: dict[str, set[str]]
    """Its figures and dates by kind: "money", "percent", "date", or the unit that is counted."""
    names: frozenset[str]

    @property
    def asks(self) -> bool:
        return self.text.rstrip("\"”')").endswith("?")

    @property
    def denies(self) -> bool:
        return not _NEGATIONS.isdisjoint(self.stems)

    @property
    def is_chatter(self) -> bool:
        """It has the words of small talk or logistics, and little else."""
        return self.worth < _OUTWEIGHS_CHATTER and not self.kinds.isdisjoint(ROUTINE)

    @property
    def is_routine(self) -> bool:
        return self.worth < _SAYS_NOTHING or self.is_chatter


def asked_for(task: str, names: Iterable[str]) -> set[str]:
    """The stems that set a task apart from any other on the entities with these names."""
    return set(stems(task)) - _SMALL - _TASK_WORDS - set(stems(" ".join(names)))


def read(text: str, familiar: frozenset[str]) -> list[Sentence]:
    """`familiar` is the stems of the names that come up all the time: the customer's, and those of the speakers."""
    return [_sentence(" ".join(part.split()), familiar) for part in _SENTENCE_END.split(text) if part.strip()]


def _sentence(text: str, familiar: frozenset[str]) -> Sentence:
    words = stems(text)
    values, spent = _values(text)
    # To a hotel chain, or where they are counted, hotels are no small talk.
    business = familiar | values.keys() | spent
    cues = {(kind, phrase) for kind, phrase in cues_in(words) if kind not in ROUTINE or not business >= {*phrase}}
    cues |= {("promise", ())} if "date" in values and _UNDERTAKES.search(text) else set()
    counts = Counter(kind for kind, _ in cues)
    chatter = {word for kind, phrase in cues if kind in ROUTINE for word in phrase}
    topic = frozenset(word for word in words if word.isalpha()) - _SMALL - familiar - chatter - spent
    topic |= {"discount"} if "% off" in text else set()
    names = topic.intersection(stems(" ".join(_NAME.findall(text))))
    signs = [WEIGHTS.get(kind, 0) * (1 + _SECOND_CUE * min(count - 1, 2)) for kind, count in counts.items()]
    signs += [_VALUE_WORTH.get(kind, _COUNT) for kind in values.keys() - {"clock", "weekday"}]
    signs += [WEIGHTS["change"]] * ("reversal" in counts)
    substance = min(sum(_PER_LONG_WORD if len(word) >= _LONG_WORD else _PER_WORD for word in topic), _MOST_FOR_WORDS)
    is_lone = sum(map(bool, signs)) == 1 and not values.keys() & {"money", "percent"}
    trust = max(min(0.4 + substance / _SUBSTANCE * 0.6, 1), min(len(words) / _FULL_SENTENCE, 1) * (sum(signs) >= 1))
    worth = substance + sum(signs) * (trust if is_lone else 1)
    if len(topic) > 2:
        worth += (
            _NEW_NAME * bool(names) + _WE * ("we" in words or "our" in words) + _DENIAL * bool(_NEGATIONS & {*words})
        )
    # "On Thursdays" is a rule, where "on Thursday" is an appointment.
    habit = any(day.endswith("s") for day in values.get("weekday", ()))
    routine = sum(counts[kind] for kind in ROUTINE) + ("clock" in values) + ("weekday" in values and not habit) / 2
    # Serious news is often told with a day or a courtesy in it.
    routine = min(routine, _MOST_ROUTINE_CUES) / (2 if max(signs, default=0) >= 1 else 1)
    worth += _HABIT * habit - _PER_ROUTINE_CUE * routine
    return Sentence(text, worth, frozenset(counts), words, topic, values, names)


def _values(text: str) -> tuple[dict[str, set[str]], set[str]]:
    """A sentence's figures and dates, and the stems that spell them."""
    values: defaultdict[str, set[str]] = defaultdict(set)
    spent: set[str] = set()
    for found in _VALUE.finditer(_PHONE.sub("", text)):
        kind, said = str(found.lastgroup), found[0]
        if said := found["count"]:
            unit = (stems(found["unit"] or "") or [""])[0]
            unit = "" if unit in _SMALL else _UNITS.get(unit, unit)
            is_sum = unit != "seat" and len(re.sub(r"\D", "", said)) > 3 and not said.isdigit()
            kind = "money" if is_sum or (not unit and said.endswith("000")) else unit or "number"
            if unit in _FLEETING or (kind == "number" and not said.isdigit()):
                continue
        else:
            said = found[0]
        spent.update(stems(said))
        values[kind].add(_plain(said) if kind != "weekday" else said)
    return dict(values), spent


def _plain(value: str) -> str:
    """One spelling for one value: "€150,000" and "150k", or "3rd of March" and "March 3"."""
    value = re.sub(r"[A-Za-z]+", lambda word: _DIGITS.get(word[0].lower(), word[0]), value)
    value = re.sub(r"(?i)(?<=\d) ?(k|thousand|grand)\b", "000", value)
    digits = re.sub(r"\D", "", value)
    month = re.search(_MONTHS, f"in {value}")
    return f"{month[0][:3] if month else ''}{digits}" or value.lower()
