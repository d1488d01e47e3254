"""The records and entities that a text names, so that a copy of it can be hidden and erased with them."""

import re
from itertools import accumulate

from pydantic_core import from_json

from watchkeep.core import limits
from watchkeep.core.ids import RECORD_ID, position_of

# What may be an entity's id, with the few words after it, as an id can hold spaces.
_MAYBE_ID = re.compile(r'(?<![\w.-])(?=([^\W\d][\w.-]*:[^\s"]+(?: [^\s"]+){0,5}))')
_ID_START = re.compile(r"[^\W\d][\w.-]*:\S")
_JSON_STRING = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"')


def possible_ids(text: str) -> set[str]:
    """Whatever in a text has the shape of an entity's id."""
    starts = {start for found in _MAYBE_ID.findall(text) for start in accumulate(found.split(), "{} {}".format)}
    return starts | {start.rstrip(",.:;)") for start in starts}


class Mentions:
    """What some JSON names. This needs no store, so it can be worked out before a write takes its turn."""

    def __init__(self, json: str) -> None:
        strings = [from_json(one) if "\\" in one else one[1:-1] for one in set(_JSON_STRING.findall(json))]
        self.records = sorted(filter(None, map(position_of, set(RECORD_ID.findall(" ".join(strings))))))
        self.entities: set[str] = set()
        """Ids, most of which may be no entity's."""
        for text in strings:
            if ":" in text:
                self.entities |= possible_ids(text)
                if len(text) <= limits.NAME_CHARACTERS and _ID_START.match(text):
                    self.entities.add(text)
