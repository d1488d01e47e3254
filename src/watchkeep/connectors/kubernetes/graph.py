"""Objects as entities and facts: what runs, who owns it, what it calls, and what else it is known as."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property, partial

from watchkeep.connectors.kubernetes.changes import rollouts
from watchkeep.connectors.kubernetes.hosts import hosts_named
from watchkeep.connectors.kubernetes.objects import CLUSTER_WIDE, WORKLOADS, Object, service_id
from watchkeep.connectors.kubernetes.templates import SECRET_NAME
from watchkeep.episodes.alerts import environment_of
from watchkeep.graph.records import DEPENDS_ON, OWNED_BY
from watchkeep.importers.items import Entity, Fact, Item, present

_OWNER_KEYS = ("team", "owner", "squad", "owned-by")
_SERVICE_NAME_KEYS = (
    "backstage.io/kubernetes-id",
    "resource.opentelemetry.io/service.name",
    "tags.datadoghq.com/service",
    "service.istio.io/canonical-name",
)
_OWNER = re.compile(r"@?(?:(?P<kind>group|team|user|person):)?(?:[\w.-]+/)?(?P<name>\w[\w .@+-]{0,100})", re.IGNORECASE)


class Inventory:
    """The objects of a cluster, or of all the files in an import, among which names are resolved."""

    def __init__(self, objects: Iterable[Object]) -> None:
        self._named: defaultdict[tuple[str, str], dict[str, Object]] = defaultdict(dict)
        self._made_by: defaultdict[str, dict[str, Object]] = defaultdict(dict)
        self._workloads: dict[str, Object] = {}
        for one in objects:
            self._named[one.kind, one.name].setdefault(one.namespace, one)
            if one.kind in ("ReplicaSet", "ControllerRevision"):
                for owner in one.owners:
                    self._made_by[owner][one.name] = one
            if is_workload(one):
                self._workloads.setdefault(one.id, one)

    def find(self, kind: str, namespace: str, name: str) -> Object | None:
        """A manifest that names no namespace could be applied in any."""
        found = self._named.get((kind, name), {})
        alone = next(iter(found.values())) if len(found) == 1 and not namespace else None
        return found.get(namespace) or found.get("") or alone

    def items(self, objects: Iterable[Object]) -> Iterator[Item]:
        """What these objects, which are among the inventory's, say. Workloads come before their Services."""
        order, defined = (*CLUSTER_WIDE, *WORKLOADS, "Service"), set[str]()
        for one in sorted((one for one in objects if one.kind in order), key=lambda one: order.index(one.kind)):
            if one.id in defined or (one.kind in WORKLOADS and not is_workload(one)) or self._is_an_alias(one):
                continue
            defined.add(one.id)
            for item in self._describe(one):
                item.line = one.line
                yield item

    def _describe(self, one: Object) -> Iterator[Item]:
        labels = {key: value for key, value in one.labels.items() if not SECRET_NAME.search(key)}
        attributes = present(kind=one.kind, name=one.name, namespace=one.namespace, group=one.namespace, labels=labels)
        if one.kind == "Node":
            addresses = [address["address"].text for address in one["status.addresses"]]
            yield Entity(one.id, one.name, list(dict.fromkeys(addresses)), attributes, [f"host:{one.name}"])
        elif one.kind == "Namespace":
            yield Entity(one.id, one.name, (), attributes)
        else:
            yield from self._service(one, attributes)
        if owner := _owner_of(one):
            yield Fact(one.id, OWNED_BY, owner, by_name=True)

    def _service(self, one: Object, attributes: dict[str, object]) -> Iterator[Item]:
        revisions = self._made_by.get(one.uid, {}).values()
        # An import makes an event of a change in `image`, which the rollouts of a running workload tell already.
        images = ", ".join(container["image"].text for container in one.template["spec.containers"])
        attributes |= present(**{"images" if one.uid and one.kind != "CronJob" else "image": images})
        aliases = [service.name for service in self._fronts.get(one.id, ()) if self._is_an_alias(service)]
        same = [name for name in _other_ids(one) if self._claims[name] == 1 and name not in self._workloads]
        yield Entity(one.id, one.name, aliases, attributes, same)
        if one.namespace:
            if not self.find("Namespace", "", one.namespace):
                yield Entity(f"namespace:{one.namespace}", one.namespace)
            yield Fact(one.id, "part_of", f"namespace:{one.namespace}")
        hosts = dict.fromkeys(hosts_named(one, partial(self._data, one.namespace)))
        called = [target for host in hosts for target in self._behind(host, one.namespace)]
        called += self._selected[one.id] if one.kind == "Service" else []
        yield from (Fact(one.id, DEPENDS_ON, target) for target in dict.fromkeys(called) if target != one.id)
        yield from rollouts(one, revisions)

    def _data(self, namespace: str, config_map: str) -> dict[str, str]:
        found = self.find("ConfigMap", namespace, config_map)
        return found["data"].texts if found else {}

    @cached_property
    def _services(self) -> list[Object]:
        return [one for (kind, _), named in self._named.items() if kind == "Service" for one in named.values()]

    @cached_property
    def _selected(self) -> defaultdict[str, list[str]]:
        """The workloads behind each Service."""
        by_label = defaultdict(list)
        for workload in self._workloads.values():
            for label in workload.template["metadata.labels"].texts.items():
                by_label[label].append(workload)
        selected = defaultdict(list)
        for service in self._services:
            candidates = min((by_label[label] for label in service["spec.selector"].texts.items()), key=len, default=[])
            matching = [
                one
                for one in candidates
                if self.find("Service", one.namespace, service.name) is service
                and service.selects(one.template["metadata.labels"].texts)
            ]
            # A chart's migration job often has the labels of its application, and serves nothing.
            serving = [one for one in matching if one.kind not in ("Job", "CronJob")] or matching
            selected[service.id] = [one.id for one in serving]
        return selected

    @cached_property
    def _fronts(self) -> dict[str, list[Object]]:
        """The Services that stand for one workload alone."""
        fronts = defaultdict(list)
        for service in self._services:
            if len(selected := self._selected[service.id]) == 1 and service.id not in self._workloads:
                fronts[selected[0]].append(service)
        return fronts

    def _is_an_alias(self, one: Object) -> bool:
        """A Service is an entity of its own only if it selects several workloads, or none."""
        return one.kind == "Service" and (one.id in self._workloads or len(self._selected[one.id]) == 1)

    @cached_property
    def _claims(self) -> Counter[str]:
        """A name that two workloads go by identifies neither."""
        own = [*self._workloads.values(), *(one for one in self._services if not self._is_an_alias(one))]
        return Counter(name for one in own for name in _other_ids(one))

    def _behind(self, host: str, namespace: str) -> list[str]:
        """The entities that answer to a host name, as seen from a namespace."""
        in_cluster = re.fullmatch(r"(.+)\.svc(\..*)?", host)
        labels = (in_cluster[1] if in_cluster else host).split(".")
        readings = [labels, labels[1:]] if re.search(r"-\d+$", labels[0]) else [labels]  # A StatefulSet's pod
        for name, *rest in filter(None, readings):
            service = self.find("Service", rest[0] if rest else namespace, name) if len(rest) < 2 else None
            # Without ".svc", what follows the dot must be a known namespace, or "redis.conf" would be a host.
            if service and (in_cluster or not rest or rest[0] == service.namespace):
                return self._selected[service.id] or [service.id]
        return [service_id(labels[-1], labels[-2])] if in_cluster and len(labels) > 1 else []


