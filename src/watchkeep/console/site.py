"""From a request to a page: signing in, forms, errors and headers."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from http import HTTPStatus
from typing import NamedTuple
from urllib.parse import quote, unquote, urlencode

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import FormData
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.staticfiles import StaticFiles

from watchkeep.client import wire
from watchkeep.console import access
from watchkeep.console.access import Door, KeyDoor, TokenDoor, cookie_name
from watchkeep.console.pages import PAGES
from watchkeep.console.rendering import HEADERS, render
from watchkeep.console.request import Context, Done, Page, Visit, own_path, root_of
from watchkeep.core import limits
from watchkeep.core.errors import WatchkeepError
from watchkeep.core.results import Answer
from watchkeep.core.text import clip
from watchkeep.memory import Memory
from watchkeep.server import monitoring

Handler = Callable[[Request], Awaitable[Response]]

_SIGN_IN_BYTES = 2**17
_MESSAGE_CHARACTERS = 300


class Mode(NamedTuple):
    name: str
    why: str


def add_console(app: Starlette) -> None:
    """Serve the console from a server, to those who sign in with one of its tokens."""
    Site(TokenDoor(app.state.gate)).add_to(app)


def local_console(memory: Memory) -> tuple[Starlette, str]:
    """A console for one handle, and the path that signs a browser in to it."""
    app, door = Starlette(), KeyDoor(memory)
    app.add_route("/healthz", monitoring.health)
    Site(door).add_to(app)
    return app, f"/sign-in?key={door.key}"


@dataclass(frozen=True)
class Site:
    door: Door

    def add_to(self, app: Starlette) -> None:
        app.mount("/static", StaticFiles(packages=[("watchkeep.console", "static")]))
        app.add_route("/sign-in", self._guarded(self._sign_in), methods=["GET", "POST"])
        app.add_route("/sign-out", self._guarded(self._sign_out), methods=["POST"])
        for page in PAGES:
            app.add_route(page.path, self._guarded(partial(self._serve, page)), methods=["GET", "POST"])

    def _guarded(self, handle: Handler) -> Handler:
        async def guarded(request: Request) -> Response:
            try:
                await run_in_threadpool(access.check_host, request, self.door)
                if request.method == "POST":
                    access.check_origin(request)
                response = await handle(request)
            except HTTPException as error:
                response = _outside(request, "refused.html", error.status_code, error=error.detail)
                response.headers.update(error.headers or {})
            except WatchkeepError as error:
                response = _outside(request, "refused.html", _status_of(error), error=str(error))
            response.headers.update(HEADERS)
            return response

        return guarded

    async def _sign_in(self, request: Request) -> Response:
        local = isinstance(self.door, KeyDoor)
        # A token never goes in a URL, where logs and chats would keep it. A local key dies with its process.
        secret = request.query_params.get("key", "") if local else ""
        if request.method == "POST":
            secret = str((await _read_form(request, _SIGN_IN_BYTES, files=0)).get("token", "")).strip()
        elif not secret:
            return _outside(request, "sign_in.html", 200, error=None, local=local)
        try:
            await run_in_threadpool(self.door.admit, secret)
        except HTTPException as error:
            return _outside(request, "sign_in.html", error.status_code, error=error.detail, local=local)
        response = RedirectResponse(_destination(request), 303)
        _set_cookie(request, response, "session", secret)
        return response

    async def _sign_out(self, request: Request) -> Response:
        form = await _read_form(request, _SIGN_IN_BYTES, files=0)
        access.check_form_token(request.cookies.get(cookie_name(request), ""), str(form.get("csrf")))
        response = RedirectResponse(f"{root_of(request)}/sign-in", 303)
        _set_cookie(request, response, "session", "")
        return response

    async def _serve(self, page: Page, request: Request) -> Response:
        secret = request.cookies.get(cookie_name(request), "")
        try:
            visit = Visit(request, await run_in_threadpool(self.door.admit, secret), access.form_token(secret))
        except HTTPException as error:
            if error.status_code != 401:
                raise
            wanted = "?".join(filter(None, [own_path(request), request.scope["query_string"].decode("latin-1")]))
            return RedirectResponse(f"{root_of(request)}/sign-in?{urlencode({'next': wanted})}", 303)
        if request.method != "POST":
            return await run_in_threadpool(_show, page, visit, {})
        files = page.takes_files and await run_in_threadpool(visit.may, "import_rules.get")
        visit.form = await _read_form(request, limits.IMPORT_BYTES if files else limits.HTTP_BODY_BYTES, int(files))
        try:
            access.check_form_token(secret, visit.posted("csrf") or "")
            return await run_in_threadpool(_act, page, visit)
        finally:
            await visit.form.close()


def _act(page: Page, visit: Visit) -> Response:
    try:
        outcome = page.action(visit.posted("do"))(visit)
    except WatchkeepError as error:
        # The same page again, so that what was typed is still in its form.
        return _show(page, visit, {"error": str(error)}, _status_of(error))
    if isinstance(outcome, Done):
        response = RedirectResponse(outcome.then or visit.here(), 303)
        _set_cookie(visit.request, response, "message", quote(clip(str(outcome), _MESSAGE_CHARACTERS)))
        return response
    return outcome if isinstance(outcome, Response) else _show(page, visit, outcome)


def _show(page: Page, visit: Visit, extra: Context, status: int = 200) -> Response:
    request, template = visit.request, page.template
    message = unquote(request.cookies.get(cookie_name(request, "message"), ""))
    frame = {"visit": visit, "root": root_of(request), "message": message, "error": None, "mode": _mode(visit)}
    frame |= {"section": page.path.split("/")[1], "now": visit.caller.at}
    try:
        frame["now"] = visit.moment.at
        shown = page.show(visit)
    except WatchkeepError as error:
        template, status = "error.html", _status_of(error)
        shown = {"problem": str(error), "title": HTTPStatus(status).phrase}
    if isinstance(shown, Response):
        return shown
    context = frame | shown | extra
    answers = [value for value in context.values() if isinstance(value, Answer)]
    caveats = dict.fromkeys([*(reason for answer in answers for reason in answer.degraded), *visit.caveats])
    response = render(template, context | {"caveats": list(caveats)}, status)
    if message:
        _set_cookie(request, response, "message", "")
    return response


def _mode(visit: Visit) -> Mode:
    # `whoami` is degraded only when a mirror answers for its server.
    if visit.caller.degraded:
        return Mode("mirror", "; ".join(visit.caller.degraded))
    if reason := visit.live.search_mode().keywords_only:
        return Mode("keywords only", reason)
    return Mode("full", "the store is live, and searches go by meaning as well as by keywords")


def _outside(request: Request, template: str, status: int, **context: object) -> Response:
    """A page for someone who is not signed in."""
    return render(template, {"root": root_of(request), "title": HTTPStatus(status).phrase, **context}, status)


async def _read_form(request: Request, limit: int, files: int) -> FormData:
    if "Transfer-Encoding" in request.headers:
        raise HTTPException(411, "a form is sent with its length")
    if int(request.headers.get("Content-Length", 0)) > limit:
        raise HTTPException(413, f"the limit on this form is {limit // 1024:,} KiB")
    return await request.form(max_files=files, max_part_size=min(limit, limits.HTTP_BODY_BYTES))


def _destination(request: Request) -> str:
    """Where the visitor was going, if that is within this site."""
    wanted = request.query_params.get("next", "")
    within = wanted.startswith("/") and not wanted.startswith(("//", "/\\")) and wanted.isprintable()
    return wanted if within else f"{root_of(request)}/notices"


def _set_cookie(request: Request, response: Response, purpose: str, value: str) -> None:
    """An empty value deletes it. Lax, not Strict, so that a link in a chat opens signed in."""
    response.set_cookie(
        cookie_name(request, purpose),
        value,
        max_age=None if value else 0,
        path=root_of(request) or "/",
        secure=request.headers.get("Origin", request.scope["scheme"]).startswith("https"),
        httponly=True,
        samesite="lax",
    )


def _status_of(error: WatchkeepError) -> int:
    return next(status for kind, status in wire.STATUS_OF.items() if isinstance(error, kind))
