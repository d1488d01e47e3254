"""Who is who: the store's people by address and by name, the accounts that they belong to, and one's own staff."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator

from watchkeep.core import lookups
from watchkeep.core.erased import was_erased
from watchkeep.core.records import encode_json
from watchkeep.core.results import Model
from watchkeep.core.settings import Setting
from watchkeep.core.view import View
from watchkeep.graph import claims
from watchkeep.graph.claims import Claim
from watchkeep.graph.entities import Entity, describe
from watchkeep.graph.people import ACCOUNT_TYPES, EMPLOYER, PARENT, PERSON_TYPES
from watchkeep.graph.queries import default_name
from watchkeep.graph.records import FactRecord
from watchkeep.importers.conversations.names import Key, Names, account_keys, key_of, person_key, speaker_text
from watchkeep.importers.conversations.queries import correspondents

_PAGE = 1000
_ADDRESS = re.compile(r"[^\s@<>,;:\"\[\]]+@[\w-]+(?:\.[\w-]+)*")
_HANDLE = re.compile(r"(?:staff|slack|zendesk)/[\w-]+")
_HOST = re.compile(r"(?:[\w-]+\.)+[^\W\d_]{2,}")
# Predicates, as CRMs name them.
_MAIL = re.compile("mail", re.IGNORECASE)
_SITE = re.compile("domain|website|homepage|^url$|^web$", re.IGNORECASE)
_LOOKS_AFTER = re.compile("own|manag|csm|success|executive|sales|rep$|assign", re.IGNORECASE)
_PART_OF_CUSTOMER = re.compile("contact|champion|buyer|sponsor|signer|employs|stakeholder", re.IGNORECASE)
_OPEN_TO_ALL = re.compile(
    r"(?:gmail|googlemail|outlook|hotmail|live|msn|yahoo|ymail|icloud|me|mac|aol|gmx|web|t-online|freenet|posteo|mail"
    r"|mailbox|proton|protonmail|pm|fastmail|zoho|yandex|qq|163|126|naver|orange|free|wanadoo|comcast|hey)"
    r"(?:\.com?)?\.\w{2,3}"
)


class Own(Model):
    """The mail domain is the setting's key."""


OWN_DOMAINS = Setting("own_mail_domains", Own)
"""Those that a mailbox, a Slack workspace or a help desk has shown to be one's own."""


def is_firms_domain(domain: str) -> bool:
    return bool(_HOST.fullmatch(domain)) and not _OPEN_TO_ALL.fullmatch(domain)


def is_from_conversation(entity: Entity) -> bool:
    """Whether a conversation made this person, whose id is then an address, a handle or the bare name."""
    key = default_name(entity.id)
    return entity.type == "person" and bool(_ADDRESS.fullmatch(key) or _HANDLE.fullmatch(key) or _is_bare_name(entity))


def _is_bare_name(entity: Entity) -> bool:
    return " " in entity.name and entity.id == f"person:{entity.name}" and not entity.aliases


