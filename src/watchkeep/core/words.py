"""Text to words and terms. A term is the 64-bit hash of a stemmed word, an identifier or a pair of characters.

A change here, even to a word list, changes the search index, which then needs a rebuild.
"""

import re
import threading
import unicodedata
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from hashlib import blake2b
from itertools import chain, pairwise
from typing import NamedTuple

import Stemmer


def _word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


# "down", "up", "out" and "off" are absent on purpose: to an operator they are the message.
ENGLISH_STOP_WORDS = _word_set("""
    a about after again all also am an and any are as at be because been before being between both
    but by can could did do does doing during each for from had has have having he her here hers
    herself him himself his how i if in into is it its itself just me more most my myself no nor
    not of on once only or other our ours own same she should so some such than that the their
    theirs them themselves then there these they this those through to too until us very was we
    were what when where which while who whom whose why will with would you your yours yourself
""")

# Those that are also English words ("die", "war", "bin", "hat") are absent.
GERMAN_STOP_WORDS = _word_set("""
    aber als auch auf aus bei beim bis das dass dem den der des diese dieser dieses durch ein eine
    einem einen einer eines es für haben ich im ist kein keine mit nach nicht noch nur oder sein
    seit sich sie sind über um und vom von vor wann warum welche welcher wenn wer werden wie wir
    wird wo wurde wurden zu zum zur
""")

RUSSIAN_STOP_WORDS = _word_set("""
    а бы был была были было в во вы где да для до его ее если же за и из или их к как когда кто ли
    мы на не нет но о об он она они от по почему при с со так то у уже что это я
""")

STOP_WORDS = ENGLISH_STOP_WORDS | GERMAN_STOP_WORDS | RUSSIAN_STOP_WORDS

# With a date, these ask for whatever was noted then.
VAGUE_WORDS = _word_set("""
    anything changed changes discuss discussed done events everything going happen happened happening learn learned
    learnt new noted notes occur occurred said say something talk talked went wrong
""")

# English inflections that no suffix stripper can undo, each group led by its plain form.
_IRREGULAR = """
    become became, begin began begun, break broke broken, bring brought, build built, buy bought,
    catch caught, child children, choose chose chosen, come came, draw drew drawn, drink drank,
    drive drove driven, eat ate eaten, fall fell fallen, feel felt, fight fought, fly flew flown,
    forget forgot forgotten, freeze froze frozen, get got gotten, give gave given, go went gone,
    grow grew grown, hang hung, hear heard, hide hid hidden, hold held, index indices, keep kept,
    know knew known, lead led, learn learnt, leave left, lose lost, make made, mean meant,
    meet met, pay paid, rebuild rebuilt, rewrite rewrote rewritten, ride rode, rise rose risen,
    run ran, say said, see saw seen, sell sold, send sent, shoot shot, sing sang sung, sleep slept,
    speak spoke spoken, spend spent, steal stole stolen, stick stuck, swim swam, take took taken,
    teach taught, tell told, think thought, throw threw thrown, wake woke, wear wore, win won,
    write wrote written
"""
PLAIN_FORMS = {form: group.split()[0] for group in _IRREGULAR.split(",") for form in group.split()[1:]}


# Thai, kana, Han and Hangul: scripts in which spaces do not mark the words.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0002ffff"
# Indic vowel signs are marks, which \w leaves out.
_WORD = rf"(?:[^\W{_UNSPACED}]|[\u0900-\u0963\u0966-\u0dff])+"
_TOKEN = re.compile(rf"([{_UNSPACED}]+)|({_WORD}(?:[-./:@]{_WORD})*)")
_PLAIN = re.compile(r'["(]?([A-Za-z][a-z]*|[0-9]+)[.,;:!?")]*')
_CLITIC = re.compile(r"(?i)\b\w+n['\u2019]t\b|(?<=\w)['\u2019](?:s|m|d|re|ve|ll)\b")
# From the loosest joint to the tightest, so that `shop.fct_orders` also yields `fct_orders`.
_JOINTS = (
    re.compile(r"[/:@]"),
    re.compile(r"\."),
    re.compile(r"[-_]+"),
    re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})|(?<=[A-Za-z]{2})(?=\d)"),
)
_SILENT_JOINT = re.compile(r"(?<!\d)[-_]+|[-_]+(?!\d)")
# A capitalised word that opens no sentence, or a word with an underscore or a number joined on.
_NAME = re.compile(r"(?<=[^\n])(?<![.!?] )\b[A-Z][\w-]+|\b[A-Za-z]+(?:_|-?\d)[\w-]*")
_ACCENT = re.compile("[\u0300-\u036f]")
_CYRILLIC = re.compile("[\u0400-\u04ff]")
_LATIN, _NOT_LATIN = re.compile("[A-Za-z]"), re.compile(r"[^\W\x00-\u024f]")
_STEMMERS = {name: Stemmer.Stemmer(name, 0) for name in ("english", "german", "russian")}
_STEMMING = threading.Lock()  # a stemmer keeps state between calls
_LONGEST_CACHED, _MOST_CACHED = 64, 1 << 17
_WORD_END = 0
_ONLY_ENGLISH = ENGLISH_STOP_WORDS - {"also", "am", "an", "her", "in", "so", "was", "will"}


class Word(NamedTuple):
    """One word of a text, and the terms under any of which it is found."""

    text: str
    terms: tuple[int, ...]


class _IndexedChunks(dict[str, tuple[int, ...]]):
    """For each stretch of text without spaces: its words' terms, and a _WORD_END for each word."""

    def __init__(self, german: bool) -> None:
        self._german = german

    def __missing__(self, chunk: str) -> tuple[int, ...]:
        terms = tuple([term for word in _chunk(chunk, self._german, True) for term in (*word.terms, _WORD_END)])
        if len(chunk) <= _LONGEST_CACHED:
            if len(self) >= _MOST_CACHED:
                self.clear()
            self[chunk] = terms
        return terms


