"""Which facts hold when, for one reader, with ends, verdicts, links and timelines applied."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from watchkeep.core.backends.database import Row
from watchkeep.core.records import Status
from watchkeep.core.verdicts import UNJUDGED, Standing
from watchkeep.core.view import View
from watchkeep.graph import queries
from watchkeep.graph.columns import Columns
from watchkeep.graph.queries import End, Filters, fact_row, fact_rows
from watchkeep.graph.records import OWNED_BY, FactRecord, is_single

Numbers = Iterable[int] | None
Linked = Mapping[int, frozenset[int]]
"""As `View.linked_sets` gives."""

HUB_FACTS = 1_000
"""How many facts of one predicate `around` reads at one entity."""

_PAGE = 600


class Claim(NamedTuple):
    """A fact without its value: enough to place it in time and to walk along it."""

    position: int
    subject: int
    predicate: str
    object: int | None
    start: int
    end: int | None
    exception: bool
    """It was stated with both ends."""
    author: int
    origin: int | None
    """Set when it was imported."""
    trusted: bool
    status: Status
    dropped: bool
    """It is never returned, but what it replaced stays replaced."""
    conflict: bool = False

    def covers(self, at: int) -> bool:
        return self.start <= at and (self.end is None or at < self.end)

    def yields_to(self, rival: "Claim") -> bool:
        """An import displaces only what its own origin said: never a person's word, nor another system's."""
        return rival.origin in (None, self.origin)


def timeline(claims: Iterable[Claim], tables: Collection[int] = ()) -> list[Claim]:
    """One subject's claims for a single predicate, less those replaced, each ending where the next takes over.

    `tables` are the origins that have it as a column. Where two of their rows differ, neither corrects the other.
    """
    if len(stated := sorted(claims)) == 1:
        return stated
    latest = {c.position if c.origin in tables else (c.author, c.origin, c.start): c for c in stated}
    kept = sorted(latest.values())
    starts = {
        origin: sorted(rival.start for rival in kept if not rival.exception and claim.yields_to(rival))
        for origin, claim in {claim.origin: claim for claim in kept}.items()
    }
    return [_until_next(claim, starts[claim.origin]) for claim in kept]


def _holding_at(claims: Sequence[Claim], at: int) -> list[Claim]:
    """The claims of a timeline that hold at a time. An exception wins inside its window; of two, the later."""
    covering = [claim for claim in claims if claim.covers(at)]
    exceptions = [claim for claim in covering if claim.exception]
    return [
        claim
        for claim in covering
        if not any(
            claim.yields_to(rival) and (not claim.exception or rival.start > claim.start) for rival in exceptions
        )
    ]


def _until_next(claim: Claim, starts: list[int]) -> Claim:
    following = bisect_right(starts, claim.start)
    if claim.exception or following == len(starts):
        return claim
    return claim._replace(end=starts[following] if claim.end is None else min(claim.end, starts[following]))


def holding(
    view: View,
    *,
    subjects: Numbers = None,
    predicates: Collection[str] | None = None,
    objects: Numbers = None,
    observed: bool = False,
) -> list[Claim]:
    """The claims that hold at `view.at`, in log order. A filter that is None admits all."""
    filters, same = _filters(view, subjects, predicates, objects)
    return _holding(view, fact_rows(view, filters), observed, same)


def holding_among(view: View, among: Iterable[Claim]) -> list[Claim]:
    """Those of these claims that hold at `view.at`, observed ones included, in log order."""
    return _holding(
        view, fact_rows(view, {"position": [claim.position for claim in among if claim.covers(view.at)]}), True
    )


def in_pages(
    view: View,
    *,
    subjects: Numbers = None,
    predicates: Collection[str] | None = None,
    objects: Numbers = None,
    observed: bool = False,
    history: bool = False,
) -> Iterator[list[Claim]]:
    """Like `holding` or, with `history`, `over_time`, for a reader that may stop long before the last."""
    found = queries.in_order(view, _filters(view, subjects, predicates, objects)[0])
    while page := list(islice(found, _PAGE)):
        yield (_over_time if history else _holding)(view, fact_rows(view, {"position": page}), observed)


def over_time(
    view: View,
    *,
    subjects: Numbers = None,
    predicates: Collection[str] | None = None,
    objects: Numbers = None,
    observed: bool = False,
) -> list[Claim]:
    """Past, present and future claims, each with the end that its timeline gives it, in log order."""
    filters, same = _filters(view, subjects, predicates, objects)
    return _over_time(view, fact_rows(view, filters), observed, same)


def around(
    view: View, end: End, same: Linked, predicates: Collection[str] | None, keep: Callable[[Claim], bool]
) -> tuple[list[Claim], list[tuple[int, str]]]:
    """The claims over time, observed ones included, that have one of the entities in `same` at one end and are kept.

    Of one predicate at one entity, they are the latest HUB_FACTS. Also returns each such pair that has more.
    """
    among: Filters = {} if predicates is None else {"predicate": list(predicates)}
    whole = same if end == "subject" else None
    if len(rows := fact_rows(view, {end: list(same), **among}, _PAGE)) < _PAGE:
        return list(filter(keep, _over_time(view, rows, True, whole))), []
    rows, latest, cut = [], [], []
    for entity in sorted(same):
        if len(own := fact_rows(view, {end: [entity], **among}, _PAGE)) < _PAGE:
            rows += own
            continue
        for predicate in queries.predicates_at(view, end, entity, predicates):
            found = list(islice(filter(keep, _newest_first(view, end, entity, predicate)), HUB_FACTS + 1))
            latest += found[:HUB_FACTS]
            if len(found) > HUB_FACTS:
                cut.append((entity, predicate))
    return sorted([*latest, *filter(keep, _over_time(view, rows, True))]), cut


def joining(view: View, end: End, entity: int, predicate: str, others: Iterable[int]) -> list[Claim]:
    """The claims over time between a hub at one end and any of these entities, found from their side."""
    far = "object" if end == "subject" else "subject"
    filters: Filters = {far: list(others), "predicate": [predicate], f"{end} + 0": [entity]}
    return _over_time(view, fact_rows(view, filters), True)


def distinct(pages: Iterable[list[Claim]]) -> Iterator[list[Claim]]:
    """Without the edges that only repeat, from another import, one that is there already."""
    first: dict[object, Claim] = {}

    def is_first(claim: Claim) -> bool:
        return first.setdefault((claim.subject, claim.predicate, claim.object, claim.status), claim) is claim

    return ([claim for claim in page if not (claim.object and claim.origin) or is_first(claim)] for page in pages)


def owners(view: View, entities: Iterable[int]) -> dict[int, int]:
    """The owner of each entity that has one. In a conflict, the undisputed, then the stated, then the latest."""
    same = view.linked_sets(wanted := list(entities))
    claims = holding(view, subjects=wanted, predicates=[OWNED_BY])
    claims.sort(key=lambda claim: (claim.status != "disputed", claim.origin is None))
    found = {entity: claim.object for claim in claims if claim.object for entity in same[claim.subject]}
    return {entity: found[entity] for entity in wanted if entity in found}


def at_positions(view: View, facts: Iterable[int]) -> list[Claim]:
    """The visible, live claims among these records, each with its own end alone."""
    return _claims(view, fact_rows(view, {"position": list(facts)}))


def as_stated(fact: FactRecord) -> Claim:
    """The claim of the log's last record, which nothing can have ended or judged."""
    return _claim(fact_row(fact), UNJUDGED, None)


