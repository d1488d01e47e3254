"""Payment card numbers. One in ten of all numbers has a valid check digit, so that alone masks nothing."""

import re
from collections.abc import Iterator

from watchkeep.core.masking.labels import Span

_GAP = "[ \u00a0\u202f\u2013-]"
MAYBE_CARD = re.compile(rf"[2-6](?<!\d.)(?<!\d\..)\d{{3}}{_GAP}?\d{{4}}(?:{_GAP}?\d\d){{3}}", re.ASCII)
"""Finds where one may begin, in a text or in its JSON."""

# As on the card, or in one run. Three digits after sixteen are more often the security code than part of the number.
_FORMS = [
    re.compile(rf"(?:{form})(?![A-Za-z\d_]|[.-]\w)", re.ASCII)
    for form in (
        rf"\d{{4}}({_GAP})(?:\d{{4}}\1\d{{4}}\1\d{{4}}|\d{{6}}\1\d{{4,5}})|\d{{14,19}}",
        rf"(?:\d{{4}}{_GAP}){{4}}\d{{3}}",
    )
]
_ISSUED = re.compile(
    r"(?:4\d|6[0245]|35)\d{14}(?:\d{3})?"  # Visa, Discover, UnionPay, RuPay, JCB
    r"|(?:5[0-8]\d\d|6[37]\d\d|220[0-4]|222[1-9]|22[3-9]\d|2[3-6]\d\d|27[01]\d|2720)\d{12}"  # Mastercard, Maestro, Mir
    r"|3[47]\d{13}|3[0689]\d{12}"  # American Express, Diners Club
)
_CARD_WORD = re.compile(
    r"(?<![a-z])(?:(?:credit|debit|master)?card(?:s|number|no)?|visa|amex|american express|maestro|cc|pan|cv[vc]"
    r"|tarjeta|cart[ae]|cart[ãa]o|kart[ay])(?![a-z])|karte|kaart|карт|カード|卡|카드",
    re.IGNORECASE,
)
_EXPIRY = re.compile(r"\W{1,3}(?:exp[a-z]*\W{1,3})?[01]\d/(?:20)?\d\d(?![\d/])", re.IGNORECASE)
_OTHER_NUMBER = re.compile(
    r"(?:(?<![a-z])(?:order|invoice|ticket|case|tracking|serial|imei|ref|reference|transaction|trace|ports?|id)"
    r"|(?-i:[a-z]I[dD]))(?:[ _]?(?:number|no|nr))?(?: is)?[\W_]{0,4}$",
    re.IGNORECASE,
)
_WITHIN_A_NAME = re.compile(r"(?:(?<!\\)[A-Za-z]|[_/]|[A-Za-z\d]-)$")
# An entity's id, or a longer run of groups such as an IBAN.
_LEADS_IN, _RUNS_ON = re.compile(r"(?:\w:|[A-Z\d]{2}\d\d )$"), re.compile(r" \d{4}\b")
_NEAR = 80


def cards_in(text: str, label: str = "") -> Iterator[Span]:
    """A number needs a card's grouping, or a word such as "card" near it or in `label`, the text's key in some data."""
    done = 0
    for start in (found.start() for found in MAYBE_CARD.finditer(text)):
        number = next((found for form in _FORMS if (found := form.match(text, start)) and _is_valid(found[0])), None)
        before = f"{label} {text[max(start - _NEAR, 0) : start]}"
        if not number or start < done or _WITHIN_A_NAME.search(before) or _OTHER_NUMBER.search(before):
            continue
        after = text[number.end() : number.end() + _NEAR // 4]
        grouped = not (number[0].isdigit() or _LEADS_IN.search(before) or _RUNS_ON.match(after))
        if grouped or _CARD_WORD.search(f"{before} {after}") or _EXPIRY.match(after):
            done = number.end()
            yield start, done, "card"


def _is_valid(number: str) -> bool:
    """Whether it has an issuer's prefix and length, and Luhn's check digit."""
    digits = re.sub(r"\D", "", number)
    total = sum(sum(divmod(int(digit) * (1 + place % 2), 10)) for place, digit in enumerate(reversed(digits)))
    return total % 10 == 0 and bool(_ISSUED.fullmatch(digits))
