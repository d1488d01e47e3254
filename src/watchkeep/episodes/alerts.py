"""Finding the episodes that one alert has had, by the key that its sender gives it."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import parse_qs

from watchkeep.core.records import Record
from watchkeep.core.text import fold
from watchkeep.core.time import DAY
from watchkeep.core.view import View
from watchkeep.episodes.reading import Chain, load_chains

_FOREVER = 2**62
_PAGE = 20


@dataclass(frozen=True)
class Occurrences:
    """Those that the reader may see. One that was retracted or erased is as if it had never been."""

    view: View
    key: str
    sender: str | None = None
    """Two named senders can have the same key for different alerts, so each keeps to its own."""

    def open(self) -> list[Chain]:
        return list(self._find("position IN (SELECT position FROM open_episodes) AND occurred_at <= ?", _FOREVER))

    def current(self) -> Chain | None:
        """The one that is open, else the last to begin."""
        return next(iter(self.open()), None) or self.last_begun_by(_FOREVER)

    def last_begun_by(self, time: int) -> Chain | None:
        return next(self._find("occurred_at <= ?", time), None)

    def first_begun_after(self, time: int) -> Chain | None:
        return next(self._find("occurred_at > ?", time, "ASC"), None)

    def _find(self, condition: str, time: int, order: str = "DESC") -> Iterator[Chain]:
        sql = (
            f"SELECT position FROM episodes WHERE external_key = ? AND {condition}"
            f" ORDER BY occurred_at {order}, position {order} LIMIT {_PAGE} OFFSET ?"
        )
        whole, passed = self.view.shifted(at=_FOREVER), 0
        while page := self.view.db.column(sql, self.key, time, passed):
            for position in page:
                thread = load_chains(whole, [position]).get(position)
                if thread and "text" in thread.opening.parts and not self._is_anothers(thread):
                    yield thread
            passed += len(page)

    def _is_anothers(self, thread: Chain) -> bool:
        """A file, or a stream with no name, may be any sender's."""
        opening = thread.opening
        if not self.sender or not opening.origin or opening.data.get("history"):
            return False
        return self.view.names.text(opening.origin) not in (self.sender, "<stream>", "<stdin>")


OLD = DAY
"""What is older than this when it arrives is history, unless its sender says that it is firing now."""

_ENVIRONMENT_LABELS = ("environment", "env", "deployment_environment", "deployment_environment_name")
_CLUSTER_LABELS = ("cluster", "cluster_name", "k8s_cluster_name", "k8s_cluster", "kubernetes_cluster")
_ENVIRONMENTS = {
    **dict.fromkeys(("production", "prod", "prd"), "production"),
    **dict.fromkeys(("staging", "stage", "stg"), "staging"),
    **dict.fromkeys(("development", "dev"), "development"),
    **{name: name for name in ("preprod", "qa", "uat", "sandbox")},
}
_ALWAYS_FIRING = re.compile(r".*deadmans?(switch|snitch)|infoinhibitor|alwaysfiring")


