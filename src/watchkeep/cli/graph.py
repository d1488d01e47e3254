"""`watchkeep graph`."""

from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from watchkeep.cli.base import Limit, Reason, command, group, json_or_text
from watchkeep.cli.run import Run
from watchkeep.model import limits
from watchkeep.model.time import show_time

if TYPE_CHECKING:
    from watchkeep.graph.facts import Fact

commands = group()

Named = Annotated[str, Argument(help="An entity, by id or name.")]
Observed = Annotated[bool, Option("--observed", help="Include what nobody has confirmed.")]


@command(commands, does="write", example="graph put service:checkout --name Checkout --domain shop --criticality 0.9")
def put(
    run: Run,
    entity: Annotated[str, Argument(help="type:name")],
    name: Annotated[str | None, Option(help="The name to show.")] = None,
    alias: Annotated[list[str] | None, Option(help="Another name. Repeat for more.")] = None,
    domain: Annotated[str | None, Option(help='Who may see it; "" makes it shared.')] = None,
    criticality: Annotated[float | None, Option(help="From 0 to 1.")] = None,
    retired_at: Annotated[str | None, Option(metavar="TIME", help="When it went out of use.")] = None,
) -> None:
    """Define an entity, or change the fields given."""
    saved = run.memory.graph.put(
        entity, name=name, aliases=alias or None, domain=domain, criticality=criticality, retired_at=retired_at
    )
    run.show(saved, f"Saved {saved.id}.")


@command(commands, does="read", example="graph get checkout")
def get(run: Run, entity: Named) -> None:
    """Show the entity with this id, name or alias."""
    found = run.memory.graph.get(entity)
    fields = found.entity.model_dump(exclude={"type", "masked"}) | {"linked": found.linked, "owner": found.owner}
    run.show(found, lambda: run.fields({name.replace("_", " "): value for name, value in fields.items()}))


@command(commands, does="read", example="graph entities --type model")
def entities(run: Run, type: Annotated[str | None, Option(help="Only this type.")] = None, limit: Limit = None) -> None:
    """List the entities."""
    run.show_listing(
        run.memory.graph.entities(type, limit=limit),
        {
            "id": lambda entity: entity.id,
            "name": lambda entity: entity.name,
            "domain": lambda entity: entity.domain,
            "criticality": lambda entity: entity.criticality,
            "placeholder": lambda entity: entity.placeholder,
            "retired": lambda entity: entity.retired_at,
        },
        empty="No entities. Add some with `watchkeep import PATH` or `watchkeep graph put TYPE:NAME`.",
    )


@command(commands, does="write", example="graph declare discount --single")
def declare(
    run: Run,
    predicate: str,
    single: Annotated[bool, Option("--single/--many", help="Whether a new value takes over from the last.")] = False,
) -> None:
    """Say whether a predicate holds one value at a time."""
    declared = run.memory.graph.declare(predicate, single=single)
    run.show(declared, f"{declared.name} holds {'one value' if single else 'many values'} at a time.")


@command(
    commands,
    does="write",
    example="graph state model:orders owned_by team:payments\n"
    "graph state contract:c7 discount --value 0.15 --valid-from 2026-03-01 --valid-to 2026-07-01",
)
def state(
    run: Run,
    subject: Named,
    predicate: str,
    object: Annotated[str | None, Argument(help="An entity, unless you give --value.")] = None,
    value: Annotated[str | None, Option(help="JSON, or else plain text.")] = None,
    valid_from: Annotated[str | None, Option(metavar="TIME", help="[default: now]")] = None,
    valid_to: Annotated[str | None, Option(metavar="TIME", help="The first moment when it no longer holds.")] = None,
    confidence: Annotated[float | None, Option(help="From 0 to 1.")] = None,
    evidence: Annotated[list[str] | None, Option(help="A supporting record's id. Repeat for more.")] = None,
) -> None:
    """State a fact."""
    fact = run.memory.graph.state(
        subject,
        predicate,
        object,
        value=None if value is None else json_or_text(value),
        valid_from=valid_from,
        valid_to=valid_to,
        confidence=confidence,
        evidence=evidence or (),
    )
    run.show(fact, _sentence(fact))


