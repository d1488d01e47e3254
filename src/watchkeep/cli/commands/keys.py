"""Public keys as they are given on the command line."""

from pathlib import Path


def trusted_keys(given: list[str]) -> list[str]:
    """Each is a key, or a file with one a line."""
    keys = []
    for text in given:
        is_key = "+" in text and not Path(text).is_file()
        keys += [text] if is_key else Path(text).read_text(encoding="utf-8-sig", errors="replace").split()
    return keys
