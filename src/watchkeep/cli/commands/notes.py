"""`watchkeep remember`, `recall`, `edit`, `note` and `notes`."""

import sys
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from watchkeep.cli.base import About, Limit, command
from watchkeep.cli.commands.review import Seen
from watchkeep.cli.run import Run, cell
from watchkeep.core import limits
from watchkeep.core.text import clip, plural
from watchkeep.core.time import show_time

if TYPE_CHECKING:
    from watchkeep.notes.reading import Note
    from watchkeep.recall.search import Hit


Body = Annotated[str, Argument(help="The text, or - to read it from standard input.")]
NoteId = Annotated[str, Argument(help="A note's id.")]
Thread = Annotated[str | None, Option(help="The conversation or document that it belongs to.")]
Speaker = Annotated[str | None, Option(help="Who said it.")]
Tags = Annotated[list[str] | None, Option("--tag", help="A tag. Repeat for more.")]
Sources = Annotated[list[str] | None, Option(help="human, system, feedback, agent, tool or monitor.")]
Statuses = Annotated[list[str] | None, Option(help="confirmed, observed or disputed.")]
Authors = Annotated[list[str] | None, Option(help="Only what this author wrote.")]
Since = Annotated[str | None, Option(metavar="TIME", help="Only what occurred at or after this.")]
Until = Annotated[str | None, Option(metavar="TIME", help="Only what occurred before this.")]
Ended = Annotated[bool, Option("--ended", help="Include notes that are past their end.")]

_SHOWN_CHARACTERS = 400


@command(
    does="write",
    example='remember "Vacuum locks orders for ten minutes" --about db:orders\n'
    'remember "Deploys are frozen" --key freeze --valid-to 2027-01-08',
)
def remember(
    run: Run,
    text: Body,
    about: About = None,
    domain: Annotated[str | None, Option(help="Who may see it, besides what its entities demand.")] = None,
    occurred_at: Annotated[str | None, Option(metavar="TIME", help="When it happened. [default: now]")] = None,
    valid_to: Annotated[str | None, Option(metavar="TIME", help="When it stops holding.")] = None,
    key: Annotated[str | None, Option(help="A later note with this key and these entities replaces it.")] = None,
    thread: Thread = None,
    speaker: Speaker = None,
    tags: Tags = None,
    evidence: Annotated[list[str] | None, Option(help="The id of a record that it rests on. Repeat for more.")] = None,
) -> None:
    """Write a note."""
    given = _given(about=about, domain=domain, occurred_at=occurred_at, valid_to=valid_to, key=key)
    given |= _given(thread=thread, speaker=speaker, tags=tags, evidence=evidence)
    written = run.memory.remember(_read(text), **given)
    run.show(written, _receipt(written))


@command(does="change", example='edit r7k2m9qx "The pool limit is 80"')
def edit(run: Run, note_id: NoteId, text: Body, seen: Seen = None) -> None:
    """Replace a note's text. The old note stays in the log."""
    written = run.memory.edit(note_id, _read(text), seen=seen)
    run.show(written, _receipt(written))


@command(does="read", example='recall "why is checkout slow" --about service:checkout --status confirmed')
def recall(
    run: Run,
    query: Annotated[str, Argument(help="A question or a few words.")],
    about: About = None,
    limit: Annotated[int, Option(help="Show at most this many.")] = 10,
    kind: Annotated[list[str] | None, Option(help="note, decision, episode or write-back.")] = None,
    source: Sources = None,
    status: Statuses = None,
    author: Authors = None,
    thread: Thread = None,
    speaker: Speaker = None,
    tags: Tags = None,
    since: Since = None,
    until: Until = None,
    ended: Ended = False,
) -> None:
    """Search notes, decisions, episodes and write-backs."""
    filters = _given(about=about, kind=kind, source=source, status=status, author=author, thread=thread)
    filters |= _given(speaker=speaker, tags=tags, since=since, until=until)
    found = run.memory.recall(query, limit=limit, ended=ended, **filters)
    advice = "fewer filters" if filters else "`watchkeep notes` to see what is stored"
    run.show(found, "\n\n".join(map(_hit, found.hits)) or f"Nothing relevant. Try other words, or {advice}.")


