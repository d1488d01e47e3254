"""Small functions on text. Stored text is data, and must reach a reader without passing for anything else."""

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


_BLANK = re.compile(
    r"(?:null|none|nil|undefined|nan|n[/ .]?a|not (?:applicable|available|specified|provided|set|given)|no[ _]key"
    r"|empty|blank|unknown|unspecified|unset|tbd|false|optional|string)?",
    re.IGNORECASE,
)


def is_blank(value: object) -> bool:
    """What a language model writes for a field that it means to leave empty: None, "null", "N/A", "[]" or "-"."""
    return value is None or (
        isinstance(value, str) and bool(_BLANK.fullmatch(value.strip(" \t\r\n\"'`<>()[]{}.?-_\u2014")))
    )
