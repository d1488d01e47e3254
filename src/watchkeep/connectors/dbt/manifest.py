"""dbt's manifest.json: a project's nodes, lineage and owners."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

from pydantic import AliasChoices, Field

from watchkeep.connectors.dbt.code import Code, Table
from watchkeep.core.errors import InvalidInput
from watchkeep.core.inputs import listed
from watchkeep.core.text import clip
from watchkeep.importers.documents import OptionalTime, Shape, shaped
from watchkeep.importers.items import (
    ColumnLineage,
    Declared,
    Description,
    Entity,
    Fact,
    Item,
    Origin,
    Skip,
    Tally,
    present,
)
from watchkeep.importers.source import Source

ENTITY_TYPES = ("model", "seed", "snapshot", "source", "exposure", "metric", "function")
TEST_TYPES = ("test", "unit_test")
HOOK_TYPE = "operation"

_NODE_MAPS = ("nodes", "sources", "exposures", "metrics", "semantic_models", "saved_queries", "functions", "unit_tests")
_DESCRIPTION_CHARACTERS = 4_000
_PASSAGE_CHARACTERS = 500
_NODE_KEY = r'"([a-z_]+\.[^"\n]+)": *\{\n'


class Metadata(Shape):
    generated_at: OptionalTime = None
    invocation_id: str = ""
    project_name: str = ""
    project_id: str = ""
    adapter_type: str = ""


class _Owner(Shape):
    name: str = ""
    email: str | list[str] = Field(default_factory=list)


class _Config(Shape):
    materialized: str = ""
    group: str = ""
    meta: dict[str, Any] = Field(default_factory=dict)
    freshness: dict[str, Any] = Field(default_factory=dict)
    loaded_at_field: str = ""


class _DependsOn(Shape):
    nodes: list[str] = Field(default_factory=list)


class _Node(Shape):
    """What is read of every node. Most are tests, of which this is all."""

    # Factories, because pydantic deep-copies a literal default for every node.
    name: str
    depends_on: _DependsOn = Field(default_factory=_DependsOn)
    attached_node: str = ""
    test_metadata: dict[str, Any] = Field(default_factory=dict)


class _Described(_Node):
    version: str = ""
    latest_version: str = ""
    description: str = ""
    database: str = ""
    schema_name: str = Field("", alias="schema")
    alias: str = ""
    identifier: str = ""
    relation_name: str = ""
    source_name: str = ""
    original_file_path: str = ""
    tags: str | list[str] = Field(default_factory=list)
    meta: dict[str, Any] = Field(default_factory=dict)
    source_meta: dict[str, Any] = Field(default_factory=dict)
    group: str = ""
    owner: _Owner | None = None
    config: _Config = Field(default_factory=_Config)
    columns: dict[str, dict[str, Any]] = Field(default_factory=dict)
    checksum: dict[str, Any] = Field(default_factory=dict)
    freshness: dict[str, Any] = Field(default_factory=dict)
    type: str = ""
    maturity: str = ""
    url: str = ""
    loaded_at_field: str = ""
    raw_code: str = Field("", validation_alias=AliasChoices("raw_code", "raw_sql"))
    compiled_code: str = Field("", validation_alias=AliasChoices("compiled_code", "compiled_sql"))

    @property
    def all_meta(self) -> dict[str, Any]:
        return self.source_meta | self.config.meta | self.meta

    @cached_property
    def relation(self) -> str:
        """The table's full name without quotes. An ephemeral model has none."""
        table = self.identifier or self.alias
        if not table or self.config.materialized == "ephemeral":
            return ""
        full = self.relation_name or ".".join(filter(None, (self.database, self.schema_name, table)))
        return re.sub(r'["`\[\]]', "", full)


class _Manifest(Shape):
    metadata: Metadata
    groups: dict[str, _Described] = Field(default_factory=dict)
    group_map: dict[str, list[str]] = Field(default_factory=dict)


def entity_id(unique_id: str) -> str:
    return unique_id.replace(".", ":", 1)


def node_type(unique_id: str) -> str:
    return unique_id.partition(".")[0]


def package_of(unique_id: str) -> str:
    return unique_id.partition(".")[2].partition(".")[0]


def test_identifier(unique_id: str) -> str:
    """Run results name only the test, so the model that it checks answers to this."""
    return f"check:{unique_id}"