_INDEXED = {german: _IndexedChunks(german) for german in (False, True)}


def hash_of(data: bytes) -> int:
    """Of 64 bits, signed as a database's integers are."""
    return int.from_bytes(blake2b(data, digest_size=8).digest(), signed=True)


def term_of(text: str) -> int:
    return hash_of(text.encode())


def label(field: str, value: str) -> int:
    """The term for a property of a note, such as a tag. No word has the same one."""
    return term_of(f"\0{field}\0{value}")


def count_terms(text: str) -> tuple[Counter[int], int]:
    """How often each term occurs in a text to be indexed, and the text's length in words."""
    counts = Counter(chain.from_iterable(map(_INDEXED[_may_be_german(text)].__getitem__, text.split())))
    return counts, counts.pop(_WORD_END, 0)


def words(text: str) -> list[Word]:
    """The distinct words by which to search for `text`, in order."""
    return _distinct(_words(text, _may_be_german(text)))


def stems(text: str) -> list[str]:
    """Every word in order, small ones too, as its English stem. An identifier gives its parts only."""
    found: list[str] = []
    for run, token in _TOKEN.findall(unicodedata.normalize("NFKC", text)):
        found += run or _token_stems(token)
    return found


@lru_cache(maxsize=1 << 14)
def _token_stems(token: str) -> tuple[str, ...]:
    parts = [token]
    for joint in _JOINTS:
        parts = [piece for part in parts for piece in joint.split(part) if piece]
    return tuple(_stem("english", _without_accents(part.casefold())) for part in parts)


def _without_accents(word: str) -> str:
    return _ACCENT.sub("", unicodedata.normalize("NFD", word))


def names_in(text: str) -> list[Word]:
    """The proper names and identifiers that a text mentions."""
    return _distinct(_words(" ".join(_NAME.findall(text)), german=False))


def is_foreign(text: str) -> bool:
    """Whether a text is plainly not English: much of it is in another script, or its small words are German."""
    if not text.isascii() and 2 * len(_NOT_LATIN.findall(text)) >= len(_LATIN.findall(text)):
        return True
    seen = {word.lower() for word in text.split() if not word.isupper()}
    return len(seen & GERMAN_STOP_WORDS) > len(seen & _ONLY_ENGLISH)


def _distinct(found: list[Word]) -> list[Word]:
    first: dict[int, Word] = {}
    for word in found:
        first.setdefault(word.terms[0], word)
    return list(first.values())


def _words(text: str, german: bool) -> list[Word]:
    found: list[Word] = []
    for chunk in text.split():
        found += (_cached_chunk if len(chunk) <= _LONGEST_CACHED else _chunk)(chunk, german, False)
    return found


def _may_be_german(text: str) -> bool:
    """A few words do not tell their language, so all but plain English gets German stems too."""
    seen = set(text.lower().split())
    return len(seen & GERMAN_STOP_WORDS) >= len(seen & _ONLY_ENGLISH)


def _chunk(chunk: str, german: bool, indexing: bool) -> tuple[Word, ...]:
    """The words in a stretch of text that has no spaces."""
    if plain := _PLAIN.fullmatch(chunk):
        return () if _is_stop(plain[1]) else (_word(plain[1], german),)
    found: list[Word] = []
    for run, token in _TOKEN.findall(_CLITIC.sub("", unicodedata.normalize("NFKC", chunk))):
        if run:
            found += (Word(gram, (term_of(gram),)) for gram in _grams(run, indexing))
        else:
            found += (_word(piece, german) for piece in _pieces(token) if not _is_stop(piece))
    return tuple(found)


_cached_chunk = lru_cache(maxsize=1 << 15)(_chunk)


def _grams(run: str, indexing: bool) -> list[str]:
    """Pairs of characters. Single ones are indexed too, for a query of one character."""
    pairs = [first + second for first, second in pairwise(run)]
    return pairs + list(run) if indexing or not pairs else pairs


def _pieces(token: str, depth: int = 0) -> Iterator[str]:
    """An identifier whole, then each of its parts."""
    yield token
    for level in range(depth, len(_JOINTS)):
        parts = _JOINTS[level].split(token)
        if len(parts) > 1:
            for part in filter(None, parts):
                yield from _pieces(part, level + 1)
            return


def _is_stop(piece: str) -> bool:
    is_acronym = len(piece) > 1 and piece.isupper()
    return not piece.strip("_") or (piece.lower() in STOP_WORDS and not is_acronym)


def _word(piece: str, german: bool) -> Word:
    if piece.isdecimal():
        return Word(piece, (term_of(piece),))
    if piece.isascii() and piece.isalpha():
        return _stemmed(piece, piece.lower(), piece.lower(), german)
    # `order_service`, `order-service` and `OrderService` are one identifier.
    folded = _SILENT_JOINT.sub("", piece.casefold())
    if _CYRILLIC.search(folded):
        return Word(piece, (term_of(_stem("russian", folded.replace("\u0451", "\u0435"))),))
    plain = _without_accents(folded)
    if not plain.isalpha():
        return Word(piece, (term_of(plain),))
    return _stemmed(piece, plain, folded, german)


def _stemmed(piece: str, plain: str, folded: str, german: bool) -> Word:
    english = term_of(_stem("english", PLAIN_FORMS.get(plain, plain)))
    return Word(piece, (english, label("de", _stem("german", folded))) if german else (english,))


def _stem(language: str, word: str) -> str:
    with _STEMMING:
        return str(_STEMMERS[language].stemWord(word))
