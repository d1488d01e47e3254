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
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.staticfiles import StaticFiles

from watchkeep.client import wire
from watchkeep.console import access
from watchkeep.console.access import Door, KeyDoor, cookie_name
from watchkeep.console.pages import PAGES
from watchkeep.console.rendering import HEADERS, render
from watchkeep.console.request import Context, Done, Page, PageRequest, own_path, root_of
from watchkeep.core import limits
from watchkeep.core.errors import WatchkeepError
from watchkeep.core.results import Answer
from watchkeep.core.text import clip
from watchkeep.memory import Memory

Handler = Callable[[Request], Awaitable[Response]]

_SIGN_IN_BYTES = 2**17
_MESSAGE_CHARACTERS = 300


class Mode(NamedTuple):
    name: str
    why: str


def local_console(memory: Memory) -> tuple[Starlette, str]:
    """A console for one handle, and the path that signs a browser in to it."""
    app, door = Starlette(), KeyDoor(memory)
    app.add_route("/healthz", lambda http: JSONResponse({"status": "ok"}))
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
        async def guarded(http: Request) -> Response:
            try:
                await run_in_threadpool(access.check_host, http, self.door)
                if http.method == "POST":
                    access.check_origin(http)
                response = await handle(http)
            except HTTPException as error:
                response = _outside(http, "refused.html", error.status_code, error=error.detail)
                response.headers.update(error.headers or {})
            except WatchkeepError as error:
                response = _outside(http, "refused.html", _status_of(error), error=str(error))
            response.headers.update(HEADERS)
            return response

        return guarded

    async def _sign_in(self, http: Request) -> Response:
        local = isinstance(self.door, KeyDoor)
        # A token never goes in a URL, where logs and chats would keep it. A local key dies with its process.
        secret = http.query_params.get("key", "") if local else ""
        if http.method == "POST":
            secret = str((await _read_form(http, _SIGN_IN_BYTES, files=0)).get("token", "")).strip()
        elif not secret:
            return _outside(http, "sign_in.html", 200, error=None, local=local)
        try:
            await run_in_threadpool(self.door.admit, secret)
        except HTTPException as error:
            return _outside(http, "sign_in.html", error.status_code, error=error.detail, local=local)
        response = RedirectResponse(_destination(http), 303)
        _set_cookie(http, response, "session", secret)
        return response

    async def _sign_out(self, http: Request) -> Response:
        form = await _read_form(http, _SIGN_IN_BYTES, files=0)
        access.check_form_token(http.cookies.get(cookie_name(http), ""), str(form.get("csrf")))
        response = RedirectResponse(f"{root_of(http)}/sign-in", 303)
        _set_cookie(http, response, "session", "")
        return response

    async def _serve(self, page: Page, http: Request) -> Response:
        secret = http.cookies.get(cookie_name(http), "")
        try:
            request = PageRequest(http, await run_in_threadpool(self.door.admit, secret), access.form_token(secret))
        except HTTPException as error:
            if error.status_code != 401:
                raise
            wanted = "?".join(filter(None, [own_path(http), http.scope["query_string"].decode("latin-1")]))
            return RedirectResponse(f"{root_of(http)}/sign-in?{urlencode({'next': wanted})}", 303)
        if http.method != "POST":
            return await run_in_threadpool(_show, page, request, {})
        files = page.takes_files and await run_in_threadpool(request.may, "import_rules.get")
        request.form = await _read_form(http, limits.IMPORT_BYTES if files else limits.HTTP_BODY_BYTES, int(files))
        try:
            access.check_form_token(secret, request.posted("csrf") or "")
            return await run_in_threadpool(_act, page, request)
        finally:
            await request.form.close()


def _act(page: Page, request: PageRequest) -> Response:
    try:
        outcome = page.action(request.posted("do"))(request)
    except WatchkeepError as error:
        # The same page again, so that what was typed is still in its form.
        return _show(page, request, {"error": str(error)}, _status_of(error))
    if isinstance(outcome, Done):
        response = RedirectResponse(outcome.then or request.here(), 303)
        _set_cookie(request.http, response, "message", quote(clip(str(outcome), _MESSAGE_CHARACTERS)))
        return response
    return outcome if isinstance(outcome, Response) else _show(page, request, outcome)


def _show(page: Page, request: PageRequest, extra: Context, status: int = 200) -> Response:
    http, template = request.http, page.template
    message = unquote(http.cookies.get(cookie_name(http, "message"), ""))
    frame = {"request": request, "root": root_of(http), "message": message, "error": None, "mode": _mode(request)}
    frame |= {"section": page.path.split("/")[1], "now": request.caller.at}
    try:
        frame["now"] = request.shown_at.at
        shown = page.show(request)
    except WatchkeepError as error:
        template, status = "error.html", _status_of(error)
        shown = {"problem": str(error), "title": HTTPStatus(status).phrase}
    if isinstance(shown, Response):
        return shown
    context = frame | shown | extra
    answers = [value for value in context.values() if isinstance(value, Answer)]
    caveats = dict.fromkeys([*(reason for answer in answers for reason in answer.degraded), *request.caveats])
    response = render(template, context | {"caveats": list(caveats)}, status)
    if message:
        _set_cookie(http, response, "message", "")
    return response


def _mode(request: PageRequest) -> Mode:
    # `whoami` is degraded only when a mirror answers for its server.
    if request.caller.degraded:
        return Mode("mirror", "; ".join(request.caller.degraded))
    if reason := request.live.search_mode().keywords_only:
        return Mode("keywords only", reason)
    return Mode("full", "the store is live, and searches go by meaning as well as by keywords")


def _outside(http: Request, template: str, status: int, **context: object) -> Response:
    """A page for someone who is not signed in."""
    return render(template, {"root": root_of(http), "title": HTTPStatus(status).phrase, **context}, status)


async def _read_form(http: Request, limit: int, files: int) -> FormData:
    if "Transfer-Encoding" in http.headers:
        raise HTTPException(411, "a form is sent with its length")
    if int(http.headers.get("Content-Length", 0)) > limit:
        raise HTTPException(413, f"the limit on this form is {limit // 1024:,} KiB")
    return await http.form(max_files=files, max_part_size=min(limit, limits.HTTP_BODY_BYTES))


def _destination(http: Request) -> str:
    """Where the visitor was going, if that is within this site."""
    wanted = http.query_params.get("next", "")
    within = wanted.startswith("/") and not wanted.startswith(("//", "/\\")) and wanted.isprintable()
    return wanted if within else f"{root_of(http)}/notices"


def _set_cookie(http: Request, response: Response, purpose: str, value: str) -> None:
    """An empty value deletes it. Lax, not Strict, so that a link in a chat opens signed in."""
    response.set_cookie(
        cookie_name(http, purpose),
        value,
        max_age=None if value else 0,
        path=root_of(http) or "/",
        secure=http.headers.get("Origin", http.scope["scheme"]).startswith("https"),
        httponly=True,
        samesite="lax",
    )


def _status_of(error: WatchkeepError) -> int:
    return next(status for kind, status in wire.STATUS_OF.items() if isinstance(error, kind))
