"""What was made of a text, and the state of the queue, as text."""

from collections.abc import Iterator

from watchkeep.core.render import Aside, Block, Table, render
from watchkeep.core.text import clip, plural
from watchkeep.extraction.api import Extraction, ModelChoice, Worked


@render.register
def extracted(extraction: Extraction) -> Iterator[Block]:
    if extraction.state == "done":
        yield f"The text is kept as {extraction.id}."
        yield Table(
            [
                {"id": memory.id, "kind": "keyed note" if memory.key else memory.kind, "text": clip(memory.text, 140)}
                for memory in extraction.memories
            ],
            "Nothing in it seemed worth remembering. Name entities with --about, or use `watchkeep remember`.",
        )
    else:
        yield f"{extraction.id} is {extraction.state}; `watchkeep extraction run` works through the queue."
    if extraction.fault:
        yield Aside(extraction.fault)


@render.register
def queue_worked(worked: Worked) -> Iterator[Block]:
    yield f"Distilled {plural(len(worked.done), 'text')}; {worked.waiting} waiting, {worked.failed} failed."
    if worked.fault:
        yield Aside(worked.fault)


@render.register
def chosen_model(choice: ModelChoice) -> Iterator[Block]:
    yield f"Texts will be sent to {choice.model.url}." if choice.model else "Texts will be distilled by rules."
