"""Secrets named by reference, as `env:NAME` or `file:PATH`. They are read at use, and never enter the log."""

import os
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator

from watchkeep.core.errors import Unavailable


def is_reference(text: str) -> bool:
    scheme, _, rest = text.partition(":")
    return scheme in ("env", "file") and bool(rest.strip()) and "\0" not in rest


def _check_reference(text: str) -> str:
    if not is_reference(text):
        raise ValueError("a secret is never stored; name it as env:NAME or file:PATH")
    return text


Reference = Annotated[str, AfterValidator(_check_reference)]


def reveal(text: str) -> str:
    """What a reference names. Any other text is returned as it is."""
    if not is_reference(text):
        return text
    scheme, _, name = text.partition(":")
    try:
        secret = os.environ.get(name, "") if scheme == "env" else Path(name).expanduser().read_text("utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise Unavailable(f"cannot read {text}: {getattr(error, 'strerror', 'it is not text')}") from None
    if not secret.strip():
        raise Unavailable(f"{text} is empty or not set")
    return secret.strip()
