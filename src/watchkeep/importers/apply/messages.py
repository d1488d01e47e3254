"""Mail, chat and calls. A message is known by its own id, whichever file brings it."""

import hmac
import unicodedata
from collections.abc import Callable
from functools import partial
from itertools import islice
from typing import Any

from watchkeep.core.erased import subject_text, was_erased, without_erased
from watchkeep.core.kinds import EntityRecord
from watchkeep.core.records import ERASED
from watchkeep.core.registry import Registry
from watchkeep.core.results import Model
from watchkeep.core.settings import Setting
from watchkeep.core.text import clip, plural
from watchkeep.core.time import DAY, SECOND
from watchkeep.core.view import View
from watchkeep.core.writer import Writer
from watchkeep.graph import claims
from watchkeep.graph.entities import Entity, entity_number, link_entities, links_between, put_entity
from watchkeep.graph.facts import end_fact, state_fact
from watchkeep.graph.records import FactRecord
from watchkeep.importers.apply.job import Job, Work, label
from watchkeep.importers.conversations.directory import (
    OWN_DOMAINS,
    Directory,
    Own,
    is_firms_domain,
    is_from_conversation,
)
from watchkeep.importers.conversations.filing import Filing, Said, of_every_domain, open_domains, untouched
from watchkeep.importers.conversations.names import person_key, speaker_text
from watchkeep.importers.conversations.queries import FIRST_MOMENT, any_message, passages_of
from watchkeep.importers.items import Message, OwnDomain, Person, Ticket
from watchkeep.importers.report import Outcome
from watchkeep.notes.records import NoteRecord, message_text

_READERS = Registry[Callable[[Job, list[Any]], None]]("ITEM_WRITERS")
_SAME_MOMENT = 2 * SECOND
_AT_ONCE = 25


class _Tied(Model):
    directory: int
    """A digest of who was who when the messages were last tied."""


_TIED = Setting("conversations", _Tied)


def apply_own_domains(job: Job, items: list[OwnDomain]) -> None:
    tx = of_every_domain(job.tx)
    for domain in sorted(filter(is_firms_domain, {item.name for item in items})):
        if OWN_DOMAINS.put(tx, Own(), domain):
            job.directory = None


def apply_tickets(job: Job, items: list[Ticket]) -> None:
    """A ticket has one status and one priority, and an older export does not undo a newer one's."""
    for item in items:
        with job.writing(item) as observing:
            tx = observing.stamping(source="system", confirmed=True)
            ticket, at = job.exact(item.id), job.time(item.at)
            start, held = tx.position, claims.over_time(tx, subjects=[ticket])
            if all(claim.start <= at for claim in held if not claim.object):
                erased = was_erased(tx, subject_text(item.id.removeprefix("ticket:")))
                name = None if erased else label(without_erased(tx, item.subject))
                put_entity(tx, ticket, name=name, domain=job.placer.domain)
                for predicate, value in item.values.items():
                    own = [one.position for one in held if one.predicate == predicate and one.origin and not one.end]
                    facts = tx.load(FactRecord, own).values()
                    if all(fact.value != value for fact in facts):
                        for fact in facts:
                            end_fact(tx, fact, at)
                        state_fact(tx, ticket, predicate, value=value, valid_from=at, domains=job.domains_for([ticket]))
            outcome: Outcome = "unchanged" if tx.position == start else "changed" if held else "added"
            job.report.count("tickets", outcome, item.id)


def read_directory(job: Job) -> Work:
    """Learn who is who, unless nothing has been erased, and nobody has tied messages anew, since that was last done."""

    def read() -> None:
        job.directory = Directory(of_every_domain(job.tx))
        job.directory.basis, job.directory.digest = _basis(job), _digest(job.tx, job.directory.summary())

    while job.directory is None or job.directory.basis != _basis(job):
        yield read


def _basis(job: Job) -> tuple[int, int | None]:
    tied = _TIED.get(of_every_domain(job.tx))
    return job.tx.transaction.head.last_drop, tied.directory if tied else None


def _mark_tied(job: Job, directory: Directory, digest: int) -> None:
    _TIED.put(of_every_domain(job.tx), _Tied(directory=digest))
    directory.basis = _basis(job)


def apply_messages(job: Job, items: list[Message]) -> None:
    tx = of_every_domain(job.tx)
    assert job.directory
    if not any_message(tx.db):
        _mark_tied(job, job.directory, job.directory.digest)
    filing, written = Filing(tx, job.directory), []
    for item in items:
        with job.writing(item) as stamped:
            written += _apply(job, filing, of_every_domain(stamped), item)
    _hand_on(job, written)
    _remark_on_names(job, filing)
    # People, and the place for what is tied to nothing, serve every import: they do not take this one's domain.
    job.start = tx.position


