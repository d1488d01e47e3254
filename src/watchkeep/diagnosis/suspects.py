"""Where to look first: each entity upstream of a symptom, ranked by how well a fault there would explain the rest.

`diagnose`, `watch.investigate` and the message to an owner all take their order from here.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from math import exp, exp2, expm1, log, log1p, prod
from statistics import geometric_mean
from typing import NamedTuple

import numpy as np

from watchkeep.core import limits
from watchkeep.core.ids import record_id
from watchkeep.core.text import clip, inline, plural
from watchkeep.core.time import DAY, show_duration
from watchkeep.core.view import View
from watchkeep.diagnosis import tuning
from watchkeep.diagnosis.cases import Kind, Live
from watchkeep.diagnosis.questions import Clue, Question, Surroundings, dependencies, entity_numbers
from watchkeep.diagnosis.results import Suspect
from watchkeep.diagnosis.terms import key_words
from watchkeep.diagnosis.trail import Edges, Trail, follow, paths_from
from watchkeep.diagnosis.unusual import Lines, quote
from watchkeep.feeds.changes import Change, read_changes
from watchkeep.feeds.checks import latest_checks
from watchkeep.graph.walk import walk

HEALTHY = (1 - tuning.SHOWS) / (1 - tuning.SHOWS_ANYWAY)
"""How much less likely a monitor is to look well where the fault has reached."""
_HARMLESS_CHANGES = frozenset({"owner", "incident"})
_SUREST = 200
"""Log-odds beyond this would overflow."""
MOST_SUSPECTS = 5
MOST_REASONS = 3


class Suspicion(NamedTuple):
    """One entity's share of the suspicion, and why."""

    entity: str
    share: float
    path: list[str]
    """From the nearest symptom upstream to it. Empty when the graph does not connect them."""
    clues: list[Clue]
    """What points at it, the weightiest first."""
    healthy: bool
    watched_below: int
    troubled_below: int

    @property
    def reasons(self) -> list[str]:
        """Its clues, then what is known of its own health and of that of its consumers."""
        reasons = [clue.reason for clue in self.clues]
        if self.healthy:
            reasons.append("its own checks and series look normal")
        elif all(clue.kind != "trouble" for clue in self.clues):
            unseen = "nothing has checked it lately, so a fault here would not show"
            reasons.append("it shows the symptom" if len(self.path) == 1 else unseen)
        if self.watched_below:
            watched = plural(self.watched_below, "watched entity", "watched entities")
            reasons.append(f"of {watched} downstream, {self.troubled_below} in trouble")
        return reasons


def rank_entities(view: View, question: Question, live: Live, around: Surroundings) -> list[Suspicion]:
    """Every entity that could hold the fault, the likeliest first."""
    starts = list(dict.fromkeys([*around.anchors, *entity_numbers(view, question.victims).values()]))
    above = walk(view, starts, "upstream", hops=tuning.HOPS)
    upstream = [*starts, *above.steps]
    below = walk(view, upstream, "downstream", hops=tuning.HOPS)
    if limits.WALK_ENTITIES in (len(above.steps), len(below.steps)):
        view.degrade(f"suspects were sought among the nearest {limits.WALK_ENTITIES} entities")
    view.names.fetch(below.stands_for)
    ids = {entity: view.names.text(same) for entity, same in below.stands_for.items()} | around.stands_for
    onset = around.onset if question.midpoint is None else question.midpoint

    depends_on = dependencies(view, ids)
    watched = list(question.watched(ids, onset)) if question.watched else []
    noticed = {clue.entity for clue in watched if clue.kind == "trouble"}
    clues = [
        *watched,
        *_of_signals(live, follow(live, question.signals, depends_on)),
        *_of_lines(live.lines),
        *(clue for clue in _of_checks(view, ids, onset) if clue.entity not in noticed),
        *_of_changes(view, {n: ids[n] for n in above.stands_for if n in ids}, onset, live.text, question.applies),
    ]
    # Signals with no `about` say what was observed, and not where the symptom shows.
    named = [ids[entity] for entity in starts]
    showing = list(dict.fromkeys([*live.about, *named])) if live.about or not question.signals else []
    return _rank(showing, [ids[entity] for entity in upstream], live.surroundings, depends_on, clues)


