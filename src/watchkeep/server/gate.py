"""From a request's token to a session, within the token's rate."""

import asyncio
import base64
import math
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from typing import TypeVar

from anyio import CapacityLimiter, to_thread
from pydantic import TypeAdapter, ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import Request

from watchkeep.access.api import Grants, token_id
from watchkeep.client import wire
from watchkeep.core.errors import Forbidden, InvalidInput
from watchkeep.core.inputs import explain
from watchkeep.core.principals import Principal
from watchkeep.core.session import Session
from watchkeep.core.store import Store

T = TypeVar("T")

_WRITER_THREADS = 40
_BURST_SECONDS = 10
_NARROWINGS = TypeAdapter(list[wire.Narrowing])


class Rates:
    """A token bucket for each caller of this server, which holds ten seconds' worth."""

    def __init__(self, per_second: float) -> None:
        self.per_second = per_second
        self._full_at: dict[str, float] = {}
        self._lock = threading.Lock()

    def charge(self, caller: str) -> None:
        if not self.per_second:
            return
        cost = 1 / self.per_second
        with self._lock:
            now = time.monotonic()
            owed = max(self._full_at.get(caller, now) - now, 0) + cost
            if (wait := owed - max(_BURST_SECONDS, cost)) > 0:
                detail = f"the limit is {self.per_second:g} requests a second for each token"
                raise HTTPException(429, detail, {"Retry-After": str(math.ceil(wait))})
            self._full_at[caller] = now + owed


class Gate:
    """The API, the webhooks, MCP and the console all admit their callers here. It is `app.state.gate`."""

    def __init__(self, store: Store, rate_limit: float) -> None:
        self.store = store
        self.rates = Rates(rate_limit)
        self._writers = CapacityLimiter(_WRITER_THREADS)
        self._unchecked: deque[tuple[str, Future[Principal]]] = deque()
        self._checker = ThreadPoolExecutor(1, "watchkeep-tokens")

    async def write(self, work: Callable[..., T], *arguments: object) -> T:
        """Run work that may wait for the log's one writer, in threads apart from those of reads and readiness."""
        return await to_thread.run_sync(work, *arguments, limiter=self._writers)

    def admit(self, token: str) -> Principal:
        """The token's holder, or an HTTPException of 401 or 429. It reads the store, so call it in a thread."""
        return self._admit(Grants(self.store), token)

    def _admit(self, grants: Grants, token: str) -> Principal:
        try:
            principal = grants.holder(token)
        except Forbidden as error:
            raise unauthorized(str(error)) from None
        self.rates.charge(token_id(token) or "")
        return principal

    def _admit_waiting(self) -> None:
        """Requests that have arrived together share one look at the store, taken after the last of them came."""
        arrived = [self._unchecked.popleft() for _ in range(len(self._unchecked))]
        if not (waiting := {answer: token for token, answer in arrived if answer.set_running_or_notify_cancel()}):
            return
        grants = None
        for answer, token in waiting.items():
            try:
                grants = grants or Grants(self.store)
                answer.set_result(self._admit(grants, token))
            except Exception as error:
                # A store that cannot be reached is not tried again for each of them.
                for refused in [answer] if grants else waiting:
                    refused.set_exception(error)
                if not grants:
                    return

    async def session(self, request: Request, *, basic: bool = False) -> Session:
        token, admitted = presented_token(request, basic=basic), Future[Principal]()
        self._unchecked.append((token, admitted))
        self._checker.submit(self._admit_waiting)
        principal = await asyncio.wrap_future(admitted)
        request.state.caller = token_id(token)
        principal = replace(principal, by_hand=request.headers.get(wire.BY_HAND) == "true")
        return Session(self.store, wire.narrowed(principal, _narrowings(request)))


def unauthorized(detail: str) -> HTTPException:
    return HTTPException(401, detail, {"WWW-Authenticate": 'Bearer realm="watchkeep"'})


def presented_token(request: Request, *, basic: bool = False) -> str:
    """A bearer token or, for senders that know no other way, the password of basic authentication."""
    scheme, _, credentials = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return credentials.strip()
    if scheme.lower() == "basic" and basic:
        try:
            return base64.b64decode(credentials).decode().partition(":")[2]
        except ValueError:
            pass
    raise unauthorized("send a token as `Authorization: Bearer TOKEN`; `watchkeep token create` makes one")


def _narrowings(request: Request) -> list[wire.Narrowing]:
    try:
        return _NARROWINGS.validate_json(request.headers.get(wire.ACTING_AS, "[]"))
    except ValidationError as error:
        raise InvalidInput(f"{wire.ACTING_AS}: {explain(error)}") from None
