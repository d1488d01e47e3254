"""The entries that come from the graph: what holds, what has ended, and what is in conflict.

The facts of one entity share a line. Lineage is read edge by edge, so each of its edges keeps a line of its own.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

from watchkeep.briefs.boundary import type_of
from watchkeep.briefs.entries import Candidate, Entry, Gathered, Section, Wording
from watchkeep.briefs.fact_lines import FactGroup, FactLines, pile_entry
from watchkeep.briefs.profiles import TECHNICAL_TYPES
from watchkeep.briefs.traversal import Neighbourhood
from watchkeep.core.view import View
from watchkeep.graph.claims import Claim, holding
from watchkeep.graph.columns import maybe_single
from watchkeep.graph.people import ACCOUNT_TYPES, DEAL_TYPES, LEFT
from watchkeep.graph.records import DEPENDS_ON, OWNED_BY, STRUCTURE, FactRecord
from watchkeep.notes.candidates import Candidate as Reported

_WORTH: dict[Section, float] = {"facts": 1.0, "changes": 1.0, "conflicts": 1.2, "observations": 0.55}
# Lineage and ownership are everywhere, so they fade fast with distance. Imported values are many, and seldom matter.
_LINEAGE, _IMPORTED_VALUE, _DISPUTED = 0.7, 0.6, 0.4
# An anchor's own facts count for more, as do a deal and a record that a conversation has put in doubt.
_OWN, _DEAL, _CONTRADICTED = 1.15, 1.3, 1.4
# What else is known of an owner, and what a table used to say, matter little.
_SHARED, _OLD_CELLS = 0.35, 0.6
# More facts of one predicate than this do not share their subject's line.
_MOST_IN_LINE = 3


def gather_facts(view: View, around: Neighbourhood, wording: Wording, into: Gathered) -> None:
    rivals = {position: one for one in around.reports if not one.confirmed for position in one.contradicts}
    scores = _scores(view, around, wording, rivals)
    load = FactLines(view, around, wording, rivals).entries
    into.candidates += [Candidate(score, group.section, group.sort, group, load) for group, score in scores.items()]
    into.entries += [pile_entry(around, wording, pile) for pile in around.piles]
    for hub in around.hubs:
        into.unread["facts"] += hub.left_out
        text = f"{wording.name(hub.entity)} has {hub.described}; only the most critical are shown."
        into.entries.append(Entry("caveats", 0.8 * around.weight([hub.entity]), text, entities=(hub.entity,)))


def _scores(
    view: View, around: Neighbourhood, wording: Wording, rivals: Mapping[int, Reported]
) -> dict[FactGroup, float]:
    displaced, conflicts, doubters = _contests(view, around)
    skipped = displaced | {claim.position for claim in doubters} | _reported(view, around)
    claims = [c for c in around.claims if c.position not in skipped and (c.covers(view.at) or c.status == "confirmed")]
    view.names.fetch(entity for claim in claims for entity in (claim.subject, claim.object) if entity)
    asked = {name: 1 + wording.overlap(name) for name in {claim.predicate for claim in claims}}
    anchors = {entity for entity, place in around.places.items() if place.hops == 0}
    slots = Counter((claim.subject, claim.predicate) for claim in claims)
    scores: dict[FactGroup, float] = {}
    lines: defaultdict[tuple[Section, int], dict[Claim, float]] = defaultdict(dict)
    for claim in claims:
        covers, own = claim.covers(view.at), claim.subject in anchors
        section = "conflicts" if claim.position in conflicts else _section(view, claim, around.gone)
        holder = _holder(view, around, claim, slots[claim.subject, claim.predicate])
        if holder and not around.technical and section in ("facts", "changes"):
            worth = _record_worth(view, around, claim, holder) * (_CONTRADICTED if claim.position in rivals else 1)
        else:
            worth = _worth(claim, around.claims[claim], covers)
        score = _WORTH[section] * worth * asked[claim.predicate] * (_OWN if own else 1)
        if holder and section in ("facts", "changes"):
            lines[section, around.stands_for.get(holder, holder)][claim] = score
        else:
            # The anchors' own facts do not compete with the same relation further out.
            sort = f"own {claim.predicate}" if own and section != "conflicts" else claim.predicate
            group = FactGroup(section, sort, claim.subject, conflicts.get(claim.position, (claim,)))
            scores[group] = max(score, scores.get(group, 0.0))
    for (section, holder), cells in lines.items():
        beside = tuple((cell.position, claim) for claim, cell in doubters.items() if cell in cells)
        scores[FactGroup(section, type_of(view, holder), holder, tuple(sorted(cells)), beside)] = max(cells.values())
    return scores


def _holder(view: View, around: Neighbourhood, claim: Claim, alike: int) -> int | None:
    """The entity in whose line a fact stands, unless it has a line of its own."""
    if claim.object is None:
        return claim.subject if alike <= _MOST_IN_LINE else None
    if claim.predicate in STRUCTURE and (around.technical or claim.predicate != OWNED_BY):
        return None
    if type_of(view, claim.subject) in TECHNICAL_TYPES:
        return None
    if claim.subject in around.gone:
        return claim.subject
    return claim.subject if alike <= _MOST_IN_LINE else claim.object


def _reported(view: View, around: Neighbourhood) -> set[int]:
    """The unconfirmed facts that were taken from a message. The message says it better, with its speaker."""
    observed = [claim.position for claim in around.claims if claim.status == "observed"]
    if not around.of_business or not observed:
        return set()
    return {core.position for core in view.cores(observed).values() if isinstance(core, FactRecord) and core.passage}


def _contests(view: View, around: Neighbourhood) -> tuple[set[int], dict[int, tuple[Claim, ...]], dict[Claim, Claim]]:
    """The facts that an exception displaces for now; those in conflict, each with all its rivals; and the observed
    ones that claim the place of a confirmed value, each with that value."""
    current = [claim for claim in around.claims if claim.covers(view.at)]
    singles = maybe_single(view, {claim.predicate for claim in current})
    current = [claim for claim in current if claim.predicate in singles]
    slots = Counter(
        (around.stands_for.get(claim.subject), claim.predicate) for claim in around.read if claim.covers(view.at)
    )
    # Where the walk read all of a subject's facts and found just one, there is nothing to work out.
    current = [claim for claim in current if slots[around.stands_for.get(claim.subject), claim.predicate] != 1]
    if not current:
        return set(), {}, {}
    held = holding(view, subjects={claim.subject for claim in current}, predicates=singles, observed=True)
    disagreeing = [claim for claim in held if claim.conflict and claim.trusted]
    same = view.linked_sets(claim.subject for claim in disagreeing)
    rivals: defaultdict[object, list[Claim]] = defaultdict(list)
    for claim in disagreeing:
        rivals[same[claim.subject], claim.predicate].append(claim)
    displaced = {claim.position for claim in current} - {claim.position for claim in held}
    conflicts = {claim.position: tuple(claims) for claims in rivals.values() for claim in claims}
    settled = [claim for claim in current if claim.position not in displaced and claim.position not in conflicts]
    return displaced, conflicts, _doubters(settled, _reported(view, around))


def _doubters(claims: Iterable[Claim], reported: set[int]) -> dict[Claim, Claim]:
    values = [claim for claim in claims if claim.object is None and claim.position not in reported]
    confirmed = {(claim.subject, claim.predicate): claim for claim in values if claim.status == "confirmed"}
    observed = [claim for claim in values if claim.status == "observed"]
    return {claim: confirmed[slot] for claim in observed if (slot := (claim.subject, claim.predicate)) in confirmed}


def _section(view: View, claim: Claim, gone: Mapping[int, int]) -> Section:
    if claim.status != "confirmed":
        return "conflicts" if claim.status == "disputed" else "observations"
    held_by_a_leaver = claim.object in gone and type_of(view, claim.subject) in ACCOUNT_TYPES | DEAL_TYPES
    return "facts" if claim.covers(view.at) and claim.subject not in gone and not held_by_a_leaver else "changes"


def _record_worth(view: View, around: Neighbourhood, claim: Claim, holder: int) -> float:
    """A business record is worth its place in the walk, where an open one weighs more than a closed one."""
    weight = max(around.weight([holder]), around.claims[claim])
    if claim.origin is not None and holder in around.shared:
        return weight * _SHARED
    if claim.origin is not None and claim.object is None and not claim.covers(view.at) and not claim.exception:
        return weight * _OLD_CELLS
    return weight * (_DEAL if type_of(view, holder) in DEAL_TYPES or claim.predicate == LEFT else 1)


def _worth(claim: Claim, weight: float, covers: bool) -> float:
    if covers and claim.predicate in (DEPENDS_ON, OWNED_BY):
        weight *= weight * (_LINEAGE if claim.predicate == DEPENDS_ON else 1.0)
    elif claim.object is None and claim.origin is not None and not claim.exception:
        weight *= _IMPORTED_VALUE
    return weight * _DISPUTED if claim.status == "disputed" else weight
