"""OpenLineage run, job and dataset events."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal

from pydantic import Field

from watchkeep.core.errors import InvalidInput
from watchkeep.core.text import clip
from watchkeep.feeds.checks import Measure, Progress
from watchkeep.feeds.records import CheckStatus
from watchkeep.graph.column_lineage import Reads
from watchkeep.importers.documents import CamelShape, Time, each, shaped
from watchkeep.importers.items import Check, ColumnLineage, Entity, Fact, Item, JobRun, Origin, Samples, Tally, present
from watchkeep.importers.source import Format, Source
from watchkeep.importers.values import finite

_OUTCOMES: dict[str, Literal["pass", "warn", "error"]] = {"COMPLETE": "pass", "FAIL": "error", "ABORT": "warn"}
_MESSAGE_CHARACTERS = 4_000
_OWNER_TYPES = {"user": "person", "person": "person", "team": "team", "group": "team", "application": "service"}


class _Named(CamelShape):
    namespace: str = Field(min_length=1)
    name: str = Field(min_length=1)

    @property
    def path(self) -> str:
        return f"{self.namespace.removesuffix('/')}/{self.name}"


class _Field(CamelShape):
    name: str = ""
    type: str = ""
    fields: list["_Field"] = []


class _Assertion(CamelShape):
    assertion: str
    success: bool
    name: str = ""
    column: str = ""
    severity: str = ""


class _InputField(_Named):
    field: str = ""


class _ColumnLineage(CamelShape):
    input_fields: list[_InputField] = []


class _Facet(CamelShape):
    """The fields of every facet that is read. No two of them give one field different types."""

    deleted: bool = Field(default=False, alias="_deleted")
    description: str = ""
    message: str = ""
    owners: list[_Field] = []
    identifiers: list[_Named] = []
    assertions: list[_Assertion] = []
    fields: list[_Field] | dict[str, _ColumnLineage] = []
    dataset: list[_InputField] = []
    """The columns that bear on the whole of a dataset, as a filter's do."""
    tags: list[dict[str, Any]] = []
    job: _Named | None = None
    row_count: Any = None
    bytes: Any = None
    size: Any = None


class _Faceted(CamelShape):
    facets: dict[str, Any] = {}
    input_facets: dict[str, Any] = {}
    output_facets: dict[str, Any] = {}

    def read_facets(self) -> dict[str, _Facet]:
        facets = self.facets | self.input_facets | self.output_facets
        return {name: shaped(_Facet, facets[name]) for name in _READ if facets.get(name)}


_READ = (
    "schema", "ownership", "symlinks", "documentation", "tags", "columnLineage", "parent", "errorMessage",
    "dataQualityAssertions", "dataQualityMetrics", "outputStatistics",
)  # fmt: skip


class _Node(_Named, _Faceted):
    pass


class _RunRef(_Faceted):
    run_id: str


class _Event(CamelShape):
    event_time: Time
    event_type: str = ""
    run: _RunRef | None = None
    job: _Node | None = None
    dataset: _Node | None = None
    inputs: list[_Node] = []
    outputs: list[_Node] = []


@dataclass
class _Run:
    """The events of one run, merged. A job or dataset event is a run of its own with no id."""

    id: str | None
    job: str | None
    line: int
    first: int
    last: int
    progress: Progress = field(default_factory=Progress)
    names: dict[str, _Named] = field(default_factory=dict)
    facets: dict[str, dict[str, _Facet]] = field(default_factory=dict)
    edges: dict[tuple[str, str], None] = field(default_factory=dict)

    def facet(self, entity: str, name: str) -> _Facet:
        facet = self.facets[entity].get(name)
        return facet if facet and not facet.deleted else _Facet()

    def merge(self, event: _Event, nodes: list[tuple[str, _Node, dict[str, _Facet]]]) -> None:
        is_latest = event.event_time >= self.last
        self.first, self.last = min(self.first, event.event_time), max(self.last, event.event_time)
        self.progress = self.progress.merged(_progress(event, nodes))
        for entity, node, facets in nodes:
            self.names[entity] = node
            known = self.facets.get(entity, {})
            self.facets[entity] = known | facets if is_latest else facets | known
        if self.job:
            self.edges.update({(self.job, _dataset(node)): None for node in event.inputs})
            self.edges.update({(_dataset(node), self.job): None for node in event.outputs})


def _progress(event: _Event, nodes: list[tuple[str, _Node, dict[str, _Facet]]]) -> Progress:
    kind, at = event.event_type.upper(), event.event_time
    progress = Progress(started=at if kind == "START" else None, under_way=kind in ("START", "RUNNING"))
    if kind in _OUTCOMES:
        progress.ending = at, _OUTCOMES[kind]
    for entity, _, facets in nodes:
        stated = {name: facet for name, facet in facets.items() if not facet.deleted}
        if (error := stated.get("errorMessage")) and error.message:
            progress.message = at, clip(error.message.encode(errors="replace").decode(), _MESSAGE_CHARACTERS)
        measured: dict[str, Any] = {}
        if quality := stated.get("dataQualityMetrics"):
            measured |= {"row_count": quality.row_count, "bytes": quality.bytes}
        if written := stated.get("outputStatistics"):
            measured |= {"rows_written": written.row_count, "bytes_written": written.size}
        for metric, value in measured.items():
            if (number := finite(value)) is not None:
                progress.measures.append(Measure(at, entity, metric, number))
    return progress


def _dataset(node: _Named) -> str:
    return f"dataset:{node.path}"


