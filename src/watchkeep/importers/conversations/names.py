"""The names of accounts and people as conversations write them, held in memory so that a mailbox costs no queries."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from watchkeep.graph.queries import short_name

Key = tuple[str, ...]

_WORD = re.compile(r"[^\W_]+")
_ACCENT = re.compile("[\u0300-\u036f]")
_TITLES = {"mr", "mrs", "ms", "dr", "prof", "herr", "herrn", "frau"}
_BEFORE_A_NOUN = {"the", "a", "an", "our", "my", "your", "their", "his", "her", "this", "that", "on", "in", "of", "no"}
_NO_SHORT_FORMS = {
    "first", "global", "general", "national", "international", "united", "american", "great", "good", "north", "south",
    "east", "west", "best", "next", "open", "data", "cloud", "smart", "bank", "city", "test", "sales", "customer",
    "account", "company", "security", "legal", "finance", "support", "service",
}  # fmt: skip


@lru_cache(maxsize=50_000)
def _plain(word: str) -> str:
    """Müller, Mueller and MULLER are one word."""
    bare = _ACCENT.sub("", unicodedata.normalize("NFKD", word.casefold())).replace("ø", "o")
    return re.sub("(?<=[aou])e(?=.)", "", bare)


def key_of(name: str) -> Key:
    return tuple(map(_plain, _WORD.findall(unicodedata.normalize("NFC", name))))


@lru_cache(maxsize=10_000)
def person_key(name: str) -> Key:
    """The same for "Dr. Jonas Weber", "Weber, Jonas" and "Jonas Weber (Müller GmbH)"."""
    before, _, after = re.sub(r"\(.*?\)|\[.*?\]|(?:[|/]| - ).*", "", name).partition(",")
    ordered = before if " " in before.strip() and not before[0].islower() else f"{after} {before}"
    return tuple(word for word in key_of(ordered) if word not in _TITLES)


def speaker_text(key: Key) -> str:
    """What stands for a person's name in `was_erased`."""
    return f"speaker {' '.join(key)}"


def account_keys(name: str) -> set[Key]:
    return {key_of(name), key_of(short_name(name))} - {()}


class Named(NamedTuple):
    """One name in a text, with all that go by it."""

    phrase: str
    accounts: frozenset[int]
    people: frozenset[int]


class Names:
    def __init__(self) -> None:
        self.accounts: defaultdict[Key, set[int]] = defaultdict(set)
        self.people: defaultdict[Key, set[int]] = defaultdict(set)
        self._short_forms: defaultdict[Key, set[int]] = defaultdict(set)
        self._first_names: set[str] = set()
        self._longest: dict[str, int] = {}
        """For each word that begins a name, how many words the longest such name has."""

    def add_account(self, name: str, account: int) -> None:
        for key in account_keys(name):
            self._add(self.accounts, key, account)
            # Nordwind Logistik is "Nordwind" to those who work with it.
            if len(key[0]) > 3 and key[0].isalpha() and key[0] not in _NO_SHORT_FORMS:
                self._add(self._short_forms, key[:1], account)

    def add_person(self, name: str, person: int) -> None:
        if len(key := person_key(name)) > 1:
            self._add(self.people, key, person)
            self._first_names.add(key[0])

    def _add(self, table: dict[Key, set[int]], key: Key, entity: int) -> None:
        table[key].add(entity)
        self._longest[key[0]] = max(len(key), self._longest.get(key[0], 0))

    def find(self, text: str, *, any_case: bool = False) -> Iterator[Named]:
        """In order. The longest name at a place wins."""
        written = _WORD.findall(text)
        words, resume = tuple(map(_plain, written)), 0
        for start in (start for start, word in enumerate(words) if word in self._longest):
            for end in range(min(start + self._longest[words[start]], len(words)), start, -1):
                key = words[start:end]
                accounts, people = self.accounts.get(key, set()), self.people.get(key, set())
                if len(key) == 1:
                    before = words[start - 1] if start else ""
                    accounts = self._one_word(key, before, capitalised=any_case or not written[start].islower())
                if (accounts or people) and start >= resume:
                    resume = end
                    yield Named(" ".join(written[start:end]), frozenset(accounts), frozenset(people))

    def _one_word(self, key: Key, before: str, *, capitalised: bool) -> set[int]:
        """Target is not in "our target", nor Müller GmbH in "Frau Müller"."""
        if before in _TITLES or (not capitalised and (before in _BEFORE_A_NOUN or len(key[0]) < 4)):
            return set()
        shortened = capitalised and key[0] not in self._first_names
        return self.accounts.get(key) or (self._short_forms.get(key, set()) if shortened else set())