@command(does="read", example="note r7k2m9qx")
def note(run: Run, note_id: NoteId) -> None:
    """Show one note, even if it has been replaced or retracted."""
    found = run.memory.note(note_id)
    fields = found.model_dump(exclude={"at", "position", "degraded"})
    run.show(found, lambda: run.fields({name.replace("_", " "): value for name, value in fields.items()}))


@command(does="read", example="notes --about db:orders --limit 20")
def notes(
    run: Run,
    about: About = None,
    limit: Limit = None,
    source: Sources = None,
    status: Statuses = None,
    author: Authors = None,
    thread: Thread = None,
    speaker: Speaker = None,
    key: Annotated[str | None, Option(help="Only notes with this key.")] = None,
    tags: Tags = None,
    since: Since = None,
    until: Until = None,
    ended: Ended = False,
) -> None:
    """List the notes that hold, newest first."""
    filters = _given(about=about, source=source, status=status, author=author, thread=thread, speaker=speaker)
    filters |= _given(key=key, tags=tags, since=since, until=until)
    run.show_listing(
        run.memory.notes(limit=limit, ended=ended, **filters),
        {
            "id": lambda found: found.id,
            "occurred": lambda found: found.occurred_at,
            "status": lambda found: [found.status, "stale"] if found.stale else found.status,
            "author": lambda found: found.author,
            "about": lambda found: found.about,
            "ends": lambda found: found.valid_to,
            "text": lambda found: clip(found.text, _SHOWN_CHARACTERS),
        },
        empty="No such notes. Try fewer filters."
        if filters
        else 'No notes. Write one with `watchkeep remember "TEXT"`.',
    )


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _read(text: str) -> str:
    """Bytes that are not UTF-8, and any past the limit, are kept for the operation to refuse."""
    if text != "-":
        return text
    return sys.stdin.buffer.read(limits.PAYLOAD_BYTES).decode(errors="surrogateescape").removesuffix("\n")


def _receipt(written: "Note") -> str:
    if written.queued:
        return "Queued. It will be sent when the server can be reached."
    repeat = f"Already known as {written.id}, and now seen {plural(written.sightings, 'time')}."
    lines = [repeat if written.sightings > 1 else f"Remembered as {written.id}."]
    if written.replaces:
        lines.append(f"It replaces {cell(written.replaces)}.")
    lines += (f"It is much like {other.id}: {clip(cell(other.text), _SHOWN_CHARACTERS)}" for other in written.similar)
    if written.similar:
        lines.append("If one of them is now wrong, `watchkeep annotate ID retracted` takes it out of answers.")
    return "\n".join(lines)


def _hit(hit: "Hit") -> str:
    occurred, recorded = show_time(hit.occurred_at), show_time(hit.recorded_at)
    provenance = [
        f"{hit.status} {hit.kind} by {hit.author} ({hit.source})",
        occurred if occurred == recorded else f"{occurred}, recorded {recorded}",
        hit.valid_to and f"until {show_time(hit.valid_to)}",
        f"domain {hit.domain}" if hit.domain else "shared",
        hit.about and f"about {cell(hit.about)}",
    ]
    said = f"{hit.speaker}: {hit.text}" if hit.speaker else hit.text
    lines = [
        f"{hit.id}  {clip(cell(said), _SHOWN_CHARACTERS)}",
        cell(" | ".join(str(part) for part in provenance if part)),
        cell(f"{hit.score:.2f}: {'; '.join(hit.why)}"),
    ]
    return ("\n" + " " * (len(hit.id) + 2)).join(lines)
