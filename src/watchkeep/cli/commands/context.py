"""`watchkeep brief`, `boot`, `about`, `decide`, `decisions` and `profiles`."""

from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from watchkeep.cli.base import About, Limit, command, json_or_text
from watchkeep.cli.commands.dossiers import show_decision, show_dossier, show_each
from watchkeep.cli.run import Run
from watchkeep.core.errors import InvalidInput

if TYPE_CHECKING:
    from watchkeep.briefs.brief import Brief
    from watchkeep.briefs.profiles import ProfileRoute


Budget = Annotated[int, Option(help="The most tokens to use.")]


@command(does="read", example='brief "why is checkout slow?" --about service:checkout --budget 800')
def brief(
    run: Run,
    task: Annotated[str, Argument(help="What is to be done. Entities that it names are used if there is no --about.")],
    about: About = None,
    budget: Budget = 1500,
    profile: Annotated[str | None, Option(help="incident, account, general or your own. [default: to suit]")] = None,
) -> None:
    """What to know for a task, as cited lines within a budget."""
    hint = "Try --about with an entity from `watchkeep graph entities`, or add to it with `watchkeep remember`."
    _show_brief(run, run.memory.brief(task, about or (), budget=budget, profile=profile), hint)


@command(does="read", example="boot triage-bot")
def boot(run: Run, agent: Annotated[str, Argument(help="The agent's name.")], budget: Budget = 1000) -> None:
    """An agent's pinned identity notes and its open work."""
    hint = f"Pin a note with `watchkeep remember TEXT --about agent:{agent} --tag pinned`."
    _show_brief(run, run.memory.boot(agent, budget=budget), hint)


@command(does="read", example="about service:checkout")
def about(run: Run, entity: str, limit: Annotated[int, Option(help="At most this many in each list.")] = 20) -> None:
    """All that is known about one entity."""
    dossier = run.memory.about(entity, limit=limit)
    run.show(dossier, lambda: show_dossier(run, dossier))


@command(
    does="write",
    example='decide "15% off until July" --why "the March outage" --approved-by "Finance"'
    ' --fact "contract:c7 discount=0.15" --valid-to 2026-07-01',
)
def decide(
    run: Run,
    text: Annotated[str, Argument(help="What was decided.")],
    about: About = None,
    why: Annotated[str | None, Option(help="The reason.")] = None,
    decided_by: Annotated[str | None, Option(help="A name or an entity's id. [default: you]")] = None,
    approved_by: Annotated[str | None, Option(help="A name or an entity's id.")] = None,
    exception_to: Annotated[str | None, Option(help="The rule that it departs from.")] = None,
    fact: Annotated[
        list[str] | None, Option(help='"SUBJECT PREDICATE OBJECT" or "SUBJECT PREDICATE=VALUE". Repeat for more.')
    ] = None,
    valid_from: Annotated[str | None, Option(metavar="TIME", help="When its facts start. [default: with it]")] = None,
    valid_to: Annotated[str | None, Option(metavar="TIME", help="When its facts end.")] = None,
    evidence: Annotated[list[str] | None, Option(help="A supporting record's id. Repeat for more.")] = None,
    bundle: Annotated[str | None, Option(help="The id of the bundle that it was made from.")] = None,
    domain: Annotated[str | None, Option(help="Who may see it.")] = None,
    occurred_at: Annotated[str | None, Option(metavar="TIME", help="When it was taken. [default: now]")] = None,
) -> None:
    """Record a decision and the facts that it makes."""
    if (valid_from or valid_to) and not fact:
        raise InvalidInput("--valid-from and --valid-to go with --fact")
    facts: list[Any] = [_read_fact(words) | {"valid_from": valid_from, "valid_to": valid_to} for words in fact or ()]
    decision = run.memory.decide(
        text,
        about=about or (),
        why=why,
        decided_by=decided_by,
        approved_by=approved_by,
        exception_to=exception_to,
        facts=facts,
        evidence=evidence or (),
        bundle=bundle,
        domain=domain,
        occurred_at=occurred_at,
    )
    run.show(decision, lambda: show_decision(run, decision))


@command(does="read", example='decisions --about account:acme --like "discount after an outage"')
def decisions(
    run: Run,
    about: About = None,
    like: Annotated[str | None, Option(help="Only those that resemble this, best first.")] = None,
    limit: Limit = None,
) -> None:
    """Was this decided before, by whom and why?"""
    found = run.memory.decisions(about or (), like=like, limit=limit)
    empty = "No such decision. Try fewer filters, or record one with `watchkeep decide`."
    show_each(run, found, lambda decision: show_decision(run, decision), empty=empty)


@command("list", does="read", example="profiles list")
def list_profiles(run: Run, limit: Limit = None) -> None:
    """List the profiles."""
    run.show_listing(
        run.memory.profiles.list(limit=limit),
        {
            "name": lambda profile: profile.name,
            "routes": lambda profile: [_show_route(route) for route in profile.routes],
            "recent days": lambda profile: profile.recent_days,
            "types": lambda profile: profile.types,
            "words": lambda profile: profile.words,
        },
        empty="",
    )


@command(does="write", example="profiles put sourcing --route supplied_by:upstream:3 --type part")
def put(
    run: Run,
    name: str,
    route: Annotated[
        list[str], Option(help="PREDICATE[,…][:upstream|downstream|both[:HOPS[:WEIGHT]]], with * for any. Repeat.")
    ],
    recent_days: Annotated[int, Option(help="How far back an end or a change is still shown.")] = 365,
    type: Annotated[list[str] | None, Option(help="Choose it for anchors of this type. Repeat for more.")] = None,
    word: Annotated[list[str] | None, Option(help="Choose it for tasks with this word. Repeat for more.")] = None,
) -> None:
    """Define a profile, or take the place of a shipped one."""
    routes: list[Any] = [_read_route(text) for text in route]
    profile = run.memory.profiles.put(name, routes, recent_days=recent_days, types=type or (), words=word or ())
    run.show(profile, f"Saved the profile {profile.name}.")


@command(does="change", example="profiles remove sourcing")
def remove(run: Run, name: str) -> None:
    """Remove a profile of your own."""
    run.show(run.memory.profiles.remove(name), f"Removed the profile {name}.")


def _show_brief(run: Run, result: "Brief", hint: str) -> None:
    def render() -> None:
        for line in result.text.splitlines():
            run.say(line, style="bold" if line.startswith("#") else None)
        if not result.items:
            run.say("Nothing fits; raise --budget." if result.omitted else f"Nothing is known yet. {hint}")

    run.show(result, render)


def _read_fact(text: str) -> dict[str, Any]:
    statement, equals, value = text.partition("=")
    words = statement.split()
    if equals and len(words) >= 2:
        return {"subject": " ".join(words[:-1]), "predicate": words[-1], "value": json_or_text(value.strip())}
    if not equals and len(words) == 3:
        return dict(zip(("subject", "predicate", "object"), words, strict=True))
    raise InvalidInput(f'{text!r:.80} is not a fact; write "SUBJECT PREDICATE OBJECT" or "SUBJECT PREDICATE=VALUE"')


def _read_route(text: str) -> dict[str, Any]:
    predicates, *rest = text.split(":", 3)
    named = [] if predicates == "*" else predicates.split(",")
    return {"predicates": named, **dict(zip(("direction", "hops", "weight"), rest, strict=False))}


def _show_route(route: "ProfileRoute") -> str:
    return f"{','.join(route.predicates) or '*'}:{route.direction}:{route.hops}:{route.weight}"