@dataclass(frozen=True, slots=True)
class Alert:
    """One occurrence of an alert."""

    record: Record
    """The opening of its episode."""
    latest: Record
    """The record that its entity, text, severity and labels come from: the opening, or the last change to it."""
    entity: int | None
    name: str
    text: str
    severity: str | None
    since: int
    heard: int
    """When it was last noted to be firing. Most repeats are not noted."""
    history: bool
    """It is known only from an old log, so nobody is told of it."""
    labels: Mapping[str, str]
    annotations: Mapping[str, str]
    url: str | None
    """The sender's page for it."""

    @property
    def identity(self) -> str:
        """The same for each time that this alert fires. PagerDuty gives each time a new key, so its name serves."""
        key = self.record.part("key") if "alertname" in self.labels else None
        return key or f"{self.entity}/{self.name}/{self.environment}/{self.cluster}"

    @property
    def environment(self) -> str | None:
        """From its own label, else from a word in the name of the namespace or the cluster, as in `prod-eu`."""
        if stated := _first(self.labels, _ENVIRONMENT_LABELS):
            return _ENVIRONMENTS.get(fold(stated), fold(stated))
        places = fold(f"{self.labels.get('namespace', '')} {self.cluster or ''}")
        words = re.findall(r"[a-z]+", re.sub(r"(pre|non)[-_]prod(uction)?", "preprod", places))
        return next((_ENVIRONMENTS[word] for word in words if word in _ENVIRONMENTS), None)

    @property
    def cluster(self) -> str | None:
        return _first(self.labels, _CLUSTER_LABELS)

    @property
    def team(self) -> str | None:
        return _first(self.labels, ("team", "owner", "label_team", "squad"))

    @property
    def runbook(self) -> str | None:
        return _first({**self.labels, **self.annotations}, ("runbook_url", "runbook", "playbook_url", "playbook"))

    @property
    def expression(self) -> str | None:
        """The rule's query, which Prometheus puts in its link."""
        return next(iter(parse_qs((self.url or "").partition("?")[2]).get("g0.expr", ())), None)

    @property
    def heartbeat(self) -> bool:
        """It fires all the time by design. A critical "Watchdog" on an entity is more likely a real one that bit."""
        name, severity = re.sub(r"[\W_]", "", fold(self.name)), fold(self.severity or "")
        if name in ("watchdog", "heartbeat"):
            return self.entity is None or severity != "critical"
        return severity in ("heartbeat", "watchdog") or bool(_ALWAYS_FIRING.fullmatch(name))


def firing_alerts(view: View) -> list[Alert]:
    """The visible alerts that have not ended, heartbeats and history included."""
    positions = view.db.column("SELECT position FROM open_episodes WHERE kind = 'alert' ORDER BY position")
    return [
        alert_of(view, thread)
        for thread in load_chains(view, positions).values()
        if thread.standing.live and not thread.standing.disputed and "text" in thread.opening.parts
    ]


def load_alerts(view: View, positions: Iterable[int]) -> dict[int, Alert]:
    """The visible ones among these, firing or not."""
    return {position: alert_of(view, thread) for position, thread in load_chains(view, positions).items()}


def alert_of(view: View, thread: Chain) -> Alert:
    opening, latest = thread.opening, thread.latest
    details = latest.json("details", {})
    if "annotations" not in details and opening.data.get("payload") and "key" in opening.parts:
        # Format 1 kept the annotations and the link in the payload alone.
        details = _json_object(view.payload(opening)) | details
    labels = _texts(details.get("labels"))
    since = min(opening.data["at"], opening.written_at, view.now)
    heard = last_heard(thread)
    return Alert(
        record=opening,
        latest=latest,
        entity=latest.about[0] if latest.about else None,
        name=labels.get("alertname") or latest.shown().partition(": ")[0],
        text=latest.shown(),
        severity=latest.part("severity"),
        since=since,
        heard=since if heard is None else heard,
        history=heard is None and opening.written_at - opening.data["at"] > OLD,
        labels=labels,
        annotations=_texts(details.get("annotations")),
        url=url if isinstance(url := details.get("url"), str) else None,
    )


def last_heard(thread: Chain) -> int | None:
    """When a live message was last noted to say that it fires. None if none has, as for one from a log."""
    noted = [data["at"] for data in thread.updates if data.get("live")]
    return noted[-1] if noted else thread.opening.written_at if thread.opening.data.get("live") else None


def recovery_of(view: View, alert: Alert) -> int | None:
    """When its sender said that it, or the occurrence that took its place, had stopped. None if it only fell silent."""
    thread = load_chains(view, [alert.record.position]).get(alert.record.position)
    if thread and thread.recovered_at is None and thread.closing and (key := alert.record.part("key")):
        thread = Occurrences(view, key).current()
    return thread.recovered_at if thread else None


def _first(labels: Mapping[str, str], names: Iterable[str]) -> str | None:
    return next((value for name in names if (value := labels.get(name, "").strip())), None)


def _texts(given: object) -> dict[str, str]:
    """`episodes.open` takes any details, so they need not be labels."""
    return {name: value for name, value in given.items() if isinstance(value, str)} if isinstance(given, dict) else {}


def _json_object(body: bytes | None) -> dict[str, Any]:
    try:
        value = json.loads(body or b"{}")
    except ValueError:
        return {}
    return value if isinstance(value, dict) else {}
