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
from watchkeep.console.refusals import Refusal, in_page_words, typed_in
from watchkeep.console.rendering import HEADERS, render
from watchkeep.console.request import Context, Done, Page, PageRequest, own_path, root_of
from watchkeep.core import limits
from watchkeep.core.errors import WatchkeepError
from watchkeep.core.results import Answer
from watchkeep.core.text import clip
from watchkeep.memory import Memory

Handler = Callable[[Request], Awaitable[Response]]

# Signing in again carries what had been typed, which may be long.
_SIGN_IN_BYTES = 2**20
_MESSAGE_CHARACTERS = 300
_UPLOADED_FILES = 5000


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
        # A token never goes in a URL, where logs and chats would keep it. A local key dies with its process.
        secret, form = http.query_params.get("key", "") if isinstance(self.door, KeyDoor) else "", FormData()
        if http.method == "POST":
            form = await _read_form(http, _SIGN_IN_BYTES, files=0)
            secret = str(form.get("token", "")).strip()
        elif not secret:
            return self._sign_in_page(http, 200, await self._why_signed_out(http), form, _destination(http))
        try:
            await run_in_threadpool(self.door.admit, secret)
        except HTTPException as error:
            return self._sign_in_page(http, error.status_code, error.detail, form, _destination(http))
        # 307 sends the interrupted form on to its page, which shows it filled in.
        response = RedirectResponse(_destination(http), 307 if "resumed" in form else 303)
        _set_cookie(http, response, "session", secret)
        return response

    async def _why_signed_out(self, http: Request) -> str | None:
        if secret := http.cookies.get(cookie_name(http)):
            try:
                await run_in_threadpool(self.door.admit, secret)
            except HTTPException as error:
                return f"you were signed out: {error.detail}"
        return None

    def _sign_in_page(self, http: Request, status: int, error: str | None, form: FormData, then: str) -> Response:
        """`form` is one that was interrupted, and is carried through."""
        carried = [(name, value) for name, value in form.multi_items() if name not in ("csrf", "token", "resumed")]
        local = isinstance(self.door, KeyDoor)
        context = {"error": error, "local": local, "carried": carried, "typed": typed_in(form), "then": then}
        return _outside(http, "sign_in.html", status, **context)

    async def _signed_out(self, http: Request) -> Response:
        wanted = "?".join(filter(None, [own_path(http), http.scope["query_string"].decode("latin-1")]))
        if http.headers.get("Content-Type") == "application/x-www-form-urlencoded" and http.method == "POST":
            form = await _read_form(http, _SIGN_IN_BYTES, files=0)
            return self._sign_in_page(
                http, 401, await self._why_signed_out(http) or "you have signed out", form, wanted
            )
        return RedirectResponse(f"{root_of(http)}/sign-in?{urlencode({'next': wanted})}", 303)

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
            return await self._signed_out(http)
        if http.method != "POST":
            return await run_in_threadpool(_show, page, request, {})
        files = page.takes_files and await run_in_threadpool(request.may, "import_rules.get")
        limit, count = (limits.IMPORT_BYTES, _UPLOADED_FILES) if files else (limits.HTTP_BODY_BYTES, 0)
        request.form = await _read_form(http, limit, count)
        try:
            return await run_in_threadpool(_act, page, request, secret)
        finally:
            await request.form.close()


def _act(page: Page, request: PageRequest, secret: str) -> Response:
    if request.posted("resumed"):
        request.refusal = Refusal(request.form, "you are signed in again, and nothing is saved yet; send it once more")
        return _show(page, request, {})
    try:
        access.check_form_token(secret, request.posted("csrf") or "")
        outcome = page.action(request.posted("do"))(request)
    except WatchkeepError as error:
        # The same page again, so that what was typed is still in its form.
        request.refusal = Refusal.of(error, request.form)
        return _show(page, request, {}, _status_of(error))
    if isinstance(outcome, Done):
        response = RedirectResponse(outcome.then or request.here(), 303)
        message = clip(in_page_words(str(outcome)), _MESSAGE_CHARACTERS)
        _set_cookie(request.http, response, "message", quote(f"{outcome.tone} {message}"))
        return response
    return outcome if isinstance(outcome, Response) else _show(page, request, outcome)


def _show(page: Page, request: PageRequest, extra: Context, status: int = 200) -> Response:
    http, template = request.http, page.template
    tone, _, message = unquote(http.cookies.get(cookie_name(http, "message"), "")).partition(" ")
    frame = {"request": request, "root": root_of(http), "message": message, "error": None, "mode": _mode(request)}
    frame |= {"section": page.path.split("/")[1], "now": request.caller.at, "message_tone": tone}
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
