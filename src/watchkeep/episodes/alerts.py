"""Alerts as they stand now: each opening, with what its sender has said of it since."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from watchkeep.core.text import fold
from watchkeep.core.time import DAY
from watchkeep.core.view import View
from watchkeep.episodes import queries
from watchkeep.episodes.reading import Chain, load_chains
from watchkeep.episodes.records import AlertUpdateRecord, EpisodeRecord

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
_REGION = re.compile(r"((af|ap|apac|asia|ca|emea|eu|europe|me|sa|uk|us|north|south|east|west|central)[-_]?)+\d*")
_FOREVER = 2**62
_ALWAYS_FIRING = re.compile(r".*deadmans?(switch|snitch)|infoinhibitor|alwaysfiring")


@dataclass(frozen=True, slots=True)
class Alert:
    """One occurrence of an alert."""

    record: EpisodeRecord
    """The opening of its episode."""
    latest: EpisodeRecord | AlertUpdateRecord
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
        key = self.record.key if "alertname" in self.labels else None
        return key or f"{self.entity}/{self.name}/{self.environment}/{self.cluster}"

    @property
    def environment(self) -> str | None:
        return environment_of(self.labels)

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
    def heartbeat(self) -> bool:
        """It fires all the time by design. A critical "Watchdog" on an entity is more likely a real one that bit."""
        name, severity = re.sub(r"[\W_]", "", fold(self.name)), fold(self.severity or "")
        if name in ("watchdog", "heartbeat"):
            return self.entity is None or severity != "critical"
        return severity in ("heartbeat", "watchdog") or bool(_ALWAYS_FIRING.fullmatch(name))


def environment_of(labels: Mapping[str, str]) -> str | None:
    """From its own label, else from a word in the name of the namespace or the cluster, as in `prod-eu`."""
    if stated := fold(_first(labels, _ENVIRONMENT_LABELS) or ""):
        return "production" if stated == "live" else _ENVIRONMENTS.get(stated, stated)
    namespace = labels.get("namespace", "")
    # `shop-staging` is a stage of the shop, but `dev-portal` may be a product, so the cluster has its say first.
    ending = _words(namespace)[-1:]
    return _stage(" ".join([*ending, _first(labels, _CLUSTER_LABELS) or "", namespace]))


def same_environment(one: str, other: str) -> bool:
    """`production` takes in `prod-eu`, `prod-us` and a region such as `eu-west-1`, which differ from each other."""
    return one in (other, _part_of(other)) or other == _part_of(one)


def _part_of(environment: str) -> str | None:
    return "production" if _REGION.fullmatch(environment) else _stage(environment)


def _stage(name: str) -> str | None:
    return next((_ENVIRONMENTS[word] for word in _words(name) if word in _ENVIRONMENTS), None)


def _words(name: str) -> list[str]:
    return re.findall(r"[a-z]+", re.sub(r"(pre|non)[-_]?prod(uction)?", "preprod", fold(name)))


def firing_alerts(view: View) -> list[Alert]:
    """The visible alerts that have not ended, heartbeats and history included."""
    positions = queries.open_episodes(view.db, "alert")
    return [
        alert_of(view, chain)
        for chain in load_chains(view, positions).values()
        if chain.standing.live and not chain.standing.disputed and "text" in chain.opening.parts
    ]


def load_alerts(view: View, positions: Iterable[int]) -> dict[int, Alert]:
    """The visible ones among these, firing or not."""
    return {position: alert_of(view, chain) for position, chain in load_chains(view, positions).items()}


def alert_of(view: View, chain: Chain) -> Alert:
    opening, latest = chain.opening, chain.latest
    details = latest.details or {}
    if "annotations" not in details and opening.payload_type and opening.key:
        # Format 1 kept the annotations and the link in the payload alone.
        details = _json_object(view.payload(opening)) | details
    labels = _texts(details.get("labels"))
    since = min(opening.at, opening.written_at, view.now)
    heard = chain.last_heard
    return Alert(
        record=opening,
        latest=latest,
        entity=latest.about[0] if latest.about else None,
        name=labels.get("alertname") or latest.shown().partition(": ")[0],
        text=latest.shown(),
        severity=latest.severity,
        since=since,
        heard=since if heard is None else heard,
        history=heard is None and opening.written_at - opening.at > OLD,
        labels=labels,
        annotations=_texts(details.get("annotations")),
        url=url if isinstance(url := details.get("url"), str) else None,
    )


@dataclass(frozen=True)
class Occurrences:
    """The episodes that one alert has had, by the key that its sender gives it. Erased ones do not count."""

    view: View
    key: str
    sender: str | None = None
    """Two named senders can have the same key for different alerts, so each keeps to its own."""

    def open(self) -> list[Chain]:
        return list(self._load([queries.open_under(self.view.db, self.key)]))

    def current(self) -> Chain | None:
        """The one that is open, else the last to begin."""
        return next(iter(self.open()), None) or self.last_begun_by(_FOREVER)

    def last_begun_by(self, time: int) -> Chain | None:
        pages = queries.episode_pages(self.view.db, key=self.key, before=time + 1, newest_first=True)
        return next(self._load(pages), None)

    def first_begun_after(self, time: int) -> Chain | None:
        return next(self._load(queries.episode_pages(self.view.db, key=self.key, since=time + 1)), None)

    def _load(self, pages: Iterable[list[int]]) -> Iterator[Chain]:
        whole = self.view.shifted(at=_FOREVER)
        chains = (chain for page in pages for position in page for chain in load_chains(whole, [position]).values())
        return (chain for chain in chains if "text" in chain.opening.parts and not self._is_anothers(chain.opening))

    def _is_anothers(self, opening: EpisodeRecord) -> bool:
        """A file, or a stream with no name, may be any sender's."""
        if not self.sender or not opening.origin or opening.history:
            return False
        return self.view.names.text(opening.origin) not in (self.sender, "<stream>", "<stdin>")


def recovery_of(view: View, alert: Alert) -> int | None:
    """When its sender said that it, or the occurrence that took its place, had stopped. None if it only fell silent."""
    chain = load_chains(view, [alert.record.position]).get(alert.record.position)
    if chain and chain.recovered_at is None and chain.closing and (key := alert.record.key):
        chain = Occurrences(view, key).current()
    return chain.recovered_at if chain else None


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