class Directory:
    """Linked entities count as one, under the number of the one that a system of record defined.

    It is read from a view of every domain, so that the result does not depend on who imports.
    """

    def __init__(self, view: View) -> None:
        self.basis: tuple[int, int | None] = (0, None)
        """The last drop, and how the messages were tied, when it was read."""
        self.digest = 0
        """Of its summary when it was read."""
        self.names = Names()
        self.people: dict[int, Entity] = {}
        self.reached_by: defaultdict[str, set[int]] = defaultdict(set)
        """The people that each address or handle stands for."""
        self._domains: defaultdict[int, set[str]] = defaultdict(set)
        """For each person with an address, its mail domain if that is a firm's."""
        self._jobs: defaultdict[int, list[tuple[Claim, int]]] = defaultdict(list)
        self._sites: defaultdict[str, set[int]] = defaultdict(set)
        self._by_label: defaultdict[str, set[int]] = defaultdict(set)
        self._parents: dict[int, int] = {}
        self._staff: set[int] = set()
        self._own_domains: set[str] = set()

        people, accounts = _of_types(view, PERSON_TYPES), _of_types(view, ACCOUNT_TYPES)
        self._same = _representatives(view, people) | _representatives(view, accounts)
        self.accounts = set(map(self.one, accounts))
        for number, person in people.items():
            self.add_person(number, person)
        self._read_facts(view, [*people, *accounts])
        called = [(self.one(number), name) for number, one in accounts.items() for name in (one.name, *one.aliases)]
        for account, name in called:
            if _HOST.fullmatch(name):
                self._sites[name.lower().removeprefix("www.")].add(account)
            for key in account_keys(name):
                self._by_label["".join(key)].add(account)
        self._by_contacts = self._domains_of_contacts()
        self._find_staff(view)
        for account, name in called:
            if account in self.accounts:
                self.names.add_account(name, account)
        self.erased_names = {key for key in self.names.people if was_erased(view, speaker_text(key))}
        """Those that someone who was erased had too, and so may still mean that person."""

    def one(self, entity: int) -> int:
        return self._same.get(entity, entity)

    def add_person(self, number: int, person: Entity) -> None:
        self.people[number] = person
        one, key = self.one(number), default_name(person.id)
        for name in (key, person.name, *person.aliases):
            if _ADDRESS.fullmatch(name):
                self._add_address(one, name)
            elif _HANDLE.fullmatch(name):
                self.reached_by[name].add(one)
            elif not any(map(str.isdigit, name)):
                self.names.add_person(name, one)
        if person.type == "employee" or key.startswith("staff/"):
            self._staff.add(one)

    def _add_address(self, person: int, address: str) -> None:
        self.reached_by[address.lower()].add(person)
        self._domains[person].update(filter(is_firms_domain, [address.lower().rpartition("@")[2]]))

    def _read_facts(self, view: View, subjects: list[int]) -> None:
        for start in range(0, len(subjects), _PAGE):
            found = claims.over_time(view, subjects=subjects[start : start + _PAGE])
            valued = [one.position for one in found if _MAIL.search(one.predicate) or _SITE.search(one.predicate)]
            for fact in view.load(FactRecord, valued).values():
                subject = self.one(fact.subject)
                if subject in self.people:
                    for address in _ADDRESS.findall(str(fact.value)):
                        self._add_address(subject, address)
                elif _SITE.search(fact.predicate) and (host := _HOST.search(str(fact.value).lower())):
                    self._sites[host[0].removeprefix("www.")].add(subject)
            for claim in found:
                self._read_edge(claim, self.one(claim.subject), self.one(claim.object or 0))

    def _read_edge(self, claim: Claim, subject: int, target: int) -> None:
        if subject in self.people and target in self.accounts:
            if claim.predicate in EMPLOYER or _PART_OF_CUSTOMER.search(claim.predicate):
                self._jobs[subject].append((claim, target))
        elif subject in self.accounts and target in self.people:
            if _PART_OF_CUSTOMER.search(claim.predicate):
                self._jobs[target].append((claim, subject))
            elif _LOOKS_AFTER.search(claim.predicate):
                self._staff.add(target)
        elif {subject, target} <= self.accounts and claim.predicate in PARENT and claim.end is None:
            self._parents[subject] = target

    def _above(self, account: int) -> list[int]:
        """Its parent company, that one's parent, and so on."""
        line = [account]
        while (parent := self._parents.get(line[-1])) and parent not in line:
            line.append(parent)
        return line[1:]

    def topmost(self, accounts: Collection[int]) -> frozenset[int]:
        """What fits both a company and its subsidiary means the company."""
        return frozenset([one for one in accounts if set(self._above(one)).isdisjoint(accounts)] or accounts)

    def are_related(self, one: int, other: int) -> bool:
        return one == other or one in self._above(other) or other in self._above(one)

    def _domains_of_contacts(self) -> dict[str, set[int]]:
        """The mail domains at which one account alone has contacts."""
        found: defaultdict[str, set[int]] = defaultdict(set)
        for person, jobs in self._jobs.items():
            for domain in self._domains.get(person, ()):
                found[domain].update(account for _, account in jobs)
        return {domain: set(top) for domain, accounts in found.items() if len(top := self.topmost(accounts)) == 1}

    def _find_staff(self, view: View) -> None:
        own = {*OWN_DOMAINS.all(view), *(domain for person in self._staff for domain in self._domains.get(person, ()))}
        self._own_domains = own or self._busiest_domain(view)
        # A CRM often holds the firm itself as an account, with colleagues for contacts.
        for domain in self._own_domains:
            self.accounts -= self._sites.get(domain) or self._by_label.get(_label(domain), set())

    def _busiest_domain(self, view: View) -> set[str]:
        """The one that exchanges mail with more accounts than any other does, if that is several."""
        partners: defaultdict[str, set[int]] = defaultdict(set)
        for pair in correspondents(view.db):
            for one, other in (pair, pair[::-1]):
                for domain in self._domains.get(self.one(one), ()):
                    partners[domain] |= self.accounts_of(other, view.at) - self.accounts_of(one, view.at)
        most = max(map(len, partners.values()), default=0)
        busiest = {domain for domain, accounts in partners.items() if len(accounts) == most}
        return busiest if most > 1 and len(busiest) == 1 else set()

    def is_staff(self, person: int) -> bool:
        domains = self._domains.get(person := self.one(person), ())
        return person in self._staff or any(not self._own_domains.isdisjoint(_with_parents(one)) for one in domains)

    def accounts_of(self, person: int, at: int) -> set[int]:
        """Those that someone belonged to at a time, else before or after it, else that of their mail domain."""
        if self.is_staff(person := self.one(person)):
            return set()
        if jobs := self._jobs.get(person):
            away = [max(job.start - at, at - (job.end or at), 0) for job, _ in jobs]
            return {account for (_, account), gap in zip(jobs, away, strict=True) if gap == min(away)} & self.accounts
        return {one for domain in self._domains.get(person, ()) for one in self._at_domain(domain)} & self.accounts

    def _at_domain(self, domain: str) -> set[int]:
        stated = (table.get(one) for one in _with_parents(domain) for table in (self._sites, self._by_contacts))
        found = next(filter(None, stated), None) or self._by_label.get(_label(domain), set())
        return set(self.topmost(found))

    def called(self, name: str) -> set[int]:
        """Those with this full name. One who is only a name or a home address is left out, if anyone fits better."""
        people = self.names.people.get(person_key(name), set())
        known = {one for one in people if not self.is_only_a_name(one)}
        return set(filter(self._is_placed, known)) or known or set(people)

    def _is_placed(self, person: int) -> bool:
        has_a_firm = self._domains.get(person) or person in self._jobs or person in self._staff
        return bool(has_a_firm) or not is_from_conversation(self.people[person])

    def is_only_a_name(self, person: int) -> bool:
        return self._has_no_ties(person) and _is_bare_name(self.people[person]) and person not in self._staff

    def _has_no_ties(self, person: int) -> bool:
        made = person in self.people and is_from_conversation(self.people[person])
        return made and person not in self._domains and person not in self._jobs

    def doubles(self) -> Iterator[tuple[int, int, str]]:
        """A person whom a conversation made, the one other person that they must be, and why."""
        for people in self.reached_by.values():
            made = {one for one in people if is_from_conversation(self.people[one])}
            yield from ((one, other, "the same address or user") for one, other in _paired(made, people))
        for people in self.names.people.values():
            for one, other in _paired(set(filter(self._has_no_ties, people)), people):
                if one not in self._staff or other not in self._jobs:
                    yield one, other, "the only person of this name"

    def summary(self) -> bytes:
        """It changes when messages might be tied otherwise, and not with every new correspondent."""

        def rows(table: Iterable[tuple[Key | str, Collection[int]]]) -> list[tuple[str, list[int]]]:
            return sorted((str(key), sorted(numbers)) for key, numbers in table)

        def matters(people: Collection[int]) -> bool:
            return len(people) > 1 or not all(is_from_conversation(self.people[one]) for one in people)

        jobs = sorted((person, job.start, job.end or 0, at) for person, held in self._jobs.items() for job, at in held)
        known = [row for table in (self.names.people, self.reached_by) for row in table.items() if matters(row[1])]
        tables = [rows(known), rows(self.names.accounts.items()), rows(self._sites.items())]
        links = [sorted(self._same.items()), sorted(self._parents.items())]
        return encode_json([tables, jobs, links, sorted(self._own_domains), sorted(self.erased_names)]).encode()


