"""The walk from a task's anchors. Importance spreads along a profile's routes, thinning with distance and fan-out."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from heapq import nlargest
from itertools import islice
from typing import NamedTuple

from watchkeep.briefs.boundary import STAFFING, Boundary, type_of
from watchkeep.briefs.piles import Pile, Ranked, sort_out
from watchkeep.briefs.profiles import GENERAL, TECHNICAL_TYPES, Profile, ProfileRoute
from watchkeep.briefs.queries import edges_to_live, given_names, last_criticalities, most_critical
from watchkeep.briefs.salience import asked_for
from watchkeep.briefs.stages import Trait
from watchkeep.core import limits
from watchkeep.core.records import Record
from watchkeep.core.text import plural
from watchkeep.core.time import DAY
from watchkeep.core.view import View
from watchkeep.graph.claims import HUB_FACTS, Claim, around, at_positions, holding, holding_among, joining
from watchkeep.graph.people import departed
from watchkeep.graph.queries import End
from watchkeep.graph.records import CONSUMES_API, DEPENDS_ON, OWNED_BY, PROVIDES_API, STRUCTURE
from watchkeep.graph.walk import Direction, through_apis
from watchkeep.notes.candidates import Candidate as Reported
from watchkeep.notes.candidates import candidates_about

# One entity passes importance to at most this many neighbours by one predicate.
_FAN_OUT = 50
_HUB_EDGES_SHOWN = 8
"""The other neighbours that a hub leads to bring their memories, but no facts."""
# The share of the entities that the walk may open which one hop can take.
_HOP_SHARE = 2 / 3
_ENDED_EDGE, _OBSERVED_EDGE, _USUAL_CRITICALITY = 0.8, 0.8, 0.5
# The weight of the customer to which an anchor belongs.
_OWN_CUSTOMER = 0.85
_NEAR_END: dict[Direction, End] = {"upstream": "subject", "downstream": "object"}


class Place(NamedTuple):
    """How an entity stands to the anchors."""

    weight: float
    hops: int
    side: Direction | None = None
    """Set when it was reached along lineage."""


class Hub(NamedTuple):
    entity: int
    side: Direction
    predicate: str
    edges: int
    cut: bool
    """It has more edges than were read."""
    left_out: int
    """How many of its edges get no line."""

    @property
    def described(self) -> str:
        return "more than " * self.cut + plural(self.edges, f"{self.side} {self.predicate} edge")


@dataclass
class Neighbourhood:
    anchors: list[int]
    since: int
    """Where "recent" begins."""
    boundary: Boundary | None = None
    asked: Collection[str] = ()
    """The stems of the task's words that say what it is after."""
    technical: bool = True
    """The brief is about systems or data, not about customers or people."""
    places: dict[int, Place] = field(default_factory=dict)
    """Every entity reached, the anchors and linked ids included."""
    stands_for: dict[int, int] = field(default_factory=dict)
    """For each of them, the one id that represents its linked set."""
    claims: dict[Claim, float] = field(default_factory=dict)
    """The facts met that hold or recently held, each with its importance."""
    read: list[Claim] = field(default_factory=list)
    """All the facts of the entities that the walk opened, whether or not a route follows them."""
    hubs: list[Hub] = field(default_factory=list)
    piles: list[Pile] = field(default_factory=list)
    shared: set[int] = field(default_factory=set)
    """Those that also serve other customers, such as an owner or a channel."""
    gone: dict[int, int] = field(default_factory=dict)
    """When each person left who has."""
    reports: list[Reported] = field(default_factory=list)
    """What conversations say has changed."""

    @property
    def of_business(self) -> bool:
        """The brief is about a customer, a deal or the like, whose context lies in conversations."""
        return not self.technical and not (self.boundary and self.boundary.users)

    def admitted(self, records: Iterable[Record]) -> list[Record]:
        """Without those of another customer or another user."""
        return self.boundary.admitted(records, self.places, self.shared) if self.boundary else list(records)

    def own_parts(self, records: Iterable[Record]) -> dict[int, str]:
        return self.boundary.own_parts(records, self.places) if self.boundary else {}

    def nearest(self, entities: Iterable[int]) -> int | None:
        """The most important of these that was reached."""
        reached = [entity for entity in entities if entity in self.places]
        return max(reached, key=lambda entity: self.places[entity].weight, default=None)

    def weight(self, entities: Iterable[int]) -> float:
        return max((self.places[entity].weight for entity in entities if entity in self.places), default=0.0)


