"""Prometheus: importing the saved results of queries, polling a server, and asking an alert's own expression."""

import json
import math
import re
from collections import Counter
from collections.abc import Iterator
from datetime import timedelta
from functools import partial
from http import HTTPStatus
from itertools import count
from statistics import median
from typing import Annotated, Any, Literal
from urllib.parse import parse_qs

from pydantic import AliasPath, BaseModel, Field, ValidationError

from watchkeep.core.errors import Forbidden, InvalidInput, NotFound, Unavailable
from watchkeep.core.inputs import check_name, is_reference, reveal
from watchkeep.core.text import plural
from watchkeep.core.time import HOUR, MINUTE, SECOND, WEEK
from watchkeep.core.writer import Writer
from watchkeep.episodes.alerts import Alert
from watchkeep.feeds.samples import LARGEST_VALUE, Point, record_samples
from watchkeep.graph.entities import Entity, mention
from watchkeep.importers.documents import Labels, Shape, each, shaped
from watchkeep.importers.items import Item, Remark, Samples, Skip
from watchkeep.importers.source import Format, Source
from watchkeep.importers.values import finite
from watchkeep.watch.evidence.lookers import Budget, Looker, Looking
from watchkeep.watch.monitors.polling import Poll, Poller
from watchkeep.watch.monitors.settings import Connection, Monitor, fill
from watchkeep.watch.notices.looks import EXPRESSION

_Point = tuple[Annotated[float, Field(ge=0, lt=1e11)], Any]


class _Series(Shape):
    metric: Labels
    values: list[_Point] = []
    value: _Point | None = None
    histograms: list[Any] = []
    histogram: Any = None


class _Data(Shape):
    result_type: str = Field("matrix", alias="resultType")
    result: list[Any]


class _Response(Shape):
    data: _Data
    warnings: list[str] = []


def _document(document: Any, metric: str | None) -> Iterator[Item]:
    if isinstance(document, dict) and "metric" in document:
        yield from _series(shaped(_Series, document), metric)
        return
    if isinstance(document, dict) and document.get("status") == "error":
        raise InvalidInput(f"Prometheus answered with an error: {document.get('error')!s:.300}")
    response = shaped(_Response, document)
    result = response.data.result
    for series in [{"metric": {}, "value": result}] if response.data.result_type == "scalar" else result:
        yield from _series(shaped(_Series, series), metric)
    yield from (Remark(f"Prometheus warned: {warning:.300}") for warning in response.warnings)
    if not result:
        yield Remark("the query matched no series")


def _series(series: _Series, metric: str | None) -> Iterator[Item]:
    labels = dict(series.metric)
    name = labels.pop("__name__", None) or metric or "value"
    given = [*series.values, *filter(None, [series.value])]
    points = [(round(time * SECOND), number) for time, value in given if (number := finite(value)) is not None]
    if points:
        yield Samples(None, name, points, labels)
    if dropped := len(given) - len(points):
        yield Skip(f"{plural(dropped, 'point')} of {name:.80} with no finite value", invalid=False)
    if series.histograms or series.histogram:
        yield Skip(f"{name:.80} is a native histogram; query a quantile or a count of it", invalid=False)


def _parse(source: Source) -> Iterator[Item]:
    return each(source.documents(), partial(_document, metric=source.options.metric))


def _detect(source: Source) -> bool:
    first, data = source.first, source.first.get("data")
    if isinstance(first.get("metric"), dict):
        return not first.keys().isdisjoint(("values", "value", "histograms", "histogram"))
    return {"status", "errorType"} <= first.keys() or (isinstance(data, dict) and "resultType" in data)


FORMATS = [Format("prometheus", _detect, _parse, "feed", holds="sample")]


