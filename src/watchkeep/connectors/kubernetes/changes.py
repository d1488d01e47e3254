"""Change events: rollouts, read from the revisions that Kubernetes keeps, and edits of ConfigMaps."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from watchkeep.connectors.kubernetes.objects import Fields, Object
from watchkeep.connectors.kubernetes.templates import SECRET_NAME, Setting, differences, is_plain, settings_of
from watchkeep.core.masking import mask
from watchkeep.core.text import clip
from watchkeep.importers.items import Change, present

REVISION_KINDS = {"Deployment": "ReplicaSet", "StatefulSet": "ControllerRevision", "DaemonSet": "ControllerRevision"}

_REVISION = "deployment.kubernetes.io/revision"
_LATEST = 3
_MOST_DIFFERENCES = 30
_UNTRACKED = "#"


def revision_of(workload: Object) -> str:
    """What changes with each rollout, once the controller has made its revision."""
    if workload.kind == "DaemonSet":
        return workload["status.observedGeneration"].text
    return workload.annotations.get(_REVISION) or workload["status.updateRevision"].text


def rollouts(workload: Object, revisions: Iterable[Object]) -> Iterator[Change]:
    """The last few, each with how it differs from the one before."""
    ordered = sorted(revisions, key=_number)
    for before, revision in list(zip([None, *ordered], ordered, strict=False))[-_LATEST:]:
        number, created = _number(revision), revision["metadata.creationTimestamp"].time
        if before:
            changed = differences(settings_of(before), settings_of(revision))[:_MOST_DIFFERENCES]
        else:
            changed = [f"image {one['image'].text}" for one in revision.template["spec.containers"]]
        # A rollback takes up an old revision again, under a new number.
        is_older = before is not None and (created or 0) < (before["metadata.creationTimestamp"].time or 0)
        is_rollback = is_older or f"{_REVISION}-history" in revision.annotations
        # What `kubectl --record` writes is the whole command line.
        cause = revision.annotations.get("kubernetes.io/change-cause", "")
        cause = f" ({clip(cause, 80)})" if cause and "kubectl" not in cause else ""
        yield Change(
            workload.id,
            "deploy",
            f"{'rollback, as' if is_rollback else 'rollout of'} revision {number}: {'; '.join(changed)}{cause}",
            at=revision.written_at if is_rollback else created,
            key=f"{workload.uid}/{number}",
            details=present(namespace=workload.namespace, revision=number, changed=changed),
            line=workload.line,
        )


def _number(revision: Object) -> int:
    return revision["revision"].number or Fields(revision.annotations.get(_REVISION)).number


def config_state(config_map: Object, taken: set[str] | None) -> dict[str, Any]:
    """Enough to tell later which keys have changed, and too little to recover a value."""
    data = config_map["data"].texts | config_map["binaryData"].texts
    keys = sorted(key for key in data if taken is None or key in taken)
    marks = [_mark(key, data[key]) for key in keys]
    written = config_map.written_at if _UNTRACKED in marks and taken is None else None
    # Two lists, as masking would hide whatever a map held under a key such as DB_PASSWORD.
    return {"map": config_map.name, "entries": keys, "marks": marks, "written": written}


def _mark(key: str, value: str) -> str:
    """A plain value itself, nothing of a credential, and else 16 bits of a hash of the masked text."""
    if is_plain(key, value):
        return value
    if SECRET_NAME.search(key):
        return _UNTRACKED
    return "#" + hashlib.sha256(mask(value)[0].encode(errors="replace")).hexdigest()[:4]


def config_changes(
    workload: Object, config_maps: Mapping[str, Object], before: Sequence[Any], after: Sequence[Any]
) -> Iterator[Change]:
    """`before` and `after` each hold a `config_state` for every ConfigMap that the workload reads."""
    earlier = {state["map"]: state for state in before}
    for state in after:
        if (old := earlier.get(state["map"])) is None or old == state:
            continue
        config_map = config_maps[state["map"]]
        changed = differences(_settings(old), _settings(state))[:_MOST_DIFFERENCES]
        yield Change(
            workload.id,
            "config",
            f"ConfigMap {config_map.name}: {'; '.join(changed) or 'edited, perhaps in a credential'}",
            at=config_map.written_at,
            key=f"{config_map.uid}/{config_map['metadata.resourceVersion'].text}",
            details=present(namespace=workload.namespace, config_map=config_map.name, changed=changed),
        )


def _settings(state: Mapping[str, Any]) -> dict[str, Setting]:
    pairs = zip(state["entries"], state["marks"], strict=True)
    return {key: Setting(mark, not mark.startswith("#")) for key, mark in pairs}
