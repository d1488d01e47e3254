"""The `watchkeep` command. Its modules import the product only inside commands, so that help appears at once."""

import atexit
import codecs
import gc
import io
import json
import sys
from collections.abc import Sequence

import typer

from watchkeep.cli.tree import app_for
from watchkeep.core.errors import WatchkeepError
from watchkeep.core.text import printable

_BEFORE_THE_COMMAND = ("--db", "--token", "--author", "--embedder", "--key", "--mirror")


def main(arguments: Sequence[str] | None = None) -> int:
    # Loading makes many objects and little garbage; by default, collecting takes a tenth of a short run.
    gc.set_threshold(50_000)
    # Nor is there any point in the collections that Python makes as it exits.
    atexit.register(gc.freeze)
    # Stored text can hold letters that the locale lacks. They are escaped as in JSON, so that --json stays valid.
    if isinstance(sys.stdout, io.TextIOWrapper):
        codecs.register_error("json_escape", _escape)
        sys.stdout.reconfigure(errors="json_escape")
    arguments = sys.argv[1:] if arguments is None else arguments
    try:
        return int(app_for(arguments)(arguments, prog_name="watchkeep", standalone_mode=False) or 0)
    except typer.TyperException as error:
        context = getattr(error, "ctx", None)
        if error.message.startswith("Usage:"):
            print(error.message)
            return 0
        hint = f"\nSee `{context.command_path} --help`." if context else ""
        if (option := getattr(error, "option_name", None)) in _BEFORE_THE_COMMAND:
            hint = f"\nPut it before the command, as in `watchkeep {option} VALUE COMMAND`."
        # To Claude Code, a hook that exits with 2 rejects the user's prompt.
        return _fail(error.format_message() + hint, 1 if "hook" in arguments else error.exit_code)
    except WatchkeepError as error:
        return _fail(str(error), 1)
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error), 1)
    except typer.Abort:
        return _fail("interrupted", 130)


def _escape(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    return json.dumps(error.object[error.start : error.end])[1:-1], error.end


def _fail(message: str, code: int) -> int:
    print(f"error: {printable(message)}", file=sys.stderr)
    return code
