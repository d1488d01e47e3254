"""dbt's artifacts: the manifest, run results, freshness and the catalog."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from watchkeep.connectors.dbt import manifest
from watchkeep.core.errors import InvalidInput
from watchkeep.core.time import show_duration
from watchkeep.feeds.records import CheckStatus
from watchkeep.importers.documents import Document, OptionalTime, Shape, Time, each, shaped
from watchkeep.importers.items import FRESHNESS_KEY, Check, Entity, Item, Origin, Samples, Skip, Tally, Unreported, slug
from watchkeep.importers.source import BuildFolder, Format, Source
from watchkeep.importers.values import finite

_SCHEMA = re.compile(r"/([a-z-]+)/v\d+\.json$")
_UNIQUE_ID = r'"unique_id": *"([^"\n]+)"'
_RUN_STATUS: dict[str, CheckStatus] = {
    "success": "pass", "pass": "pass", "no-op": "pass", "reused": "pass", "warn": "warn", "fail": "fail",
    "partial success": "fail", "error": "error", "runtime error": "error", "skipped": "skipped",
}  # fmt: skip
# A freshness "error" means that the check ran and the source is stale.
_FRESHNESS_STATUS: dict[str, CheckStatus] = _RUN_STATUS | {"error": "fail"}
# These commands report success for models that they never ran.
_BUILDS_NOTHING = ("compile", "generate", "docs", "parse", "show", "list", "ls", "clone")
# These flags build and test a few rows or none.
_TRIAL_FLAGS = ("empty", "sample")
_DEVELOPMENT = frozenset({"dev", "development", "local", "sandbox", "ci", "pr"})
_NOT_RUN = ("reused", "no-op")


class _Metadata(manifest.Metadata):
    generated_at: Time


class _Results(Shape):
    metadata: _Metadata
    results: list[Any]
    args: dict[str, Any] = {}

    @property
    def run(self) -> str:
        return self.metadata.invocation_id or str(self.metadata.generated_at)


class _Timing(Shape):
    completed_at: OptionalTime = None


class _Result(Shape):
    unique_id: str
    status: str
    timing: list[_Timing] = []
    message: str = ""
    error: str = ""
    execution_time: Any = None
    adapter_response: dict[str, Any] = {}
    max_loaded_at: OptionalTime = None
    snapshotted_at: OptionalTime = None
    criteria: dict[str, Any] = {}

    def status_in(self, statuses: dict[str, CheckStatus]) -> CheckStatus:
        if (status := statuses.get(self.status.strip().lower())) is None:
            raise InvalidInput(f"{self.unique_id:.200} has the unknown status {self.status!r:.40}")
        return status


class _CatalogColumn(Shape):
    type: str = ""


class _Stat(Shape):
    value: Any = None


class _CatalogTable(Shape):
    columns: dict[str, _CatalogColumn] = {}
    stats: dict[str, _Stat] = {}


class _Catalog(Shape):
    metadata: _Metadata
    nodes: dict[str, _CatalogTable] = {}
    sources: dict[str, _CatalogTable] = {}


def _artifact(source: Source) -> str | None:
    metadata = source.first.get("metadata")
    match = _SCHEMA.search(str(metadata.get("dbt_schema_version"))) if isinstance(metadata, dict) else None
    return match[1] if match else None


def _parse(source: Source) -> Iterator[Item]:
    parsers = {
        "manifest": manifest.parse_manifest,
        "run-results": _runs,
        "sources": _freshness,
        "freshness": _freshness,
        "catalog": _catalog,
    }
    if (parser := parsers.get(_artifact(source) or "")) is None:
        raise InvalidInput(
            "metadata.dbt_schema_version names none of dbt's manifest, run results, sources, freshness or catalog"
        )
    if sum(1 for _ in source.documents()) > 1:
        raise InvalidInput("a dbt artifact is one JSON object, and this file holds more")
    return parser(source)


def _results(source: Source) -> tuple[_Results, Origin, list[Document], Tally]:
    artifact = shaped(_Results, source.first)
    lines = source.lines_of(_UNIQUE_ID)
    results = [result if isinstance(result, dict) else {} for result in artifact.results]
    ids = [str(result.get("unique_id")) for result in results]
    origin = Origin(manifest.project_name(artifact.metadata, ids), artifact.metadata.generated_at)
    documents = [Document(result, lines.get(key, 1)) for key, result in zip(ids, results, strict=True)]
    return artifact, origin, documents, Tally(Counter(f"{result.get('status')!s:.20}" for result in results))


def _is_development(source: Source, origin: Origin) -> bool:
    """Whether it was given an origin such as dev or pr-12. The target is no guide, as dev is dbt's default."""
    words = set(re.findall("[a-z]+", slug(source.options.origin or ""))) - set(slug(origin.name or "").split("_"))
    return bool(words & _DEVELOPMENT) and not words & {"prod", "production"}