def is_workload(one: Object) -> bool:
    """A pod or a job that a controller made is part of that controller's workload."""
    return one.kind in WORKLOADS and not (one.kind in ("Pod", "Job") and one.owners)


def _other_ids(one: Object) -> set[str]:
    """What catalogs, traces and alerts call it. They mean the one in production."""
    if environment_of({"namespace": one.namespace}) not in (None, "production"):
        return set()
    stated = one.template["metadata.labels"].texts | one.template["metadata.annotations"].texts
    stated |= one.labels | one.annotations
    names = [one.name, *(stated.get(key, "") for key in _SERVICE_NAME_KEYS)]
    for variable in (variable for container in one.containers for variable in container["env"]):
        if variable["name"].text in ("OTEL_SERVICE_NAME", "DD_SERVICE"):
            names.append(variable["value"].text)
        elif variable["name"].text == "OTEL_RESOURCE_ATTRIBUTES":
            names += re.findall(r"(?:^|,)\s*service\.name=([^,]+)", variable["value"].text)
    return {f"service:{name}" for name in names if re.fullmatch(r"\w[\w.-]*", name)} - {one.id}


def _owner_of(one: Object) -> str | None:
    """From a label or an annotation such as `team` or `example.com/owner`, of the object or else of its pods."""
    pods = one.template["metadata"]
    for stated in (one.annotations | one.labels, pods["annotations"].texts | pods["labels"].texts):
        values = {key.rpartition("/")[2].lower(): value for key, value in stated.items()}
        for key in _OWNER_KEYS:
            if found := _OWNER.fullmatch(values.get(key, "").strip()):
                is_person = (found["kind"] or "").lower() in ("user", "person") or "@" in found["name"]
                return f"{'person' if is_person else 'team'}:{found['name'].lower()}"
    return None
