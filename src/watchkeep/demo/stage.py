"""What each story of the demo works with."""

from dataclasses import dataclass
from datetime import datetime

from rich.console import Console

from watchkeep.memory import Memory


@dataclass
class Stage:
    """Stories set their events in the past by dating them, and never move the store's clock past `today`."""

    memory: Memory
    console: Console
    clock: "Clock"
    today: datetime
    embedder: str | None = None

    def scene(self, title: str) -> None:
        self.console.print()
        self.console.print(title, style="bold cyan")

    def narrate(self, text: str) -> None:
        self.console.print(text, width=min(self.console.width, 110))

    def ask(self, command: str) -> None:
        """Show the command that gives the answer which follows."""
        self.console.print(f"$ watchkeep {command}", style="bold", soft_wrap=True)

    def answer(self, text: str) -> None:
        for line in text.splitlines():
            self.console.print(f"  {line}".rstrip(), soft_wrap=True)


@dataclass
class Clock:
    now: datetime

    def __call__(self) -> datetime:
        return self.now