def _filters(
    view: View, subjects: Numbers, predicates: Collection[str] | None, objects: Numbers
) -> tuple[Filters, Linked | None]:
    """Also the subjects' linked sets, if every fact of their timelines will pass."""
    same = None if subjects is None else view.linked_sets(subjects)
    filters: dict[str, list[int] | list[str] | None] = {
        "subject": None if same is None else list(same),
        "object" if same is None else "object + 0": None if objects is None else list(view.linked(objects)),
        "predicate": None if predicates is None else list(predicates),
    }
    given = {column: values for column, values in filters.items() if values is not None}
    return given, same if objects is None else None


def _newest_first(view: View, end: End, entity: int, predicate: str) -> Iterator[Claim]:
    if end == "subject" and is_single(view, predicate):
        # A timeline is worked out whole.
        history = over_time(view, subjects=[entity], predicates=[predicate], observed=True)
        yield from (claim for claim in reversed(history) if claim.subject == entity)
        return
    found = queries.newest_first(view, end, entity, predicate)
    while page := list(islice(found, _PAGE)):
        yield from reversed(_over_time(view, fact_rows(view, {"position": page}), True))


def _holding(view: View, rows: list[Row], observed: bool, same: Linked | None = None) -> list[Claim]:
    many, timelines, wanted = _place(view, rows, observed, same)
    held = [claim for claim in many if claim.covers(view.at)]
    for claims in timelines:
        held += _mark_conflict(view, [claim for claim in _holding_at(claims, view.at) if not claim.dropped])
    return sorted([claim for claim in held if claim.position in wanted])


