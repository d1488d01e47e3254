"""`watchkeep serve`."""

import json
from typing import Annotated

from typer import Option

from watchkeep.cli.base import command
from watchkeep.cli.run import Run
from watchkeep.core.errors import Unavailable
from watchkeep.core.text import plural


@command(does="write", example="serve --port 8787\nserve --db postgresql://db/watchkeep --host 0.0.0.0")
def serve(
    run: Run,
    host: Annotated[str, Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="0 takes a free one.")] = 8787,
    rate_limit: Annotated[float, Option(min=0, help="Requests a second for each token; 0 is no limit.")] = 200,
) -> None:
    """Serve the store over HTTP, and run the background work."""
    try:
        from watchkeep.server import app, logs, running
    except ModuleNotFoundError as error:
        raise Unavailable(f"{error.name} is missing; install it with: pip install 'watchkeep[server]'") from None

    listener = run.opened.enter_context(running.listen(host, port))
    store, url = run.session.store, running.url_of(listener)
    logs.log_to_stderr()
    print(json.dumps({"url": url}) if run.json else f"Serving {store.database.name} at {url}", flush=True)
    if not run.json and not any(token.state == "live" for token in run.memory.token.list()):
        print("Every call needs a token, and there is none yet. Make one, with the same --db:")
        print("  watchkeep token create NAME --role admin", flush=True)
    running.serve(app.create_app(store, rate_limit=rate_limit, background=True), listener)


@command(does="manage", example="--db https://memory.example.com --mirror local.db sync")
def sync(
    run: Run,
    discard_refused: Annotated[bool, Option("--discard-refused", help="Delete the writes that were refused.")] = False,
) -> None:
    """Send what waits in a mirror's outbox, and bring its copy up to date."""
    status = run.memory.sync(discard_refused=discard_refused)

    def render() -> None:
        outbox = f"{plural(len(status.waiting), 'write')} waiting, {len(status.refused)} refused"
        outbox += " and now discarded" if discard_refused and status.refused else ""
        run.fields({"position": status.position or "no copy", "synced": status.synced_at, "outbox": outbox})
        run.table(
            [*status.waiting, *status.refused],
            {
                "queued": lambda write: write.queued_at,
                "operation": lambda write: write.operation,
                "text": lambda write: write.arguments.get("text") or write.arguments.get("summary"),
                "refusal": lambda write: write.refusal,
            },
        )

    run.show(status, render)
