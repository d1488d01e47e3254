"""Record ids. An id is a log position in disguise, so finding a record needs no index."""

import re

_ALPHABET = "0123456789abcdefghjkmnpqrstvwxyz"
_DIGITS = 7
_MODULUS = len(_ALPHABET) ** _DIGITS
# Scrambling keeps neighbouring records' ids far apart, so a mistyped id finds nothing rather than the wrong record.
_SCRAMBLE = 21_235_486_211
_UNSCRAMBLE: int = pow(_SCRAMBLE, -1, _MODULUS)
_TO_BASE_32 = str.maketrans(_ALPHABET, "0123456789abcdefghijklmnopqrstuv")
_PAIRS = [first + second for first in _ALPHABET for second in _ALPHABET]

RECORD_ID = re.compile(rf"\br[{_ALPHABET}]{{{_DIGITS}}}\b")


def record_id(position: int) -> str:
    code = position * _SCRAMBLE % _MODULUS
    return f"r{_ALPHABET[code >> 30]}{_PAIRS[code >> 20 & 1023]}{_PAIRS[code >> 10 & 1023]}{_PAIRS[code & 1023]}"


def position_of(text: str) -> int | None:
    """The position that a record id stands for, or None when the text is not one."""
    if not RECORD_ID.fullmatch(text):
        return None
    position: int = int(text[1:].translate(_TO_BASE_32), 32) * _UNSCRAMBLE % _MODULUS
    return position
