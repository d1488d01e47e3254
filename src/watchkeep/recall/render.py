"""The answer to a search as text."""

from collections.abc import Iterator

from watchkeep.core.render import Block, render
from watchkeep.core.text import inline
from watchkeep.core.time import show_time
from watchkeep.notes.render import excerpt
from watchkeep.recall.search import Hit, Recall


@render.register
def recalled(answer: Recall) -> Iterator[Block]:
    nothing = "Nothing relevant. Try other words or fewer filters, or `watchkeep notes` to see what is stored."
    yield "\n\n".join(map(_hit, answer)) or nothing


def _hit(hit: Hit) -> str:
    occurred, recorded = show_time(hit.occurred_at), show_time(hit.recorded_at)
    provenance = [
        f"{hit.status} {hit.kind} by {hit.author} ({hit.source})",
        occurred if occurred == recorded else f"{occurred}, recorded {recorded}",
        hit.valid_to and f"until {show_time(hit.valid_to)}",
        f"domain {hit.domain}" if hit.domain else "shared",
        hit.about and f"about {', '.join(hit.about)}",
    ]
    lines = [
        f"{hit.id}  {excerpt(f'{hit.speaker}: {hit.text}' if hit.speaker else hit.text)}",
        *(hit.lesson.lines() if hit.lesson else ()),
        inline(" | ".join(str(part) for part in provenance if part)),
        inline(f"{hit.score:.2f}: {'; '.join(hit.why)}"),
    ]
    return ("\n" + " " * (len(hit.id) + 2)).join(lines)
