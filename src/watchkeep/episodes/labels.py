"""Reading an alert's labels: what they call its subject, and which of them name something erased.

An exporter only reports, so its own labels are passed over.
"""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple
from urllib.parse import urlsplit

from watchkeep.core import limits
from watchkeep.core.erased import was_erased, without_erased
from watchkeep.core.records import ERASED
from watchkeep.core.text import clip
from watchkeep.core.view import View
from watchkeep.graph.entities import ENTITY_ID
from watchkeep.graph.matching import as_known, best_match

_SERVICE_LABELS = ("service", "service_name", "app", "application", "app_kubernetes_io_name", "k8s_app")
_MESH_LABELS = ("destination_canonical_service", "destination_workload", "destination_service_name")
_HOST_LABELS = ("node", "nodename", "hostname", "host")
_STORE_LABELS = {"datname": "database", "database": "database", "queue": "queue", "topic": "topic"}
# For each label that names a workload, what Kubernetes or a chart adds to the workload's name.
_WORKLOAD_LABELS = {
    **dict.fromkeys(("deployment", "statefulset", "daemonset", "cronjob", "rollout", "workload"), ""),
    "job_name": r"-\d{8,}$",
    "replicaset": r"-[a-z\d]{5,10}$",
    **dict.fromkeys(("horizontalpodautoscaler", "hpa"), r"^keda-hpa-|-hpa$"),
    "poddisruptionbudget": r"-pdb$",
}
_OTHER_SPELLING = re.compile(r"(?:k8s|kubernetes)_(\w+?)(?:_name)?|(pod|container|host)_name|label_(\w+)")

_CLUSTER_REPORTER = re.compile(r"kube-?state-?metrics|kubelet|cadvisor|^ksm$|^kubernetes-nodes$")
_NODE_REPORTER = re.compile(r"(node|windows|wmi)-?exporter|^nodes?$")
_PROBE = re.compile(r"black-?box|(^|[-/])probes?($|[-/])")
_REPORTER = re.compile(
    rf"{_CLUSTER_REPORTER.pattern}|{_NODE_REPORTER.pattern}|{_PROBE.pattern}|push-?gateway|telegraf|^federate$"
    r"|-exporter($|-)|^kubernetes-(pods|services|service-endpoints)|(otel|opentelemetry)-collector"
)
_ABOUT_THE_REPORTER = re.compile(r"TargetDown|KubeStateMetrics")
_ABOUT_A_NODE = re.compile(r"(Node|Host)(?!JS|Js)[A-Z]")

# Kubernetes draws generated names from letters that spell no words. Older versions hashed in hexadecimal.
_DRAWN = "[bcdfghjklmnpqrstvwxz2456789]"
_POD_SUFFIX = re.compile(
    rf"-({_DRAWN}{{6,10}}|(?=[a-f]*\d)[a-f\d]{{5,10}})-[a-z\d]{{5}}$"  # Deployment and CronJob
    rf"|-({_DRAWN}{{5}}|{_DRAWN}{{10,15}}|(?=[a-z]*\d)[a-z\d]{{5}})$"  # DaemonSet, Job, and names that were cut to fit
    r"|-\d+$"  # StatefulSet
)
_VOLUME_AFFIXES = re.compile(r"^.*?(data|datadir|storage|volume|pvc|logs|wal|www)-|-(\d+|data|storage|pvc|claim)$")
_ROLE_SUFFIX = re.compile(r"[-_ ](service|svc|metrics|headless|canary|primary|prod|production)$", re.IGNORECASE)
_SIDECARS = {"pod", "app", "main", "istio-proxy", "linkerd-proxy", "envoy", "nginx", "redis", "kube-rbac-proxy"}
_COMMON_HOSTS = {"www", "api", "app", "web", "status", "localhost"}


class Guess(NamedTuple):
    """A name that the subject may go by."""

    type: str
    name: str
    sure: bool = True
    """False for a long shot, which counts only if a known entity has that name."""


