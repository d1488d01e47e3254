"""The kinds of record that say what an agent was told, and what it reported."""

from typing import Any, Literal

from watchkeep.core.records import Record, field, json_part, text_part
from watchkeep.core.view import View

Reported = Literal["succeeded", "failed", "abandoned", "unknown"]


class BundleRecord(
    Record, kind="bundle", expires="bundles", bookkeeping=True, takes_verdicts=False, readers="operators"
):
    """A brief as one agent was given it. Each line is a part, `line.NUMBER`, so that it can be erased alone."""

    agent: int
    mission: int = field(parent=True)
    anchors: list[int]
    lines: int
    budget: int
    briefed_at: int
    known_at: int
    read_with: list[int] | None = None
    """The domains that it was drawn from. None is all of them."""
    agent_name: str | None = text_part(stored_as="agent")
    """So that a receipt names the recipient."""
    task: str | None = text_part()
    sha256: str | None = text_part()
    context: dict[str, Any] = json_part({})
    """The brief's profile and caveats."""

    @property
    def line_parts(self) -> list[str]:
        return [f"line.{number}" for number in range(self.lines)]

    @property
    def whole_text(self) -> str:
        return "\n".join(map(self.shown, self.line_parts))

    def describe(self, view: View) -> str:
        return f"given to {view.names.text(self.agent)}, for: {self.shown('task')}"


class DeliveryRecord(
    Record,
    kind="delivery",
    expires="bundles",
    bookkeeping=True,
    takes_verdicts=False,
    readers="operators",
    mirrored=False,
):
    """The answer to a question that an agent asked."""

    agent: int
    way: str
    operation: str
    request: dict[str, Any] = json_part({})
    answer: dict[str, Any] = json_part({})

    def describe(self, view: View) -> str:
        return f"{self.operation} answered to {view.names.text(self.agent)} by {self.way}"


class CustodyRecord(
    Record, kind="custody", bookkeeping=True, takes_verdicts=False, readers="operators", mirrored=False
):
    """A bundle reached its recipient, or the recipient took the mission on."""

    step: Literal["fetched", "acknowledged"]
    bundle: int
    mission: int = field(parent=True)
    agent: int


class WriteBackRecord(Record, kind="write-back", expires="narratives", claim="memory"):
    """An agent's summary of its work. What it learned and decided are records that derive from this one."""

    at: int
    outcome: Reported
    agent: int
    mission: int | None = field(default=None, parent=True)
    bundle: int | None = None
    text: str | None = text_part(prose=True)
    topics: list[str] | None = json_part()

    def describe(self, view: View) -> str:
        return f"the outcome was {self.outcome}"
