"""Commands that are more than one call on the open store: the servers, the hook, `copy` and the demo."""

import dataclasses
import json
import shlex
import shutil
import sys
import threading
import webbrowser
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from watchkeep.cli.base import command
from watchkeep.cli.run import Run, progress_bar
from watchkeep.core.errors import Unavailable
from watchkeep.core.text import printable
from watchkeep.integrations.hooks import answer_hook, note_lost_answer

if TYPE_CHECKING:
    from watchkeep.memory import Memory


AgentName = Annotated[
    str | None, Option(help="The agent's name in the ledger. [default: the token's, else mcp or hook]")
]
Domains = Annotated[
    list[str] | None, Option("--domain", help="Keep it to this domain. Repeat for more. [default: all]")
]

_HOOK_SECONDS = 5


@command(does="write", example="mcp --name triage-bot --domain finance")
def mcp(run: Run, name: AgentName = None, domains: Domains = None) -> None:
    """Offer the memory to an agent as MCP tools, on standard input and output."""
    from watchkeep.integrations.mcp import serve_stdio

    serve_stdio(_agent(run, "mcp", name, domains))


@command(does="manage", example="hook --db ops.db --name claude-code")
def hook(run: Run, name: AgentName = None, domains: Domains = None) -> None:
    """Answer a Claude Code hook's event on standard input. It always exits with 0, so it never blocks the user."""
    if run.embedder == "default":
        # Loading the model would take most of the second that a hook has.
        run.embedder = "none"
    try:
        event = json.loads(sys.stdin.buffer.read())
    except (ValueError, RecursionError) as error:
        run.warn(f"standard input is not a hook's event: {error}")
        return
    outputs: SimpleQueue[dict[str, Any] | None] = SimpleQueue()

    def answer() -> None:
        try:
            outputs.put(answer_hook(lambda: _agent(run, "hook", name, domains), event, run.db))
        except Exception as error:
            outputs.put(_fault(run, event, str(error)))

    # A daemon, so that a store which is locked or far away cannot keep the process alive.
    threading.Thread(target=answer, daemon=True).start()
    try:
        output = outputs.get(timeout=_HOOK_SECONDS)
    except Empty:
        output = _fault(run, event, f"the store did not answer in {_HOOK_SECONDS} seconds")
        # Closing the store would wait for the same lock.
        run.opened.pop_all()
    if output:
        print(json.dumps(output), flush=True)


def _fault(run: Run, event: Any, cause: str) -> dict[str, Any]:
    """Claude Code shows the user a hook's `systemMessage`, but keeps standard error for its debug log."""
    note_lost_answer(event, run.db)
    message = f"watchkeep could not use its memory: {cause}"
    run.warn(message)
    return {"systemMessage": printable(message)}


def _agent(run: Run, way: str, name: str | None, domains: list[str] | None) -> "Memory":
    from watchkeep.core.session import Session
    from watchkeep.memory import Memory, as_agent, is_server
    from watchkeep.transport import LocalTransport

    caller = run.memory
    if run.token and not is_server(run.db):
        from watchkeep.access.api import authenticate

        caller = Memory(LocalTransport(Session(run.session.store, authenticate(run.session.store, run.token))))
    return as_agent(caller, way, name or (None if run.token else way), domains or None)


@command(does="write", example="serve --port 8787\nserve --db postgresql://db/watchkeep --host 0.0.0.0")
def serve(
    run: Run,
    host: Annotated[str, Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="0 takes a free one.")] = 8787,
    rate_limit: Annotated[float, Option(min=0, help="Requests a second for each token; 0 is no limit.")] = 200,
) -> None:
    """Serve the store over HTTP, and run the background work."""
    with _server_extra():
        from watchkeep.server import app, monitoring, running

    listener = run.opened.enter_context(running.listen(host, port))
    store, url = run.session.store, running.url_of(listener)
    monitoring.log_to_stderr()
    print(json.dumps({"url": url}) if run.json else f"Serving {store.database.name} at {url}", flush=True)
    if not run.json and not any(token.state == "live" for token in run.memory.token.list()):
        print("Every call needs a token, and there is none yet. Make one, with the same --db:")
        print("  watchkeep token create NAME --role admin", flush=True)
    running.serve(app.create_app(store, rate_limit=rate_limit, background=True), listener)


@command(does="write", example="ui\nui --db watchkeep-demo.db --port 0 --no-browser")
def ui(
    run: Run,
    port: Annotated[int, Option(min=0, max=65535, help="0 takes a free one.")] = 8787,
    browser: Annotated[bool, Option(help="Open the page in your browser.")] = True,
) -> None:
    """Open the console on this machine, already signed in. It serves no API and runs no background work."""
    with _server_extra():
        from watchkeep.console.site import local_console
        from watchkeep.server import running

    listener = run.opened.enter_context(running.listen("127.0.0.1", port))
    app, signed_in = local_console(run.memory)
    url = running.url_of(listener) + signed_in
    print(json.dumps({"url": url}) if run.json else url, flush=True)
    if not run.json:
        run.warn("whoever has this link acts as you, until you stop the console with Ctrl-C")
    if browser:
        # A browser that runs in the terminal does not return until it is closed.
        threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()
    running.serve(app, listener)


@contextmanager
def _server_extra() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise Unavailable(f"{error.name} is missing; install it with: pip install 'watchkeep[server]'") from None


@command(does="offline", example="copy ops.db backup.db\ncopy ops.db postgresql://db.internal/ops")
def copy(
    run: Run,
    source: Annotated[str, Argument(help="A SQLite file or a PostgreSQL URL. It may be in use.")],
    target: Annotated[str, Argument(help="A new file, or a URL whose schema is new.")],
) -> None:
    """Back up a store, or move it between SQLite and PostgreSQL, with the same ids and tree root."""
    reading = dataclasses.replace(run, db=source, embedder="none")
    with progress_bar("Copying") as progress:
        done = reading.memory.copy(target, progress=progress)
    file = reading.session.store.key_file.path
    how = f"WATCHKEEP_KEY={file}" if file.is_file() else "WATCHKEEP_KEY to the original store's key file"
    run.show(done)
    if not run.json:
        run.say(f"The private key was not copied. To sign, set {how}")


@command(does="offline", example="demo\ndemo tour.db --replace")
def demo(
    run: Run,
    file: Annotated[Path, Argument(help="Where to leave the store.")] = Path("watchkeep-demo.db"),
    replace: Annotated[bool, Option("--replace", help="Start again if an earlier demo left this file.")] = False,
) -> None:
    """Build a store for a fictional company, and tell a few stories from it."""
    from watchkeep.demo import give_tour

    run.console.quiet = run.json
    tour = give_tour(run.console, file, embedder=run.chosen_embedder, replace=replace)
    run.show(tour, "\n  ".join(["\nThe store is yours to explore:", *next_steps(tour.store)]))


def next_steps(store: str) -> list[str]:
    """After `make demo` the command is in an environment that has not been activated."""
    activate = Path(sys.prefix, "bin", "activate")
    first = [f". {shlex.quote(str(activate))}"] if not shutil.which("watchkeep") and activate.is_file() else []
    commands = ["watchkeep watch notices", "watchkeep review", "watchkeep ui"]
    return [*first, f"export WATCHKEEP_DB={shlex.quote(store)}", *commands]
