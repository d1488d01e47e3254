"""`watchkeep ui`."""

import json
import threading
import webbrowser
from typing import Annotated

from typer import Option

from watchkeep.cli.base import command
from watchkeep.cli.run import Run
from watchkeep.core.errors import Unavailable


@command(does="write", example="ui\nui --db watchkeep-demo.db --port 0 --no-browser")
def ui(
    run: Run,
    port: Annotated[int, Option(min=0, max=65535, help="0 takes a free one.")] = 8787,
    browser: Annotated[bool, Option(help="Open the page in your browser.")] = True,
) -> None:
    """Open the console on this machine, already signed in. It serves no API and runs no background work."""
    try:
        from watchkeep.console.site import local_console
        from watchkeep.server import running
    except ModuleNotFoundError as error:
        raise Unavailable(f"{error.name} is missing; install it with: pip install 'watchkeep[server]'") from None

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
