"""Compose files. Only names, images and dependencies are read: `environment` holds passwords."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Any

from watchkeep.core.errors import InvalidInput
from watchkeep.core.inputs import listed
from watchkeep.importers.documents import Labels, Shape, shaped
from watchkeep.importers.items import Entity, Fact, Include, Item, Origin, Remark, Skip, present
from watchkeep.importers.source import Format, Source

_TOP_LEVEL = re.compile(r"""^["']?(services|include)["']?\s*:\s*(#.*|[{\[&!].*)?$""", re.MULTILINE)
_STANDARD_NAME = re.compile(r"((?:docker-)?compose)(\.override)?\.ya?ml")
_MOST_EXTENSIONS = 20
# Reverse proxies take their credentials from labels.
_SECRET = re.compile("auth|pass|secret|token|key", re.IGNORECASE)


class _Extends(Shape):
    service: str
    file: str = ""


class _Declared(Shape):
    image: str = ""
    container_name: str = ""
    depends_on: list[str] | dict[str, Any] | str = []
    links: list[str] | str = []
    volumes_from: list[str] | str = []
    network_mode: str = ""
    extends: _Extends | str | None = None
    labels: Labels | list[str] | str = {}


@dataclass
class _Service:
    line: int | None
    image: str = ""
    container: str = ""
    needs: dict[str, list[str]] = field(default_factory=dict)
    labels: dict[str, str] = field(default_factory=dict)

    def merge(self, declared: _Declared, tags: dict[str, str]) -> None:
        self.image, self.container = declared.image or self.image, declared.container_name or self.container
        if isinstance(declared.labels, dict):
            self.labels |= declared.labels
        elif isinstance(declared.labels, list):
            self.labels |= {name: value for name, _, value in (label.partition("=") for label in declared.labels)}
        if declared.network_mode or "network_mode" in tags:
            mode, _, other = declared.network_mode.partition(":")
            self.needs["network_mode"] = [other] if mode == "service" and tags.get("network_mode") != "!reset" else []
        lenders = [lender for lender in listed(declared.volumes_from) if not lender.startswith("container:")]
        for key, stated in (("depends_on", declared.depends_on), ("links", declared.links), ("volumes_from", lenders)):
            reset = {name for name, tag in getattr(stated, "tags", {}).items() if tag == "!reset"}
            names = [] if tags.get(key) == "!reset" else [stated] if isinstance(stated, str) else list(stated)
            inherited = [] if key in tags else self.needs.get(key, [])
            self.needs[key] = [name.partition(":")[0] for name in inherited + names if name not in reset]


def _top(source: Source) -> dict[str, Any]:
    top = next(source.documents(), None)
    if not top or not isinstance(top.value, dict) or not isinstance(top.value.get("services") or {}, dict):
        raise InvalidInput("a Compose file has a map of `services`")
    return top.value


def _declared(name: str, body: Any) -> _Declared:
    try:
        declared = shaped(_Declared, body or {})
    except InvalidInput as error:
        raise InvalidInput(f"services.{name:.80}: {error}") from None
    # Validation copies the map, and with it go the tags on its entries.
    if isinstance(declared.depends_on, dict):
        declared.depends_on = body["depends_on"]
    return declared


def _merge(service: _Service, name: str, source: Source, depth: int = 0) -> Iterator[Item]:
    """Fold one file's word on a service into it, after that of the service that it extends."""
    body = (_top(source).get("services") or {}).get(name)
    declared = _declared(name, body)
    if depth > _MOST_EXTENSIONS:
        raise InvalidInput(f"services.{name:.80} extends itself")
    if base := _Extends(service=declared.extends) if isinstance(declared.extends, str) else declared.extends:
        if other := source.beside(base.file) if base.file else source:
            yield from _merge(service, base.service, other, depth + 1)
        else:
            yield Skip(f"{name} extends {base.file}, which is not in the folder", invalid=False, line=service.line)
    service.merge(declared, getattr(body, "tags", {}))


def _parse(source: Source) -> Iterator[Item]:
    standard = _STANDARD_NAME.fullmatch(PurePath(source.name).name)
    if standard and standard[2] and (base := _beside(source, standard[1])):
        yield Include(PurePath(base.name).name)
    elif standard and not standard[2] and (override := _beside(source, f"{standard[1]}.override")):
        yield Remark(f"merged with {PurePath(override.name).name}, as Compose does")
        yield from _project([source, override])
    else:
        yield from _project([source])


def _beside(source: Source, stem: str) -> Source | None:
    return source.beside(f"{stem}.yaml") or source.beside(f"{stem}.yml")


def _project(files: list[Source]) -> Iterator[Item]:
    yield Origin(snapshot="compose")
    services: dict[str, _Service] = {}
    for file in files:
        declared = _top(file).get("services") or {}
        for name in declared:
            tag = getattr(declared, "tags", {}).get(name)
            if tag:
                services.pop(name, None)
            if tag != "!reset":
                line = getattr(declared, "lines", {}).get(name)
                yield from _merge(services.setdefault(name, _Service(line)), name, file)
    for name, service in services.items():
        aliases = [service.container] if service.container not in ("", name) and "$" not in service.container else []
        labels = {key: value for key, value in service.labels.items() if not _SECRET.search(key)}
        yield Entity(f"service:{name}", name, aliases, present(image=service.image, labels=labels), line=service.line)
        for other in dict.fromkeys(other for names in service.needs.values() for other in names):
            yield Fact(f"service:{name}", "depends_on", f"service:{other}", line=service.line)
    for file in files:
        yield from _includes(_top(file))


def _includes(top: dict[str, Any]) -> Iterator[Item]:
    entries = top.get("include")
    for entry in entries if isinstance(entries, list) else ():
        paths = entry.get("path") if isinstance(entry, dict) else entry
        for path in paths if isinstance(paths, list) else [paths]:
            yield Include(str(path), line=getattr(top, "lines", {}).get("include"))


def _detect(source: Source) -> bool:
    if not source.is_json and not (source.may_be_yaml and _TOP_LEVEL.search(source.head)):
        return False
    top = next(source.documents(), None)
    if not top or not isinstance(top.value, dict):
        return False
    if (services := top.value.get("services")) is None:
        return "compose" in source.name.lower() and "include" in top.value
    return isinstance(services, dict) and all(isinstance(body, dict | None) or not body for body in services.values())


FORMATS = [Format("compose", _detect, _parse, "feed", holds="service")]
