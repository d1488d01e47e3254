"""Following the symptom's own metric through the graph, to the entity that accounts for most of its movement.

This is the traversal of Hardt et al.'s PetShop benchmark: one metric, and an unbroken chain of entities on which it is
off. A chain here also needs the same direction, and moves that are large enough to have caused the next.
"""

from collections.abc import Iterable, Mapping, Sequence
from math import log1p
from typing import NamedTuple

import numpy as np

from watchkeep.diagnosis import tuning
from watchkeep.diagnosis.cases import Kind, Live, RawSignals
from watchkeep.diagnosis.discriminators import metric_words
from watchkeep.diagnosis.terms import key_words

Edges = Mapping[str, Sequence[str]]


class Trail(NamedTuple):
    columns: list[int]
    """The live signals that lie on it."""
    accounts_for: dict[str, float]
    """By entity: how much of the movement a fault there would explain."""


def follow(live: Live, given: RawSignals, depends_on: Edges) -> Trail | None:
    """None if the symptom has no metric, or that leads nowhere."""
    if not depends_on or not (metric := _metric(live)):
        return None
    prints = live.fingerprint
    columns = {entity: column for column, (entity, name) in enumerate(prints.names) if name == metric}
    own = sum(float(prints.surprise[columns[entity]]) for entity in live.about if entity in columns)
    # A database may have no such metric, and show its trouble in another.
    deviating = {prints.names[column][0] for column in np.flatnonzero(prints.deviates).tolist()}
    otherwise = sorted(entity for entity in deviating - columns.keys() if metric not in given.get(entity, ()))
    trails = [_in_direction(live, depends_on, columns, otherwise, sign) for sign in (1, -1) if sign * own >= 0]
    return max(filter(None, trails), key=lambda trail: max(trail.accounts_for.values()), default=None)


def paths_from(starts: Iterable[str], edges: Edges) -> dict[str, list[str]]:
    """A shortest way to each entity that can be reached from these."""
    paths = {start: [start] for start in starts}
    queue = list(paths)
    for entity in queue:
        for further in edges.get(entity, ()):
            if further not in paths:
                paths[further] = [*paths[entity], further]
                queue.append(further)
    return paths


def _metric(live: Live) -> str | None:
    """The one that the symptom names most fully or else, of those on its entities, the one that is furthest off."""
    prints, said = live.fingerprint, set(key_words(live.text))
    windows = np.flatnonzero(prints.entries["kind"] == Kind.WINDOW).tolist()
    named = {
        metric: len(said.intersection(key_words(metric))) / len(key_words(metric))
        for metric in {prints.names[column][1] for column in windows}
        if not said.isdisjoint(metric_words(metric))
    }
    options = [
        (named.get(metric, 0), abs(float(prints.surprise[column])) * (entity in live.about), metric)
        for column in windows
        for entity, metric in [prints.names[column]]
        if metric in named or (entity in live.about and prints.deviates[column])
    ]
    return max(options)[-1] if options else None


def _in_direction(
    live: Live, depends_on: Edges, columns: Mapping[str, int], otherwise: Sequence[str], sign: int
) -> Trail | None:
    prints = live.fingerprint
    surprise = {entity: sign * float(prints.surprise[column]) for entity, column in columns.items()}
    moves = np.abs(prints.entries["level"] - prints.entries["before"])
    off = {entity: log1p(size) for entity, size in surprise.items() if size > tuning.DEVIATING_Z}
    off |= dict.fromkeys(otherwise, log1p(tuning.DEVIATING_Z))

    def explains(upstream: str, entity: str) -> bool:
        measured = upstream in columns and entity in columns
        return not measured or moves[columns[upstream]] >= tuning.PASSED_ON * moves[columns[entity]]

    sizes = dict.fromkeys(live.about, 1.0) | off
    edges = {one: [up for up in depends_on.get(one, ()) if up in off and explains(up, one)] for one in sizes}
    reached = paths_from(live.about or [entity for entity in edges if edges[entity]], edges)
    if reached.keys() <= set(live.about):
        return None
    accounts_for = dict.fromkeys(reached, 0.0)
    for entity, size in sizes.items():
        for upstream in paths_from([entity], edges).keys() & reached.keys():
            accounts_for[upstream] += size
    return Trail([columns[entity] for entity in reached if entity in columns and entity in off], accounts_for)
