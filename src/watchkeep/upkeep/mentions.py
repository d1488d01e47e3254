"""Finding a name or a text as people and programs write it: in any case, across lines, and inside JSON."""

import json
import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator

from watchkeep.core.records import ERASED, PAYLOAD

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
# Curly apostrophes, other hyphens, and the letters whose accent Unicode does not separate.
_LOOKALIKES = dict(zip("\u2018\u2019\u02bc\u2010\u2013øłđ\u0131æœ", [*"'''--oldi", "ae", "oe"], strict=True))
_LOOKALIKE = re.compile(f"[{''.join(_LOOKALIKES)}]")
_JSON_ESCAPES = re.compile(r'(?:\\(?:u[0-9a-fA-F]{4}|["\\/bfnrt]))+')
_WORD, _UNSPACED_RUN = re.compile(f"{_LETTER}+"), re.compile(f"[{_UNSPACED}]+")
_ASCII_LETTERS = bytes(byte if byte > 127 or chr(byte).isalnum() else ord(" ") for byte in range(256))
_UMLAUT_E = re.compile("e(?<=[aou]e)e*")
_MOST_NESTED_JSON = 3
_PAGE_BYTES = 8_000


class Sought:
    """Finds db:orders in a sentence, but not in db:orders_v2 or db:orders.archive.

    A name ends at any punctuation, so Bob is found in Bob/Alice and bob@example.com, but not in Bobsleigh.
    Dana Müller is also found in "Müller, Dana" and dana.mueller.
    """

    def __init__(self, text: str, *, is_name: bool = False) -> None:
        self.text = text
        self.plain = " ".join(_fold(text).split()) or text
        orders = _word_orders(self.plain) if is_name else []
        self._pattern = re.compile("|".join(_pattern(order, is_name=is_name) for order in orders or [self.plain]))
        self.key = (text, is_name)
        self.word_sets = {frozenset(words_of(order)) for order in orders or [self.plain]}
        """Whatever holds it has all the words of one of these."""
        # A word that every spelling holds is far quicker to look for than the pattern.
        shortest = min(orders, key=len, default=self.plain)
        clue = re.escape(max(re.split(f"[ {_UNSPACED}]", shortest), key=len) or shortest[0])
        self._clue = re.compile(_with_umlauts(clue) if is_name else clue)

    def found_in(self, content: str, *, outside: Iterable["Sought"] = ()) -> bool:
        """`outside` are longer texts, within which it does not count."""
        readings = list(_readings(content))
        for longer in sorted(outside, key=lambda one: -len(one.plain)):
            readings = [longer._pattern.sub("\0", reading) for reading in readings]
        return any(map(self.found_in_reading, readings))

    def found_in_reading(self, reading: str) -> bool:
        return self.has_clue_in(reading) and bool(self._pattern.search(reading))

    def has_clue_in(self, reading: str) -> bool:
        return bool(self._clue.search(reading))

    def removed_from(self, content: str) -> str:
        letters = [_fold(letter) for letter in content]
        source = [index for index, folded in enumerate(letters) for _ in folded]
        for found in reversed(list(self._pattern.finditer("".join(letters)))):
            content = content[: source[found.start()]] + ERASED + content[source[found.end() - 1] + 1 :]
        return content


def parts_holding(parts: Iterable[tuple[int, str, bytes]], wanted: Collection[Sought]) -> Iterator[tuple[Sought, Part]]:
    for page, text in _pages(parts, _PAGE_BYTES):
        # Small parts are searched for a clue many at a time, which is far quicker than each in turn.
        together = list(_readings(text))
        likely = [sought for sought in wanted if any(map(sought.has_clue_in, together))]
        for position, name, body in page if likely else ():
            content = body.decode(errors="replace")
            packed_numbers = name != PAYLOAD and "\ufffd" in content and "\0" in content
            readings = list(_readings(content))
            for sought in likely:
                if any(map(sought.found_in_reading, readings)) and not (packed_numbers and len(sought.text) < SHORT):
                    yield sought, (position, name)