def _rank(
    showing: Sequence[str], upstream: Sequence[str], observed: set[str], depends_on: Edges, clues: Iterable[Clue]
) -> list[Suspicion]:
    """`showing` are the entities with the symptom, `upstream` what they rest on, and `observed` those with signals."""
    own: defaultdict[str, list[Clue]] = defaultdict(list)
    for clue in sorted(clues, key=lambda clue: (clue.kind != "trouble", -clue.strength)):
        own[clue.entity].append(clue)
    ratios = {entity: ratio for entity, found in own.items() if (ratio := _ratio(found))}
    ratios |= {entity: _ailing(1) for entity in showing if not _noticed(own[entity])}
    assumed = _assumed_edges(showing, observed, depends_on)
    consumers, paths, reached = _reversed(assumed), paths_from(showing, depends_on), paths_from(showing, assumed)

    weights = {}
    for entity in dict.fromkeys([*showing, *upstream, *sorted(observed)]):
        place = tuning.HOP ** (len(reached[entity]) - 1) if entity in reached else tuning.UNCONNECTED
        change = max((clue.strength for clue in own[entity] if clue.kind == "change"), default=0)
        odds = sum(log1p(clue.strength) for clue in own[entity] if clue.kind == "odds")
        weights[entity] = log(place) + log1p(change) + odds + _evidence(entity, consumers, ratios)
    ranked = sorted(weights, key=lambda entity: -weights[entity])
    shares = {entity: exp(weights[entity] - weights[ranked[0]]) for entity in ranked}
    total, known = sum(shares.values()), _reversed(depends_on)

    def suspicion(entity: str) -> Suspicion:
        below = [ratios[other] for other in _upstream_first(entity, known)[1:] if other in ratios]
        return Suspicion(
            entity,
            round(shares[entity] / total, 4),
            paths.get(entity, []),
            [clue for clue in own[entity] if clue.reason],
            healthy=ratios.get(entity) == HEALTHY,
            watched_below=len(below),
            troubled_below=sum(ratio >= 1 for ratio in below),
        )

    return [suspicion(entity) for entity in ranked]


def suspects(ranked: Sequence[Suspicion]) -> list[Suspect]:
    """The first few that something points at. The likeliest of all is always among them, if there are any."""
    if not any(one.clues for one in ranked):
        return []
    pointed_at = [ranked[0], *(one for one in ranked[1:] if one.clues)]
    return [
        Suspect(entity=one.entity, score=one.share, reasons=_cited_reasons(one)[:MOST_REASONS], path=one.path)
        for one in pointed_at[:MOST_SUSPECTS]
    ]


def _cited_reasons(suspicion: Suspicion) -> list[str]:
    cited = [clue.reason + "".join(f" [{record_id(one)}]" for one in clue.records) for clue in suspicion.clues]
    return cited or suspicion.reasons[::-1]


def _ratio(clues: Sequence[Clue]) -> float | None:
    """How much likelier an entity's state is if the fault has reached it. None when nothing watches it."""
    if troubles := [clue.strength for clue in clues if clue.kind == "trouble"]:
        # Each further clue counts for less: five percentiles of one latency are not five faults.
        return _ailing(1 - prod(1 - strength / (place + 1) ** 2 for place, strength in enumerate(troubles)))
    return HEALTHY if any(clue.kind == "healthy" for clue in clues) else None


def _noticed(clues: Sequence[Clue]) -> bool:
    """A record says when and how badly it is in trouble, so the caller's word for it is not needed."""
    return any(clue.kind == "trouble" and clue.records for clue in clues)


def _assumed_edges(showing: Sequence[str], observed: set[str], depends_on: Edges) -> Edges:
    """Where the graph knows of nothing upstream, the symptom may depend on whatever else was observed."""
    if any(depends_on.get(entity) for entity in showing):
        return depends_on
    others = [other for other in sorted(observed) if paths_from([other], depends_on).keys().isdisjoint(showing)]
    return {**depends_on, **dict.fromkeys(showing, others)}


def _reversed(edges: Edges) -> Edges:
    reverse = defaultdict(list)
    for near, further in edges.items():
        for far in dict.fromkeys(further):
            reverse[far].append(near)
    return reverse


# How a fault spreads


def _ailing(strength: float) -> float:
    """How much likelier a symptom of this strength, from 0 to 1, is where the fault has reached."""
    return 1 + (tuning.SHOWS / tuning.SHOWS_ANYWAY - 1) * strength**2


def _evidence(source: str, consumers: Mapping[str, Sequence[str]], ratios: Mapping[str, float]) -> float:
    """The evidence for a fault at `source`, against none. `ratios` has HEALTHY or `_ailing` for what is watched.

    It follows the fault down, and what each monitor says revises how likely the fault is to have come that far.
    """
    spared: defaultdict[str, float] = defaultdict(lambda: 1.0, {source: 0.0})
    evidence = 0.0
    for node in _upstream_first(source, consumers):
        reached = 1 - spared[node]
        if ratio := ratios.get(node):
            likelihood = reached * ratio + (1 - reached)
            evidence += log(likelihood)
            reached *= ratio / likelihood
        for consumer in consumers.get(node, ()):
            spared[consumer] *= 1 - tuning.CROSSES * reached
    return evidence


def _upstream_first(source: str, consumers: Mapping[str, Sequence[str]]) -> list[str]:
    """The source and all below it, in a topological order that puts up with cycles."""
    finished, seen = [], {source}
    stack = [(source, iter(consumers.get(source, ())))]
    while stack:
        node, rest = stack[-1]
        if (following := next((consumer for consumer in rest if consumer not in seen), None)) is None:
            finished.append(node)
            stack.pop()
        else:
            seen.add(following)
            stack.append((following, iter(consumers.get(following, ()))))
    return finished[::-1]


