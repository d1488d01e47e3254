"""Kubernetes objects, as the API or a manifest gives them."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from watchkeep.core.errors import InvalidInput
from watchkeep.importers.values import read_time


class Kind(NamedTuple):
    api: str
    plural: str


KINDS = {
    "Deployment": Kind("apps/v1", "deployments"),
    "StatefulSet": Kind("apps/v1", "statefulsets"),
    "DaemonSet": Kind("apps/v1", "daemonsets"),
    "CronJob": Kind("batch/v1", "cronjobs"),
    "Job": Kind("batch/v1", "jobs"),
    "Pod": Kind("v1", "pods"),
    "Service": Kind("v1", "services"),
    "ConfigMap": Kind("v1", "configmaps"),
    "Namespace": Kind("v1", "namespaces"),
    "Node": Kind("v1", "nodes"),
    "ReplicaSet": Kind("apps/v1", "replicasets"),
    "ControllerRevision": Kind("apps/v1", "controllerrevisions"),
    "Event": Kind("v1", "events"),
    "ResourceQuota": Kind("v1", "resourcequotas"),
}
"""All that is ever read. Secret is not among them."""

CONTROLLERS = ("Deployment", "StatefulSet", "DaemonSet", "CronJob")
WORKLOADS = (*CONTROLLERS, "Job", "Pod")
CLUSTER_WIDE = ("Namespace", "Node")


class Fields:
    """Part of an object. Nearly every field is optional, so one that is missing or of the wrong shape is empty."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __getitem__(self, path: str) -> "Fields":
        """The field at a dotted path."""
        value = self.value
        for key in path.split("."):
            value = value.get(key) if isinstance(value, dict) else None
        return Fields(value)

    def __iter__(self) -> Iterator["Fields"]:
        return map(Fields, self.value if isinstance(self.value, list) else ())

    def __bool__(self) -> bool:
        return bool(self.value)

    @property
    def text(self) -> str:
        """As YAML would write it, since a manifest's scalars are read as text."""
        if isinstance(self.value, bool):
            return str(self.value).lower()
        return str(self.value) if isinstance(self.value, str | int | float) else ""

    @property
    def number(self) -> int:
        return int(self.text) if self.text.isdecimal() and len(self.text) < 20 else 0

    @property
    def time(self) -> int | None:
        with suppress(InvalidInput):
            return read_time(self.text) if self.text else None
        return None

    @property
    def texts(self) -> dict[str, str]:
        """A map of texts, such as labels."""
        return {key: Fields(one).text for key, one in self.value.items()} if isinstance(self.value, dict) else {}


class Object(Fields):
    def __init__(self, kind: str, value: Any, line: int | None = None) -> None:
        super().__init__(value)
        self.kind, self.line = kind, line
        self.name, self.uid = self["metadata.name"].text, self["metadata.uid"].text
        self.namespace = self["metadata.namespace"].text
        """Empty if a manifest leaves it to `kubectl apply`."""
        self.labels, self.annotations = self["metadata.labels"].texts, self["metadata.annotations"].texts

    @property
    def id(self) -> str:
        """A workload and the Service of the same name are one entity."""
        return (
            f"{self.kind.lower()}:{self.name}" if self.kind in CLUSTER_WIDE else service_id(self.namespace, self.name)
        )

    @property
    def owners(self) -> list[str]:
        """The uids of the objects that made it."""
        return [owner["uid"].text for owner in self["metadata.ownerReferences"]]

    @property
    def template(self) -> Fields:
        """The metadata and spec of its pods."""
        paths = {"CronJob": "spec.jobTemplate.spec.template", "ControllerRevision": "data.spec.template"}
        return self if self.kind == "Pod" else self[paths.get(self.kind, "spec.template")]

    @property
    def containers(self) -> list[Fields]:
        return [*self.template["spec.containers"], *self.template["spec.initContainers"]]

    @property
    def written_at(self) -> int | None:
        """When anything but its status last changed, if the server keeps track."""
        times = (entry["time"].time for entry in self["metadata.managedFields"] if not entry["subresource"])
        return max(filter(None, times), default=None)

    def selects(self, labels: Mapping[str, str]) -> bool:
        """Whether this Service sends traffic to pods with these labels."""
        selector = self["spec.selector"].texts
        return bool(selector) and selector.items() <= labels.items()

    @property
    def pod_selector(self) -> str:
        """A workload's selector, as a query takes it."""
        terms = [f"{key}={value}" for key, value in self["spec.selector.matchLabels"].texts.items()]
        for term in self["spec.selector.matchExpressions"]:
            key, values = term["key"].text, ",".join(value.text for value in term["values"])
            forms = {"In": f"{key} in ({values})", "NotIn": f"{key} notin ({values})", "DoesNotExist": f"!{key}"}
            terms.append(forms.get(term["operator"].text, key))
        return ",".join(terms)


def service_id(namespace: str, name: str) -> str:
    return f"service:{name}" if namespace in ("", "default") else f"service:{namespace}/{name}"
