"""Range queries against Prometheus' HTTP API."""

import glob
import math
import re
from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Literal

from pydantic import BaseModel, ValidationError

from watchkeep.feeds.samples import LARGEST_VALUE, Point
from watchkeep.model.errors import InvalidInput, Unavailable
from watchkeep.model.time import SECOND
from watchkeep.watch.monitors.references import reveal
from watchkeep.watch.monitors.settings import Connection

_TIMEOUT_SECONDS = 60
_LABEL = re.compile(r"\{([^{}]+)\}")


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
    warnings: list[str] = []


def query_range(connection: Connection, query: str, start: int, end: int, step: int) -> tuple[list[Series], list[str]]:
    """The series that the query gives at each step, both ends included, and Prometheus' warnings."""
    import httpx2

    secret = reveal(connection.password) if connection.password else None
    try:
        response = httpx2.post(
            f"{reveal(connection.target or '').rstrip('/')}/api/v1/query_range",
            data={"query": query, "start": start / SECOND, "end": end / SECOND, "step": step / SECOND},
            auth=(connection.user, secret or "") if connection.user else None,
            headers={"Authorization": f"Bearer {secret}"} if secret and not connection.user else None,
            timeout=_TIMEOUT_SECONDS,
        )
    except (httpx2.LocalProtocolError, httpx2.InvalidURL, UnicodeError):
        raise Unavailable("the target or the token has a character that HTTP does not allow") from None
    except httpx2.HTTPError as error:
        raise Unavailable(f"cannot reach Prometheus: {error}") from None
    try:
        reply = _Reply.model_validate_json(response.content)
    except ValidationError:
        raise Unavailable(f"the answer is not a Prometheus result (HTTP {response.status_code})") from None
    if reply.status == "error" or reply.data is None:
        raise Unavailable(f"Prometheus refused the query: {reply.error}")
    if any(series.histograms for series in reply.data.result):
        reply.warnings.append("native histograms are left out; ask for a number, as with histogram_quantile")
    return reply.data.result, reply.warnings


def has_labels(template: str) -> bool:
    return bool(_LABEL.search(template))


def could_fill(template: str, text: str) -> bool:
    """Whether some labels give this text. A template of labels alone would claim everything, so it claims nothing."""
    fixed = _LABEL.split(template)[::2]
    return any(fixed) and fnmatchcase(text, "*".join(map(glob.escape, fixed)))


def fill(template: str, labels: Mapping[str, str]) -> str:
    """The template with each `{label}` replaced by that label's value."""
    if missing := [label for label in _LABEL.findall(template) if not labels.get(label)]:
        raise InvalidInput(f"a series has no label {missing[0]!r}")
    return _LABEL.sub(lambda match: labels[match[1]], template)