def _paired(made: set[int], among: set[int]) -> list[tuple[int, int]]:
    """Each that was made with the one that was not. If there are several such, nobody can tell which it is."""
    first, *others = sorted(among - made) or sorted(made)[:1]
    return [] if others else [(one, first) for one in sorted(made - {first})]


def _of_types(view: View, types: Collection[str]) -> dict[int, Entity]:
    numbers = sorted(row.number for type in types for row in lookups.names_starting(view.db, "entity", f"{type}:"))
    pages = (describe(view, numbers[start : start + _PAGE]) for start in range(0, len(numbers), _PAGE))
    return {number: entity for page in pages for number, entity in page.items()}


def _representatives(view: View, entities: dict[int, Entity]) -> dict[int, int]:
    return {
        number: min(linked & entities.keys(), key=lambda one: (is_from_conversation(entities[one]), one))
        for number, linked in view.linked_sets(entities).items()
        if number in entities and len(linked) > 1
    }


def _with_parents(domain: str) -> list[str]:
    steps = domain.split(".")
    return [".".join(steps[start:]) for start in range(len(steps) - 1)]


def _label(domain: str) -> str:
    """The firm's own part: "nordwind" in mail.nordwind.co.uk."""
    return "".join(key_of(re.sub(r"(?:\.(?:com?|org|ac|example))?\.[^.]+$", "", domain).rpartition(".")[2]))
