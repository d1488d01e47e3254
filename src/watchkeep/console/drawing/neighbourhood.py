"""An entity's neighbourhood in columns, a column to a hop: what it rests on to the left, what rests on it to the right.

A column shows only so many entities, those in trouble and on the way to trouble first, so a hub stays readable.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

WIDTH, HEIGHT = 168, 42
_ACROSS, _DOWN, _MARGIN = WIDTH + 40, HEIGHT + 10, 4
_SEVERITY = {"origin": 2, "victim": 1}


class Step(NamedTuple):
    entity: str
    hops: int
    through: str
    predicate: str


class Node(NamedTuple):
    key: int
    parent: int | None
    entity: str | None
    """None where it stands for the `folded` entities that the column has no room for."""
    predicate: str
    trouble: str | None
    folded: int
    x: int
    y: int


class Edge(NamedTuple):
    key: int
    """That of the node at its outer end."""
    path: str
    troubled: bool


class Neighbourhood(NamedTuple):
    nodes: list[Node]
    edges: list[Edge]
    width: int
    height: int
    box: tuple[int, int] = (WIDTH, HEIGHT)


class _Column(NamedTuple):
    steps: list[Step]
    folded: list[Step]

    @property
    def rows(self) -> int:
        return len(self.steps) + bool(self.folded)


def lay_out(
    centre: str, upstream: Sequence[Step], downstream: Sequence[Step], trouble: Mapping[str, str], most: int
) -> Neighbourhood:
    left, right = _columns(upstream, trouble, most), _columns(downstream, trouble, most)
    rows = max((column.rows for column in left + right), default=1)

    def place(column: int, row: int, of: int) -> tuple[int, int]:
        return _MARGIN + (len(left) + column) * _ACROSS, _MARGIN + (2 * row + rows - of) * _DOWN // 2

    nodes = [Node(0, None, centre, "", trouble.get(centre), 0, *place(0, 0, 1))]
    edges = []
    for sign, columns in ((-1, left), (1, right)):
        inner = {centre: nodes[0]}
        for hops, column in enumerate(columns, 1):
            for row, step in enumerate(column.steps):
                parent, at = inner.get(step.through, nodes[0]), place(sign * hops, row, column.rows)
                node = Node(len(nodes), parent.key, step.entity, step.predicate, trouble.get(step.entity), 0, *at)
                inner[step.entity] = node
                nodes.append(node)
                edges.append(Edge(node.key, _curve(parent, node), bool(parent.trouble and node.trouble)))
            if column.folded:
                worst = "victim" if any(step.entity in trouble for step in column.folded) else None
                at = place(sign * hops, len(column.steps), column.rows)
                nodes.append(Node(len(nodes), None, None, "", worst, len(column.folded), *at))
    width = (len(left) + len(right)) * _ACROSS + WIDTH + 2 * _MARGIN
    return Neighbourhood(nodes, edges, width, (rows - 1) * _DOWN + HEIGHT + 2 * _MARGIN)


def _columns(steps: Sequence[Step], trouble: Mapping[str, str], most: int) -> list[_Column]:
    urgency = {step.entity: _SEVERITY.get(trouble.get(step.entity, ""), 0) for step in steps}
    for step in sorted(steps, key=lambda step: -step.hops):
        urgency[step.through] = max(urgency.get(step.through, 0), urgency[step.entity])
    columns: list[_Column] = []
    for hops in sorted({step.hops for step in steps}):
        own = sorted((step for step in steps if step.hops == hops), key=lambda s: (-urgency[s.entity], s.entity))
        rows = {step.entity: row for row, step in enumerate(columns[-1].steps)} if columns else {}
        shown = [step for step in own if not columns or step.through in rows][:most]
        # In their parents' order, so that no two edges cross.
        shown.sort(key=lambda step: rows.get(step.through, 0))
        kept = set(shown)
        columns.append(_Column(shown, [step for step in own if step not in kept]))
    return columns


def _curve(first: Node, second: Node) -> str:
    left, right = sorted((first, second), key=lambda node: node.x)
    start, end, bend = left.y + HEIGHT // 2, right.y + HEIGHT // 2, (left.x + WIDTH + right.x) // 2
    return f"M{left.x + WIDTH} {start}C{bend} {start} {bend} {end} {right.x} {end}"
