"""A Slack app: a thread for each notice, and the buttons on its first message."""

import html
import os
import re
from datetime import timedelta
from http.client import HTTPException
from typing import Any, Literal
from urllib.parse import parse_qs

from pydantic import BaseModel, ValidationError

from watchkeep.core.errors import InvalidInput, Unavailable
from watchkeep.core.inputs import explain, reveal
from watchkeep.core.text import clip
from watchkeep.core.time import SECOND
from watchkeep.watch.settings import Outcome, Post, Revision, Sender

SNOOZE = timedelta(hours=1)

_PREFIX = "slack:"
_API = "https://slack.com/api/"
_TIMEOUT_SECONDS = 10
_CHARACTERS = 10_000
_TRY_AGAIN = frozenset({"ratelimited", "internal_error", "fatal_error", "service_unavailable", "request_timeout"})
_BUTTONS = {"acknowledge": "Acknowledge", "snooze": "Snooze for an hour", "dismiss": "Dismiss"}
_URL = re.compile(r"(https?://[^\s<>|]*[^\s<>|.,;)])")


def _send(post: Post) -> Outcome:
    text, over = post.data["text"], post.data["event"] == "recovery"
    if not post.thread:
        content = _content(text, None, None if over else post.notice)
        return _call(post.secret, "chat.postMessage", channel=post.url.removeprefix(_PREFIX), **content)
    channel, _, first = post.thread.partition("/")
    # Few people follow a thread, so news of trouble shows in the channel too.
    reply = {"channel": channel, "thread_ts": first, "reply_broadcast": not over}
    return _call(post.secret, "chat.postMessage", **reply, **_content(text, None, None))._replace(posted=None)


def _revise(revision: Revision) -> Outcome:
    channel, _, first = revision.thread.partition("/")
    content = _content(revision.text, revision.status, revision.notice)
    return _call(revision.secret, "chat.update", channel=channel, ts=first, **content)


def _content(text: str, status: str | None, notice: str | None) -> dict[str, Any]:
    """Rich text is never parsed, so stored text cannot mention anyone or disguise a link."""
    pieces = enumerate(_URL.split(clip(text, _CHARACTERS)))
    elements: list[dict[str, Any]] = [
        {"type": "link", "url": piece} if place % 2 else {"type": "text", "text": piece}
        for place, piece in pieces
        if piece
    ]
    if status:
        elements.insert(0, {"type": "text", "text": f"{status}\n", "style": {"bold": True}})
    blocks = [{"type": "rich_text", "elements": [{"type": "rich_text_section", "elements": elements}]}]
    if notice:
        buttons = [
            {"type": "button", "action_id": act, "value": notice, "text": {"type": "plain_text", "text": label}}
            for act, label in _BUTTONS.items()
        ]
        blocks.append({"type": "actions", "elements": buttons})
    notification = html.escape(clip(text.partition("\n")[0], 300), quote=False)
    return {"text": notification, "blocks": blocks, "parse": "none", "unfurl_links": False, "unfurl_media": False}


def _call(token: str | None, method: str, **arguments: Any) -> Outcome:
    from slack_sdk import WebClient
    from slack_sdk.errors import SlackApiError, SlackClientError

    try:
        api = os.environ.get("WATCHKEEP_SLACK_API", _API)
        client = WebClient(reveal(token or ""), api, _TIMEOUT_SECONDS, retry_handlers=[])
        answer = client.api_call(method, json=arguments)
    except Unavailable as error:
        return Outcome("deferred", str(error))
    except SlackApiError as error:
        return _refused(error.response)
    except (SlackClientError, OSError, ValueError, HTTPException) as error:
        return Outcome("deferred", f"cannot reach Slack: {type(error).__name__}")
    return Outcome("succeeded", "Slack took it", posted=f"{answer['channel']}/{answer['ts']}")


def _refused(response: Any) -> Outcome:
    status = getattr(response, "status_code", 500)
    said = str(response.get("error"))
    code = said if re.fullmatch("[a-z_]{3,60}", said) else f"HTTP {status}"
    if code == said and status < 500 and code not in _TRY_AGAIN:
        hint = "; invite the app to the channel" if code in ("not_in_channel", "channel_not_found") else ""
        return Outcome("failed", f"Slack answered {code}{hint}")
    headers = {name.lower(): value for name, value in getattr(response, "headers", {}).items()}
    wait = headers.get("retry-after", "")
    return Outcome("deferred", f"Slack answered {code}", int(wait) * SECOND if wait.isdecimal() else 0)


class _User(BaseModel):
    id: str
    username: str = ""


class _Action(BaseModel):
    action_id: Literal["acknowledge", "snooze", "dismiss"]
    value: str


class Press(BaseModel):
    """What Slack sends when someone presses a button."""

    user: _User
    actions: tuple[_Action]

    @classmethod
    def read(cls, body: bytes) -> "Press":
        try:
            return cls.model_validate_json(parse_qs(body.decode(errors="replace")).get("payload", [""])[0])
        except ValidationError as error:
            raise InvalidInput(f"not the press of one of watchkeep's buttons: {explain(error)}") from None


SENDER = Sender(_send, signs=True, revise=_revise, address=re.compile(rf"{_PREFIX}(#[^\s#]+|[CDGU][A-Z0-9]+)"))