_TIMEOUT_SECONDS = 60
_BACKFILL = 4 * WEEK
_STEPS_PER_QUERY = 2_000
# A pass waits for its polls, so each is bounded and the next goes on from there.
_QUERIES_PER_POLL = 200
_TIMEOUTS_PER_POLL = 2
_HEADER = re.compile(r"[A-Za-z0-9]+(-[A-Za-z0-9]+)+")
# As Prometheus, Thanos, Mimir, Cortex and VictoriaMetrics word their limits.
_TOO_LARGE = re.compile(
    r"too many (samples|points|series|chunks)|exceed(s|ed)? .*(limit|maximum)|limit .*(exceeded|violated)"
    r"|hit the .*limit|cannot select more than|not enough memory",
    re.IGNORECASE,
)


class TooLarge(Unavailable):
    """A shorter range may be answered."""


class TooSlow(TooLarge):
    pass


class Partial(Unavailable):
    """Some of the data could not be reached, so sums and counts would be too low."""


class Series(BaseModel, defer_build=True):
    metric: dict[str, str]
    values: list[tuple[float, float]] = []
    histograms: list[object] = []

    @property
    def points(self) -> list[Point]:
        """Those that are numbers: Prometheus answers NaN for 0/0, which says only that nothing happened."""
        usable = [(time, value) for time, value in self.values if math.isfinite(time) and abs(value) <= LARGEST_VALUE]
        return [(round(time * 1000) * 1000, value) for time, value in usable]


class _Matrix(BaseModel, defer_build=True):
    result: list[Series]


class _Reply(BaseModel, defer_build=True):
    status: Literal["success", "error"]
    data: _Matrix | None = None
    error: str = ""
    error_type: str = Field("", alias="errorType")
    warnings: list[str] = []
    is_partial: bool = Field(False, alias="isPartial")


class _Rule(BaseModel, defer_build=True):
    name: str
    query: str


class _RuleGroup(BaseModel, defer_build=True):
    rules: list[_Rule] | None = None


class _Rules(BaseModel, defer_build=True):
    groups: list[_RuleGroup] | None = Field(validation_alias=AliasPath("data", "groups"))


def _is_header(option: str) -> bool:
    return bool(_HEADER.fullmatch(option)) and not option.lower().startswith(("content-", "transfer-"))


def _call(connection: Connection, method: str, path: str, budget: Budget | None, **fields: Any) -> tuple[int, bytes]:
    """The status and the body of the answer."""
    import httpx2

    secret = reveal(connection.password) if connection.password else None
    headers = {name: reveal(str(value)) for name, value in connection.options.items() if _is_header(name)}
    if secret and not connection.user:
        headers["Authorization"] = f"Bearer {secret}"
    body = bytearray()
    try:
        with httpx2.stream(
            method,
            f"{reveal(connection.target or '').rstrip('/')}/api/v1/{path}",
            auth=(connection.user, secret or "") if connection.user else None,
            headers=headers,
            timeout=_TIMEOUT_SECONDS,
            **fields,
        ) as response:
            for block in response.iter_bytes():
                body += block
                if budget:
                    budget.spend(bytes=len(block))
    except (httpx2.LocalProtocolError, httpx2.InvalidURL, UnicodeError):
        raise Unavailable("the target, the token or a header has a character that HTTP does not allow") from None
    except httpx2.ReadTimeout:
        raise TooSlow(f"Prometheus did not answer within {_TIMEOUT_SECONDS} seconds") from None
    except httpx2.HTTPError as error:
        raise Unavailable(f"cannot reach Prometheus: {error}") from None
    if response.status_code == HTTPStatus.UNAUTHORIZED:
        raise Unavailable("Prometheus answered 401: it needs a password, or a tenant as the option X-Scope-OrgID")
    return response.status_code, bytes(body)