class _Arrival(NamedTuple):
    """A route reaches an entity, by an edge unless it is an anchor."""

    entity: int
    weight: float
    route: ProfileRoute
    side: Direction | None = None
    edge: Claim | None = None
    edge_weight: float = 0.0
    """A fact is nearer than the entity that it leads to, and its having ended makes it no less worth telling."""

    def scaled(self, factor: float) -> "_Arrival":
        weight, edge_weight = min(0.95, self.weight * factor), min(1.0, self.edge_weight * factor)
        return _Arrival(self.entity, weight, self.route, self.side, self.edge, edge_weight)


_Edges = defaultdict[tuple[int, Direction], dict[str, list[Claim]]]


def explore(view: View, anchors: Sequence[int], profile: Profile, task: str, effort: int) -> Neighbourhood:
    """The facts of at most `effort` entities are read. The others that are reached still bring their memories."""
    return _Walk(view, anchors, profile, task, effort).run()


class _Walk:
    def __init__(self, view: View, anchors: Sequence[int], profile: Profile, task: str, effort: int) -> None:
        self._effort = effort + len(anchors)
        self._view = view
        self._profile = profile
        self._boundary = Boundary(view, anchors)
        technical = not anchors or any(type_of(view, anchor) in TECHNICAL_TYPES for anchor in anchors)
        since = view.now - profile.recent_days * DAY
        names = [] if technical else [*map(view.names.text, anchors), *given_names(view, anchors).values()]
        asked = () if technical else asked_for(task, names)
        self._found = Neighbourhood(list(anchors), since, self._boundary, asked, technical)
        self._followed: dict[tuple[int, Direction, str], list[Claim]] = {}
        """For each hub, the edges that were followed."""
        self._ranked: dict[tuple[int, Direction, str], list[tuple[Claim, Ranked]]] = {}
        self._passed_over: set[int] = set()
        """Business records that were piled up or cut, which no other way is to bring back."""
        self._edges: _Edges = defaultdict(dict)
        self._linked: dict[int, frozenset[int]] = {}
        self._cut: defaultdict[tuple[int, Direction, str], set[int]] = defaultdict(set)
        """For each thing with more facts than were read, those of its ids that have."""
        self._opened: set[int] = set()
        self._travelled: set[tuple[int, int]] = set()
        self._implied: set[Claim] = set()
        """Dependencies of an API's consumer on its provider, which no one fact states."""

    def run(self) -> Neighbourhood:
        arrivals = [_Arrival(anchor, 1.0, route) for anchor in self._found.anchors for route in self._profile.routes]
        if self._profile.name in ("account", GENERAL):
            owners = sorted(self._boundary.customers.difference(self._view.linked(self._found.anchors)))
            arrivals += [_Arrival(firm, _OWN_CUSTOMER, route) for firm in owners for route in self._profile.routes]
        hops = 0
        while arrivals:
            arrivals = self._open(self._arrive(arrivals, hops), hops)
            onward = [step for arrival in arrivals if hops < arrival.route.hops for step in self._steps(arrival)]
            arrivals, hops = self._weigh(self._within_boundary(onward, hops)), hops + 1
        self._spell_out_implied()
        self._found.gone = departed(self._view, self._found.places)
        self._found.reports = self._reports() if self._found.of_business else []
        return self._found

    def _reports(self) -> list[Reported]:
        """Without those whose words, or whose message, concern another customer."""
        found = self._found
        reports = candidates_about(self._view, self._opened)
        admitted = {message.position: message for message in found.admitted(one.message for one in reports)}
        own = found.own_parts(admitted.values())
        return [
            one
            for one in reports
            if one.message.position in admitted
            and one.quote in " ".join(own.get(one.message.position, one.quote).split())
        ]

    def _within_boundary(self, arrivals: list[_Arrival], hops: int) -> list[_Arrival]:
        """Without other customers, their things and other users. An anchor's own tie to one is still worth a line."""
        boundary, found = self._boundary, self._found
        if not (boundary.customers or boundary.users):
            return arrivals
        self._view.names.fetch(arrival.entity for arrival in arrivals)
        beyond = {one.entity for one in arrivals if hops and one.entity not in found.places}
        staff = {one.entity for one in arrivals if one.edge and STAFFING.search(one.edge.predicate)}
        outside = boundary.outsiders(
            beyond - {one.entity for one in arrivals if one.side == "upstream"}.intersection(staff)
        )
        kept = []
        for arrival in arrivals:
            if not boundary.is_other(arrival.entity) and arrival.entity not in outside:
                kept.append(arrival)
            elif not hops and arrival.edge and arrival.edge_weight:
                self._meet(arrival.edge, arrival.edge_weight)
        if boundary.customers:
            upstream = {one.entity for one in kept if one.side == "upstream" and one.entity not in found.places}
            found.shared |= upstream if hops else upstream & staff
        return kept

    def _arrive(self, arrivals: list[_Arrival], hops: int) -> list[_Arrival]:
        """Note the entities reached, heaviest first, and keep those that are new to their route."""
        found, linked, fresh = self._found, self._linked, []
        linked |= self._view.linked_sets({arrival.entity for arrival in arrivals} - linked.keys())
        for arrival in arrivals:
            if arrival.entity not in found.places:
                if len(found.places) >= limits.WALK_ENTITIES:
                    self._view.degrade(f"the walk was cut at {limits.WALK_ENTITIES} entities")
                    continue
                found.stands_for |= dict.fromkeys(linked[arrival.entity], arrival.entity)
            entity = found.stands_for[arrival.entity]
            weight, distance, side = found.places.get(entity, (0.0, hops, None))
            if distance and side is None and arrival.route.predicates == [DEPENDS_ON]:
                distance, side = hops, arrival.side
            found.places |= dict.fromkeys(linked[arrival.entity], Place(max(weight, arrival.weight), distance, side))
            if arrival.edge and arrival.edge_weight:
                self._meet(arrival.edge, arrival.edge_weight)
            if (entity, id(arrival.route)) not in self._travelled and entity not in self._passed_over:
                self._travelled.add((entity, id(arrival.route)))
                fresh.append(arrival if arrival.entity == entity else arrival._replace(entity=entity))
        return fresh

    def _open(self, arrivals: list[_Arrival], hops: int) -> list[_Arrival]:
        """Read the facts around the heaviest arrivals, and return the arrivals that can go on."""
        new = [entity for entity in dict.fromkeys(arrival.entity for arrival in arrivals) if entity not in self._opened]
        room = min(int(_HOP_SHARE * self._effort), self._effort - len(self._opened)) if hops else len(new)
        self._opened.update(new := new[: max(room, 0)])
        going_on = [arrival for arrival in arrivals if arrival.entity in self._opened]
        if any(hops < arrival.route.hops for arrival in arrivals if arrival.entity not in self._opened):
            self._view.degrade("the neighbourhood is large, so the walk went on from its most important entities only")
        if new:
            self._found.read += (own := self._read("upstream", new, None))
            shown = {arrival.entity for arrival in going_on if arrival.edge is None or arrival.edge_weight}
            for claim in own:
                is_owner_or_value = claim.object is None or claim.predicate == OWNED_BY
                if is_owner_or_value and self._found.stands_for[claim.subject] in shown:
                    self._meet(claim, self._found.weight([claim.subject]))
        inward = [
            arrival for arrival in going_on if hops < arrival.route.hops and arrival.route.direction != "upstream"
        ]
        if inward:
            routes = [arrival.route for arrival in inward]
            named = {name for route in routes for name in route.predicates}
            every = not all(route.predicates for route in routes)
            self._read("downstream", [arrival.entity for arrival in inward], None if every else named)
        return going_on

    def _read(self, side: Direction, entities: list[int], predicates: set[str] | None) -> list[Claim]:
        view, found = self._view, self._found
        same = {other: self._linked[entity] for entity in entities for other in self._linked[entity]}
        claims, cut = around(view, _NEAR_END[side], same, predicates, self._is_recent)
        grouped: defaultdict[tuple[int, str], list[Claim]] = defaultdict(list)
        implied = self._through_apis(side, claims, same) if predicates is None or DEPENDS_ON in predicates else []
        for claim in claims + implied:
            if claim.object:
                near = claim.subject if side == "upstream" else claim.object
                grouped[found.stands_for[near], claim.predicate].append(claim)
        for (entity, predicate), edges in grouped.items():
            self._edges[entity, side][predicate] = edges
        for entity, predicate in cut:
            self._cut[found.stands_for[entity], side, predicate].add(entity)
            if side == "upstream":
                name = view.names.text(entity)
                view.degrade(f"{name} has more than {HUB_FACTS:,} {predicate} facts; the walk read the latest")
        return claims

    def _through_apis(self, side: Direction, read: list[Claim], entities: Iterable[int]) -> list[Claim]:
        """The dependencies that lead from these entities to the other end of an API."""
        if side == "upstream":
            users = {claim.subject for claim in read if claim.predicate == CONSUMES_API}
        else:
            users = {claim.subject for claim in self._found.read if claim.predicate == PROVIDES_API} & {*entities}
        edges = through_apis(self._view, users, upstream=side == "upstream", observed=True) if users else []
        implied = [edge._replace(predicate=DEPENDS_ON) for edge in edges]
        self._implied.update(implied)
        return implied

    def _spell_out_implied(self) -> None:
        """Replace each such dependency that was followed by the two facts behind it, since a line cites a record."""
        view, claims = self._view, self._found.claims
        if not (followed := {edge: claims.pop(edge) for edge in list(claims) if edge in self._implied}):
            return
        consuming = {claim.position: claim for claim in at_positions(view, {edge.position for edge in followed})}
        providers = {edge.object for edge in followed if edge.object}
        providing = holding(view, subjects=providers, predicates=[PROVIDES_API], observed=True)
        same = view.linked_sets(claim.object for claim in providing if claim.object)
        for edge, weight in followed.items():
            self._meet(use := consuming[edge.position], weight)
            for claim in providing:
                if claim.subject == edge.object and use.object in same.get(claim.object or 0, ()):
                    self._meet(claim, weight)

    def _is_recent(self, claim: Claim) -> bool:
        return claim.start <= self._view.at and (claim.end is None or claim.end > max(claim.start, self._found.since))

    def _steps(self, arrival: _Arrival) -> Iterable[_Arrival]:
        if arrival.edge and self._is_shared(arrival.entity):
            return
        for side in _NEAR_END:
            if arrival.route.direction in (side, "both"):
                for predicate, edges in self._edges[arrival.entity, side].items():
                    if arrival.route.follows(predicate) and not self._leads_to_strangers(arrival, side, predicate):
                        yield from self._spread(arrival, side, edges)

    def _is_shared(self, entity: int) -> bool:
        if not self._boundary.customers or type_of(self._view, entity) in TECHNICAL_TYPES:
            return False
        ends = [_far_end(e, side) for side in _NEAR_END for edges in self._edges[entity, side].values() for e in edges]
        self._view.names.fetch(ends)
        if self._found.places[entity].hops and any(map(self._boundary.is_other, ends)):
            self._found.shared.add(entity)
        return entity in self._found.shared

    def _leads_to_strangers(self, arrival: _Arrival, side: Direction, predicate: str) -> bool:
        """Whether turning back here would reach unrelated things.

        From an account's contract, it finds the account's own tickets. From its manager, it finds other accounts.
        """
        if arrival.edge is None or side == arrival.side:
            return False
        sharing = self._edges[arrival.entity, side].get(arrival.edge.predicate, ())
        is_shared = side == "downstream" and len({claim.subject for claim in sharing}) > 1
        if side == "upstream" and predicate == arrival.edge.predicate:
            # Where a person works now is worth a line, but the walk does not go there.
            for claim in sharing[:_FAN_OUT]:
                if not self._boundary.is_other(_far_end(claim, side)):
                    self._meet(claim, arrival.weight * arrival.route.weight)
        return is_shared or predicate == arrival.edge.predicate

    def _spread(self, arrival: _Arrival, side: Direction, edges: list[Claim]) -> Iterable[_Arrival]:
        for edge, part, shown in self._shares(arrival.entity, side, edges):
            weight = arrival.weight * arrival.route.weight * part
            share = _ENDED_EDGE ** (not edge.covers(self._view.at)) * _OBSERVED_EDGE ** (edge.status != "confirmed")
            edge_weight = shown * weight / arrival.route.weight**0.5
            yield _Arrival(_far_end(edge, side), weight * share, arrival.route, side, edge, edge_weight)

    def _shares(self, entity: int, side: Direction, edges: list[Claim]) -> Iterator[tuple[Claim, float, bool]]:
        """The edges to follow, each with its share of the weight and whether it may get a line."""
        view = self._view
        if edges[0].predicate not in STRUCTURE and not self._found.technical:
            view.names.fetch(ends := [_far_end(edge, side) for edge in edges])
            if not any(type_of(view, end) in TECHNICAL_TYPES for end in ends):
                yield from ((edge, one.share, not one.piled) for edge, one in self._best_records(entity, side, edges))
                return
        is_hub, share = len(edges) > _FAN_OUT, 1 / max(1, len(edges) / 4) ** 0.3
        for rank, edge in enumerate(self._best_of_hub(entity, side, edges) if is_hub else edges):
            yield edge, share, not is_hub or rank < _HUB_EDGES_SHOWN

    def _best_records(self, entity: int, side: Direction, edges: list[Claim]) -> list[tuple[Claim, Ranked]]:
        view, predicate = self._view, edges[0].predicate
        if (slot := (entity, side, predicate)) in self._ranked:
            return self._ranked[slot]
        count, cut = len(edges), self._cut[slot]
        edges = sorted({*edges, *(edge for own in cut for edge in self._older_but_live(own, side, predicate))})
        edges = [edge for edge in edges if _far_end(edge, side) not in self._passed_over]
        view.names.fetch(_far_end(edge, side) for edge in edges)
        ties: defaultdict[int, list[Claim]] = defaultdict(list)
        for edge in sorted(edges, key=lambda edge: edge.covers(view.at)):
            ties[_far_end(edge, side)].append(edge)
        # A record that was reached by a nearer way has its place already.
        known = [Ranked(far, 1.0) for far in ties if far in self._found.places]
        new = {far: own[-1] for far, own in ties.items() if far not in self._found.places}
        ranked, piles = sort_out(view, entity, new, self._found.asked, cut=bool(cut)) if new else ([], [])
        self._found.piles += piles
        self._passed_over.update(one.entity for place, one in enumerate(ranked) if one.piled or place >= _FAN_OUT)
        if (left_out := sum(not one.piled for one in ranked[_FAN_OUT:])) or cut:
            self._note_hub(Hub(entity, side, predicate, count, bool(cut), left_out))
        self._ranked[slot] = [(edge, one) for one in known + ranked[:_FAN_OUT] for edge in ties[one.entity]]
        return self._ranked[slot]

    def _older_but_live(self, hub: int, side: Direction, predicate: str) -> Iterator[Claim]:
        """Of a hub that was not read whole, the latest edges to open deals, key people and other open records."""
        for trait in (Trait.OPEN_DEAL, Trait.KEY, Trait.OPEN, Trait.PERSON):
            found = edges_to_live(self._view, _NEAR_END[side], hub, predicate, trait)
            edges: list[Claim] = []
            while len(edges) < _FAN_OUT and (page := list(islice(found, _FAN_OUT))):
                edges += holding_among(self._view, at_positions(self._view, page))
            yield from nlargest(_FAN_OUT, edges)

    def _note_hub(self, hub: Hub) -> None:
        self._found.hubs.append(hub)
        self._view.degrade(f"{self._view.names.text(hub.entity)} has {hub.described}; the walk followed {_FAN_OUT}")

    def _best_of_hub(self, entity: int, side: Direction, edges: list[Claim]) -> list[Claim]:
        view, predicate = self._view, edges[0].predicate
        cut = self._cut[slot := (entity, side, predicate)]
        if slot not in self._followed:
            self._note_hub(Hub(entity, side, predicate, len(edges), bool(cut), len(edges) - _HUB_EDGES_SHOWN))
            for own in cut:
                # Its older edges are not read, but for those that join it to what is critical.
                others = islice(most_critical(view, _USUAL_CRITICALITY), HUB_FACTS)
                older = filter(self._is_recent, joining(view, _NEAR_END[side], own, predicate, others))
                edges = list({*edges, *older})
            critical = last_criticalities(view, (_far_end(edge, side) for edge in edges))

            def merit(edge: Claim) -> tuple[bool, float, int]:
                return edge.covers(view.at), critical.get(_far_end(edge, side), _USUAL_CRITICALITY), edge.position

            self._followed[slot] = nlargest(_FAN_OUT, edges, key=merit)
        return self._followed[slot]

    def _weigh(self, arrivals: list[_Arrival]) -> list[_Arrival]:
        """Heaviest first, where a critical entity counts for more than its peers."""
        critical = last_criticalities(self._view, (arrival.entity for arrival in arrivals)) if arrivals else {}
        weighed = [
            arrival.scaled(0.85 + 0.3 * critical[arrival.entity]) if arrival.entity in critical else arrival
            for arrival in arrivals
        ]
        return sorted(weighed, key=lambda arrival: -arrival.weight)

    def _meet(self, claim: Claim, weight: float) -> None:
        self._found.claims[claim] = max(weight, self._found.claims.get(claim, 0.0))


def _far_end(edge: Claim, side: Direction) -> int:
    return edge.object if side == "upstream" and edge.object else edge.subject