def words_in(parts: Iterable[tuple[int, str, bytes]]) -> set[bytes]:
    """The words of every reading of these parts."""
    return set().union(*(words_of(one) for _, text in _pages(parts, 16 * _PAGE_BYTES) for one in _readings(text)))


def words_of(reading: str) -> set[bytes]:
    """Words in a form that all the spellings that `Sought` accepts have in common.

    In a script without spaces, they are the characters and each two in a row, whatever stands between them.
    """
    words = set(reading.encode(errors="replace").translate(_ASCII_LETTERS).split())
    distinct = b" ".join(words).decode()
    found = _UMLAUT_E.sub("", distinct)
    if distinct.isascii():
        return set(found.encode().split())
    letters = "".join(_UNSPACED_RUN.findall(reading)) if _UNSPACED_RUN.search(distinct) else ""
    return {word.encode() for word in {*_WORD.findall(found), *letters, *map(str.__add__, letters, letters[1:])}}


def _pages(parts: Iterable[tuple[int, str, bytes]], size: int) -> Iterator[tuple[list[tuple[int, str, bytes]], str]]:
    """Runs of parts of about this many bytes, each with all its text."""
    remaining = iter(parts)
    for first in remaining:
        page, held = [first], len(first[2])
        while held < size and (part := next(remaining, None)):
            page.append(part)
            held += len(part[2])
        yield page, b"\n".join(body for _, _, body in page).decode(errors="replace")


def _fold(text: str) -> str:
    if text.isascii():
        return text.lower()
    bare = _ACCENTS_AND_INVISIBLES.sub("", unicodedata.normalize("NFKD", text).casefold())
    return _LOOKALIKE.sub(lambda found: _LOOKALIKES[found[0]], bare)


def _readings(content: str) -> Iterator[str]:
    """The content as it stands, and then as each layer of JSON's escapes comes off."""
    yield _fold(content)
    for _ in range(_MOST_NESTED_JSON):
        content, escapes = _JSON_ESCAPES.subn(lambda found: json.loads(f'"{found[0]}"'), content)
        if not escapes:
            return
        yield _fold(content)


def _word_orders(name: str) -> list[str]:
    """A name as it is, with the family name moved to the other end, and without its middle names."""
    family, comma, given = name.partition(",")
    words = [*given.replace(",", " ").split(), *family.split()] if comma else name.split()
    orders = [words, words[-1:] + words[:-1], name.replace(",", " ").split()]
    if len(words) == 3 and not comma:
        orders += [[words[0], words[2]], [words[2], words[0]]]
    return list(dict.fromkeys(" ".join(order) for order in orders if order))


def _pattern(plain: str, *, is_name: bool) -> str:
    joins_before, joins_after = ("_", "_") if is_name else ("[-_]", "[-_.:/@]")
    start = "" if _IS_UNSPACED(plain[0]) else rf"(?<!{_LETTER})(?<!{_LETTER}{joins_before})"
    end = "" if _IS_UNSPACED(plain[-1]) else rf"(?!{joins_after}?_*{_LETTER})"
    gap = f"(?:,?{_GAP}|[-_.,])" if is_name else _GAP
    # Between the characters of an unspaced script, a gap may or may not be written.
    body = re.sub(f"(?<=[{_UNSPACED}]) ?(?=[{_UNSPACED}])", "\0", plain)
    steps = "".join({" ": gap, "\0": f"(?:{gap})?"}.get(letter) or re.escape(letter) for letter in body)
    return start + (_with_umlauts(steps) if is_name else steps) + end


def _with_umlauts(pattern: str) -> str:
    """ü, which has lost its accent by now, may also be written ue."""
    return re.sub(r"([aou])e?(?=[a-z])", r"\1e?", pattern)
