"""Masking of credentials and card numbers, before a text is stored or sent anywhere.

Only known shapes and labelled values are masked. Entropy alone is no guide: operations text is full of hashes and ids.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from watchkeep.core.masking import labels
from watchkeep.core.masking.cards import MAYBE_CARD, cards_in
from watchkeep.core.masking.labels import Label, Span, in_blocks, in_columns, label_of, labelled, member_label
from watchkeep.core.masking.shapes import RULES

_RAREST_FIRST = "zqjxkvbywgpfmucdlhrsnioate"
_DIGITS = "0000"  # the hint for a card number, which no fixed text gives away
_LONGEST_LABEL = 80
_LONGEST_VALUE = 300
_MOST_REMEMBERED = 20_000

# One text is looked at when it is written, embedded and briefed. Only hashes are kept, so erasure has nothing to clear.
_clean: set[int] = set()


def _by_rarest_character(hints: Iterable[str]) -> dict[str, list[str]]:
    """A text that lacks the character need not be searched for its hints. Any but a letter counts as rarest."""
    groups = defaultdict(list)
    for hint in hints:
        groups[min(hint, key=_RAREST_FIRST.find)].append(hint)
    return groups


_HINTS = _by_rarest_character({*labels.HINTS, *(hint for rule in RULES for hint in rule.hints)})


def hints_in(text: str) -> set[str]:
    """With none, nothing in the text would be masked, nor in the data that it is the JSON of."""
    lowered = text.lower()
    found = {hint for rarest, hints in _HINTS.items() if rarest in lowered for hint in hints if hint in lowered}
    return found | {_DIGITS} if MAYBE_CARD.search(text) else found


def mask(text: str) -> tuple[str, list[str]]:
    """The text with each credential replaced by `[masked:KIND]`, and the kinds that were found."""
    if hash(text) in _clean:
        return text, []
    masked, found = _mask(text)
    if not found:
        if len(_clean) >= _MOST_REMEMBERED:
            _clean.clear()
        _clean.add(hash(text))
    return masked, list(dict.fromkeys(kind for _, kind in found))


def credentials_in(text: str) -> list[str]:
    """What `mask` would hide."""
    return [value for value, _ in _mask(text)[1]]


def _mask(text: str) -> tuple[str, list[tuple[str, str]]]:
    """The masked text, and each value that went with its kind."""
    if not (hints := hints_in(text)):
        return text, []
    finders = [rule.find for rule in RULES if not hints.isdisjoint(rule.hints)]
    if not hints.isdisjoint(labels.HINTS):
        finders += [in_columns, in_blocks, labelled] if "\n" in text else [in_blocks, labelled]
    if _DIGITS in hints:
        finders.append(cards_in)
    found: list[tuple[str, str]] = []
    for find in finders:
        if spans := list(find(text)):
            found += [(text[start:end], kind) for start, end, kind in spans]
            text = _replaced(text, spans)
    return text, found


def without_credentials(value: Any) -> Any:
    """Text or JSON data, masked."""
    return Masker().data(value)


class Masker:
    """Masks text and JSON data, and collects the kinds of credential that it has found."""

    def __init__(self) -> None:
        self.kinds: list[str] = []

    def data(self, value: Any, name: object = None, parent: Label | None = None) -> Any:
        """`name` is the value's key. One such as "password" marks it as a credential, as a label does in a text."""
        label = None
        if isinstance(name, str):
            label = label_of(name[-_LONGEST_LABEL:]) or (parent and member_label(parent, name))
            if isinstance(value, str | int) and _is_card(str(value), name):
                label, value = None, _masked("card")
                self.kinds += {"card"}.difference(self.kinds)
        if isinstance(value, str):
            return self._text(value, label)
        if isinstance(value, Mapping):
            # As in {"name": "DB_PASSWORD", "value": "letmein"}
            named = {"value": value.get("name") or value.get("key"), "Value": value.get("Name") or value.get("Key")}
            return {self.data(key): self.data(item, named.get(key) or key, label) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [
                item if type(item) in (int, float) else self.data(item, _option(before) or name, parent)
                for before, item in zip([None, *value], value, strict=False)
            ]
        return self._text(str(value), label) if name == "password" and type(value) is int and value > 999 else value

    def _text(self, text: str, label: Label | None) -> str:
        if label and "[masked:" not in text and label.assigned(text[:_LONGEST_VALUE]):
            text, kinds = _masked(label.kind), [label.kind]
        else:
            text, kinds = mask(text)
        self.kinds.extend(kind for kind in kinds if kind not in self.kinds)
        return text


def _is_card(value: str, key: str) -> bool:
    return (0, len(value), "card") in cards_in(value[:_LONGEST_VALUE], key[-_LONGEST_LABEL:])


def _option(item: object) -> str | None:
    """As in ["--password", "letmein"]."""
    return item if isinstance(item, str) and item.startswith("--") and "=" not in item else None


def _masked(kind: str) -> str:
    return f"[masked:{kind}]"


def _replaced(text: str, spans: Iterable[Span]) -> str:
    pieces, done = [], 0
    for start, end, kind in spans:
        pieces += [text[done:start], _masked(kind)]
        done = end
    return "".join([*pieces, text[done:]])
