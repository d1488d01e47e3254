"""What a language model writes for an optional field that it means to leave empty."""

import re

_BLANK = re.compile(
    r"(?:null|none|nil|undefined|nan|n[/ .]?a|not (?:applicable|available|specified|provided|set|given)|no[ _]key"
    r"|empty|blank|unknown|unspecified|unset|tbd|false|optional|string)?",
    re.IGNORECASE,
)


def is_blank(value: object) -> bool:
    """None, or a text such as "null", "N/A", "<none>", "[]" or "-"."""
    return value is None or (
        isinstance(value, str) and bool(_BLANK.fullmatch(value.strip(" \t\r\n\"'`<>()[]{}.?-_\u2014")))
    )
