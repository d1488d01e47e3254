"""Stored text is data: these functions put it before a reader without letting it pass for anything else."""

import re
import unicodedata

from watchkeep.core.ids import RECORD_ID

# Control characters move a terminal's cursor; the others reorder or hide what a reader sees.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\U000e0000-\U000e007f]")
_CITATION = re.compile(rf"\[(\s*{RECORD_ID.pattern}[^\]\[]*)\]")


def printable(text: str) -> str:
    """Text that is safe on a terminal. Line breaks and tabs stay."""
    return _UNPRINTABLE.sub("\ufffd", text.replace("\r\n", "\n"))


def inline(text: str) -> str:
    """Text as part of one line, where it cannot start a heading or forge a citation."""
    return _CITATION.sub(r"(\1)", printable(" ".join(text.split())))


def clip(text: str, characters: int) -> str:
    return text if len(text) <= characters else text[: characters - 1].rstrip() + "…"


def fold(name: str) -> str:
    """The form in which names are compared."""
    return unicodedata.normalize("NFC", name.casefold())


def count_tokens(text: str) -> int:
    return -(-len(text.encode()) // 3)


def plural(count: int, noun: str, many: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else many or noun + 's'}"
