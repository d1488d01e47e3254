"""Writing a message as notes, each tied to its account, and tying them anew when the store learns who is who."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from operator import itemgetter
from typing import Any

from watchkeep.core.principals import PRIVATE
from watchkeep.core.records import PLACE
from watchkeep.core.writer import Writer
from watchkeep.graph.entities import entity_number, mentions_in
from watchkeep.graph.facts import state_fact
from watchkeep.graph.people import ACCOUNT_TYPES, DEAL_TYPES, PERSON_TYPES, of_type
from watchkeep.graph.queries import stated_facts
from watchkeep.importers.conversations.directory import Directory
from watchkeep.importers.conversations.passages import (
    REMEMBERED,
    Accounts,
    Earlier,
    Passage,
    Scene,
    choose,
    cut,
    leaves,
)
from watchkeep.importers.conversations.queries import Moment, before_in_thread, every_passage, passages_of
from watchkeep.notes.records import UNCLEAR, UNFILED, NoteRecord

_MOST_MENTIONS = 5
_THREADS_KEPT = 2000
_NO_DOMAIN = "messages"
# The title of a deal or a ticket is ordinary words, and says nothing of whose it is.
_OF_A_CUSTOMER = {*PERSON_TYPES, *ACCOUNT_TYPES, *DEAL_TYPES, "case", "ticket"}
_IN_CONFIDENCE = re.compile(
    r"\b(?:(?:just|keep (?:this|it)|strictly|stays?|remains?) between us|between you and me|off the record"
    r"|in (?:strict )?confidence|keep (?:this|it|that) (?:private|confidential|quiet|secret|to yourself)"
    r"|(?:do not|don.t|(?:must|should)(?: not|n.t)|never|rather you (?:did not|didn.t)) (?:tell(?! me\b)"
    r"|(?:share|repeat|mention|forward|pass|spread) (?:this|it|that)\b(?= *(?:[.,!]|$|with|to|on|around|yet|outside)))"
    r"|(?:must|should)(?: not|n.t| never) (?:know|learn|find out|hear)|for your (?:eyes|ears) only"
    r"|didn.t hear (?:this|it|that) from me|(?:this|that) is (?:strictly )?confidential|confidentially"
    r"|unter uns|im Vertrauen|nicht weiter(?:sagen|geben|leiten)|niemandem (?:sagen|erzählen)|entre nous)\b",
    re.IGNORECASE,
)


@dataclass
class Said:
    """A message with its people looked up. It can be put together again from its notes."""

    text: str
    core: dict[str, Any]
    """The plain fields that all its notes share."""
    details: dict[str, Any]
    domains: tuple[int, ...]
    """Without the private one."""
    title: str | None
    asked: dict[str, str]

    @property
    def at(self) -> int:
        return int(self.core["occurred_at"])


class Filing:
    """Its writer holds every domain: a note on an account that the importer cannot see is still hidden with it."""

    def __init__(self, tx: Writer, directory: Directory) -> None:
        self.tx = tx
        self.directory = directory
        self._threads: dict[int, list[Earlier]] = {}
        self.shared_names: set[str] = set()
        """Those that fit several accounts, and so have kept a passage from all of them."""

    def file(self, tx: Writer, said: Said, old: Sequence[NoteRecord] = ()) -> list[NoteRecord]:
        """Write its notes, in place of the old ones, unless they would be the same. `tx` stamps them."""
        directory = self.directory
        audience = self._accounts_of(said.core.get("audience", ()), said.at)
        given = frozenset(map(directory.one, said.core.get("given", ())))
        titled = self._named_in(said.title or "") or given & directory.accounts
        titled = titled or self._accounts_of(sorted(given), said.at)
        speaker, unclear = self._speaker(said, audience or titled)
        earlier = self._earlier(said)
        theirs = self._accounts_of([speaker] if speaker else [], said.at)
        scene = Scene(said.at, theirs, audience, titled, earlier, bool(said.core.get("loose")), given)
        passages = cut(said.text, scene, directory)
        earlier[:] = [*earlier[1 - REMEMBERED :], leaves(passages, said.at)]

        self._tie_tickets(tx, given, audience or theirs, said)
        domains = self.domains(said, with_customer=bool(scene.parties))
        subjects = [self._subjects(passage, said, speaker) for passage in passages]
        for passage in passages:
            passage.unclear |= unclear
            self.shared_names.update(passage.shared if len(passage.accounts) > 1 else ())
        if old and self._is_as_filed(old, said, passages, subjects, domains):
            return []
        sources = list(filter(None, [speaker, said.core.get("said_by")]))
        written = []
        for passage, about in zip(passages, subjects, strict=True):
            tags = {"tags": sorted(UNCLEAR + name for name in passage.unclear)} if passage.unclear else {}
            before = next((note.position for note in old if passage.text[:40] in note.shown()), None)
            before = before or (old[0].position if old else None)
            own: dict[str, Any] = {"said_by": speaker, "continues": passage.continues or None, "revises": before}
            own |= {"title": said.title, "asked": self._questions(said, passage)}
            quotes = dict.fromkeys(["text", "details", *(["title"] if said.title else [])], sources)
            written.append(
                tx.append(
                    NoteRecord(**said.core | own, details=said.details | tags),
                    parts={"text": passage.text.encode()},  # as bytes, which are not masked a second time
                    about=about or self._other_subjects(passage),
                    needs=sorted(passage.accounts.difference(about)),
                    domains=domains,
                    derived_from=[before] if before else (),
                    quotes=quotes | ({"asked": [*sources, *said.core.get("audience", ())]} if own["asked"] else {}),
                )
            )
        for note in old:
            successor = next((new for new in written if new.revises == note.position), written[0])
            tx.annotate(note, "replaced", successor=successor.position)
        return written

    def _questions(self, said: Said, passage: Passage) -> dict[str, str] | None:
        """Those that the passage answers, unless they would bring another customer or a confidence into it."""
        return {
            answer: question
            for answer, question in said.asked.items()
            if answer in passage.text
            and self._named_in(question) <= passage.accounts
            and not _IN_CONFIDENCE.search(question)
        } or None

    def domains(self, said: Said, *, with_customer: bool) -> tuple[int, ...]:
        """Mail is private unless it is business with a customer, and so is whatever is said in confidence."""
        privacy = said.core.get("privacy")
        if (privacy is None or (privacy == "mail" and with_customer)) and not _IN_CONFIDENCE.search(said.text):
            return said.domains
        within = self.tx.names.text(said.domains[0]) if said.domains else _NO_DOMAIN
        return (*said.domains, self.tx.domain_number(PRIVATE + within))

    def _tie_tickets(self, tx: Writer, given: Iterable[int], accounts: Accounts, said: Said) -> None:
        for ticket in of_type(tx, given, ["ticket"]) if len(accounts) == 1 else ():
            if not stated_facts(tx.db, subject=[ticket], predicate=["account"]):
                desk = tx.stamping(source="system", confirmed=True)
                state_fact(desk, ticket, "account", min(accounts), valid_from=said.at, domains=said.domains)

    def _accounts_of(self, people: Sequence[int], at: int) -> Accounts:
        return frozenset(one for person in people for one in self.directory.accounts_of(person, at))

    def _named_in(self, title: str) -> Accounts:
        names = self.directory.names.find(title, any_case=True)
        return self.directory.topmost({one for name in names for one in name.accounts})

    def _speaker(self, said: Said, context: Accounts) -> tuple[int | None, set[str]]:
        """Who spoke or, if their name fits several people, that name."""
        directory, known, name = self.directory, said.core.get("said_by"), said.details.get("speaker")
        if known and not directory.is_only_a_name(directory.one(known)):
            return directory.one(known), set()
        if not name or not directory.called(name):
            return known, set()
        meant = frozenset(map(directory.one, said.core.get("given", ())))
        chosen = choose(name, meant, self._named_in(name) or context, said.at, directory)
        return chosen, set() if chosen else {name}

    def _subjects(self, passage: Passage, said: Said, speaker: int | None) -> list[int]:
        """Staff are left out: a brief reaches an account's owner, and would find their other customers there."""
        directory = self.directory
        given = [directory.one(one) for one in said.core.get("given", ())]
        others = [one for one in given if one not in directory.accounts and one not in directory.people]
        if len(passage.accounts) != 1:
            return [] if passage.accounts else others
        people = [*filter(None, [speaker]), *sorted(passage.people), *given]
        theirs = [one for one in people if directory.accounts_of(one, said.at) == passage.accounts]
        return list(dict.fromkeys([*passage.accounts, *theirs, *others]))

    def _other_subjects(self, passage: Passage) -> list[int]:
        """The services and other things that it names. A note about nothing could enter any brief."""
        found = [] if passage.accounts else mentions_in(self.tx, passage.text)
        named = [one.entities[0] for one in found if len(one.entities) == 1]
        things = [one for one in named if not of_type(self.tx, [one], _OF_A_CUSTOMER)]
        return things[:_MOST_MENTIONS] or [entity_number(self.tx, UNFILED)]

    def _is_as_filed(
        self,
        old: Sequence[NoteRecord],
        said: Said,
        passages: list[Passage],
        subjects: list[list[int]],
        domains: tuple[int, ...],
    ) -> bool:
        def ties(*entities: int) -> set[int]:
            return set(of_type(self.tx, map(self.directory.one, entities), PERSON_TYPES | ACCOUNT_TYPES))

        before = [(note.text, ties(*note.about, *note.needs), note.details.get("tags", [])) for note in old]
        after = [
            (one.text, ties(*about, *one.accounts), sorted(UNCLEAR + name for name in one.unclear))
            for one, about in zip(passages, subjects, strict=True)
        ]
        same_core = all(getattr(old[0], name) == said.core.get(name) for name in ("edited_at", "given", "undated"))
        return before == after and old[0].domains == domains and same_core

    def _earlier(self, said: Said) -> list[Earlier]:
        thread = said.core["conversation"]
        kept = self._threads.pop(thread, None)
        if kept is None or (kept and kept[-1].at > said.at):
            notes = self._live(before_in_thread(self.tx.db, thread, said.at, 3 * REMEMBERED))
            notes = notes or self.notes_of(said.core.get("parent"))
            kept = [self._left_by(list(same)) for _, same in groupby(notes, lambda one: (one.message, one.occurred_at))]
        if len(self._threads) >= _THREADS_KEPT:
            del self._threads[next(iter(self._threads))]
        self._threads[thread] = kept
        return kept

    def _left_by(self, notes: list[NoteRecord]) -> Earlier:
        one, accounts = self.directory.one, self.directory.accounts
        passages = [Passage(note.shown(), frozenset(map(one, note.about + note.needs)) & accounts) for note in notes]
        return leaves(passages, notes[0].occurred_at)

    def notes_of(self, message: int | None) -> list[NoteRecord]:
        return self._live(passages_of(self.tx.db, message)) if message else []

    def _live(self, positions: list[int]) -> list[NoteRecord]:
        live = [position for position, standing in self.tx.standings(positions).items() if standing.live]
        return list(self.tx.load(NoteRecord, live).values()) if live else []

    def tie_anew(self, past: Moment) -> Iterator[tuple[Moment, list[list[NoteRecord]]]]:
        """Go through the messages in their threads' order. Yields each moment, with the new notes of those changed."""
        for moment, rows in groupby(every_passage(self.tx, None, past), itemgetter(0)):
            filed = (self.file(self._as_imported(live[0]), self._said(live), live) for live in self._at(moment, rows))
            yield moment, list(filter(None, filed))

    def _messages(self, thread: int | None) -> Iterator[list[NoteRecord]]:
        for moment, rows in groupby(every_passage(self.tx, thread), itemgetter(0)):
            yield from self._at(moment, rows)

    def _at(self, moment: Moment, rows: Iterable[tuple[Moment, int]]) -> Iterator[list[NoteRecord]]:
        messages: dict[tuple[int | None, int | None], list[NoteRecord]] = {}
        for note in self.tx.load(NoteRecord, [position for _, position in rows]).values():
            messages.setdefault((note.message, note.serial), []).append(note)
        for versions in messages.values():
            if live := untouched(self.tx, versions):
                yield live
            else:
                self._threads.pop(moment[0], None)

    def settle(self, note: NoteRecord, name: str, meant: int) -> list[NoteRecord]:
        """Tie a thread anew, now that a person has said whom a name in it means. Returns the new notes."""
        is_speaker, written = note.details.get("speaker") == name, []
        for live in self._messages(note.conversation):
            said = self._said(live)
            if is_speaker:
                said.core["audience"] = [*said.core.get("audience", ()), meant]
            if any(UNCLEAR + name in one.details.get("tags", ()) for one in live):
                said.core["given"] = [*said.core.get("given", ()), meant]
            written += self.file(self._as_imported(live[0]), said, live)
        return written

    def _as_imported(self, note: NoteRecord) -> Writer:
        tx = self.tx.stamping(source=note.source, confirmed=False, origin=self.tx.names.text(note.origin or 0))
        tx.place = note.json(PLACE)
        return tx

    def _said(self, notes: list[NoteRecord]) -> Said:
        first = notes[0]
        text = "".join((" " if note.continues else "\n\n") + note.shown() for note in notes).strip()
        core = {name: getattr(first, name) for name, field in first.fields.items() if field.stored_as in first.data}
        details = {name: value for name, value in first.details.items() if name != "tags"}
        asked = {answer: question for note in notes for answer, question in (note.asked or {}).items()}
        return Said(text, core, details, open_domains(self.tx, first), first.title, asked)


def untouched(tx: Writer, versions: Sequence[NoteRecord]) -> list[NoteRecord]:
    """A message's live notes. None if a person has judged, edited or erased any: their word stands."""
    standings = tx.standings(note.position for note in versions)
    for note in versions:
        standing = standings[note.position]
        by_import = standing.verdict == "replaced" and standing.successor in standings
        if note.dropped.keys() - {"title", "asked"} or not note.origin or not (standing.verdict is None or by_import):
            return []
    return [note for note in versions if standings[note.position].live]


def open_domains(tx: Writer, note: NoteRecord) -> tuple[int, ...]:
    """The domain that its import was given, if any."""
    return tuple(one for one in note.domains[:1] if tx.names.text(one) != PRIVATE + _NO_DOMAIN)


def of_every_domain(tx: Writer) -> Writer:
    wider = tx.stamping()
    wider.reader = replace(tx.reader, role="admin", domains=None)
    return wider