@command(commands, does="change", example="graph end r7k2m9qx --valid-to 2026-09-01")
def end(
    run: Run,
    fact: Annotated[str, Argument(help="The fact's id, from `graph facts`.")],
    valid_to: Annotated[str | None, Option(metavar="TIME", help="[default: now]")] = None,
    reason: Reason = None,
) -> None:
    """End a fact. It stays in the history."""
    ended = run.memory.graph.end(fact, valid_to=valid_to, reason=reason)
    run.show(ended, _sentence(ended))


@command(commands, does="read", example="graph facts --subject orders --at 2026-04-01")
def facts(
    run: Run,
    subject: Annotated[str | None, Option(help="An entity, by id or name.")] = None,
    predicate: Annotated[str | None, Option(help="Such as owned_by.")] = None,
    object: Annotated[str | None, Option(help="An entity, by id or name.")] = None,
    observed: Observed = False,
    history: Annotated[bool, Option("--history", help="Include those that hold at other times.")] = False,
    limit: Limit = None,
) -> None:
    """List the facts that hold."""
    run.show_listing(
        run.memory.graph.facts(subject, predicate, object, observed=observed, history=history, limit=limit),
        {
            "id": lambda fact: fact.id,
            "subject": lambda fact: fact.subject,
            "predicate": lambda fact: fact.predicate,
            "object": lambda fact: fact.said(),
            "from": lambda fact: fact.valid_from,
            "to": lambda fact: fact.valid_to,
            "status": lambda fact: fact.status + (", in conflict" if fact.conflict else ""),
        },
        empty="No such fact holds. Try --history for other times, or --observed for unconfirmed ones.",
    )


@command(commands, does="change", example='graph link service:pay service:payments --reason "renamed"')
def link(run: Run, first: Named, second: Named, reason: Reason = None) -> None:
    """Say that two ids are one thing."""
    made = run.memory.graph.link(first, second, reason=reason)
    run.show(made, f"{' and '.join(made.entities)} are one thing now. `watchkeep graph unlink` undoes this.")


@command(commands, does="change", example="graph unlink service:pay service:payments")
def unlink(run: Run, first: Named, second: Named, reason: Reason = None) -> None:
    """Undo a link."""
    undone = run.memory.graph.unlink(first, second, reason=reason)
    run.show(undone, f"{' and '.join(undone.entities)} are no longer linked.")


@command(commands, does="read", example="graph walk orders --direction downstream")
def walk(
    run: Run,
    entity: Named,
    direction: Annotated[
        Literal["upstream", "downstream"], Option(help="What it needs, or what needs it.")
    ] = "upstream",
    predicate: Annotated[list[str] | None, Option(help="Follow this, not depends_on. Repeat for more.")] = None,
    hops: Annotated[int, Option(help="Go at most this far.")] = limits.WALK_HOPS,
    limit: Annotated[int, Option(help="Reach at most this many entities.")] = limits.WALK_ENTITIES,
    observed: Observed = False,
) -> None:
    """Follow an entity's lineage."""
    other = "downstream" if direction == "upstream" else "upstream"
    run.show_listing(
        run.memory.graph.walk(
            entity,
            direction=direction,
            predicates=predicate or "depends_on",
            hops=hops,
            limit=limit,
            observed=observed,
        ),
        {"hops": lambda step: step.hops, "entity": lambda step: step.entity, "through": lambda step: step.through},
        empty=f"Nothing is {direction} of {entity}. Try --direction {other}.",
    )


def _sentence(fact: "Fact") -> str:
    until = f" to {show_time(fact.valid_to)}" if fact.valid_to else ""
    return f"{fact.id}: {fact.subject} {fact.predicate} {fact.said()}, from {show_time(fact.valid_from)}{until}."
