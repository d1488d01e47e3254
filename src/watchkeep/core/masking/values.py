"""Telling a credential from the word, name, number or placeholder that can stand in the same place."""

import re

_PLACEHOLDER = re.compile(
    r"""\[masked | \[(?:redacted|filtered|hidden|erased|expired)\] | redacted | [*x.•\#_-]+$       # hidden already
    | [\W_]{1,3}$ | \d{1,3}$ | (?:null|none|nil|true|false|yes|no|undefined)$                     # no value
    | (?:env|file|vault|arn|op|ssm|secretsmanager|https?): | !(?:ref|sub|vault|secret|env)$       # a reference
    | \$[{(] | \$(?:env:)?[a-z_]+$ | (?-i:\$[A-Z\d_]+$) | %\w+%$ | (?-i:[A-Z]+(?:_[A-Z]+)+$)      # a variable
    | \{\{ | \{[a-z_.]*\}$ | %s(?:\W|$) | %\( | <.*>$ | :[a-z_]+$ | your[-_ ][a-z_ -]+$           # a template's slot
    | (?:os|process|var|self|settings|config|secrets)\.[a-z_.]+(?:$|[(\[])                        # code
    | (?-i:[a-z_.]+\((?:$|[a-z_]*\)$))
    | (?-i:(?:~|\.{0,2})(?:/[a-z\d_.-]+){2,}/?$ | /[a-z]+$)                                       # a path
    """,
    re.VERBOSE | re.IGNORECASE,
)
_JOINTS = re.compile(r"[-_./:,' ]+")
_WORD_OR_NUMBER = re.compile(
    r"""[A-Z]?[a-z]{0,19}(?:[A-Z][a-z]{2,19}){0,6}(?:Id|ID)? | [A-Z]{1,15}s? | [a-zA-Z]\d{1,2}
    | \d{1,6}(?:%|[a-z]{0,7}) | \d\dT\d\d | \d+Z | (?i:n?(?:var)?char2?\(\d+\))
    | (?i:(?:sha|md|base|utf|aes|rsa|[hre]s|ed|argon|pbkdf|oauth|x|k|ec|tls|ipv)\d{1,5}(?:id|s)? | 1password)""",
    re.VERBOSE,
)
# What people write after "password:" when they are not giving one.
_REMARK = re.compile(
    r"""[a-z]{2,}ed | [a-z]{3,}ing | ask | see | in | same | set | unset | reset | empty | blank | unknown | n/a | tbd
    | invalid | valid | wrong | incorrect | optional | mandatory | ok | todo | str | string | text | varchar | bytes
    | secretstr | timeout | eof | error | mismatch | weak | strong | hidden | forgotten | sent | the | not | on | off
    | stdin | prompt | vault | 1password | lastpass | bitwarden | keepass | keychain | bcrypt | md5 | scram-sha-256""",
    re.VERBOSE | re.IGNORECASE,
)


def is_literal(value: str) -> bool:
    """It is a value, and not a reference to one, a template's slot or something already masked."""
    return bool(value.strip()) and not _PLACEHOLDER.match(value)


def is_no_remark(value: str) -> bool:
    """Where a password is due, even a word is one, unless it is a word like "expired"."""
    return is_literal(value) and not _REMARK.fullmatch(value.rstrip(".!?")) and not re.match(r"\d{4}-\d\d-\d\d", value)


def is_opaque(value: str) -> bool:
    """It does not read as words and numbers, as `orders.created`, `OPS-1234` and `2026-03-01` do."""
    pieces = _JOINTS.split(value.rstrip(".!?:"))
    return len(value) >= 6 and is_literal(value) and not all(map(_is_word_or_number, pieces))


def is_random(value: str) -> bool:
    """Opaque enough to be masked in the middle of a sentence."""
    mixed = any(map(str.isdigit, value)) and any(map(str.isalpha, value))
    is_one_word = " " not in value and not value.endswith("'s")
    return is_one_word and is_opaque(value) and "=" not in value.rstrip("=") and (mixed or _is_jumbled(value))


def _is_word_or_number(piece: str) -> bool:
    return bool(_WORD_OR_NUMBER.fullmatch(piece)) or (not piece.isascii() and not re.search(r"[!-~]{6}|\d", piece))


def _is_jumbled(value: str) -> bool:
    """Its case changes more often than that of a name in camel case."""
    return len(value) >= 8 and 5 * len(re.findall("[a-z][A-Z]", value)) > len(value)
