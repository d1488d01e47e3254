"""How well a fault in one place would account for what is, and is not, wrong downstream of it."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence

CROSSES = 0.7
"""The chance that a fault passes to a direct consumer."""
SHOWS = 0.85
"""The chance that a monitor shows a fault that has reached it."""
UNRELATED = 0.05
"""The chance that a monitor shows something else."""
HEALTHY = (1 - SHOWS) / (1 - UNRELATED)


def ailing(strength: float) -> float:
    """How much likelier a symptom of this strength, from 0 to 1, is where the fault has reached."""
    return 1 + (SHOWS / UNRELATED - 1) * strength**2


def log_odds(origin: str, consumers: Mapping[str, Sequence[str]], ratios: Mapping[str, float]) -> float:
    """The evidence for a fault at `origin`, against none. `ratios` has HEALTHY or `ailing` for what is watched.

    It follows the fault down, and what each monitor says revises how likely the fault is to have come that far.
    """
    spared: defaultdict[str, float] = defaultdict(lambda: 1.0, {origin: 0.0})
    evidence = 0.0
    for node in upstream_first(origin, consumers):
        reached = 1 - spared[node]
        if ratio := ratios.get(node):
            likelihood = reached * ratio + (1 - reached)
            evidence += math.log(likelihood)
            reached *= ratio / likelihood
        for consumer in consumers.get(node, ()):
            spared[consumer] *= 1 - CROSSES * reached
    return evidence


def upstream_first(origin: str, consumers: Mapping[str, Sequence[str]]) -> list[str]:
    """The origin and all below it, in a topological order that puts up with cycles."""
    finished, seen = [], {origin}
    stack = [(origin, iter(consumers.get(origin, ())))]
    while stack:
        node, rest = stack[-1]
        if (following := next((consumer for consumer in rest if consumer not in seen), None)) is None:
            finished.append(node)
            stack.pop()
        else:
            seen.add(following)
            stack.append((following, iter(consumers.get(following, ()))))
    return finished[::-1]
