"""`watchkeep mcp` and `watchkeep hook`."""

import json
import sys
import threading
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from watchkeep.cli.base import command
from watchkeep.cli.run import Run
from watchkeep.core.text import printable
from watchkeep.integrations.hooks import answer_hook, note_lost_answer

if TYPE_CHECKING:
    from watchkeep.memory import Memory


AgentName = Annotated[
    str | None, Option(help="The agent's name in the ledger. [default: the token's, else the way in]")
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
    from watchkeep.missions.deliveries import LocalTransport

    caller = run.memory
    if run.token and not is_server(run.db):
        from watchkeep.access.api import authenticate

        caller = Memory(LocalTransport(Session(run.session.store, authenticate(run.session.store, run.token))))
    return as_agent(caller, way, name or (None if run.token else way), domains or None)