def check_name(unique_id: str) -> str:
    """A test's or a hook's name, without the hash that ends a generic test's id."""
    name = re.sub(r"\.[0-9a-f]{10}$", "", unique_id.split(".", 2)[-1])
    return f"hook {name}" if node_type(unique_id) == HOOK_TYPE else name


def project_of(unique_id: str) -> str:
    return f"project:{package_of(unique_id)}"


def project_name(metadata: Metadata, unique_ids: Iterable[str]) -> str | None:
    """Manifests before dbt 1.6 give only the MD5 of the name, and other artifacts nothing at all."""
    packages = Counter(map(package_of, unique_ids))
    hashes = {hashlib.md5(ascii(name)[1:-1].encode(), usedforsecurity=False).hexdigest(): name for name in packages}
    return (
        metadata.project_name
        or hashes.get(metadata.project_id)
        or max(packages, key=packages.__getitem__, default=None)
    )


def parse_manifest(source: Source) -> Iterator[Item]:
    manifest = shaped(_Manifest, source.first)
    nodes = dict(_nodes(source))
    lines = source.lines_of(_NODE_KEY)
    project = project_name(manifest.metadata, nodes)
    yield Origin(project, manifest.metadata.generated_at, "dbt", lasting=["team", "person"])

    group_owners = {group.name: group.owner for group in manifest.groups.values()}
    groups = {member: group for group, members in manifest.group_map.items() for member in members}
    described = {key: node for key, node in nodes.items() if isinstance(node, _Described)}
    built = {node.relation.casefold() for key, node in described.items() if node_type(key) != "source"}
    tests = _tests_by_subject(nodes)
    owners: dict[str, Entity] = {}
    for key, node in nodes.items():
        line = lines.get(key, 1)
        if node_type(key) in ("analysis", "operation"):
            yield Skip(f"{key} builds no table", invalid=False, line=line)
        if not isinstance(node, _Described):
            continue
        group = node.group or node.config.group or groups.get(key, "")
        identifiers = [test_identifier(test) for test in tests.get(key, ())]
        # A source that the project itself builds leaves the table's name to the node that builds it.
        if node.relation and (node_type(key) != "source" or node.relation.casefold() not in built):
            identifiers.append(f"relation:{node.relation.casefold()}")
        yield Entity(entity_id(key), _name(node), _aliases(node), _attributes(node, group), identifiers, line=line)
        yield Description(entity_id(key), list(_passages(node)), line=line)
        parents = _parents(key, nodes)
        for parent in parents:
            yield Fact(entity_id(key), "depends_on", entity_id(parent), line=line)
        if node.raw_code or node.compiled_code:
            tables = [_table(parent, described[parent]) for parent in parents if parent in described]
            code = Code(node.raw_code, node.compiled_code, manifest.metadata.adapter_type, tables)
            yield ColumnLineage(entity_id(key), [table.id for table in tables], code.version, code.trace, line=line)
        if owner := _owner(node, group_owners.get(group), line):
            yield Fact(entity_id(key), "owned_by", owner.id, line=line)
            if owner.id not in owners or (owner.attributes and not owners[owner.id].attributes):
                owners[owner.id] = owner
    yield from owners.values()
    checks = [key for key in nodes if node_type(key) in (*TEST_TYPES, HOOK_TYPE)]
    yield Declared(
        {test_identifier(key): check_name(key) for key in checks},
        sorted({f"project:{project}", *map(project_of, nodes)}),
        {entity_id(key) for key, node in described.items() if node.source_name and not _has_freshness(node)},
    )
    yield Tally({"nodes": len(nodes), "edges": sum(len(set(node.depends_on.nodes)) for node in nodes.values())})


def _nodes(source: Source) -> Iterator[tuple[str, _Node]]:
    if not any(isinstance(source.first.get(name), dict) for name in _NODE_MAPS):
        raise InvalidInput("the manifest has no nodes")
    for name in _NODE_MAPS:
        if not isinstance(members := source.first.get(name) or {}, dict):
            raise InvalidInput(f"{name} is not a map of nodes")
        for key, node in members.items():
            # Skipping a node would retire it, so one that cannot be read stops the file.
            try:
                yield key, shaped(_Described if node_type(key) in ENTITY_TYPES else _Node, node)
            except InvalidInput as error:
                raise InvalidInput(f"{key:.200}: {error}") from None


