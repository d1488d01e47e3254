"""One run of a command: the store that it opens and the output that it prints."""

import getpass
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any

from watchkeep.core.text import printable
from watchkeep.core.time import show_time

if TYPE_CHECKING:
    from rich.console import Console

    from watchkeep.core.results import Model
    from watchkeep.core.session import Session
    from watchkeep.memory import Memory

_WIDTH_IN_A_PIPE = 200


@dataclass
class Run:
    db: str = "watchkeep.db"
    token: str | None = None
    author: str | None = None
    embedder: str = "default"
    key: str | None = None
    mirror: str | None = None
    json: bool = False
    creates: bool = False
    defaults: dict[str, Any] = field(default_factory=dict)
    """`at`, `known_at` and `idempotency_key`, which reach every call that takes them."""
    opened: ExitStack = field(default_factory=ExitStack)

    @cached_property
    def memory(self) -> "Memory":
        from watchkeep.memory import Memory, is_server
        from watchkeep.transport import LocalTransport

        if not is_server(self.db):
            return Memory(LocalTransport(self.session), self.defaults)
        from watchkeep.client import connect

        transport = connect(self.db, token=self.token, mirror=self.mirror, embedder=self.chosen_embedder, by_hand=True)
        self.opened.callback(transport.close)
        return Memory(transport.acting_as(self.author, None, None) if self.author else transport, self.defaults)

    @cached_property
    def session(self) -> "Session":
        """For commands that work only on a file or a database."""
        from watchkeep.core.errors import InvalidInput
        from watchkeep.core.inputs import check_name
        from watchkeep.core.principals import Principal
        from watchkeep.memory import is_server, open_session

        if is_server(self.db):
            raise InvalidInput("this command needs the store's file or database, not a server's URL")
        person = Principal(check_name(self.author or _login()), by_hand=True)
        session = open_session(self.db, person, embedder=self.chosen_embedder, key=self.key, create=self.creates)
        self.opened.callback(session.store.close)
        return session

    @property
    def chosen_embedder(self) -> str | None:
        return None if self.embedder == "none" else self.embedder

    @cached_property
    def console(self) -> "Console":
        from rich.console import Console

        # Stored text is never read as markup.
        width = None if sys.stdout.isatty() else _WIDTH_IN_A_PIPE
        return Console(markup=False, emoji=False, highlight=False, width=width)

    def show(self, result: "Model", render: str | Callable[[], object] | None = None) -> None:
        """Print a result and its caveats: as JSON, as this text, by this function, or as its `render.py` says."""
        if self.json:
            print(result.model_dump_json(indent=2))
            return
        if render is None:
            self._print_blocks(result)
        elif isinstance(render, str):
            self.say(render)
        else:
            render()
        if masked := getattr(result, "masked", None):
            self.warn(f"credentials were masked before the write: {', '.join(masked)}")
        for reason in getattr(result, "degraded", ()):
            self.warn(reason)

    def _print_blocks(self, result: "Model") -> None:
        from watchkeep.core.render import Aside, Heading, Table, blocks_of

        for block in blocks_of(result):
            match block:
                case Heading():
                    self.say(block, style="bold")
                case str():
                    self.say(block)
                case Aside():
                    self.warn(block.text)
                case Table():
                    self._print_table(block.rows, block.empty)
                case _:
                    self._print_fields(block)
        if getattr(result, "cursor", None):
            self.warn("there are more; raise --limit to see them")

    def say(self, text: str = "", *, style: str | None = None) -> None:
        self.console.print(printable(text), style=style, soft_wrap=True)

    def warn(self, text: str) -> None:
        print(f"note: {printable(text)}", file=sys.stderr)

    def _print_table(self, rows: Iterable[Mapping[str, object]], empty: str) -> None:
        from rich.table import Table

        cells = [{title: _cell(value) for title, value in row.items()} for row in rows]
        if not cells:
            if empty:
                self.say(empty)
            return
        widths = {title: width for title in cells[0] if (width := max(len(row[title]) for row in cells))}
        table = Table(box=None, pad_edge=False, header_style="bold")
        for title, width in widths.items():
            # Short cells such as ids stay whole, so that they can be copied.
            table.add_column(title, overflow="fold", no_wrap=width <= 16)
        for row in cells:
            table.add_row(*(row[title] for title in widths))
        with self.console.capture() as captured:
            self.console.print(table)
        print("\n".join(line.rstrip() for line in captured.get().splitlines()))

    def _print_fields(self, values: Mapping[str, object]) -> None:
        """A line for each label whose value is not blank."""
        shown = {label: text for label, value in values.items() if (text := _cell(value))}
        width = max(map(len, shown), default=0) + 2
        for label, text in shown.items():
            self.say(label.ljust(width) + text)


def _cell(value: object) -> str:
    """Any value on one line, where it cannot pass for another row."""
    match value:
        case None | False:
            return ""
        case True:
            return "yes"
        case datetime():
            return show_time(value)
        case float():
            return f"{value:.2f}" if abs(value) <= 1 else f"{value:,.6g}"
        case list() | tuple():
            return ", ".join(map(_cell, value))
    return printable(" ".join(str(value).split()))


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[int, int], None]]:
    """A bar on standard error. Where that is no terminal, only its last state is printed."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    bar = Progress(*Progress.get_default_columns(), MofNCompleteColumn(), console=Console(stderr=True))
    task = bar.add_task(title)

    def report(done: int, total: int) -> None:
        bar.update(task, completed=done, total=total)
        bar.start()

    try:
        yield report
    finally:
        if bar.live.is_started:
            bar.stop()


def _login() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return "admin"
