"""The order among a customer's many records: open before closed, recent before old, and the alike in one pile."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from typing import NamedTuple

from watchkeep.briefs.boundary import type_of
from watchkeep.briefs.queries import Life, given_names, last_criticalities, lives_of
from watchkeep.core.view import View
from watchkeep.core.words import STOP_WORDS, stems
from watchkeep.graph.claims import Claim
from watchkeep.graph.people import DEAL_TYPES

_CLOSED, _CLOSED_DEAL, _CLOSED_BUT_ASKED, _KEY, _PILED = 0.45, 0.6, 0.9, 1.15, 0.25
# The nth record of a type passes on n to the power of minus this, so that each type comes before more of one.
_THINNING = 0.25
_FEWEST_CLOSED, _FEWEST_OPEN, _OPEN_KEPT, _ASKED_KEPT = 4, 10, 2, 3
_SAMPLES = 3


class Ranked(NamedTuple):
    entity: int
    share: float
    """Of the weight that comes to it."""
    piled: bool = False


class Pile(NamedTuple):
    """Records of one type that share a line."""

    hub: int
    type: str
    state: str
    """"closed", "open", or nothing where they have no status."""
    size: int
    days: tuple[int, ...]
    """The first and the last of their dates, if they have any."""
    samples: list[tuple[int, int, Claim]]
    """For the largest groups of alike records: how many, the latest of them, and its edge."""
    cut: bool


def sort_out(
    view: View, hub: int, edges: Mapping[int, Claim], asked: Collection[str], *, cut: bool
) -> tuple[list[Ranked], list[Pile]]:
    """The records at the far ends of these edges, best first, and their piles. `asked` is the stems of the task."""
    lives, critical = lives_of(view, edges), last_criticalities(view, edges)
    names = given_names(view, edges) if len(edges) >= _FEWEST_CLOSED else {}
    words = {e: [stem for stem in stems(names.get(e, "")) if stem.isalpha() and stem not in STOP_WORDS] for e in edges}
    kinds: defaultdict[tuple[str, bool], list[int]] = defaultdict(list)
    for entity in edges:
        kinds[type_of(view, entity), lives[entity].closed].append(entity)

    def matches(entity: int) -> int:
        return sum(word in asked for word in words[entity])

    def merit(entity: int) -> tuple[float, ...]:
        edge, life = edges[entity], lives[entity]
        return edge.covers(view.at), matches(entity), critical.get(entity, 0.5), life.key, life.day, edge.position

    ranked: list[Ranked] = []
    piles: list[Pile] = []
    for (kind, closed), members in kinds.items():
        members.sort(key=merit, reverse=True)
        wanted = [entity for entity in members[:_ASKED_KEPT] if matches(entity)]
        # Last year's deal is no routine, however like this year's it is called.
        groups = [] if kind in DEAL_TYPES else _alike([e for e in members if edges[e].covers(view.at)], words, closed)
        piled = {entity for group in groups for entity in group[0 if closed else _OPEN_KEPT :]}.difference(wanted)
        for place, entity in enumerate([entity for entity in members if entity not in piled], start=1):
            share = _CLOSED_BUT_ASKED if entity in wanted else _CLOSED_DEAL if kind in DEAL_TYPES else _CLOSED
            share = (share if closed else 1.0) * (_KEY if lives[entity].key else 1.0)
            ranked.append(Ranked(entity, share / place**_THINNING))
        ranked += [Ranked(entity, _PILED, piled=True) for entity in members if entity in piled]
        if groups:
            samples = [(len(group), group[0], edges[group[0]]) for group in groups[:_SAMPLES]]
            piles.append(_pile(hub, kind, [lives[entity] for entity in members], samples, cut))
    return sorted(ranked, key=lambda one: (one.piled, -one.share)), piles


def _alike(members: list[int], words: Mapping[int, list[str]], closed: bool) -> list[list[int]]:
    """The large groups, largest first. Closed records need only share a word; others must differ in numbers alone."""
    counts = Counter(word for entity in members for word in set(words[entity]))
    # A word that nearly all of them have, such as the customer's name, is a last resort.
    usual = {word: count if count < len(members) else 1.5 for word, count in counts.items()}
    groups: defaultdict[str, list[int]] = defaultdict(list)
    for entity in members:
        shared = [word for word in words[entity] if counts[word] >= _FEWEST_CLOSED]
        key = max(sorted(shared), key=usual.__getitem__) if closed and shared else " ".join(words[entity])
        if key or closed:
            groups[key].append(entity)
    fewest = _FEWEST_CLOSED if closed else _FEWEST_OPEN
    return sorted((group for group in groups.values() if len(group) >= fewest), key=len, reverse=True)


def _pile(hub: int, kind: str, lives: list[Life], samples: list[tuple[int, int, Claim]], cut: bool) -> Pile:
    state = "closed" if lives[0].closed else "open" if all(life.open for life in lives) else ""
    days = sorted(life.day for life in lives if life.day)
    return Pile(hub, kind, state, len(lives), tuple(dict.fromkeys(days[:1] + days[-1:])), samples, cut)
