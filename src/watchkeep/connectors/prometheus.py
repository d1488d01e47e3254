"""The results of Prometheus range and instant queries."""

import glob
import math
import re
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from functools import partial
from http import HTTPStatus
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, ValidationError

from watchkeep.core.errors import InvalidInput, Unavailable
from watchkeep.core.inputs import reveal
from watchkeep.core.text import plural
from watchkeep.core.time import SECOND
from watchkeep.feeds.samples import LARGEST_VALUE, Point
from watchkeep.importers.documents import Labels, Shape, each, shaped
from watchkeep.importers.items import Item, Remark, Samples, Skip
from watchkeep.importers.source import Format, Source
from watchkeep.importers.values import finite
from watchkeep.watch.monitors.settings import Connection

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


FORMATS = [Format("prometheus", _detect, _parse, "feed")]


_TIMEOUT_SECONDS = 60
_LABEL = re.compile(r"\{([^{}]+)\}")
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


def is_header(option: str) -> bool:
    return bool(_HEADER.fullmatch(option)) and not option.lower().startswith(("content-", "transfer-"))


def query_range(connection: Connection, query: str, start: int, end: int, step: int) -> tuple[list[Series], list[str]]:
    """The series that the query gives at each step, both ends included, and Prometheus' warnings."""
    import httpx2

    secret = reveal(connection.password) if connection.password else None
    headers = {name: reveal(str(value)) for name, value in connection.options.items() if is_header(name)}
    if secret and not connection.user:
        headers["Authorization"] = f"Bearer {secret}"
    try:
        response = httpx2.post(
            f"{reveal(connection.target or '').rstrip('/')}/api/v1/query_range",
            data={"query": query, "start": start / SECOND, "end": end / SECOND, "step": step / SECOND},
            auth=(connection.user, secret or "") if connection.user else None,
            headers=headers,
            timeout=_TIMEOUT_SECONDS,
        )
    except (httpx2.LocalProtocolError, httpx2.InvalidURL, UnicodeError):
        raise Unavailable("the target, the token or a header has a character that HTTP does not allow") from None
    except httpx2.ReadTimeout:
        raise TooSlow(f"Prometheus did not answer within {_TIMEOUT_SECONDS} seconds") from None
    except httpx2.HTTPError as error:
        raise Unavailable(f"cannot reach Prometheus: {error}") from None
    if response.status_code == HTTPStatus.UNAUTHORIZED:
        raise Unavailable("Prometheus answered 401: it needs a password, or a tenant as the option X-Scope-OrgID")
    try:
        reply = _Reply.model_validate_json(response.content)
    except ValidationError:
        fault = TooSlow if response.status_code == HTTPStatus.GATEWAY_TIMEOUT else Unavailable
        raise fault(f"the answer is not a Prometheus result (HTTP {response.status_code})") from None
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
    reply.warnings += [f"the option {name} is not sent" for name in connection.options if not is_header(name)]
    return reply.data.result, reply.warnings


def has_labels(template: str) -> bool:
    return bool(_LABEL.search(template))


def has_text(template: str) -> bool:
    return bool(_LABEL.sub("", template))


def could_fill(template: str, text: str) -> bool:
    """Whether some labels give this text."""
    fixed = _LABEL.split(template)[::2]
    return fnmatchcase(text, "*".join(map(glob.escape, fixed)))


def fill(template: str, labels: Mapping[str, str]) -> str:
    """The template with each `{label}` replaced by that label's value."""
    if missing := [label for label in _LABEL.findall(template) if not labels.get(label)]:
        raise InvalidInput(f"a series has no label {missing[0]!r}")
    return _LABEL.sub(lambda match: labels[match[1]], template)