def _passages(node: _Described) -> Iterator[str]:
    """Each begins with the table's name. Columns share passages, as a project can describe tens of thousands."""
    if text := node.description.strip():
        yield f"{node.name}: {clip(text, _DESCRIPTION_CHARACTERS)}"
    lines: list[str] = []
    for name, column in node.columns.items():
        if text := " ".join(str(column.get("description") or "").split()):
            lines.append(f"{node.name}.{name}: {clip(text, _DESCRIPTION_CHARACTERS)}")
        if sum(map(len, lines)) >= _PASSAGE_CHARACTERS:
            yield "\n".join(lines)
            lines = []
    if lines:
        yield "\n".join(lines)


def _table(key: str, node: _Described) -> Table:
    return Table(entity_id(key), node.name, node.source_name, node.relation)


def _name(node: _Described) -> str:
    return f"{node.name}.v{node.version}" if node.version else node.name


def _aliases(node: _Described) -> list[str]:
    """The bare name of a versioned model means its latest version, as it does in `ref`."""
    bare = node.name if node.version == node.latest_version or not node.version else ""
    in_source = f"{node.source_name}.{node.name}" if node.source_name else ""
    return list(dict.fromkeys(filter(None, (bare, in_source, node.relation))))


def _has_freshness(node: _Described) -> bool:
    rules = (node.freshness, node.config.freshness) if node.source_name else ()
    thresholds = (rule.get(level) for rule in rules for level in ("warn_after", "error_after"))
    return any(isinstance(limit, dict) and limit.get("count") is not None for limit in thresholds)


def _attributes(node: _Described, group: str) -> dict[str, Any]:
    return present(
        description=clip(node.description.strip(), 1000),
        path=node.original_file_path.replace("\\", "/"),
        tags=sorted(listed(node.tags)),
        group=group,
        labels={key: str(value) for key, value in node.all_meta.items() if isinstance(value, str | int | float)},
        columns={
            name.casefold(): str(column.get("data_type") or "").casefold() for name, column in node.columns.items()
        },
        checksum=str(node.checksum.get("checksum") or ""),
        materialized=node.config.materialized,
        freshness=_has_freshness(node),
        loaded_at_field=node.loaded_at_field or node.config.loaded_at_field,
        kind=node.type,
        maturity=node.maturity,
        url=node.url,
    )


def _parents(key: str, nodes: dict[str, _Node]) -> list[str]:
    """The entities that a node reads, looking through semantic models and the like."""
    found = list(dict.fromkeys(nodes[key].depends_on.nodes))
    seen = set(found)
    for parent in found:
        if node_type(parent) not in ENTITY_TYPES and parent in nodes:
            further = [other for other in dict.fromkeys(nodes[parent].depends_on.nodes) if other not in seen]
            seen.update(further)
            found.extend(further)
    return [parent for parent in found if node_type(parent) in ENTITY_TYPES]


def _tests_by_subject(nodes: dict[str, _Node]) -> dict[str, list[str]]:
    tests: dict[str, list[str]] = {}
    for key, node in nodes.items():
        if node_type(key) in TEST_TYPES and (subject := _subject(node, nodes)):
            tests.setdefault(subject, []).append(key)
    return tests


def _subject(test: _Node, nodes: dict[str, _Node]) -> str | None:
    """What a test checks. A relationships test reads two models, and old manifests name its own only in `kwargs`."""
    if test.attached_node:
        return test.attached_node
    arguments = test.test_metadata.get("kwargs")
    named = re.findall(r"\w+", str(arguments.get("model"))) if isinstance(arguments, dict) else []
    read = [key for key in test.depends_on.nodes if key in nodes]
    return next((key for key in read if nodes[key].name in named), read[0] if read else None)


def _owner(node: _Described, group_owner: _Owner | None, line: int) -> Entity | None:
    stated = node.all_meta.get("owner")
    if isinstance(stated, list) and stated:
        stated = stated[0]
    if isinstance(stated, dict):
        stated = stated.get("name") or stated.get("email")
    owner = _Owner(name=stated) if isinstance(stated, str) and stated.strip() else group_owner or node.owner
    if not owner:
        return None
    emails = list(listed(owner.email))
    name = " ".join((owner.name or next(iter(emails), "")).split())
    # dbt does not say which owners are people, and a guess could take an owner from its route.
    typed = re.fullmatch(r"(team|person): ?(.+)", name)
    kind, name = typed.groups() if typed else ("team", name)
    return Entity(f"{kind}:{name}", name, attributes=present(email=emails), line=line) if name else None