def guesses_in(given: Mapping[str, str]) -> list[Guess]:
    """The names that the subject may go by, the best first."""
    labels = _plain(given)
    job = labels.get("job", "")
    services = [Guess("service", name) for name in _values(labels, *_MESH_LABELS, *_SERVICE_LABELS)]
    services = [guess for guess in services if not _is(_REPORTER, guess.name)]
    reported = list(_workloads(labels)) or list(_behind_the_reporter(labels))
    guesses = [*services, *reported]
    if job and not _is(_REPORTER, job):
        # The operator names a PodMonitor's job "namespace/name".
        guesses.append(Guess("service", job.rpartition("/")[2] or job))
        guesses += [Guess("service", host, sure=False) for host in _host_names(labels.get("instance", ""))]
    guesses += [
        Guess("service", _ROLE_SUFFIX.sub("", guess.name), sure=False) for guess in guesses if guess.type == "service"
    ]
    if not any(guess.sure for guess in guesses):
        guesses += [Guess("service", name) for name in _values(labels, *_SERVICE_LABELS, "job")]
    return [guess for guess in dict.fromkeys(guesses) if guess.name]


def _plain(given: Mapping[str, str]) -> dict[str, str]:
    """Under their usual names. Prometheus calls a metric's own label `exported_pod` if the target has a `pod` too."""
    labels = {re.sub(r"\W", "_", name.lower()): " ".join(value.split()) for name, value in given.items()}
    labels = {name: value for name, value in labels.items() if value not in ("", "unknown") and value.isprintable()}
    for name, value in list(labels.items()):
        if name.startswith("exported_"):
            labels[name.removeprefix("exported_")] = value
        elif (other := _OTHER_SPELLING.fullmatch(name)) and (usual := other[other.lastindex or 0]) != "job":
            labels.setdefault(usual, value)
    return labels


def _workloads(labels: Mapping[str, str]) -> Iterator[Guess]:
    for label, added in _WORKLOAD_LABELS.items():
        if name := labels.get(label):
            yield Guess("service", re.sub(added, "", name))
    if claim := labels.get("persistentvolumeclaim"):
        yield Guess("volume", claim)
        yield Guess("service", _VOLUME_AFFIXES.sub("", claim), sure=False)
    pod, container = labels.get("pod", ""), labels.get("container", "")
    if pod and not _is_the_reporter(pod, labels):
        yield Guess("service", _POD_SUFFIX.sub("", pod))
    # A chart puts the release's name before the pod's, and leaves the container's plain.
    main = not pod or container in pod
    if container and main and container.lower() not in _SIDECARS and not _is(_REPORTER, pod or container):
        yield Guess("service", container, sure=not pod and _is(_CLUSTER_REPORTER, labels.get("job", "")))


def _is_the_reporter(pod: str, labels: Mapping[str, str]) -> bool:
    """An exporter's pod is the subject only when the cluster reports on it, as when it crashes."""
    if _is(_CLUSTER_REPORTER, labels.get("job", "")):
        return _is(_CLUSTER_REPORTER, pod)
    return _is(_REPORTER, pod) or _is(_PROBE, labels.get("job", ""))


def _behind_the_reporter(labels: Mapping[str, str]) -> Iterator[Guess]:
    job, name, instance = (labels.get(label, "") for label in ("job", "alertname", "instance"))
    if _is(_PROBE, job) or name.startswith(("Blackbox", "Probe")) or instance.startswith(("http://", "https://")):
        yield from _probed(labels.get("target", instance))
    elif _is(_NODE_REPORTER, job) or _ABOUT_A_NODE.match(name) or instance.endswith(":9100"):
        yield from _hosts(_values(labels, *_HOST_LABELS, "instance"))
    elif _is(_CLUSTER_REPORTER, job):
        yield from _hosts(_values(labels, "node"))
        if "node" not in labels and not _ABOUT_THE_REPORTER.match(name):
            yield from (Guess("namespace", namespace) for namespace in _values(labels, "namespace"))
    elif _is(_REPORTER, job):
        yield from _exported(labels)
    elif not job:
        yield from _hosts(_values(labels, *_HOST_LABELS))
        yield from (Guess("host", host, sure=False) for host in _host_names(instance))


def _probed(target: str) -> Iterator[Guess]:
    if names := _host_names(target):
        in_cluster = "." not in names[0] or ".svc." in f"{names[0]}."
        yield Guess("service", names[-1]) if in_cluster else Guess("endpoint", names[0])
        yield from (Guess("service", name, sure=False) for name in names)