def _parse(source: Source) -> Iterator[Item]:
    runs: dict[tuple[str | None, str | None], _Run] = {}
    seen: set[bytes] = set()

    def collect(document: Any, line: int) -> list[Item]:
        event = shaped(_Event, document)
        if not event.job and not event.dataset:
            raise InvalidInput("the event names neither a job nor a dataset")
        job = f"job:{event.job.path}" if event.job else None
        datasets = filter(None, (event.dataset, *event.inputs, *event.outputs))
        nodes = [(_dataset(node), node, node.read_facets()) for node in datasets]
        if job and event.job:
            # Both can have tags, and those of the job are the ones that describe it.
            nodes.append((job, event.job, (event.run.read_facets() if event.run else {}) | event.job.read_facets()))
        digest = hashlib.sha256(json.dumps(document, sort_keys=True).encode()).digest()
        if digest not in seen:
            seen.add(digest)
            run_id = event.run.run_id if event.run else None
            fresh = _Run(run_id, job, line, event.event_time, event.event_time)
            runs.setdefault((run_id or digest.hex(), job), fresh).merge(event, nodes)
        return []

    for document in source.documents():
        yield from each([document], partial(collect, line=document.line))
    if runs:
        yield Origin(at=max(run.last for run in runs.values()))
    for run in sorted(runs.values(), key=lambda run: run.last):
        for item in _items(run):
            item.line = run.line
            yield item
    yield Tally({"events": len(seen), "runs": len({run.id for run in runs.values() if run.id})})


def _items(run: _Run) -> Iterator[Item]:
    for entity, node in run.names.items():
        yield _entity(run, entity, node)
        owners = (owner.name.strip() for owner in run.facet(entity, "ownership").owners)
        # Airflow masks a name that happens to equal one of its secrets.
        if owner := next((name for name in owners if name.strip("*")), None):
            prefix, _, name = owner.partition(":")
            team = f"{_OWNER_TYPES[prefix]}:{name}" if prefix in _OWNER_TYPES and name else f"team:{owner}"
            yield Fact(entity, "owned_by", team, valid_from=run.first)
        yield from _assertions(run, entity)
        yield from _column_lineage(entity, run.facet(entity, "columnLineage"), run.last)
    for subject, upstream in run.edges:
        yield Fact(subject, "depends_on", upstream, valid_from=run.first)
    if run.job and run.id:
        yield JobRun(run.job, run.id, run.progress)
    else:
        for at, entity, metric, value in run.progress.measures:
            if metric in ("row_count", "bytes"):
                yield Samples(entity, metric, [(at, value)])


def _entity(run: _Run, entity: str, node: _Named) -> Entity:
    symlinks = run.facet(entity, "symlinks").identifiers
    fields = run.facet(entity, "schema").fields
    parent = run.facet(entity, "parent").job
    attributes = present(
        description=clip(run.facet(entity, "documentation").description.strip(), 1000),
        group=node.namespace,
        labels={str(tag.get("key")): str(tag.get("value")) for tag in run.facet(entity, "tags").tags},
        columns=dict(_columns(fields)) if isinstance(fields, list) else None,
        parent=parent and parent.path,
    )
    identifiers = [_dataset(other) for other in symlinks]
    if entity != run.job:
        identifiers += [f"relation:{named.name.casefold()}" for named in (node, *symlinks)]
    return Entity(entity, node.name, [other.name for other in symlinks], attributes, identifiers, run.last)


def _columns(fields: list[_Field], prefix: str = "") -> Iterator[tuple[str, str]]:
    for column in fields:
        yield prefix + column.name.casefold(), column.type.casefold()
        yield from _columns(column.fields, f"{prefix}{column.name.casefold()}.")


def _column_lineage(entity: str, facet: _Facet, at: int) -> Iterator[ColumnLineage]:
    def read_of(table: str, inputs: list[_InputField]) -> list[str]:
        return sorted({one.field.casefold() for one in inputs if _dataset(one) == table})

    fields = facet.fields if isinstance(facet.fields, dict) else {}
    inputs = {name.casefold(): lineage.input_fields for name, lineage in fields.items()}
    reads = {}
    for table in sorted({_dataset(one) for listed in (facet.dataset, *inputs.values()) for one in listed}):
        feeds = {name: read for name in inputs if (read := read_of(table, inputs[name]))}
        reads[table] = Reads(feeds, read_of(table, facet.dataset))
    if reads:
        version = hashlib.sha256(json.dumps(reads, sort_keys=True).encode()).hexdigest()[:16]
        yield ColumnLineage(entity, list(reads), version, reads.copy, at)


def _assertions(run: _Run, entity: str) -> Iterable[Check]:
    at = run.progress.ending[0] if run.progress.ending else run.last
    checks: dict[str, Check] = {}
    # Of those that nothing tells apart, the worst comes last and stands for all.
    stated = run.facet(entity, "dataQualityAssertions").assertions
    for one in sorted(stated, key=lambda one: (not one.success, one.severity.lower() != "warn")):
        name = one.name or " ".join(filter(None, (one.assertion, one.column)))
        key = f"{name} on {one.column}" if one.name and one.column else name
        failure: CheckStatus = "warn" if one.severity.lower() == "warn" else "fail"
        checks[key] = Check(entity, name, "test", "pass" if one.success else failure, at, run.id or str(at), key=key)
    return checks.values()


def _detect(source: Source) -> bool:
    return len(source.first.keys() & {"eventTime", "producer", "run", "job", "dataset"}) >= 2 and (
        "eventTime" in source.first or "producer" in source.first
    )


FORMATS = [Format("openlineage", _detect, _parse, "feed", holds="job or dataset")]
