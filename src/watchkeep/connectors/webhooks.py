"""Posting to a Slack-compatible webhook, or to one that is signed as Standard Webhooks specifies."""

import base64
import hmac
import html
import re
from collections.abc import Mapping
from email.utils import parsedate_to_datetime
from typing import Any, Literal, NamedTuple

from watchkeep.core.errors import Unavailable
from watchkeep.core.inputs import reveal
from watchkeep.core.records import encode_json
from watchkeep.core.time import DAY, SECOND, micros, moment

_TIMEOUT_SECONDS = 10
_TRY_AGAIN = frozenset({408, 425, 429})
LONGEST_HOLD = DAY
_URL = re.compile(r"https?://[^\s/<>]+/[^\s<>]*")
# An @ inside a word, as in an address, mentions nobody. Discord makes an exception of @everyone and @here.
_MARKUP = re.compile(r"(?<![A-Za-z0-9])@(?=\S)|@(?=everyone|here)|\](?=\()")
_ZERO_WIDTH_SPACE = "\u200b"


class Outcome(NamedTuple):
    result: Literal["succeeded", "failed", "deferred"]
    """`deferred` is a failure that may pass."""
    detail: str
    retry_after: str = ""
    """The reply's Retry-After header."""

    def held_until(self, now: int) -> int | None:
        """When the receiver will take requests again, if it said so in seconds or as a date."""
        try:
            if self.retry_after.replace(".", "", 1).isdecimal():
                wait = float(self.retry_after) * SECOND
            else:
                wait = micros(parsedate_to_datetime(self.retry_after)) - now
        except (ValueError, OverflowError):
            return None
        return now + round(min(wait, LONGEST_HOLD)) if wait > 0 else None


def post_to_slack(url: str, text: str) -> Outcome:
    body = {"text": _inert(text), "mrkdwn": False, "unfurl_links": False, "unfurl_media": False}
    return _post(url, encode_json(body).encode(), {})


def _inert(text: str) -> str:
    """Text that cannot mention anyone or disguise a link.

    Escaping is enough for Slack. Mattermost, Rocket.Chat and Discord also act on a plain @name and on Markdown.
    """
    # A URL must still open, so its @ is percent-encoded rather than followed by an invisible space.
    text = _URL.sub(lambda url: url[0].replace("@", "%40"), text)
    return html.escape(_MARKUP.sub(rf"\g<0>{_ZERO_WIDTH_SPACE}", text), quote=False)


def post_signed(
    url: str, secret: str, kind: str, data: Mapping[str, Any], *, message_id: str, occurred_at: int, now: int
) -> Outcome:
    """The id and the body stay the same across retries, so that a receiver can tell a repeat.

    The body's timestamp is the event's, and the header's is the attempt's.
    """
    body = encode_json({"type": kind, "timestamp": moment(occurred_at).isoformat(), "data": data}).encode()
    timestamp = str(now // SECOND)
    try:
        digest = hmac.digest(_key(secret), f"{message_id}.{timestamp}.".encode() + body, "sha256")
    except Unavailable as error:
        return Outcome("deferred", str(error))
    signature = f"v1,{base64.b64encode(digest).decode()}"
    return _post(url, body, {"webhook-id": message_id, "webhook-timestamp": timestamp, "webhook-signature": signature})


def _key(reference: str) -> bytes:
    secret = reveal(reference)
    try:
        return base64.b64decode(secret[6:] + "==") if secret.startswith("whsec_") else secret.encode()
    except ValueError:
        raise Unavailable(f"{reference} starts with whsec_, but the rest is not base64") from None


def _post(url: str, body: bytes, headers: Mapping[str, str]) -> Outcome:
    """The URL is a secret, so neither the client's errors nor the reply are quoted."""
    import httpx2

    try:
        with httpx2.stream(
            "POST",
            reveal(url),
            content=body,
            headers={"content-type": "application/json", **headers},
            timeout=_TIMEOUT_SECONDS,
        ) as response:
            status, retry_after = response.status_code, response.headers.get("retry-after", "")
    except Unavailable as error:
        return Outcome("deferred", str(error))
    except (httpx2.UnsupportedProtocol, httpx2.InvalidURL, UnicodeError):
        return Outcome("deferred", f"{url} does not hold an http:// or https:// URL")
    except httpx2.HTTPError as error:
        return Outcome("deferred", f"cannot reach {url}: {type(error).__name__}")
    detail = f"{url} answered HTTP {status}"
    if status >= 500 or status in _TRY_AGAIN:
        return Outcome("deferred", detail, retry_after.strip())
    return Outcome("succeeded" if 200 <= status < 300 else "failed", detail)