def _over_time(view: View, rows: list[Row], observed: bool, same: Linked | None = None) -> list[Claim]:
    many, timelines, wanted = _place(view, rows, observed, same)
    return sorted([claim for claims in (many, *timelines) for claim in claims if claim.position in wanted])


def _place(
    view: View, rows: list[Row], observed: bool, same: Linked | None
) -> tuple[list[Claim], list[list[Claim]], set[int]]:
    """The claims of many-valued predicates, the timelines of the single ones, and which of them were asked for.

    With `same`, the rows hold their subjects' whole timelines. Without it, the rest of those is read.
    """
    found = [claim for claim in _claims(view, rows) if observed or claim.trusted]
    wanted = {claim.position for claim in found if not claim.dropped}
    predicates = {claim.predicate for claim in found}
    singles = {predicate for predicate in predicates if is_single(view, predicate)}
    columns = Columns(view, predicates - singles)
    if not (timed := singles | columns.predicates):
        return found, [], wanted
    rivals = [claim for claim in found if claim.predicate in timed]
    many = [claim for claim in found if claim.predicate not in timed]
    if same is None:
        same = view.linked_sets(claim.subject for claim in rivals)
        rivals = _claims(view, fact_rows(view, {"subject": list(same), "predicate": sorted(timed)}))
    slots: defaultdict[tuple[frozenset[int], str, bool], list[Claim]] = defaultdict(list)
    for claim in rivals:
        slots[same[claim.subject], claim.predicate, claim.trusted].append(claim)
    if columns.predicates:
        view.names.fetch(claims[0].subject for claims in slots.values() if len(claims) > 1)
    timelines = []
    for (_, predicate, _), claims in slots.items():
        tables = tables_among(columns, claims) if len(claims) > 1 else set()
        if predicate in singles or tables:
            timelines.append(timeline(claims, tables))
        else:
            many += [claim for claim in claims if claim.position in wanted]
    return many, timelines, wanted


def tables_among(columns: Columns, claims: Iterable[Claim]) -> set[int]:
    """The origins of those claims that are cells of a mapped table."""
    return {c.origin for c in claims if c.origin and c.origin in columns.origins(c.subject, c.predicate)}


def _claims(view: View, rows: list[Row]) -> list[Claim]:
    if view.restricted:
        guards = [_guards(row) for row in rows]
        view.names.fetch([entity for entities, _ in guards for entity in entities])
        rows = [row for row, guard in zip(rows, guards, strict=True) if view.sees(*guard)]
    if not (touched := [row[0] for row in rows if row[11]]):
        return [_claim(row, UNJUDGED, None) for row in rows]
    cuts = queries.end_rows(view.db, touched)
    standings = view.standings(touched + [cut[1] for cut in cuts])
    ends: dict[int, int] = {}
    for fact, position, valid_to in cuts:
        if position <= view.position and standings[position].live:
            ends[fact] = min(valid_to, ends[fact]) if fact in ends else valid_to
    return [
        _claim(row, standing, ends.get(row[0])) for row in rows if (standing := standings.get(row[0], UNJUDGED)).live
    ]


def _guards(row: Row) -> tuple[list[int], list[int]]:
    """The entities and the domains that a reader must see."""
    further = list(map(int, row[9].split()))
    return [*filter(None, (row[1], row[3])), *(-n for n in further if n < 0)], [n for n in further if n >= 0]


def _claim(row: Row, standing: Standing, cut: int | None) -> Claim:
    position, subject, predicate, target, start, stated_end, author, origin, confirmed, _, dropped = row[:11]
    window = (start, stated_end if cut is None else cut, stated_end is not None)
    verdicts = (standing.trusted(bool(confirmed)), standing.status(bool(confirmed)), bool(dropped))
    return Claim(position, subject, predicate, target, *window, author, origin, *verdicts)


def _mark_conflict(view: View, claims: list[Claim]) -> list[Claim]:
    if len(claims) < 2:
        return claims
    records = view.load(FactRecord, (claim.position for claim in claims))
    same = view.linked_sets(claim.object for claim in claims if claim.object)
    values = [same[claim.object] if claim.object else records[claim.position].value for claim in claims]
    differ = any(value != values[0] for value in values)
    return [claim._replace(conflict=differ) for claim in claims]
