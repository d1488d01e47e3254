"""Bringing the graph up to date with a cluster, as one snapshot."""

import logging
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from http import HTTPStatus
from threading import Lock
from typing import Any

from watchkeep.connectors.kubernetes.changes import REVISION_KINDS, config_changes, config_state, revision_of
from watchkeep.connectors.kubernetes.client import Client, Refused, connected, namespaces_of
from watchkeep.connectors.kubernetes.graph import Inventory
from watchkeep.connectors.kubernetes.hosts import config_maps_of
from watchkeep.connectors.kubernetes.manifests import FORMAT
from watchkeep.connectors.kubernetes.objects import CLUSTER_WIDE, CONTROLLERS, Object
from watchkeep.core.errors import Unavailable, WatchkeepError
from watchkeep.core.limits import MIB
from watchkeep.core.session import Session
from watchkeep.importers.items import Change, Entity, Item, Origin, Skip, present
from watchkeep.importers.options import ImportOptions
from watchkeep.importers.queries import attributes_from
from watchkeep.importers.records import AttributesRecord
from watchkeep.importers.run import Run
from watchkeep.watch.evidence.lookers import Budget, in_background, origin_of
from watchkeep.watch.monitors.settings import Connection

_CALLS, _BYTES = 500, 256 * MIB
_ASKED_ONE_BY_ONE = 10

Known = Mapping[str, Mapping[str, Any]]
"""The attributes that the last visit gave each entity."""


@dataclass
class _Listing:
    """What the cluster holds, as far as the connection may see."""

    client: Client
    namespaces: list[str]
    objects: list[Object] = field(default_factory=list)
    denied: dict[str, str] = field(default_factory=dict)
    """The problem with each kind that could not be listed."""

    def read(self, known: Known) -> None:
        for kind in (*CONTROLLERS, "Service", "ConfigMap", *CLUSTER_WIDE):
            self._add(kind, [""] if kind in CLUSTER_WIDE else self.namespaces or [""])
        # Old revisions outnumber all else, so they are read only for what has rolled out since the last visit.
        rolled = [
            one
            for one in self.objects
            if one.kind in REVISION_KINDS and _rollout_mark(one) != known.get(one.id, {}).get("rollout")
        ]
        if len(rolled) > _ASKED_ONE_BY_ONE:
            for kind in {REVISION_KINDS[one.kind] for one in rolled}:
                self._add(kind, self.namespaces or [""])
        else:
            for one in rolled:
                self._add(REVISION_KINDS[one.kind], [one.namespace], one.pod_selector)

    def _add(self, kind: str, namespaces: list[str], labels: str = "") -> None:
        for namespace in namespaces:
            try:
                found = self.client.list(kind, namespace, labels=labels)
            except Refused as refusal:
                if refusal.status != HTTPStatus.FORBIDDEN:
                    raise
                self.denied[kind] = str(refusal)
            else:
                wanted = self.namespaces if kind == "Namespace" else []
                self.objects += [one for one in found if not wanted or one.name in wanted]

    @property
    def problems(self) -> list[str]:
        """A connection that is limited to some namespaces is not expected to see the whole cluster."""
        denied = [kind for kind in self.denied if not (self.namespaces and kind in CLUSTER_WIDE)]
        if not denied:
            return []
        hint = "; if it may read only some namespaces, give --option namespaces=A,B" if "Deployment" in denied else ""
        first, *others = (self.denied[kind] for kind in denied)
        return [", ".join([first, *(other.rpartition(" ")[2] for other in others)]) + hint * (not self.namespaces)]


@dataclass
class _Written:
    """When the visit that last wrote had begun. An alert's visit may overtake a slow one, which is then out of date."""

    lock: Lock = field(default_factory=Lock)
    began: float = 0.0


def sync(session: Session, name: str, connection: Connection, seconds: float) -> list[str]:
    """Returns the permissions that were missing. If the cluster cannot be read, nothing is written."""
    origin, budget = origin_of(name, connection), Budget(seconds, _CALLS, _BYTES)
    with session.read() as view:
        rows = attributes_from(view.db, [view.names.number("origin", origin)])
        records = view.load(AttributesRecord, [row.position for row in rows]).values()
        now, known = view.at, {view.names.text(record.about[0]): record.attributes for record in records}
        written, began = view.cache((_Written, origin), _Written), time.monotonic()

    def read() -> tuple[list[Item], list[str]]:
        with connected(connection, budget) as client:
            listing = _Listing(client, namespaces_of(connection))
            listing.read(known)
        cluster = str(connection.options.get("cluster", name))
        return list(_items(listing, origin, known, cluster, now)), listing.problems

    try:
        items, problems = budget.wait_for(in_background(read))
    except WatchkeepError:
        raise
    except Exception as error:
        # No odd object may stop the other visits, or a message.
        logging.getLogger(__name__).exception("reading the cluster %s failed", name)
        raise Unavailable(f"reading the cluster failed with {type(error).__name__}") from None
    with written.lock:
        if began >= written.began and (any(isinstance(item, Entity) for item in items) or not problems):
            # A list from the API is never cut short, however much has gone from it.
            Run(session, ImportOptions(end_missing=True)).items(FORMAT, items)
            written.began = began
    return problems


def _rollout_mark(workload: Object) -> str:
    return f"{revision_of(workload)} of {workload.uid}"


def _items(listing: _Listing, origin: str, known: Known, cluster: str, now: int) -> Iterator[Item]:
    unseen = [kind.lower() for kind in CLUSTER_WIDE if kind in listing.denied]
    yield Origin(origin, snapshot="kubernetes", lasting=unseen)
    # What may not be listed has not gone, and an invalid part keeps an import from ending anything.
    yield from (Skip(listing.denied[kind]) for kind in (*CONTROLLERS, "Service") if kind in listing.denied)
    inventory = Inventory(listing.objects)
    workloads = {one.id: one for one in reversed(listing.objects) if one.kind in CONTROLLERS}
    for described in inventory.items(listing.objects):
        found = [described]
        if isinstance(described, Entity) and (workload := workloads.get(described.id)):
            found += _follow(described, workload, inventory, listing, known.get(described.id, {}))
        for item in found:
            if isinstance(item, Change):
                # A cluster whose clock runs ahead must not hide a change from the alert that follows it.
                item.at, item.details = min(item.at or now, now), {**item.details, "cluster": cluster}
            yield item


def _follow(
    entity: Entity, workload: Object, inventory: Inventory, listing: _Listing, before: Mapping[str, Any]
) -> Iterator[Change]:
    """Add to the entity what the next visit will compare with, and yield the edits of its ConfigMaps."""
    taken = config_maps_of(workload)
    maps = {name: found for name in taken if (found := inventory.find("ConfigMap", workload.namespace, name))}
    config = [config_state(one, taken[name]) for name, one in maps.items()]
    is_read = workload.kind in REVISION_KINDS and REVISION_KINDS[workload.kind] not in listing.denied
    entity.attributes = {**entity.attributes, **present(rollout=is_read and _rollout_mark(workload), config=config)}
    yield from config_changes(workload, maps, before.get("config", ()), config)
