"""Commands for erasure, retention and legal holds."""

from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from watchkeep.cli.base import Limit, command
from watchkeep.cli.run import Run
from watchkeep.core.principals import Source
from watchkeep.core.text import plural
from watchkeep.core.time import SECOND, show_duration

if TYPE_CHECKING:
    from watchkeep.upkeep.api import Erasure
    from watchkeep.upkeep.retention import RetentionRule


Target = Annotated[str, Argument(help="A record's id, or an entity's id or name.")]
Because = Annotated[str, Option(help="Why, for the record.")]
DryRun = Annotated[bool, Option("--dry-run", help="Say what would go, and change nothing.")]


@command(does="change", example='erase person:dana --reason "request 2026-114" --dry-run')
def erase(
    run: Run,
    target: Target,
    reason: Because,
    dry_run: DryRun = False,
    with_derived: Annotated[
        bool, Option("--with-derived", help="Also erase its other versions and all that derives from it.")
    ] = False,
) -> None:
    """Erase a record, or an entity with all that is about it, and every copy. It cannot be undone."""
    erasure = run.memory.erase(target, reason=reason, dry_run=dry_run, with_derived=with_derived)
    run.show(erasure, lambda: _show_erasure(run, erasure, dry_run))


def _show_erasure(run: Run, erasure: "Erasure", dry_run: bool) -> None:
    if erasure.erased:
        count = plural(len(erasure.erased), "record")
        run.say(f"Would erase from {count}:" if dry_run else f"Erased from {count}, as {erasure.id} records:")
    columns = {"id": lambda one: one.id, "kind": lambda one: one.kind}
    run.table(erasure.erased, columns | {"parts": lambda one: one.parts}, empty="Nothing of it is left to erase.")
    if erasure.kept:
        run.say("\nThese stay. Read them with `watchkeep why ID`, and erase any that should go too:")
        run.table(erasure.kept, columns | {"why": lambda one: one.why})


@command(does="change", example="readmit person:dana")
def readmit(
    run: Run, text: Annotated[str, Argument(help="An erased id or alias, or an erased record's text.")]
) -> None:
    """Let imports and alerts bring in again what was erased."""
    run.show(run.memory.readmit(text), "Imports and alerts may bring it in again.")


@command(does="change", example='hold customer:acme --reason "case 2026-031"')
def hold(run: Run, target: Target, reason: Because) -> None:
    """Place a legal hold, which stops retention and erasure."""
    placed = run.memory.hold(target, reason=reason)
    run.show(placed, f"{placed.target} is on hold ({placed.id}).")


@command(does="change", example='release customer:acme --reason "case closed"')
def release(run: Run, target: Target, reason: Because) -> None:
    """Release a legal hold."""
    released = run.memory.release(target, reason=reason)
    run.show(released, f"{released.target} is no longer on hold.")


@command(does="read", example="holds")
def holds(run: Run, limit: Limit = None) -> None:
    """List the legal holds."""
    run.show_listing(
        run.memory.holds(limit=limit),
        {
            "target": lambda hold: hold.target,
            "since": lambda hold: hold.recorded_at,
            "by": lambda hold: hold.author,
            "reason": lambda hold: hold.reason,
        },
        empty="No legal holds. Place one with `watchkeep hold TARGET --reason TEXT`.",
    )


@command("set", does="write", example="retention set samples 90d\nretention set narratives 26w --source tool")
def set_rule(
    run: Run,
    category: Annotated[Literal["payloads", "samples", "narratives", "annotations", "bundles"], Argument()],
    keep: Annotated[
        str, Argument(help="A length of time such as 90d, 6mo or 1y; forever; or default, to remove the rule.")
    ],
    source: Annotated[Source | None, Option(help="Only for records from this source.")] = None,
    confirm: Annotated[bool, Option("--confirm", help="Save it even though stored records would be dropped.")] = False,
) -> None:
    """Say how long a category is kept, counted from when each record was written."""
    rule = run.memory.retention.set(category, keep, source=source, confirm=confirm)
    run.show(rule, f"{category.capitalize()}{f' from the source {source}' if source else ''} are kept {_period(rule)}.")


@command(does="read", example="retention rules")
def rules(run: Run, limit: Limit = None) -> None:
    """List the rules in force."""
    columns = {"category": lambda rule: rule.category, "source": lambda rule: rule.source, "kept": _period}
    run.show_listing(run.memory.retention.rules(limit=limit), columns, empty="")


@command("run", does="change", example="retention run --dry-run")
def run_rules(
    run: Run,
    dry_run: DryRun = False,
    trust_clock: Annotated[
        bool, Option("--trust-clock", help="A gap of years in the log is real: count it towards records' ages.")
    ] = False,
) -> None:
    """Drop what is past its time. The background loop does this every hour."""
    expiry = run.memory.retention.run(dry_run=dry_run, trust_clock=trust_clock)
    verb = "Would expire" if dry_run else "Expired"
    lines = [f"{verb} {category}: {plural(count, 'record')}." for category, count in expiry.expired.items()]
    spared = [f"Legal holds spared {plural(expiry.held, 'record')}."] if expiry.held else []
    run.show(expiry, "\n".join(lines + spared) or "Nothing is past its time.")


def _period(rule: "RetentionRule") -> str:
    return "forever" if rule.keep is None else f"for {show_duration(rule.keep.total_seconds() * SECOND)}"