def _query_range(
    connection: Connection, query: str, start: int, end: int, step: int, budget: Budget | None = None
) -> tuple[list[Series], list[str]]:
    """The series that the query gives at each step, both ends included, and Prometheus' warnings."""
    form = {"query": query, "start": start / SECOND, "end": end / SECOND, "step": step / SECOND}
    status, body = _call(connection, "POST", "query_range", budget, data=form)
    try:
        reply = _Reply.model_validate_json(body)
    except ValidationError:
        fault = TooSlow if status == HTTPStatus.GATEWAY_TIMEOUT else Unavailable
        raise fault(f"the answer is not a Prometheus result (HTTP {status})") from None
    if reply.status == "error" or reply.data is None:
        fault = (
            TooSlow if reply.error_type == "timeout" else TooLarge if _TOO_LARGE.search(reply.error) else Unavailable
        )
        raise fault(f"Prometheus refused the query: {reply.error}")
    # PromQL's own remarks are about the query. Any other warning is about data that could not be read.
    missing = [warning for warning in reply.warnings if not warning.startswith("PromQL ")]
    if missing or reply.is_partial:
        raise Partial(": ".join(["the answer was partial, and will be asked for again", *missing[:1]]))
    if any(series.histograms for series in reply.data.result):
        reply.warnings.append("native histograms are left out; ask for a number, as with histogram_quantile")
    reply.warnings += [f"the option {name} is not sent" for name in connection.options if not _is_header(name)]
    return reply.data.result, reply.warnings