def _hosts(addresses: list[str]) -> Iterator[Guess]:
    for address in addresses:
        yield from (Guess("host", name, sure=not place) for place, name in enumerate(_host_names(address)))


def _exported(labels: Mapping[str, str]) -> Iterator[Guess]:
    """What a database's or a broker's exporter watches."""
    yield from (Guess("service", group, sure=False) for group in _values(labels, "consumergroup"))
    yield from (Guess(type, labels[label]) for label, type in _STORE_LABELS.items() if label in labels)
    for address in _values(labels, "server", "target", "instance"):
        for place, name in enumerate(_host_names(address)):
            if not _is(_REPORTER, name):
                yield Guess("host", name, sure=not place and name != "localhost" and not _is_numeric(name))
    for exporter in _values(labels, "service", "pod", "job"):
        if named := re.match(r"(.+?)(-prometheus-\w+)?[-_]exporter", exporter):
            yield Guess("service", named[1], sure=False)
            yield Guess("service", named[1].rpartition("-")[0], sure=False)


def _host_names(address: str) -> list[str]:
    """The host of an address or a URL, and then its short name if that says anything."""
    try:
        host = urlsplit(address if "://" in address else f"//{address}").hostname
    except ValueError:
        host = None
    if not host:
        return []
    short = host.partition(".")[0]
    telling = short != host and not _is_numeric(host) and (short not in _COMMON_HOSTS or ".svc" in host)
    return [host, short] if telling else [host]


def _is_numeric(host: str) -> bool:
    return ":" in host or host.replace(".", "").isdigit()


def _is(reporter: re.Pattern[str], name: str) -> bool:
    return bool(reporter.search(name.lower().replace("_", "-")))


def _values(labels: Mapping[str, str], *names: str) -> list[str]:
    return [labels[name] for name in names if name in labels]


def subject_of(view: View, labels: Mapping[str, str], ruled: str | None) -> str | None:
    """The id of what an alert is about, which need not exist yet. `ruled` is the name that a user's rule gives it."""
    if not ruled and ENTITY_ID.fullmatch(whole := labels.get("entity", "").strip()):
        ruled = whole
    if ruled:
        return as_known(
            view, _as_name(ruled if ENTITY_ID.fullmatch(ruled) else f"service:{ruled}"), labels.get("namespace")
        )
    fallback = None
    for guess in guesses_in(labels):
        match = best_match(view, guess.type, guess.name, labels.get("namespace"))
        if match and match.known:
            return match.id
        if guess.sure and fallback is None:
            fallback = match.id if match else _as_name(f"{guess.type}:{guess.name}")
    return fallback


def _as_name(text: str) -> str:
    return clip(" ".join(text.split()), limits.NAME_CHARACTERS)


# Keeping erased names out of an alert that repeats them. Only their digests are known, so each must be guessed.

_USUAL_TYPES = ("service", "component", "resource", "host", "database", "person")
_WORDS_TRIED = 100
_LONGEST_NAME_IN_WORDS = 3


def erased_names(view: View, labels: Mapping[str, str], summary: str) -> set[str]:
    """The values of labels, and the phrases of a summary, that name something erased."""
    if not view.transaction.head.last_drop:
        return set()
    typed = [(label, value) for label, value in labels.items() if label not in ("alertname", "severity")]
    typed += [(guess.type, guess.name) for guess in guesses_in(labels)]
    words = re.findall(r"\w(?:[\w.@-]*\w)?", summary)[:_WORDS_TRIED]
    lengths = range(1, _LONGEST_NAME_IN_WORDS + 1)
    phrases = {" ".join(words[start : start + length]) for start in range(len(words)) for length in lengths}
    names = {name for name in {*phrases, *(name for _, name in typed)} if was_erased(view, name)}
    names |= {name for own, name in typed if any(was_erased(view, f"{type}:{name}") for type in (own, *_USUAL_TYPES))}
    return {name for name in names if name.strip()}


def redact(view: View, names: set[str], text: str) -> str:
    text = without_erased(view, text)
    for name in sorted(names, key=len, reverse=True):
        words = r"\s+".join(map(re.escape, name.split()))
        text = re.sub(rf"(?<![^\W_]){words}(?![^\W_])", ERASED, text, flags=re.IGNORECASE)
    return text