# Clues


def fading(apart: int) -> float:
    """How much something counts when it began so long before or after the fault."""
    return exp2(-abs(apart) / tuning.HALF_LIFE)


def _of_signals(live: Live, trail: Trail | None) -> Iterator[Clue]:
    prints = live.fingerprint
    moves: dict[str, float] = {}
    for index in dict.fromkeys([*(trail.columns if trail else ()), *np.flatnonzero(prints.deviates).tolist()]):
        (entity, metric), change = prints.names[index], abs(float(prints.entries["change"][index]))
        if entity not in live.about:
            moves[entity] = moves.get(entity, 1) + change
        # A trail says more than all the other windows do, so beside one they are only cited.
        yield Clue(entity, "trouble", 0 if trail else 1 - exp(-change), f"{inline(metric)} is {prints.show(index)}")
    if trail:
        scale = min(1, _SUREST / max(trail.accounts_for.values()))
        yield from (Clue(entity, "odds", expm1(scale * size)) for entity, size in trail.accounts_for.items())
        return
    yield from _louder(moves)
    windows = np.flatnonzero(prints.entries["kind"] == Kind.WINDOW).tolist()
    yield from (Clue(entity, "healthy") for entity in {prints.names[index][0] for index in windows})


def _louder(sizes: Mapping[str, float]) -> list[Clue]:
    """The entity that shows more than the others is the likelier source."""
    usual = geometric_mean(sizes.values() or [1])
    return [Clue(entity, "odds", (size / usual) ** tuning.MOVEMENT_POWER - 1) for entity, size in sizes.items()]


def _of_lines(lines: Lines) -> Iterator[Clue]:
    loudest = max(lines.loudness.values(), default=0)
    for entity, loudness in lines.loudness.items():
        quotes = [(mark.weight, quote(mark)) for mark in lines.telling(entity)[:MOST_REASONS]]
        named = [(other, mark) for other, mark in lines.mentions(entity) if mark.weight > tuning.FAINT_LINE]
        quotes += [(mark.weight / 2, f"{other} names it: {quote(mark)}") for other, mark in named[:1]]
        strength = (1 - exp(-loudness)) * (loudness / loudest) ** tuning.MOVEMENT_POWER
        for place, (_, reason) in enumerate(sorted(quotes, key=lambda pair: -pair[0])):
            yield Clue(entity, "trouble", 0 if place else strength, reason)
    yield from _louder({entity: 1 + lines.loudness.get(entity, 0) for entity in {*lines.looks, *lines.loudness}})
    yield from (Clue(entity, "healthy") for entity in lines.looks if lines.normal_known)


def _of_checks(view: View, ids: Mapping[int, str], onset: int) -> Iterator[Clue]:
    for check in latest_checks(view, ids):
        if strength := tuning.CHECK_STRENGTHS.get(check.status):
            reason, fresh = f"{inline(check.name)}: {check.status}", fading(min(check.time - onset, 0))
            yield Clue(ids[check.entity], "trouble", strength * fresh, reason, (check.record.position,))
        elif check.status == "pass" and check.time >= onset - DAY:
            yield Clue(ids[check.entity], "healthy")


def _of_changes(
    view: View, ids: Mapping[int, str], onset: int, symptom: str, applies: Callable[[Change], bool]
) -> Iterator[Clue]:
    said = set(key_words(symptom))
    until = view.shifted(at=min(view.at, onset + tuning.HALF_LIFE))
    changes = read_changes(until, ids, since=onset - tuning.OLDEST_CHANGE)
    revised = {one.entity for one in changes if one.time <= onset and one.details.get("revision") not in (None, 1)}
    for change in changes:
        # A workload's creation says nothing once another revision has replaced it.
        if change.entity in revised and change.details.get("revision") == 1:
            continue
        age, is_schema = onset - change.time, change.kind == "schema"
        # A change of schema is dated when it was seen, which for dbt's catalog is after the run that it broke.
        strength = tuning.CHANGE_ODDS * (fading(age) if age >= 0 or is_schema else exp2(age / tuning.LATE_HALF_LIFE))
        if is_schema and not said.isdisjoint(key_words(change.summary or "")):
            strength *= tuning.NAMED_IN_ERROR
        if (
            strength >= tuning.CHANGE_ODDS * fading(tuning.OLDEST_CHANGE)
            and change.kind not in _HARMLESS_CHANGES
            and applies(change)
        ):
            yield Clue(ids[change.entity], "change", strength, _change_in_words(change, age), (change.record.position,))


def _change_in_words(change: Change, age: int) -> str:
    when = f"{show_duration(age)} before it began" if age >= 0 else f"seen {show_duration(age)} after it began"
    when = when if age else "just as it began"
    what = f": {clip(inline(change.summary), 120)}" if change.summary else ""
    return f"{inline(change.kind)} {when}{what}"