def _apply(job: Job, filing: Filing, tx: Writer, item: Message) -> list[NoteRecord]:
    number, domains = _digest(tx, item.key.encode(errors="replace")), job.domains_for([])
    known = [note for note in tx.load(NoteRecord, passages_of(tx.db, number)).values() if _is_same(note, item)]
    if any(note.dropped.get("text") == "erased" for note in known):
        if was_erased(tx, message_text(known[0])):
            job.leave_out(item)
            return []
        known = [note for note in known if not note.dropped]
    old = untouched(tx, known) if known else []
    has_a_date = item.at is not None or job.dated
    is_news = old and (
        (old[0].undated and has_a_date) or _has_changed(tx, old[0], item, domains if job.placer.domain else ())
    )
    if known and not is_news:
        job.report.count("messages", "unchanged")
        return []
    whole = unicodedata.normalize("NFC", item.text.replace("\0", "").encode(errors="replace").decode()).strip()
    text = without_erased(tx, tx.mask(whole))
    if text == ERASED or (item.speaker and _was_erased(tx, filing.directory, item.speaker)):
        job.leave_out(item)
        return []
    if not text:
        return []
    said = _said(job, filing, tx, item, text, domains)
    said.core["message"] = number
    people = _People(filing, tx, said)
    said.core["said_by"] = people.entity(item.speaker) if item.speaker else None
    said.core["audience"] = list(dict.fromkeys(filter(None, map(people.entity, item.audience))))
    people.name_the_new()
    if item.speaker and not item.speaker.name and (speaker := filing.directory.people.get(said.core["said_by"])):
        said.details["speaker"] = speaker.name
    written = filing.file(tx, said, old)
    job.report.count("messages", "added" if not old else "changed" if written else "unchanged", clip(text, 100))
    if written:
        _note_in_report(job, filing, written, domains)
    return written


def _is_same(note: NoteRecord, item: Message) -> bool:
    """Ids are reused, and some formats have none, so equal ones at different times are two messages."""
    apart = item.at is not None and note.dated and abs(note.occurred_at - item.at) > _SAME_MOMENT
    return not apart and (not item.serial or note.serial in (None, item.serial))


def _has_changed(tx: Writer, note: NoteRecord, item: Message, domains: tuple[int, ...]) -> bool:
    was_edited = (item.edited_at or 0) > (note.edited_at or 0)
    is_current = (item.edited_at or 0) == (note.edited_at or 0)
    hidden_since = (bool(domains) and not open_domains(tx, note)) or (item.privacy == "private" and not note.privacy)
    # A page of comments can come before the ticket, which alone says what it is about and who wrote it.
    return was_edited or (is_current and hidden_since) or bool(item.about and not note.given)


def _said(job: Job, filing: Filing, tx: Writer, item: Message, text: str, domains: tuple[int, ...]) -> Said:
    at = job.at if item.at is None else item.at
    if undated := item.at is None and not job.dated:
        job.report.remark(
            "some messages have no date, so briefs show them as undated and they supersede nothing; "
            "import such a file again with --at, or put the date in a call's file name"
        )
    if item.at is None and item.within:
        # A call of unknown date has just ended, so that none of it lies in the future.
        offset, length = item.within
        at += offset if job.dated else offset - length
    if at > job.horizon:
        job.report.remark("some messages are dated in the future, so reads will not show them until then")
    parent = _digest(tx, item.parent.encode(errors="replace")) if item.parent else None
    thread = label(item.thread)
    # A reply may name only the mail before it, whose own thread began earlier.
    earlier = [note for note in filing.notes_of(parent) if not note.loose and note.occurred_at <= at + DAY]
    given = [*map(job.exact, item.about), *job.given_entity()]
    if nearest := max(earlier, key=lambda note: note.occurred_at, default=None):
        thread, given = nearest.details.get("thread", thread), given or nearest.given or []
    title = None if was_erased(tx, subject_text(thread)) or not item.title.strip() else label(tx.mask(item.title))
    # A quoted question is the words of someone to whom the answer goes.
    asked = {} if not item.asked or any(_was_erased(tx, filing.directory, one) for one in item.audience) else item.asked
    names = {"thread": thread, "speaker": item.speaker and item.speaker.shown}
    core = {
        "occurred_at": at,
        "dated": item.at is not None or None,
        "undated": undated,
        "conversation": _digest(tx, thread.encode()),
        "parent": parent,
        "serial": item.serial,
        "loose": item.loose or None,
        "edited_at": item.edited_at,
        "privacy": item.privacy,
        "given": given,
    }
    details = tx.mask({name: label(value) for name, value in names.items() if value and value.strip()})
    core = {name: value for name, value in core.items() if value or name == "occurred_at"}
    questions = {label(answer): label(without_erased(tx, tx.mask(question))) for answer, question in asked.items()}
    return Said(text, core, details, domains, title, questions)


def _was_erased(tx: Writer, directory: Directory, person: Person) -> bool:
    if not tx.transaction.head.last_drop:
        return False
    keys = [f"person:{key}" for key in (person.address, person.handle) if key]
    if not person.address and person.name and not directory.called(person.name):
        keys.append(speaker_text(person_key(person.name)))
    return any(was_erased(tx, key) for key in keys)


