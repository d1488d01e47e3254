"""Where to look first: each entity upstream of a notice, ranked by how well a fault there would explain the rest."""

import math
from collections import defaultdict
from collections.abc import Iterator
from statistics import median_high
from typing import NamedTuple

from watchkeep.feeds.changes import read_changes
from watchkeep.feeds.checks import latest_checks
from watchkeep.feeds.samples import list_series, sample_blocks
from watchkeep.graph.claims import owners
from watchkeep.model.ids import record_id
from watchkeep.model.results import Answer, Model
from watchkeep.model.text import clip, inline, plural
from watchkeep.model.time import DAY, HOUR, show_duration
from watchkeep.store.view import View
from watchkeep.watch.incidents import incidents_since
from watchkeep.watch.lineage import Distances
from watchkeep.watch.notices import spread
from watchkeep.watch.notices.board import HISTORY, Board, Group
from watchkeep.watch.notices.findings import Finding, current_findings

HOPS = 8

# Each is a factor by which one piece of evidence changes the odds that an entity is the origin.
_FAILED_ITSELF = 3.0
_CHANGE = 12.0
_PAST_CAUSE = 2.0
_HOP = 0.8

_CHANGE_HALF_LIFE = 6 * HOUR


class Lead(Model):
    entity: str
    score: float
    """Its share of the suspicion. This ranks; it is not a calibrated probability."""
    hops: int
    """Upstream from the nearest of the notice's symptoms."""
    why: list[str]
    evidence: list[str]
    owner: str | None


class Investigation(Answer):
    notice: str
    steps: list[Lead]
    left_out: int
    """How many further entities upstream were less likely."""


class Clue(NamedTuple):
    weight: float
    """The logarithm of the factor by which it changes the odds."""
    why: str
    evidence: tuple[int, ...] = ()


def investigate(board: Board, group: Group, limit: int) -> Investigation:
    view, lineage = board.view, board.lineage
    candidates = lineage.around([one for finding in group.members for one in finding.record.about], "upstream", HOPS)
    clues: defaultdict[int, list[Clue]] = defaultdict(list)
    for node, clue in (*_symptoms(board, group, candidates), *_history(board, group, candidates)):
        clues[node].append(clue)
    weights = {
        node: hops * math.log(_HOP) + sum(clue.weight for clue in clues[node]) for node, hops in candidates.items()
    }
    ranked = sorted(weights, key=lambda node: -weights[node])
    shares = {node: math.exp(weight - weights[ranked[0]]) for node, weight in weights.items()}
    total, owned = sum(shares.values()), owners(view, ranked[:limit])
    steps = [
        Lead(
            entity=view.names.text(node),
            score=round(shares[node] / total, 4),
            hops=candidates[node],
            why=[clue.why for clue in sorted(clues[node], key=lambda clue: not clue.evidence) if clue.why],
            evidence=[record_id(position) for clue in clues[node] for position in clue.evidence],
            owner=view.names.text(owned[node]) if node in owned else None,
        )
        for node in ranked[:limit]
    ]
    return Investigation(notice=group.origin.record.id, steps=steps, left_out=len(ranked) - len(steps))


def _onset(group: Group) -> int:
    """The median, since the earliest symptom may have joined the group by coincidence."""
    return median_high(finding.symptom.since for finding in group.members)


def _symptoms(board: Board, group: Group, candidates: Distances) -> Iterator[tuple[int, Clue]]:
    """A fault shows on its entity and downstream of it, wherever anything is watched."""
    view, lineage, onset = board.view, board.lineage, _onset(group)
    below = lineage.reach(candidates, "downstream", HOPS)
    ailing: dict[int, Finding] = {}
    nodes = {node for reached in below.values() for node in reached}
    findings = current_findings(view, about=lineage.ids(nodes))
    concurrent = [one for one in findings if one.warned and abs(one.symptom.since - onset) <= DAY]
    for finding in (*group.members, *concurrent):
        if finding.symptom.entity and finding.symptom.kind != "precursor":
            ailing.setdefault(lineage.node(finding.symptom.entity), finding)
    troubled = {lineage.node(entity) for finding in findings if (entity := finding.symptom.entity)}
    healthy = _watched(view, lineage.ids(nodes), onset)
    healthy = {lineage.node(entity) for entity in healthy} - troubled
    consumers = lineage.consumers(nodes)
    ratios = dict.fromkeys(healthy, spread.HEALTHY)
    ratios |= {node: spread.ailing(finding.symptom.since - onset) for node, finding in ailing.items()}
    for node, reached in below.items():
        weight = spread.log_odds(node, consumers, ratios)
        if own := ailing.get(node):
            failed = math.log(_FAILED_ITSELF) if own.symptom.kind == "error" else 0
            yield node, Clue(failed, own.symptom.text, (own.position,))
        elif node in healthy:
            yield node, Clue(0, "its own checks and series look normal")
        else:
            yield node, Clue(0, "nothing has checked it lately, so a fault here would not show")
        states = [other in ailing for other in reached if other != node and other in ratios]
        why = f"of {plural(len(states), 'watched entity', 'watched entities')} downstream, {sum(states)} in trouble"
        yield node, Clue(weight, why if states else "")


def _watched(view: View, entities: set[int], onset: int) -> set[int]:
    """Those that have reported lately. Silence from the others says nothing."""
    checked = {one.entity for one in latest_checks(view, entities) if one.status == "pass" and one.time >= onset - DAY}
    return checked | {
        series.entity
        for series in list_series(view, entities)
        if series.last >= onset - DAY and sample_blocks(view, [series.entity], series.metric, since=onset - DAY)
    }


def _history(board: Board, group: Group, candidates: Distances) -> Iterator[tuple[int, Clue]]:
    view, lineage, onset = board.view, board.lineage, _onset(group)
    entities = lineage.ids(candidates)
    changes = read_changes(view.shifted(at=min(view.at, onset)), entities, since=onset - 2 * DAY)
    for node, change in {lineage.node(change.entity): change for change in changes}.items():
        age = onset - change.time
        what = f": {clip(inline(change.summary), 120)}" if change.summary else ""
        why = f"{inline(change.kind)} {show_duration(age)} before it began{what}"
        yield node, Clue(math.log1p(_CHANGE * 0.5 ** (age / _CHANGE_HALF_LIFE)), why, (change.record.position,))
    caused: defaultdict[int, list[int]] = defaultdict(list)
    for incident in incidents_since(view, view.at - HISTORY, about=view.linked(group.entities)):
        for cause in entities.intersection(incident.causes):
            caused[lineage.node(cause)].append(incident.record.position)
    for node, positions in caused.items():
        why = f"it caused {plural(len(positions), 'earlier incident')} here"
        yield node, Clue(math.log1p(_PAST_CAUSE * len(positions)), why, tuple(positions[-3:]))
