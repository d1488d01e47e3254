"""Backstage catalog files."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from watchkeep.core.errors import InvalidInput
from watchkeep.core.text import clip
from watchkeep.importers.documents import Labels, Shape, each, shaped
from watchkeep.importers.items import Entity, Fact, Include, Item, Origin, Skip, present, slug
from watchkeep.importers.source import Format, Source


class _Relation(NamedTuple):
    predicate: str
    default_kind: str | None
    reverse: bool = False


_RELATIONS = {
    "owner": _Relation("owned_by", "group"),
    "system": _Relation("part_of", "system"),
    "domain": _Relation("part_of", "domain"),
    "subdomainOf": _Relation("part_of", "domain"),
    "subcomponentOf": _Relation("part_of", "component"),
    "providesApis": _Relation("provides_api", "api"),
    "consumesApis": _Relation("consumes_api", "api"),
    "dependsOn": _Relation("depends_on", None),
    "dependencyOf": _Relation("depends_on", None, reverse=True),
    "parent": _Relation("child_of", "group"),
    "children": _Relation("child_of", "group", reverse=True),
    "memberOf": _Relation("member_of", "group"),
    "members": _Relation("member_of", "user", reverse=True),
}
_TYPES = {"group": "team", "user": "person"}
_REFERENCE = re.compile(r"(?:([^:/]+):)?(?:([^:/]+)/)?([^:/]+)")
_DECLARATION = re.compile(r"""^\W{,3}apiVersion["']?\s*:\s*["']?[\w.]*backstage\.io/""", re.MULTILINE)


class _Metadata(Shape):
    name: str
    namespace: str = "default"
    title: str = ""
    description: str | dict[str, Any] = ""
    """A map is a substitution, such as `$text`, which is not followed."""
    tags: list[str] = []
    labels: Labels = {}
    annotations: dict[str, Any] = {}


class _Document(Shape):
    kind: str
    metadata: _Metadata
    spec: dict[str, Any] = {}


def _id(kind: str, namespace: str, name: str) -> str:
    kind, namespace, name = slug(kind), namespace.lower(), name.strip().lower()
    path = name if namespace == "default" and "/" not in name else f"{namespace}/{name}"
    return f"{_TYPES.get(kind, kind)}:{path}"


def _texts(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value] if value else []


def _document(value: Any) -> Iterator[Item]:
    document = shaped(_Document, value)
    metadata, spec = document.metadata, document.spec
    if document.kind.lower() == "location":
        yield from (Include(str(target)) for target in _texts(spec.get("target")) + _texts(spec.get("targets")))
        return
    entity = _id(document.kind, metadata.namespace, metadata.name)
    profile = spec["profile"] if isinstance(spec.get("profile"), dict) else {}
    scalars = {key: text for key in ("type", "lifecycle") if isinstance(text := spec.get(key), str)}
    title = metadata.title or profile.get("displayName")
    attributes = present(
        description=clip(metadata.description.strip(), 1000) if isinstance(metadata.description, str) else None,
        tags=sorted(metadata.tags),
        group=spec["system"] if isinstance(spec.get("system"), str) else None,
        labels=metadata.labels | scalars,
        email=[profile["email"]] if isinstance(profile.get("email"), str) else None,
    )
    # Compose, traces and alert labels know a component only by its name, as a service. A cluster may have another.
    names = (metadata.name.lower(), metadata.annotations.get("backstage.io/kubernetes-id"))
    same = [f"service:{name}" for name in names if name and isinstance(name, str) and entity.startswith("component:")]
    yield Entity(entity, metadata.name, [title] if title and isinstance(title, str) else [], attributes, same)
    for field, relation in _RELATIONS.items():
        for reference in _texts(spec.get(field)):
            try:
                other = _resolve(reference, relation.default_kind, metadata.namespace)
            except InvalidInput as error:
                yield Skip(f"{entity}, spec.{field}: {error}")
                continue
            subject, object = (other, entity) if relation.reverse else (entity, other)
            yield Fact(subject, relation.predicate, object)


def _resolve(reference: Any, default_kind: str | None, namespace: str) -> str:
    if not isinstance(reference, str) or not (match := _REFERENCE.fullmatch(reference.strip())):
        raise InvalidInput(f"{reference!r:.80} is not a reference of the form [kind:][namespace/]name")
    if not (kind := match[1] or default_kind):
        raise InvalidInput(f"{reference!r:.80} needs a kind, as in component:{match[3]:.80}")
    return _id(kind, match[2] or namespace, match[3])


def _parse(source: Source) -> Iterator[Item]:
    yield Origin(snapshot="backstage")
    yield from each(source.documents(), _document)


def _detect(source: Source) -> bool:
    if source.is_json:
        return "backstage.io/" in str(source.first.get("apiVersion"))
    return source.may_be_yaml and bool(_DECLARATION.search(source.head))


FORMATS = [Format("backstage", _detect, _parse, "feed", holds="entity")]
