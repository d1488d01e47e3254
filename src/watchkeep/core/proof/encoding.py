"""The spellings of bytes and numbers that the proof formats share. Each value has exactly one."""

import base64
import re


class BadProof(ValueError):
    """A key, note, checkpoint or receipt is malformed, or does not prove what it claims."""


def to_base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def from_base64(text: str, what: str) -> bytes:
    try:
        data = base64.b64decode(text, validate=True)
    except ValueError:
        raise BadProof(f"{what} is not base64") from None
    if to_base64(data) != text:
        raise BadProof(f"{what} is not base64")
    return data


def from_decimal(text: str, what: str) -> int:
    if not re.fullmatch(r"0|[1-9][0-9]{0,18}", text):
        raise BadProof(f"{what} is not a number")
    return int(text)


def as_written(text: str) -> str:
    """A note or a receipt without what mail, editors and shells do to a file's line ends."""
    return text.removeprefix("\ufeff").replace("\r\n", "\n").strip() + "\n"
