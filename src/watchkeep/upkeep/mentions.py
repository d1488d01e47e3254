"""Finding a name or a text as people and programs write it: in any case, across lines, and inside JSON."""

import json
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterator
from itertools import pairwise

from watchkeep.core.backends.database import Connection
from watchkeep.core.records import CORE, ERASED, PAYLOAD

Part = tuple[int, str]
"""A record's position, and the name of one of its parts."""

SHORT = 4
"""A text with fewer characters than this turns up by chance."""

# Scripts in which no space need end a word: Thai, Lao, Tibetan, Burmese, Khmer, Korean, Japanese and Chinese.
_UNSPACED = (
    "\u0e00-\u109f\u1100-\u11ff\u1780-\u17ff\u3005-\u3007\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
)
_IS_UNSPACED = re.compile(f"[{_UNSPACED}]").match
_LETTER = rf"[^\W_{_UNSPACED}]"
# A wrapped line may begin with the mark of a quotation or a comment.
_GAP = r"\s[\s>#]*"
_ACCENTS_AND_INVISIBLES = re.compile("[\u0300-\u036f\u00ad\u200b-\u200d\ufeff]")
_JSON_ESCAPES = re.compile(r'(?:\\(?:u[0-9a-fA-F]{4}|["\\/bfnrt]))+')
_MOST_NESTED_JSON = 3


class Sought:
    """Finds db:orders in a sentence, but not in db:orders_v2 or db:orders.archive.

    A name ends at any punctuation, so Bob is found in Bob/Alice and bob@example.com, but not in Bobsleigh.
    """

    def __init__(self, text: str, *, is_name: bool = False) -> None:
        self.text = text
        plain = " ".join(_fold(text).split()) or text
        self._clue = max(re.split(f"[ {_UNSPACED}]", plain), key=len) or plain[0]
        joins_before, joins_after = ("_", "_") if is_name else ("[-_]", "[-_.:/@]")
        start = "" if _IS_UNSPACED(plain[0]) else rf"(?<!{_LETTER})(?<!{_LETTER}{joins_before})"
        end = "" if _IS_UNSPACED(plain[-1]) else rf"(?!{joins_after}?_*{_LETTER})"
        self._pattern = re.compile(start + "".join(_steps(plain)) + end)

    def found_in(self, content: str) -> bool:
        return any(map(self.found_in_reading, _readings(content)))

    def found_in_reading(self, reading: str) -> bool:
        return self._clue in reading and self._pattern.search(reading) is not None

    def removed_from(self, content: str) -> str:
        letters = [_fold(letter) for letter in content]
        source = [index for index, folded in enumerate(letters) for _ in folded]
        for found in reversed(list(self._pattern.finditer("".join(letters)))):
            content = content[: source[found.start()]] + ERASED + content[source[found.end() - 1] + 1 :]
        return content


def search_log(db: Connection, wanted: Collection[Sought]) -> dict[str, list[Part]]:
    """For each text, the kept parts that hold it. It reads the whole log, once."""
    found: defaultdict[str, list[Part]] = defaultdict(list)
    sql = f"SELECT position, name, body FROM parts WHERE name != '{CORE}' AND dropped IS NULL"
    for position, name, body in db.stream(sql) if wanted else ():
        content = body.decode(errors="replace")
        packed_numbers = name != PAYLOAD and "\ufffd" in content and "\0" in content
        readings = list(_readings(content))
        for sought in wanted:
            if any(map(sought.found_in_reading, readings)) and not (packed_numbers and len(sought.text) < SHORT):
                found[sought.text].append((position, name))
    return found


def _fold(text: str) -> str:
    if text.isascii():
        return text.lower()
    return _ACCENTS_AND_INVISIBLES.sub("", unicodedata.normalize("NFKD", text).casefold())


def _readings(content: str) -> Iterator[str]:
    """The content as it stands, and then as each layer of JSON's escapes comes off."""
    yield _fold(content)
    for _ in range(_MOST_NESTED_JSON):
        content, escapes = _JSON_ESCAPES.subn(lambda found: json.loads(f'"{found[0]}"'), content)
        if not escapes:
            return
        yield _fold(content)


def _steps(plain: str) -> Iterator[str]:
    """A pattern for each character. Between those of an unspaced script, a gap may or may not be written."""
    for before, letter in pairwise(" " + re.sub(f"(?<=[{_UNSPACED}]) (?=[{_UNSPACED}])", "", plain)):
        if _IS_UNSPACED(before) and _IS_UNSPACED(letter):
            yield f"(?:{_GAP})?"
        yield _GAP if letter == " " else re.escape(letter)
