"""`watchkeep review`, `settle`, `spread` and `promotion`."""

from typing import TYPE_CHECKING, Annotated, Literal, Protocol

from typer import Argument, Option

from watchkeep.cli.base import About, Reason, command
from watchkeep.cli.commands.dossiers import show_each
from watchkeep.cli.run import Run, cell
from watchkeep.core.errors import InvalidInput
from watchkeep.core.text import clip, plural
from watchkeep.core.time import show_time

if TYPE_CHECKING:
    from watchkeep.review.api import Promotion
    from watchkeep.review.queue import ReviewItem
    from watchkeep.review.spread import Derived, Recipient


RecordId = Annotated[str, Argument(help="A record's id.")]
Seen = Annotated[
    int | None, Option(metavar="POSITION", help="The log's position when you looked. A later verdict is a conflict.")
]


class Reached(Protocol):
    @property
    def derived(self) -> "list[Derived]": ...
    @property
    def told(self) -> "list[Recipient]": ...


@command(does="read", example="review --kind conflict")
def review(
    run: Run,
    kind: Annotated[
        Literal["conflict", "dispute", "duplicate", "incident", "observation", "stale"] | None,
        Option(help="Only items of this kind."),
    ] = None,
    about: About = None,
    limit: Annotated[int, Option(help="Show at most this many.")] = 20,
) -> None:
    """What needs a person's judgement, most used first."""
    queue = run.memory.review(kind, about=about or (), limit=limit)
    empty = "Nothing to review. Observations, conflicts, near copies and stale memories will be listed here."
    show_each(run, queue, lambda item: _show_item(run, item, queue.position), empty=empty)


@command(
    does="change",
    example="settle r7k2m9qx keep\nsettle r7k2m9qx explain --entity db:orders --fault missing_index",
)
def settle(
    run: Run,
    record: RecordId,
    action: Annotated[Literal["confirm", "retract", "keep", "keep-all", "explain"], Argument()],
    reason: Reason = None,
    entity: Annotated[str | None, Option(help="For explain: where the cause lay.")] = None,
    fault: Annotated[str | None, Option(help="For explain: what kind of fault it was.")] = None,
    fix: Annotated[str | None, Option(help="For explain: what mended it.")] = None,
    seen: Seen = None,
) -> None:
    """Settle an item of the review queue.

    confirm promotes or revalidates a record, and retract takes it out of answers. keep makes it win its conflict or
    replace its near copies; keep-all says that those are different things. explain gives an incident its cause.
    """
    settled = run.memory.settle(record, action, reason=reason, entity=entity, fault=fault, fix=fix, seen=seen)

    def render() -> None:
        for changed, outcome in settled.changes.items():
            run.say(f"{changed} is {outcome}.")
        if settled.spread:
            show_spread(run, record, settled.spread)

    run.show(settled, render)


@command(does="read", example="spread r7k2m9qx")
def spread(run: Run, record: RecordId) -> None:
    """What has been derived from a record, and which agents were told it."""
    found = run.memory.spread(record)
    nowhere = f"Nothing derives from {found.record}, and no agent was told it in a bundle or a recorded answer."
    run.show(found, (lambda: show_spread(run, record, found)) if found.derived or found.told else nowhere)


@command(does="read", example="promotion get")
def get(run: Run) -> None:
    """Show the policy."""
    policy = run.memory.promotion.get()
    run.show(policy, _rule(policy.authors))


@command("set", does="write", example="promotion set 2\npromotion set off")
def set_policy(run: Run, authors: Annotated[str, Argument(help="How many must agree, or off.")]) -> None:
    """Set the policy, and apply it."""
    if authors != "off" and not authors.isdecimal():
        raise InvalidInput(f"{authors!r:.80} is neither a number of authors nor off")
    _show_promotion(run, run.memory.promotion.set(None if authors == "off" else int(authors)))


@command("run", does="change", example="promotion run")
def run_policy(run: Run) -> None:
    """Apply the policy now."""
    _show_promotion(run, run.memory.promotion.run())


def show_spread(run: Run, record: str, found: Reached) -> None:
    if found.derived:
        run.say(f"Derived from {record}", style="bold")
        run.table(
            found.derived,
            {"id": lambda r: r.id, "kind": lambda r: r.kind, "author": lambda r: r.author, "text": lambda r: r.text},
        )
    if found.told:
        run.say("Agents that were told", style="bold")
        run.table(
            found.told,
            {
                "agent": lambda told: told.agent,
                "what": lambda told: told.records,
                "times": lambda told: len(told.deliveries),
                "last": lambda told: told.last_told_at,
                "in": lambda told: told.deliveries[-1],
            },
        )


def _show_item(run: Run, item: "ReviewItem", position: int | None) -> None:
    used = f" (told to agents {plural(item.uses, 'time')})" if item.uses else ""
    run.say(f"{item.kind}: {clip(cell('; '.join(item.reasons)), 400)}{used}", style="bold")
    for record in item.records:
        about = f"{', '.join(record.about)}: " if record.about and record.kind not in ("fact", "finding") else ""
        said = cell([record.author, show_time(record.occurred_at), record.status])
        run.say(f"  {record.id}  {about}{clip(cell(record.text), 300)} ({said})")
    for passage in item.passages:
        run.say(f"    passage: {cell(passage)}")
    for other in item.similar:
        cause = f" (cause: {clip(cell(other.cause), 100)})" if other.cause else ""
        run.say(f"    like {other.id}: {clip(cell(other.summary), 100)}{cause}")
    actions = ["explain --entity ID --fault NAME" if action == "explain" else action for action in item.actions]
    run.say(f"  watchkeep settle {item.id} {' | '.join(actions)} --seen {position}", style="dim")


def _show_promotion(run: Run, result: "Promotion") -> None:
    promoted = f" Promoted now: {', '.join(result.promoted) or 'nothing'}." if result.authors else ""
    run.show(result, _rule(result.authors) + promoted)


def _rule(authors: int | None) -> str:
    if authors is None:
        return "Only people promote observations. `watchkeep promotion set 2` turns the policy on."
    return f"An observation is promoted once {authors} independent authors agree on it."
