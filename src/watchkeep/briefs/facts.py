"""The entries that come from the graph: what holds, what has ended, and what is in conflict."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from watchkeep.briefs.entries import DOUBTED, Candidate, Entry, Gathered, Section, Wording, remarks, show_day
from watchkeep.briefs.traversal import HUB_EDGES_SHOWN, Neighbourhood
from watchkeep.core.records import encode_json
from watchkeep.core.view import View
from watchkeep.graph.claims import Claim, holding
from watchkeep.graph.records import DEPENDS_ON, OWNED_BY, FactRecord, is_single
from watchkeep.notes.staleness import marks

_WORTH: dict[Section, float] = {"facts": 1.0, "changes": 1.0, "conflicts": 1.2, "observations": 0.55}
# Lineage and ownership are everywhere, so they fade fast with distance. Imported values are many, and seldom matter.
_LINEAGE, _IMPORTED_VALUE, _DISPUTED = 0.7, 0.6, 0.4
# An anchor's own facts count for more.
_OWN = 1.15


class _Group(NamedTuple):
    """One fact, or several that are in conflict."""

    section: Section
    sort: str
    claims: tuple[Claim, ...]


def gather_facts(view: View, around: Neighbourhood, wording: Wording, into: Gathered) -> None:
    def load(scores: Mapping[_Group, float]) -> list[Entry]:
        shown = [claim for group in scores for claim in group.claims]
        edges = view.cores(claim.position for claim in shown if claim.object)
        values = [claim.position for claim in shown if claim.object is None]
        # An edge that cites no evidence needs no more than its claim.
        records = view.load(FactRecord, values + [position for position, edge in edges.items() if edge.derived_from])
        derived = [record for record in records.values() if record.derived_from]
        doubted = {position for position, found in marks(view, derived).items() if found.doubts} if derived else set()
        wording.learn([entity for claim in shown for entity in _ends(claim)])
        return [_entry(view, around, wording, group, score, records, doubted) for group, score in scores.items()]

    for hub in around.hubs:
        into.unread["facts"] += hub.edges - HUB_EDGES_SHOWN
        text = f"{wording.name(hub.entity)} has {hub.described}; only the most critical are shown."
        into.entries.append(Entry("caveats", 0.8 * around.weight([hub.entity]), text, entities=(hub.entity,)))
    for group, score in _scores(view, around, wording).items():
        into.candidates.append(Candidate(score, group.section, group.sort, group, load))


def _scores(view: View, around: Neighbourhood, wording: Wording) -> dict[_Group, float]:
    displaced, conflicts = _contests(view, around)
    asked = {name: 1 + wording.overlap(name) for name in {claim.predicate for claim in around.claims}}
    anchors = {entity for entity, place in around.places.items() if place.hops == 0}
    scores: dict[_Group, float] = {}
    for claim, weight in around.claims.items():
        covers = claim.covers(view.at)
        if claim.position in displaced or not (covers or claim.status == "confirmed"):
            continue
        own = claim.subject in anchors
        if claim.position in conflicts:
            group = _Group("conflicts", claim.predicate, conflicts[claim.position])
        else:
            # The anchors' own facts do not compete with the same relation further out.
            group = _Group(_section(claim, covers), f"own {claim.predicate}" if own else claim.predicate, (claim,))
        score = _WORTH[group.section] * _worth(claim, weight, covers) * asked[claim.predicate] * (_OWN if own else 1)
        scores[group] = max(score, scores.get(group, 0.0))
    return scores


def _contests(view: View, around: Neighbourhood) -> tuple[set[int], dict[int, tuple[Claim, ...]]]:
    """The facts that an exception displaces for now, and those in conflict, each with all its rivals."""
    current = [claim for claim in around.claims if claim.covers(view.at)]
    singles = {name for name in {claim.predicate for claim in current} if is_single(view, name)}
    current = [claim for claim in current if claim.predicate in singles]
    slots = Counter(
        (around.stands_for.get(claim.subject), claim.predicate) for claim in around.read if claim.covers(view.at)
    )
    # Where the walk read all of a subject's facts and found just one, there is nothing to work out.
    current = [claim for claim in current if slots[around.stands_for.get(claim.subject), claim.predicate] != 1]
    if not current:
        return set(), {}
    held = holding(view, subjects={claim.subject for claim in current}, predicates=singles, observed=True)
    disagreeing = [claim for claim in held if claim.conflict and claim.trusted]
    same = view.linked_sets(claim.subject for claim in disagreeing)
    rivals: defaultdict[object, list[Claim]] = defaultdict(list)
    for claim in disagreeing:
        rivals[same[claim.subject], claim.predicate].append(claim)
    displaced = {claim.position for claim in current} - {claim.position for claim in held}
    return displaced, {claim.position: tuple(claims) for claims in rivals.values() for claim in claims}


def _section(claim: Claim, covers: bool) -> Section:
    if claim.status == "confirmed":
        return "facts" if covers else "changes"
    return "conflicts" if claim.status == "disputed" else "observations"


def _worth(claim: Claim, weight: float, covers: bool) -> float:
    if covers and claim.predicate in (DEPENDS_ON, OWNED_BY):
        weight *= weight * (_LINEAGE if claim.predicate == DEPENDS_ON else 1.0)
    elif claim.object is None and claim.origin is not None and not claim.exception:
        weight *= _IMPORTED_VALUE
    return weight * _DISPUTED if claim.status == "disputed" else weight


def _entry(
    view: View,
    around: Neighbourhood,
    wording: Wording,
    group: _Group,
    score: float,
    records: dict[int, FactRecord],
    doubted: set[int],
) -> Entry:
    def said(claim: Claim) -> str:
        if claim.object:
            return wording.name(claim.object)
        value = records[claim.position].value
        return wording.excerpt(value if isinstance(value, str) else encode_json(value), 0.5)

    first = group.claims[0]
    if len(group.claims) > 1:
        versions = [said(claim) + remarks(_source(view, claim), _doubt(claim)) for claim in group.claims]
        ending = f"is in conflict: {' or '.join(versions)}"
    else:
        source = None if first.status == "confirmed" else _source(view, first)
        basis = DOUBTED if first.position in doubted else None
        ending = said(first) + remarks(_window(view, first), _doubt(first), source, basis)
    thing = around.stands_for.get
    value = thing(first.object, first.object) if first.object else records[first.position].part("value")
    ended = first.end if group.section == "changes" else None
    return Entry(
        group.section,
        score,
        f"{wording.name(first.subject)} {first.predicate} {ending}",
        cited=tuple(claim.position for claim in group.claims),
        entities=tuple(entity for claim in group.claims for entity in _ends(claim)),
        sort=group.sort,
        meaning=(thing(first.subject, first.subject), first.predicate, value, ended, group.section == "conflicts"),
    )


def _window(view: View, claim: Claim) -> str | None:
    start = show_day(claim.start)
    if claim.end is None:
        # An import's facts mostly date from the import itself, which says nothing about them.
        return f"since {start}" if claim.origin is None and claim.predicate != DEPENDS_ON else None
    if claim.end > view.at:
        return f"from {start} until {show_day(claim.end)}"
    return f"{'expired' if claim.exception else 'ended'} {show_day(claim.end)}, held from {start}"


def _source(view: View, claim: Claim) -> str:
    return f"from {view.names.text(claim.origin or claim.author)}"


def _doubt(claim: Claim) -> str | None:
    return {"observed": "unconfirmed", "disputed": "disputed"}.get(claim.status)


def _ends(claim: Claim) -> tuple[int, ...]:
    return (claim.subject, claim.object) if claim.object else (claim.subject,)
