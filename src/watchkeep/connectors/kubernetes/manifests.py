"""Importing manifests, and the lists that `kubectl get -o yaml` or `-o json` prints."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from watchkeep.connectors.kubernetes.graph import Inventory
from watchkeep.connectors.kubernetes.objects import KINDS, Fields, Object
from watchkeep.core.errors import InvalidInput
from watchkeep.core.text import plural
from watchkeep.importers.items import Item, Origin, Skip
from watchkeep.importers.source import Format, Source, Unrecognised

_API_VERSION = re.compile(r"""^(- )?["']?apiVersion["']?:\s*["']?([\w.-]+/)?v\d""", re.MULTILINE)
_KIND = re.compile(r"""^(- |  )?["']?kind["']?:""", re.MULTILINE)
# Others have kinds of the same names, such as Knative's Service.
_GROUPS = ("", "apps", "batch", "extensions")
_UNRENDERED = "it is a template; import what `helm template` prints"


def _objects(value: Any, line: int, kind: str = "") -> Iterator[Object]:
    """The API's own lists, such as a DeploymentList, leave the kind out of their items."""
    fields = Fields(value)
    line = min(getattr(value, "lines", {}).values(), default=line)
    kind = fields["kind"].text or kind
    if isinstance(value, list) or (kind.endswith("List") and "items" in value):
        for item in fields if isinstance(value, list) else fields["items"]:
            yield from _objects(item.value, line, kind.removesuffix("List"))
    else:
        group = fields["apiVersion"].text.rpartition("/")[0]
        yield Object(kind if group in _GROUPS else f"{kind}.{group}", value, line)


def _read(source: Source) -> list[Object]:
    try:
        found = [one for document in source.documents() for one in _objects(document.value, document.line)]
    except InvalidInput:
        if re.search(r"\{\{-? *(\.Values|\.Release|include|if|range|toYaml)\b", source.text):
            raise Unrecognised(_UNRENDERED) from None
        raise
    if any(isinstance(one["metadata.name"].value, dict) or "{{" in one.name for one in found):
        raise Unrecognised(_UNRENDERED)
    return found


@dataclass
class _File:
    name: str
    objects: list[Object]
    inventory: Inventory | None = None
    """The first file of an import keeps that of them all, so that it is built once."""


def _survey(source: Source) -> _File:
    return _File(source.name, _known(_read(source)) if _detect(source) else [])


def _known(objects: list[Object]) -> list[Object]:
    return [one for one in objects if one.kind in KINDS and one.name]


def _inventory(source: Source, own: list[Object]) -> Inventory:
    """A workload, its Service and its ConfigMap often lie in different files."""
    files: list[_File] = source.survey(_survey)
    if not any(file.name == source.name and file.objects for file in files):
        return Inventory(own)
    files[0].inventory = files[0].inventory or Inventory(one for file in files for one in file.objects)
    return files[0].inventory


def _parse(source: Source) -> Iterator[Item]:
    found = _read(source)
    yield Origin(snapshot="kubernetes", lasting=("namespace",))
    for one in found:
        if not one.kind:
            yield Skip("it has no kind, so it is no Kubernetes object", line=one.line)
        elif one.kind in KINDS and not one.name and not one["metadata.generateName"]:
            yield Skip(f"a {one.kind} has no metadata.name", line=one.line)
    for kind, count in Counter(one.kind for one in found if one.kind and one.kind not in KINDS).items():
        yield Skip(f"{plural(count, 'object')} of the kind {kind:.80}, which is not read", invalid=False)
    own = _known(found)
    yield from _inventory(source, own).items(own)


def _detect(source: Source) -> bool:
    if source.is_json:
        return {"apiVersion", "kind"} <= source.first.keys()
    # kubectl sorts keys, so `kind` can lie far past the head.
    return source.may_be_yaml and bool(_API_VERSION.search(source.head) and _KIND.search(source.text))


FORMAT = Format("kubernetes", _detect, _parse, "feed", holds="workload, node or namespace")
FORMATS = [FORMAT]
