"""The buttons on a Slack app's messages."""

from typing import Any

from starlette.background import BackgroundTask
from starlette.requests import Request
from starlette.responses import Response

from watchkeep.connectors.slack_app import SNOOZE, Press
from watchkeep.core.operations import Operation
from watchkeep.core.principals import Principal
from watchkeep.core.session import Session
from watchkeep.server.endpoints import Endpoint
from watchkeep.server.webhooks import SignatureScheme, admit
from watchkeep.watch import api
from watchkeep.watch.acting.threads import revise_threads

_SIGNATURE = SignatureScheme("X-Slack-Signature", "v0=", "X-Slack-Request-Timestamp", stamp_prefix="v0:")
_ACTS: dict[str, Operation[..., Any]] = {"acknowledge": api.acknowledge, "snooze": api.snooze, "dismiss": api.dismiss}


async def _receive(request: Request) -> Response:
    session, body = await admit(request, _SIGNATURE, api.acknowledge)
    await request.app.state.gate.write(_act, session, Press.read(body))
    # Slack waits three seconds for the answer, so the message is rewritten afterwards.
    return Response(background=BackgroundTask(revise_threads, Session(session.store, Principal("watchkeep"))))


def _act(session: Session, press: Press) -> None:
    (action,) = press.actions
    operation = _ACTS[action.action_id]
    arguments = {"notice": action.value, "reason": f"{press.user.username or press.user.id}, in Slack"}
    duration = {"duration": SNOOZE} if operation is api.snooze else {}
    operation.perform(session, operation.parse(arguments | duration))


ENDPOINTS = [
    Endpoint(
        "POST",
        "/v1/webhooks/slack",
        _receive,
        "Take the press of a button, signed with the signing secret of an operator's token.",
        api.acknowledge.roles,
        "application/x-www-form-urlencoded",
    )
]
