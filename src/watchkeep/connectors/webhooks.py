"""Posting to a Slack-compatible webhook, or to one that is signed as Standard Webhooks specifies."""

import base64
import hmac
import html
import re
from collections.abc import Mapping
from email.utils import parsedate_to_datetime

from watchkeep.core.errors import Unavailable
from watchkeep.core.inputs import reveal
from watchkeep.core.records import encode_json
from watchkeep.core.time import SECOND, micros, moment
from watchkeep.watch.settings import Outcome, Post, Sender

_TIMEOUT_SECONDS = 10
_TRY_AGAIN = frozenset({408, 425, 429})
_URL = re.compile(r"https?://[^\s/<>]+/[^\s<>]*")
# An @ inside a word, as in an address, mentions nobody. Discord makes an exception of @everyone and @here.
_MARKUP = re.compile(r"(?<![A-Za-z0-9])@(?=\S)|@(?=everyone|here)|\](?=\()")
_ZERO_WIDTH_SPACE = "\u200b"


def _to_slack(post: Post) -> Outcome:
    body = {"text": _inert(post.data["text"]), "mrkdwn": False, "unfurl_links": False, "unfurl_media": False}
    return _post(post, encode_json(body).encode(), {})


def _inert(text: str) -> str:
    """Text that cannot mention anyone or disguise a link.

    Escaping is enough for Slack. Mattermost, Rocket.Chat and Discord also act on a plain @name and on Markdown.
    """
    # A URL must still open, so its @ is percent-encoded rather than followed by an invisible space.
    text = _URL.sub(lambda url: url[0].replace("@", "%40"), text)
    return html.escape(_MARKUP.sub(rf"\g<0>{_ZERO_WIDTH_SPACE}", text), quote=False)


def _signed(post: Post) -> Outcome:
    """The id and the body stay the same across retries, so that a receiver can tell a repeat.

    The body's timestamp is the event's, and the header's is the attempt's.
    """
    body = encode_json(
        {"type": post.kind, "timestamp": moment(post.proposed_at).isoformat(), "data": post.data}
    ).encode()
    timestamp = str(post.now // SECOND)
    try:
        digest = hmac.digest(_key(post.secret or ""), f"{post.id}.{timestamp}.".encode() + body, "sha256")
    except Unavailable as error:
        return Outcome("deferred", str(error))
    signature = f"v1,{base64.b64encode(digest).decode()}"
    return _post(post, body, {"webhook-id": post.id, "webhook-timestamp": timestamp, "webhook-signature": signature})


def _key(reference: str) -> bytes:
    secret = reveal(reference)
    try:
        return base64.b64decode(secret[6:] + "==") if secret.startswith("whsec_") else secret.encode()
    except ValueError:
        raise Unavailable(f"{reference} starts with whsec_, but the rest is not base64") from None


def _post(post: Post, body: bytes, headers: Mapping[str, str]) -> Outcome:
    """The URL is a secret, so neither the client's errors nor the reply are quoted."""
    import httpx2

    url = post.url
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
        return Outcome("deferred", detail, _wait(retry_after.strip(), post.now))
    return Outcome("succeeded" if 200 <= status < 300 else "failed", detail)


def _wait(retry_after: str, now: int) -> float:
    """A Retry-After header, which is in seconds or a date, as microseconds from now."""
    try:
        if retry_after.replace(".", "", 1).isdecimal():
            return float(retry_after) * SECOND
        return max(micros(parsedate_to_datetime(retry_after)) - now, 0)
    except (ValueError, OverflowError):
        return 0


SLACK = Sender(_to_slack, signs=False)
SIGNED = Sender(_signed, signs=True)
