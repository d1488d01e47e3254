"""The business figures that English sentences state: a budget, a deal's amount, a price, a discount, seats or staff."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from watchkeep.notes.assertions import is_asserted, plain, sentences

_MATTERS = {
    "budget": r"budget(?: cap| limit| ceiling)?|spend(?:ing)? (?:cap|limit)|(?<=the )(?:cap|ceiling)",
    "amount": (
        r"(?:deal|contract|renewal|order|opportunity)(?: (?:size|value|amount|total|price))?|amount|ACV|ARR"
        r"|quote"
    ),
    "price": r"(?:unit |list |seat )?price(?: per \w+)?",
    "discount": r"discount|rebate",
    "seats": r"(?:seat|licen[cs]e|user) count|seats|licen[cs]es",
    "headcount": r"head ?count|employees",
}
_MATTER = re.compile(rf"\b(?:{'|'.join(f'(?P<{name}>{words})' for name, words in _MATTERS.items())})\b", re.IGNORECASE)
_CURRENCY = r"(?:[$€£]|(?:USD|EUR|GBP|CHF|euros?|dollars|pounds)\b)"
_DIGITS = r"\d{1,3}(?:[,.' ]\d{3})+(?:[.,]\d\d?)?(?!\d)|\d{1,15}(?:[.,]\d+)?"
_NUMBER = (
    rf"(?P<sign>{_CURRENCY} ?)?(?P<digits>(?>{_DIGITS}))(?: ?(?P<scale>k|m|mn|mio|million|thousand)\b)?"
    rf"(?P<percent> ?(?:%|per ?cent))?(?P<unit> ?{_CURRENCY})?(?![\w/]|[:-]\d)"
)
_ANY_NUMBER = re.sub(r"\?P<\w+>", "?:", _NUMBER)
_CHANGE = (
    r"raised|increas\w+|cut|cutting|reduc\w+|lower\w+|drop\w*|bump\w+|grown|grew|grow\w+|risen|rose|fell|fallen|up|down"
    r"|shr[ua]nk|changed|revised|moved|now|new|doubled|halved|slashed|trimmed|upped|lifted|expand\w+|extended|back"
    r"|adjusted"
)
_AT_MOST = r"(?:can't|cannot|must not|won't) (?:exceed|(?:go|spend) (?:above|over|beyond|more than))"
# Only these may stand between a matter and its number, so "not", "might" and "by" break the match.
_LINKING = (
    r"is|are|was|were|has|have|been|got|will be|will go|going|gone|went|goes|comes?|came|stands|stays|remains"
    r"|sits|set|capped"
    r"|limited|fixed|frozen|approved|confirmed|agreed|worth|at|to|of|in at|just|only|still|about|around|roughly"
    rf"|officially|finally|actually|currently|a|total|maximum|max|being|{_AT_MOST}"
)
_FOR = r"(?: (?:for|on|with|at) (?:[\w&'-]+ ){0,3}?[\w&'-]+| (?:this|next) (?:year|quarter))??"
_LINK = rf"(?P<link>(?:'s|:| =)?(?: (?:{_LINKING}|{_CHANGE}|(?:from|by) {_ANY_NUMBER},?(?= to)))*+) ~?"
_AFTER_MATTER = re.compile(_FOR + _LINK + _NUMBER, re.IGNORECASE)
_BEFORE_MATTER = re.compile(
    rf"(?<![\w.,]){_NUMBER} (?:(?:annual|total|one-off|one-time|renewal|paid|loyalty) )?$", re.I
)
_OF_THE_LAST_MATTER = re.compile(
    rf"\b(?:(?:it|that|this){_FOR}|(?:{_CHANGE}) (?:it|that)|^(?:\w+[:,] )?(?={_CHANGE})\w+)" + _LINK + _NUMBER, re.I
)
_BUDGET_IN_OTHER_WORDS = re.compile(
    rf"\bwe (?:{_AT_MOST}|(?:now |only )?have(?= \S+(?: \w+)? to spend)) {_NUMBER}", re.I
)
_CHANGED = re.compile(rf"\b(?:{_CHANGE}|instead of)\b", re.IGNORECASE)
_NOT_OURS = re.compile(
    r"\b(?:travel|party|offsite|lunch|dinner|holiday|wedding|gift|marketing|hiring|training|error|retry|latency|token"
    r"|memory|last (?:year|time|quarter)|previous\w*|old|original\w*|used to|back in|competitor\w*|extra|additional"
    r"|another|add\w*|invoice|(?:offered|quoted) us)\b|^(?:get|save|enjoy|claim)\b",
    re.IGNORECASE,
)
# "The 15% discount was a one-off" names a figure only to say that it does not hold.
_IS_OVER = re.compile(
    r"(?: [\w'-]+){0,4}? (?:(?:was|were)(?! (?:\w+ly )?(?:approved|agreed|confirmed|granted|signed))"
    r"|expired|ended|lapsed|no longer|will not|won't|is not|isn't|does not|doesn't|cannot|can't)\b"
)
_OTHER_UNIT = re.compile(
    r" (?:days?|weeks?|months?|years?|hours?|minutes?|pages?|[ap]m|ms|[GMT]B|more|less|over|under|short)\b"
)
_SCALES = {"k": 1e3, "thousand": 1e3, "m": 1e6, "mn": 1e6, "mio": 1e6, "million": 1e6}


class Figure(NamedTuple):
    matter: str
    value: int | float
    start: int
    end: int
    """Where its sentence lies."""
    percent: bool
    changed: bool
    """The sentence says that it is new."""


def figures_in(text: str, before: str = "") -> list[Figure]:
    """`before` is what was said just before, which tells what "it was raised to 150k" is about."""
    found: dict[str, Figure] = {}
    for start, end in sentences(text):
        sentence = plain(text[start:end])
        for matter, at, number in _stated(sentence, f"{before} {text[max(start - 300, 0) : start]}"):
            value = _value(number)
            clause = re.split(r"[,;] | but ", sentence[: number.end()])[-1]
            if (
                _fits(matter, number, value)
                and is_asserted(sentence, at, number.end())
                and not (_NOT_OURS.search(clause) or _OTHER_UNIT.match(sentence, number.end()))
            ):
                found[matter] = Figure(
                    matter, value, start, end, bool(number["percent"]), bool(_CHANGED.search(sentence))
                )
    return list(found.values())


def _stated(sentence: str, before: str) -> Iterator[tuple[str, int, re.Match[str]]]:
    """Each matter that has a number, where the words about it begin, and the number."""
    read = 0
    for named in _MATTER.finditer(sentence):
        # "The budget for the renewal is 100k" says nothing of the renewal's amount.
        if named.start() < read:
            continue
        matter, number = str(named.lastgroup), _AFTER_MATTER.match(sentence, named.end())
        # "The budget was 100k" tells of the past, and "order 45012" is a name.
        if number and number["link"].strip() not in ("was", "were", "" if matter == "amount" else None):
            read = number.end()
            yield matter, named.start(), number
        elif _IS_OVER.match(sentence, named.end()):
            continue
        elif number := _BEFORE_MATTER.search(sentence, max(named.start() - 60, 0), named.start()):
            yield matter, number.start(), number
    yield from (("budget", number.start(), number) for number in _BUDGET_IN_OTHER_WORDS.finditer(sentence))
    for number in _OF_THE_LAST_MATTER.finditer(sentence):
        earlier = list(_MATTER.finditer(f"{before} {sentence[: number.start()]}"))
        # "The budget for the renewal" is about the budget.
        kinds = [str(one.lastgroup) for one in earlier if one.lastgroup != "amount"] or ["amount"]
        if earlier and _CHANGED.search(number[0]):
            yield kinds[-1], number.start(), number


def _value(number: re.Match[str]) -> int | float:
    digits = re.sub(r"[' ]", "", number["digits"])
    # A mark before exactly three digits groups thousands, whichever mark it is, except in 1.125m or 0.125.
    if not (number["scale"] or digits.startswith("0")) or len(re.findall("[.,]", digits)) > 1:
        digits = re.sub(r"[.,](?=\d{3}(?!\d))", "", digits)
    whole, _, fraction = digits.replace(",", ".").partition(".")
    value = round(float(f"{whole}.{fraction.replace('.', '')}0") * _SCALES.get((number["scale"] or "").lower(), 1), 6)
    return int(value) if value.is_integer() else value


def _fits(matter: str, number: re.Match[str], value: float) -> bool:
    """A discount is a share, a count has no currency, and money is neither a year nor a small bare number."""
    money = bool(number["sign"] or number["unit"])
    if matter == "discount" or number["percent"]:
        return matter == "discount" and bool(number["percent"]) and value <= 100
    if matter in ("seats", "headcount"):
        return not money and isinstance(value, int)
    return money or (value >= 1000 and not re.fullmatch(r"(?:19|20)\d\d", number["digits"]))
