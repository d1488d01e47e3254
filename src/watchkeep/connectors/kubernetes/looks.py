"""Looking at workloads, Services, nodes and namespaces: status first, for all of them, and then logs."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from http import HTTPStatus
from typing import NamedTuple

from watchkeep.connectors.kubernetes import status
from watchkeep.connectors.kubernetes.client import Client, Refused, connected, namespaces_of
from watchkeep.connectors.kubernetes.hosts import config_maps_of
from watchkeep.connectors.kubernetes.literals import literals_in, variables_of, without_literals
from watchkeep.connectors.kubernetes.objects import CLUSTER_WIDE, CONTROLLERS, Object
from watchkeep.watch.evidence.lookers import Looking, Subject

_MOST_PODS = 3
_MOST_NODES = 2
_MOST_CONTAINERS = 2
_GONE = (HTTPStatus.NOT_FOUND, HTTPStatus.BAD_REQUEST)
"""How a request for logs is answered when the pod, or its last container, has just gone."""


class _Place(NamedTuple):
    kind: str
    namespace: str
    name: str


def look(looking: Looking) -> None:
    limited = namespaces_of(looking.connection)
    places = [
        [one for one in _places(subject) if not limited or one.namespace in ("", *limited)]
        for subject in looking.subjects
    ]
    if any(places):
        with connected(looking.connection, looking.budget) as client:
            _Inspection(client, looking).run(places)


def _places(subject: Subject) -> Iterator[_Place]:
    """Where it may be, the likeliest first."""
    kind, namespace = (subject.attributes.get(key, "") for key in ("kind", "namespace"))
    name = subject.attributes.get("name") or subject.id.partition(":")[2].rpartition("/")[2]
    # An alert's namespace tells two workloads of one name apart, though it can also be that of an exporter.
    for labels in (alert.labels for alert in subject.alerts[:1] if kind not in CLUSTER_WIDE):
        if (stated := labels.get("exported_namespace") or labels.get("namespace")) and stated != namespace:
            yield from (_Place(one, stated, name) for one in ([kind] if kind else CONTROLLERS))
    if kind:
        yield _Place(kind, namespace, name)


class _Inspection:
    def __init__(self, client: Client, looking: Looking) -> None:
        self._client, self._looking, self._now = client, looking, looking.now
        self._list = cache(client.list)
        self._unwell: set[str] = set()
        self._literals: defaultdict[str, set[str]] = defaultdict(set)
        """Each workload's credentials."""
        self._logged: list[tuple[Object, Object]] = []
        """Each workload, with the pod whose logs say most."""
        self._nodes: list[str] = []
        """Those under pods that are in trouble."""

    def run(self, places: list[list[_Place]]) -> None:
        for candidates in places:
            self._first_of(candidates)
        nodes = [name for name in dict.fromkeys(self._nodes) if f"node:{name}" not in self._looking.seen]
        for node in nodes[:_MOST_NODES] if not namespaces_of(self._looking.connection) else ():
            self._first_of([_Place("Node", "", node)])
        logged = {workload.id for workload, _ in self._logged}
        self._looking.well |= self._looking.seen.keys() - self._unwell - logged
        for workload, pod in self._logged:
            with self._trying(workload):
                self._logs(workload, pod)
            self._looking.well |= {workload.id} - self._unwell

    def _first_of(self, candidates: list[_Place]) -> None:
        with self._trying():
            if found := next(filter(None, (self._client.find(*place) for place in candidates)), None):
                with self._trying(found):
                    self._object(found)

    @contextmanager
    def _trying(self, *at: Object) -> Iterator[None]:
        """A look that is refused leaves the others to be taken. Without a permission, what is left is the normal."""
        try:
            yield
        except Refused as refusal:
            self._looking.problems.append(str(refusal))
            if refusal.status != HTTPStatus.FORBIDDEN:
                self._unwell.update(one.id for one in at)

    def _add(self, one: Object, look: str, lines: Iterable[str]) -> None:
        text = "\n".join(dict.fromkeys(line.rstrip() for line in lines))
        self._looking.seen.setdefault(one.id, {})[look] = without_literals(self._literals[one.id], text)

    def _judge(self, one: Object, *, well: bool) -> None:
        if not well:
            self._unwell.add(one.id)

    def _object(self, one: Object) -> None:
        if one.kind == "Node":
            self._add(one, "status", status.node_status(one))
            self._judge(one, well=status.is_node_well(one))
            events = self._list("Event", fields=f"type=Warning,involvedObject.kind=Node,involvedObject.name={one.name}")
            self._events(one, filter(self._is_recent, events))
        elif one.kind == "Namespace":
            quotas = [line for quota in self._list("ResourceQuota", one.name) for line in status.quota_status(quota)]
            self._add(one, "status", [f"Namespace is {one['status.phase'].text}", *quotas])
            self._judge(one, well=not any(": exhausted" in line for line in quotas))
        elif one.kind == "Service":
            self._add(one, "service", self._endpoints(one, one))
        else:
            self._workload(one)

    def _endpoints(self, one: Object, service: Object) -> Iterator[str]:
        """The state of a Service, without which `one` is not well."""
        selector = ",".join(f"{key}={value}" for key, value in service["spec.selector"].texts.items())
        pods = self._list("Pod", service.namespace, labels=selector) if selector else []
        self._judge(one, well=not selector or any(not status.trouble(pod, self._now) for pod in pods))
        return status.service_status(service, pods, self._now)

    def _configuration(self, workload: Object) -> Iterator[tuple[str, str]]:
        """What it takes from ConfigMaps. One that may not be read is like a Secret. Any other refusal ends the look."""
        for name, taken in config_maps_of(workload).items():
            try:
                found = self._list("ConfigMap", workload.namespace, fields=f"metadata.name={name}")
            except Refused as refusal:
                if refusal.status != HTTPStatus.FORBIDDEN:
                    raise
                return
            for data in (one["data"].texts for one in found if one.name == name):
                yield from (pair for pair in data.items() if taken is None or pair[0] in taken)

    def _workload(self, workload: Object) -> None:
        self._literals[workload.id] |= literals_in(variables_of(workload))
        self._add(workload, "status", status.workload_status(workload))
        self._judge(workload, well=status.is_at_strength(workload))
        self._literals[workload.id] |= literals_in(self._configuration(workload))
        runner, pods = workload, list[Object]()
        with self._trying(workload):
            if workload.kind == "CronJob":
                jobs = [job for job in self._list("Job", workload.namespace) if workload.uid in job.owners]
                runner = max(jobs, key=_created, default=workload)
                self._add(workload, "last job", status.workload_status(runner) if jobs else ())
            if runner.pod_selector:
                pods = self._list("Pod", workload.namespace, labels=runner.pod_selector)
                self._pods(workload, pods)
        with self._trying(workload):
            warnings = self._list("Event", workload.namespace, fields="type=Warning")
            self._events(workload, (one for one in warnings if self._bears_on(one, workload, runner, pods)))
        with self._trying(workload):
            labels = workload.template["metadata.labels"].texts
            services = self._list("Service", workload.namespace) if pods else []
            lines: list[str] = []
            for one in services:
                if one.selects(labels):
                    lines += status.service_status(one, pods, self._now)
                elif one.name == workload.name:
                    lines += self._endpoints(workload, one)
            self._add(workload, "service", lines)

    def _pods(self, workload: Object, pods: list[Object]) -> None:
        ranked = sorted(pods, key=lambda pod: (status.trouble(pod, self._now), _is_running(pod), _created(pod)))[::-1]
        troubled = [pod for pod in ranked if status.trouble(pod, self._now)][:_MOST_PODS]
        self._judge(workload, well=not troubled)
        shown = troubled or ranked[:1]
        # A pod of an older revision has that one's credentials.
        self._literals[workload.id] |= literals_in(pair for pod in shown for pair in variables_of(pod))
        self._add(workload, "pods", (line for pod in shown for line in status.pod_status(pod, self._now)))
        self._nodes += [node for pod in troubled if (node := pod["spec.nodeName"].text)]
        self._logged += [(workload, pod) for pod in shown if status.container_states(pod)][:1]

    def _is_recent(self, event: Object) -> bool:
        return status.last_seen(event) > self._now - status.LATELY

    def _bears_on(self, event: Object, workload: Object, runner: Object, pods: list[Object]) -> bool:
        """Events outlive their trouble by an hour, so those of a pod that has gone or been placed are left out."""
        kind, name = event["involvedObject.kind"].text, event["involvedObject.name"].text
        if kind == "Pod":
            pod = next((pod for pod in pods if pod.uid == event["involvedObject.uid"].text), None)
            if pod is None or (event["reason"].text == "FailedScheduling" and pod["spec.nodeName"]):
                return False
            return bool(status.trouble(pod, self._now)) or self._is_recent(event)
        if kind == "ReplicaSet":
            return name.rpartition("-")[0] == workload.name and self._is_recent(event)
        claims = {one["persistentVolumeClaim.claimName"].text for pod in pods for one in pod["spec.volumes"]}
        return name in (claims if kind == "PersistentVolumeClaim" else (workload.name, runner.name)) and (
            self._is_recent(event)
        )

    def _events(self, one: Object, events: Iterable[Object]) -> None:
        lines = status.event_lines(events)
        self._add(one, "events", lines)
        self._judge(one, well=not lines)

    def _logs(self, workload: Object, pod: Object) -> None:
        """Of the containers in trouble, or else of the main one."""
        main = pod.annotations.get("kubectl.kubernetes.io/default-container") or pod.containers[0]["name"].text
        started = [one for one in status.container_states(pod) if one["lastState"] or not one["state.waiting"]]
        troubled = [one for one in started if status.is_troubled(one, self._now)][:_MOST_CONTAINERS]
        chosen = troubled or [one for one in started if one["name"].text == main]
        crashed = [one for one in chosen if status.has_crashed(one, self._now)]
        # While a container waits to restart, its log is that of its last run.
        running = [one for one in chosen if not one["state.waiting"]]
        for look, containers in (("previous logs", crashed), ("logs", running)):
            texts = []
            for container in containers:
                try:
                    texts.append(self._client.log(pod, container["name"].text, previous=look != "logs"))
                except Refused as refusal:
                    if refusal.status not in _GONE:
                        raise
            text = without_literals(self._literals[workload.id], "\n".join(texts))
            self._looking.seen[workload.id][look] = text.strip()


def _created(one: Object) -> int:
    return one["metadata.creationTimestamp"].time or 0


def _is_running(pod: Object) -> bool:
    return pod["status.phase"].text == "Running"