class _People:
    """The entities for one message's people. Someone new is known only to those who may read the message."""

    def __init__(self, filing: Filing, tx: Writer, said: Said) -> None:
        self._filing, self._directory, self._tx, self._said = filing, filing.directory, tx, said
        self._met: dict[int, Person] = {}

    def entity(self, person: Person) -> int | None:
        directory = self._directory
        if person.is_bot or _was_erased(self._tx, directory, person):
            return None
        if key := person.address or person.handle:
            found = directory.reached_by.get(key) or set()
            # Several contacts can share an address, such as info@.
            number = min(found & directory.called(person.name or "") or found, default=None)
        elif (
            len(person_key(key := person.name or "")) < 2
            or any(map(str.isdigit, key))
            or len(found := directory.called(key)) > 1
            or person_key(key) in directory.erased_names
        ):
            return None
        else:
            number = min(found, default=None)
        if number is None:
            id = label(f"person:{key}")
            number = entity_number(self._tx, id)
            directory.add_person(number, Entity(id=id, type="person", name=label(person.name or key), placeholder=True))
        self._met[number] = person
        return number

    def name_the_new(self) -> None:
        tx, directory, at = self._tx, self._directory, self._said.core["occurred_at"]
        with_customer = any(directory.accounts_of(number, at) for number in self._met)
        domains = self._filing.domains(self._said, with_customer=with_customer)
        for number, person in self._met.items():
            entity = directory.people[number]
            aliases = (
                [person.handle] if person.handle and number not in directory.reached_by.get(person.handle, ()) else []
            )
            name = label(person.name) if person.name and is_from_conversation(entity) and entity.placeholder else None
            if name or aliases:
                names = {"name": name, "aliases": [*entity.aliases, *aliases] if aliases else None}
                tx.append(EntityRecord(names={k: v for k, v in names.items() if v}), about=[number], domains=domains)
                update = {"name": name or entity.name, "aliases": [*entity.aliases, *aliases], "placeholder": False}
                directory.add_person(number, entity.model_copy(update=update))


def _note_in_report(job: Job, filing: Filing, notes: list[NoteRecord], domains: tuple[int, ...]) -> None:
    job.noted.add(("messages",))
    job.domains.update(notes[0].domains)
    job.report.held["tied_to_an_account"] += any(not filing.directory.accounts.isdisjoint(note.about) for note in notes)
    if notes[0].domains != domains:
        job.report.held["private"] += 1
        job.private_domain = filing.tx.names.text(notes[0].domains[-1])


def _remark_on_names(job: Job, filing: Filing) -> None:
    for name in () if job.tx.restricted else sorted(filing.shared_names):
        job.report.remark(
            f"“{name}” fits several accounts, so what is said of it is in no brief; "
            "give that alias to the account that is meant, and import again"
        )


def remark_on_messages(job: Job) -> None:
    if job.private_domain:
        job.report.remark(
            f"kept private: {plural(job.report.held['private'], 'message')} (mail with no known customer or marked "
            "private, direct messages, private channels, internal notes). You can read them; an agent can only if "
            f"its token names the domain {job.private_domain}. Mail with customers is shared once the CRM names them"
        )


def tie_anew(job: Job) -> Work:
    """After any import: join the people who have turned out to be one, and move messages to their accounts."""
    yield from _link_doubles(job)
    yield from read_directory(job)
    assert job.directory
    digest, after = job.directory.digest, FIRST_MOMENT
    if job.directory.basis[1] == digest:
        return
    while moments := list(islice((filing := Filing(of_every_domain(job.tx), job.directory)).tie_anew(after), _AT_ONCE)):
        _remark_on_names(job, filing)
        changed = [notes for _, messages in moments for notes in messages]
        for notes in changed:
            if all(map(job.tx.sees_record, notes)):
                job.report.count("messages", "changed", clip(notes[0].shown(), 100))
        _hand_on(job, [note for notes in changed for note in notes])
        if len(moments) < _AT_ONCE:
            break
        # Until the end no directory fits the messages, so the next import completes an interrupted one.
        _mark_tied(job, job.directory, 0)
        after = moments[-1][0]
        yield None
        yield from read_directory(job)
        if job.directory.digest != digest:
            digest, after = job.directory.digest, FIRST_MOMENT
    _mark_tied(job, job.directory, digest)


def _link_doubles(job: Job) -> Work:
    yield from read_directory(job)
    assert job.directory
    doubles: list[tuple[int, int, str]] = []
    yield partial(doubles.extend, job.directory.doubles())
    for made, known, reason in doubles:
        tx = of_every_domain(job.tx).stamping(confirmed=True)
        fit = tx.names.domain(made) == tx.names.domain(known) and ERASED not in map(tx.names.text, (made, known))
        # A link that someone has undone stays undone.
        if fit and not links_between(tx, made, known):
            link_entities(tx, made, known, reason)
            job.report.count("links", "added", number=job.tx.sees([made]))
            job.directory = None
        yield None


def _hand_on(job: Job, notes: list[NoteRecord]) -> None:
    if notes and "Message" in _READERS:
        _READERS["Message"](job, [(note, note.said_by) for note in notes])


def _digest(view: View, content: bytes) -> int:
    """It outlasts an erasure, so it is salted, as the digests of erased ids are. Any JSON reader can hold it."""
    return int.from_bytes(hmac.digest(view.store.identity.encode(), content, "sha256")[:7]) >> 3
