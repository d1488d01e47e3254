"""The state of an object in words, one fact a line, worded alike whether it is well or not."""

from collections.abc import Iterable, Iterator, Sequence

from watchkeep.connectors.kubernetes.objects import Fields, Object
from watchkeep.connectors.kubernetes.templates import settings_of
from watchkeep.core.text import clip
from watchkeep.core.time import MINUTE

LATELY = 30 * MINUTE

_BAD_WHEN_TRUE = ("Pressure", "Unavailable", "Failure", "Failed", "Problem", "Deadlock", "DisruptionTarget")
_MOST_EVENTS = 30


def _said(*parts: Fields) -> str:
    return ": ".join(clip(" ".join(part.text.split()), 1000) for part in parts if part.text)


def _conditions(one: Object) -> Iterator[str]:
    for condition in one["status.conditions"]:
        yield f"{condition['type'].text}={condition['status'].text} {_said(condition['reason'], condition['message'])}"


def _replicas(workload: Object) -> tuple[int, int, int]:
    """How many are wanted, ready and up to date."""
    status = workload["status"]
    if workload.kind == "DaemonSet":
        return (
            status["desiredNumberScheduled"].number,
            status["numberReady"].number,
            status["updatedNumberScheduled"].number,
        )
    return workload["spec.replicas"].number, status["readyReplicas"].number, status["updatedReplicas"].number


def is_at_strength(workload: Object) -> bool:
    wanted, ready, _ = _replicas(workload)
    return ready >= wanted and workload["spec.replicas"].text != "0"


def workload_status(workload: Object) -> Iterator[str]:
    wanted, ready, updated = _replicas(workload)
    if workload["spec.replicas"].text == "0":
        yield f"{workload.kind} is scaled to zero"
    elif wanted:
        # Numbers are masked when lines are compared, so the words must tell the states apart.
        state = "all ready" if ready >= wanted else "some unavailable" if ready else "all unavailable"
        yield f"{workload.kind} replicas: {state} ({ready} of {wanted} ready, {updated} up to date)"
    if workload["spec.schedule"]:
        yield f"CronJob schedule: {workload['spec.schedule'].text}"
    yield from (f"{workload.kind} has {flag} set" for flag in ("paused", "suspend") if workload["spec"][flag])
    yield from _conditions(workload)
    yield from (f"{path}: {one.value}" for path, one in settings_of(workload).items() if one.safe)


def container_states(pod: Object) -> list[Fields]:
    return [*pod["status.initContainerStatuses"], *pod["status.containerStatuses"]]


def is_troubled(container: Fields, now: int) -> bool:
    if (ended := container["state.terminated"]).value is not None:
        return ended["exitCode"].text != "0"
    return not container["ready"] or has_crashed(container, now)


def has_crashed(container: Fields, now: int) -> bool:
    """A restart of last month is no evidence."""
    last = container["lastState.terminated"]
    return bool(last) and (not container["ready"] or (last["finishedAt"].time or now) > now - LATELY)


def trouble(pod: Object, now: int) -> int:
    """0 for a pod that is well, and more the more that it has to tell."""
    if pod["status.phase"].text == "Succeeded":
        return 0
    states = container_states(pod)
    if any(has_crashed(one, now) for one in states):
        return 3
    if pod["status.phase"].text == "Failed":
        # An evicted pod stays for days after it has been replaced.
        ends = (one["lastTransitionTime"].time or 0 for one in pod["status.conditions"])
        return 2 if pod.labels.keys() & {"job-name"} or max(ends, default=now) > now - LATELY else 0
    is_ready = any((one["type"].text, one["status"].text) == ("Ready", "True") for one in pod["status.conditions"])
    return 0 if is_ready else 2 if states or not pod["spec.nodeName"] else 1


def pod_status(pod: Object, now: int) -> Iterator[str]:
    phase = "Terminating" if pod["metadata.deletionTimestamp"] else pod["status.phase"].text
    yield f"Pod {pod.name}: {phase} {_said(pod['status.reason'], pod['status.message'])}"
    yield from _conditions(pod)
    for container in container_states(pod):
        name = f"Container {container['name'].text}"
        for state in container["state"].texts:
            yield f"{name} is {state}{_ending(container['state'][state])}"
        if has_crashed(container, now):
            yield f"{name} was terminated{_ending(container['lastState.terminated'])}"
            yield f"{name} has restarted {container['restartCount'].number} times"


def _ending(state: Fields) -> str:
    code = f" (exit code {state['exitCode'].text})" if state["exitCode"].text else ""
    said = _said(state["reason"], state["message"])
    return f": {said}{code}" if said else code


def service_status(service: Object, pods: Sequence[Object], now: int) -> Iterator[str]:
    selector = ", ".join(f"{key}={value}" for key, value in service["spec.selector"].texts.items())
    selected = [pod for pod in pods if service.selects(pod.labels)]
    if not selector:
        yield f"Service {service.name} is of type {service['spec.type'].text} {service['spec.externalName'].text}"
    elif not selected:
        yield f"Service {service.name} has no endpoints: its selector {selector} matches no pod"
    else:
        ready = any(not trouble(pod, now) for pod in selected)
        yield f"Service {service.name} has {'ready endpoints' if ready else 'no endpoint that is ready'}"
    ports = [port for pod in selected for container in pod.containers for port in container["ports"]]
    declared = {port[key].text for port in ports for key in ("name", "containerPort")}
    for port in service["spec.ports"]:
        target = port["targetPort"].text or port["port"].text
        stray = ", which no container declares" if ports and target not in declared else ""
        yield f"Service {service.name} sends {port['protocol'].text} port {port['port'].text} to {target}{stray}"


def node_status(node: Object) -> Iterator[str]:
    yield from _conditions(node)
    if node["spec.unschedulable"]:
        yield "Node is cordoned"
    yield from (f"Taint {one['key'].text}={one['value'].text}:{one['effect'].text}" for one in node["spec.taints"])
    yield from (f"Allocatable {name}: {amount}" for name, amount in node["status.allocatable"].texts.items())
    yield f"Kubelet version {node['status.nodeInfo.kubeletVersion'].text}"


def is_node_well(node: Object) -> bool:
    states = {one["type"].text: one["status"].text for one in node["status.conditions"]}
    ailing = any(state != "False" for name, state in states.items() if name.endswith(_BAD_WHEN_TRUE))
    return states.get("Ready") == "True" and not ailing and not node["spec.unschedulable"]


def quota_status(quota: Object) -> Iterator[str]:
    used = quota["status.used"].texts
    for name, limit in quota["status.hard"].texts.items():
        state = "exhausted" if used.get(name) == limit != "0" else "in use"
        yield f"ResourceQuota {quota.name} {name}: {state} ({used.get(name, '0')} of {limit})"


def last_seen(event: Object) -> int:
    fields = ("series.lastObservedTime", "lastTimestamp", "eventTime", "metadata.creationTimestamp")
    return next(filter(None, (event[field].time for field in fields)), 0)


def event_lines(events: Iterable[Object]) -> list[str]:
    """The latest last. The pods of one workload say the same, which is given once."""
    lines = (f"Warning {_said(one['reason'], one['message'])}" for one in sorted(events, key=last_seen))
    return list(dict.fromkeys(lines))[-_MOST_EVENTS:]
