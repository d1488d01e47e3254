"""People, the firms that they work for, and who has left. CRMs name these alike, so they are known by their words."""

from collections import defaultdict
from collections.abc import Collection, Iterable

from watchkeep.core.time import micros
from watchkeep.core.view import View
from watchkeep.graph import claims
from watchkeep.graph.claims import Claim
from watchkeep.graph.entities import describe
from watchkeep.graph.records import FactRecord

PERSON_TYPES = frozenset({"person", "contact", "lead", "employee", "user"})
ACCOUNT_TYPES = frozenset({"account", "company", "customer", "client", "organization", "organisation"})
DEAL_TYPES = frozenset({"opportunity", "deal", "contract", "renewal", "subscription"})

EMPLOYER = ("account", "company", "works_at", "works_for", "employer", "employed_by", "organization", "organisation")
"""The predicates that lead from a person to their firm."""
TITLES = ("title", "job_title", "jobtitle", "position")
ROLES = ("role", "contact_role", "buying_role", *TITLES)
PARENT = ("part_of", "subsidiary_of", "parent", "parent_id", "parentid", "parent_account", "parent_company")
"""The predicates that lead from a subsidiary to its parent company."""
LEFT = "left"
"""From a person to the firm that they have left or, if that is not known, the value true."""
LEAVER_FLAGS = (
    "no_longer_with_company",
    "no_longer_at_company",
    "no_longer_employed",
    "left_company",
    "left_the_company",
    "has_left",
    "former_employee",
    "departed",
)
"""A CRM's columns that say that someone has left, though not when."""


def of_type(view: View, entities: Iterable[int], types: Collection[str]) -> list[int]:
    view.names.fetch(wanted := list(dict.fromkeys(entities)))
    return [entity for entity in wanted if view.names.text(entity).partition(":")[0] in types]


def employers(view: View, people: Iterable[int]) -> dict[int, list[int]]:
    """The firms of each person who has any at `view.at`."""
    same = view.linked_sets(wanted := list(people))
    firms: defaultdict[int, list[int]] = defaultdict(list)
    for claim in claims.holding(view, subjects=wanted, predicates=EMPLOYER):
        for person in same[claim.subject] if claim.object else ():
            firms[person].append(claim.object or 0)
    return {person: list(dict.fromkeys(firms[person])) for person in wanted if person in firms}


def departed(view: View, entities: Iterable[int]) -> dict[int, int]:
    """The people among these who have left, and when: retired, confirmed or flagged gone, or at no firm any more."""
    if not (people := of_type(view, entities, PERSON_TYPES)):
        return {}
    same = view.linked_sets(people)
    histories: defaultdict[frozenset[int], list[Claim]] = defaultdict(list)
    found = claims.over_time(view, subjects=people, predicates=[*EMPLOYER, LEFT, *LEAVER_FLAGS])
    flags = view.load(FactRecord, [claim.position for claim in found if claim.predicate in LEAVER_FLAGS])
    for claim in found:
        if claim.position not in flags or str(flags[claim.position].value).lower() in ("true", "yes", "1"):
            histories[same[claim.subject]].append(claim)
    gone = {}
    for person, entity in describe(view, people).items():
        retired = micros(entity.retired_at) if entity.retired_at else None
        if times := [t for t in (retired, _left_at(histories[same[person]], view.at)) if t and t <= view.at]:
            gone[person] = min(times)
    return gone


def _left_at(history: list[Claim], at: int) -> int | None:
    jobs = [claim for claim in history if claim.predicate != LEFT and claim.object and claim.start <= at]
    current = [job for job in jobs if job.covers(at)]
    for leaving in reversed([claim for claim in history if claim.predicate not in EMPLOYER and claim.covers(at)]):
        if all(job.start <= leaving.start and leaving.object in (None, job.object) for job in current):
            return leaving.start
    return None if current else max((job.end or 0 for job in jobs), default=None)


def positions_held(view: View, person: int, firm: int | None) -> list[Claim]:
    """What ends when someone leaves a firm: their roles, their tie to it, and their part in accounts and deals."""
    held = claims.holding(view, subjects=[person]) + claims.holding(view, objects=[person])
    own = view.linked([person])
    others = {end for claim in held for end in (claim.subject, claim.object) if end and end not in own}
    business = set(of_type(view, others, ACCOUNT_TYPES | DEAL_TYPES))
    firms = {claim.object for claim in held if claim.predicate in EMPLOYER and claim.subject in own and claim.object}
    if firm and firms and firms.isdisjoint(view.linked([firm])):
        return []
    kept = firms - view.linked([firm]) if firm else set()
    return [
        claim
        for claim in held
        if claim.predicate != LEFT
        and kept.isdisjoint((claim.subject, claim.object))
        and (
            business.intersection((claim.subject, claim.object))
            or (claim.subject in own and claim.predicate in (*ROLES, *EMPLOYER))
        )
    ]