def _not_production() -> Skip:
    return Skip("its origin marks a development run, which says nothing of production", invalid=False, line=1)


def _runs(source: Source) -> Iterator[Item]:
    artifact, origin, documents, tally = _results(source)
    yield origin
    if (command := artifact.args.get("which")) in _BUILDS_NOTHING:
        yield Skip(f"`dbt {command}` ran nothing, so its results say nothing of the models", invalid=False, line=1)
    elif flag := next((flag for flag in _TRIAL_FLAGS if artifact.args.get(flag)), None):
        yield Skip(f"a run with --{flag} says nothing of the real data", invalid=False, line=1)
    elif _is_development(source, origin):
        yield _not_production()
    else:
        yield from each(documents, lambda result: _run(shaped(_Result, result), artifact))
    yield tally


def _run(result: _Result, artifact: _Results) -> Iterator[Item]:
    key, status = result.unique_id, result.status_in(_RUN_STATUS)
    at = max(filter(None, (step.completed_at for step in result.timing)), default=artifact.metadata.generated_at)
    message = result.message if status != "pass" else None
    reused = result.status.strip().lower() in _NOT_RUN
    name, identifier, project = manifest.check_name(key), manifest.test_identifier(key), manifest.project_of(key)
    if manifest.node_type(key) in manifest.TEST_TYPES:
        yield Check(identifier, name, "test", status, at, artifact.run, message, project, identifier, reused)
    elif manifest.node_type(key) == manifest.HOOK_TYPE:
        yield Check(project, name, "run", status, at, artifact.run, message, key=identifier)
    elif manifest.node_type(key) in manifest.ENTITY_TYPES:
        entity = manifest.entity_id(key)
        yield Check(entity, "run", "run", status, at, artifact.run, message, reused=reused)
        if status == "pass" and not reused:
            if seconds := finite(result.execution_time):
                yield Samples(entity, "run_seconds", [(at, seconds)])
            if (rows := finite(result.adapter_response.get("rows_affected"))) is not None and rows >= 0:
                yield Samples(entity, "rows_affected", [(at, rows)])
    else:
        yield Skip(
            f"{key or 'a result with no unique_id'} is neither a table nor a test ({result.status})", invalid=False
        )


def _freshness(source: Source) -> Iterator[Item]:
    artifact, origin, documents, tally = _results(source)
    yield origin
    if _is_development(source, origin):
        yield _not_production()
    else:
        yield from each(documents, lambda result: _age(shaped(_Result, result), artifact))
        yield Unreported(artifact.metadata.generated_at, artifact.run, line=1)
    yield tally


def _age(result: _Result, artifact: _Results) -> Iterator[Item]:
    key, status = result.unique_id, result.status_in(_FRESHNESS_STATUS)
    entity = manifest.entity_id(key if manifest.node_type(key) in manifest.ENTITY_TYPES else f"source.{key}")
    at = result.snapshotted_at or artifact.metadata.generated_at
    if status == "error":
        message = result.error or "the freshness query failed"
    elif result.max_loaded_at is None:
        message = "the table is empty"
    else:
        message = f"last loaded {show_duration(at - result.max_loaded_at)} before the check"
        limit = result.criteria.get("warn_after" if status == "warn" else "error_after")
        if status != "pass" and isinstance(limit, dict):
            message += f"; the limit is {limit.get('count')} {limit.get('period')}{'s' * (limit.get('count') != 1)}"
    yield Check(entity, "freshness", "freshness", status, at, artifact.run, message, key=FRESHNESS_KEY)


def _catalog(source: Source) -> Iterator[Item]:
    catalog = shaped(_Catalog, source.first)
    tables, at = catalog.nodes | catalog.sources, catalog.metadata.generated_at
    lines = source.lines_of(_UNIQUE_ID)
    yield (origin := Origin(manifest.project_name(catalog.metadata, tables), at))
    if _is_development(source, origin):
        yield _not_production()
        return
    for key, table in tables.items():
        if manifest.node_type(key) not in manifest.ENTITY_TYPES:
            continue
        entity, line = manifest.entity_id(key), lines.get(key, 1)
        columns = {name.casefold(): column.type.casefold() for name, column in table.columns.items()}
        yield Entity(entity, attributes={"warehouse_columns": columns}, at=at, line=line)
        for stat in ("row_count", "num_rows", "rows"):
            if stat in table.stats and (rows := finite(table.stats[stat].value)) is not None:
                yield Samples(entity, "row_count", [(at, rows)], line=line)
    yield Tally({"tables": len(tables)})


_TARGET = BuildFolder(
    ("manifest.json", "catalog.json", "sources.json", "freshness.json", "run_results.json"),
    frozenset({"compiled", "run", "partial_parse.msgpack"}),
)
FORMATS = [
    Format(
        "dbt",
        lambda source: _artifact(source) is not None,
        _parse,
        "feed",
        holds="model, source or result",
        build_folder=_TARGET,
    )
]