def _answers(poll: Poll) -> Iterator[list[Series]]:
    """Whole answers for the steps that are not fed yet. `fed_until` never passes one that is missing."""
    step = poll.monitor.step
    last = poll.now // step * step
    start = max(last - _BACKFILL // step * step, (poll.fed_until or 0) + step)
    width, timeouts, gap = _STEPS_PER_QUERY, 0, False
    for asked in count(1):
        if start > last:
            return
        if asked == _QUERIES_PER_POLL and start < last:
            poll.problems.append("it is still catching up with the past")
            start, gap = last, True
        end = min(start + (width - 1) * step, last)
        try:
            found, warnings = _query_range(poll.connection, poll.monitor.query or "", start, end, step)
        except (TooLarge, Partial) as error:
            timeouts += isinstance(error, TooSlow)
            too_large = isinstance(error, TooLarge)
            if too_large and end > start and timeouts < _TIMEOUTS_PER_POLL:
                width = max((end - start) // step // (16 if isinstance(error, TooSlow) else 2), 1)
                continue
            poll.problems.append(str(error))
            if start == last:
                return
            # Trouble with the past must not keep the present from being watched.
            start, gap = last if too_large else min(end + step, last), True
            continue
        poll.problems += warnings
        if end == last and not found:
            poll.problems.append("the query matches no series")
        yield found
        start = end + step
        if not gap:
            poll.fed_until = end


def _store(tx: Writer, poll: Poll, found: list[Series]) -> int:
    placed = []
    for series in found:
        try:
            metric = check_name(fill(poll.monitor.metric or "{__name__}", series.metric))
            entity = mention(tx, check_name(fill(poll.monitor.entity, series.metric)))
            placed.append((entity, metric, series.points))
        except (InvalidInput, NotFound, Forbidden) as error:
            poll.problems.append(str(error))
    # Series that take turns, as a pod and its successor do, can share a place. Ones that overlap cannot.
    claims = Counter((entity, metric, time) for entity, metric, points in placed for time, _ in points)
    if any(claimed > 1 for claimed in claims.values()):
        poll.problems.append("several series map to one entity and metric; sum them, or put a {label} in the metric")
    return sum(
        record_samples(tx, entity, metric, [point for point in points if claims[entity, metric, point[0]] == 1])
        for entity, metric, points in placed
    )


_THRESHOLD = re.compile(r"(?P<measure>.+?)\s*(?:[<>]=?|[=!]=)\s*-?[\d.]+(?:e[+-]?\d+)?", re.DOTALL)
_CONDITION = re.compile(r"[<>]|[=!]=|\b(and|or|unless)\b")
_BEFORE_AN_ALERT = 30 * MINUTE


def _expression_of(alert: Alert) -> str | None:
    """From the alert's link, which is never fetched."""
    found = parse_qs((alert.url or "").partition("?")[2]).get("g0.expr")
    return found[0] if found else None


def _own_rules(looking: Looking, names: list[str]) -> set[tuple[str, str]]:
    """The name and expression of the server's alerting rules. An older server ignores the filters."""
    looking.budget.spend(calls=1)
    filters = {"type": "alert", "exclude_alerts": "true", "rule_name[]": names}
    status, body = _call(looking.connection, "GET", "rules", looking.budget, params=filters)
    try:
        groups = _Rules.model_validate_json(body).groups or []
    except ValidationError:
        raise Unavailable(f"Prometheus did not list its rules (HTTP {status}), so no expression was run") from None
    return {(rule.name, rule.query) for group in groups for rule in group.rules or ()}


def _measured(looking: Looking, alert: Alert, expression: str) -> str | None:
    """What the alert's own series says. A plain threshold is taken off, or there would be no values from before."""
    simple = _THRESHOLD.fullmatch(expression)
    has_others = simple and _CONDITION.search(re.sub(r"\{[^}]*\}", "", simple["measure"]))
    query = simple["measure"] if simple and not has_others else expression
    minutes = min(looking.now - alert.since + _BEFORE_AN_ALERT, 3 * HOUR) // MINUTE
    looking.budget.spend(calls=1)
    found, _ = _query_range(
        looking.connection, query, looking.now - minutes * MINUTE, looking.now, MINUTE, looking.budget
    )
    # An alert has every label of its series, though its rule may set the severity anew.
    own = [
        series.points
        for series in found
        if all(alert.labels.get(k) == v for k, v in series.metric.items() if k not in ("__name__", "severity"))
    ]
    if len(own) != 1 or not own[0]:
        return None
    before = [value for time, value in own[0] if time < alert.since]
    usual = f", against {median(before):.4g} before it fired" if before and query != expression else ""
    return f"{' '.join(query.split())} is {own[0][-1][1]:.4g}{usual}"


class PrometheusPoller(Poller, Looker):
    every = timedelta(minutes=5)
    watches_services = True

    def check_connection(self, connection: Connection) -> None:
        if not (target := connection.target):
            raise InvalidInput("a prometheus connection needs a target")
        if not (is_reference(target) or re.match("https?://", target)):
            raise InvalidInput("a Prometheus target starts with http:// or https://")
        if unused := [option for option in connection.options if not _is_header(option)]:
            raise InvalidInput(
                f"the options of Prometheus are HTTP headers, such as X-Scope-OrgID; {unused[0]!r} is none"
            )

    def check_monitor(self, monitor: Monitor) -> None:
        if not monitor.query or monitor.table:
            raise InvalidInput(f"{monitor.connection} is a Prometheus, so it takes a query and no table")
        if monitor.updated_column:
            raise InvalidInput("updated_column and max_age go with a table")

    def poll(self, poll: Poll) -> None:
        for found in _answers(poll):
            with poll.session.write() as tx:
                poll.points += _store(tx, poll, found)

    def look(self, looking: Looking) -> None:
        """Whoever sends an alert writes its link, so only an expression that is the server's own rule is run."""
        names = {one.name for subject in looking.subjects for one in subject.alerts if _expression_of(one)}
        rules = _own_rules(looking, sorted(names)) if names else set()
        for subject in looking.subjects:
            # An alert that fires for many pods is asked about once.
            asked = {(one.name, query): one for one in reversed(subject.alerts) if (query := _expression_of(one))}
            if asked.keys() - rules:
                looking.problems.append("an alert's expression is not among its rules, and was not run")
            lines = (
                _measured(looking, alert, query) for (name, query), alert in asked.items() if (name, query) in rules
            )
            if text := "\n".join(filter(None, lines)):
                looking.seen[subject.id] = {EXPRESSION: text}

    def suggest(self, connection: str, entity: Entity) -> Monitor | None:
        job = json.dumps(entity.id.partition(":")[2], ensure_ascii=False)
        query = f"sum(up{{job={job}}})"
        return Monitor(connection=connection, entity=entity.id, query=query, metric="up", every=self.every)


POLLER = PrometheusPoller()
