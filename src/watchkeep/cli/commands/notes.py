"""The commands for decisions and extraction that take more than their operations give."""

from typing import Annotated, Any

from pydantic_core import from_json
from typer import Argument, FileBinaryRead, Option

from watchkeep.cli.base import About, command, json_or_text
from watchkeep.cli.run import Run
from watchkeep.core import limits
from watchkeep.core.errors import InvalidInput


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
    run.show(decision)


def _read_fact(text: str) -> dict[str, Any]:
    statement, equals, value = text.partition("=")
    words = statement.split()
    if equals and len(words) >= 2:
        return {"subject": " ".join(words[:-1]), "predicate": words[-1], "value": json_or_text(value.strip())}
    if not equals and len(words) == 3:
        return dict(zip(("subject", "predicate", "object"), words, strict=True))
    raise InvalidInput(f'{text!r:.80} is not a fact; write "SUBJECT PREDICATE OBJECT" or "SUBJECT PREDICATE=VALUE"')


@command(does="write", example="extract deploy.log --about checkout --tool kubectl")
def extract(
    run: Run,
    file: Annotated[FileBinaryRead, Argument(help="Tool output, a transcript or JSON messages; - is standard input.")],
    about: About = None,
    tool: Annotated[str | None, Option(help="The tool that produced it.")] = None,
    occurred_at: Annotated[str | None, Option(metavar="TIME", help="When it was said, if not now.")] = None,
    thread: Annotated[str | None, Option(help="The conversation that it belongs to.")] = None,
) -> None:
    """Remember what is worth it in a raw text."""
    from charset_normalizer import from_bytes

    if len(raw := file.read(limits.PAYLOAD_BYTES + 1)) > limits.PAYLOAD_BYTES:
        raise InvalidInput(f"the limit is {limits.PAYLOAD_BYTES // limits.MIB} MiB, and the file is larger")
    if (text := from_bytes(raw).best()) is None:
        raise InvalidInput("the file is not text in any known encoding")
    given = str(text) if tool else _messages_in(str(text)) or str(text)
    run.show(run.memory.extract(given, about=about or (), tool=tool, occurred_at=occurred_at, thread=thread))


def _messages_in(text: str) -> list[dict[str, Any]]:
    """A JSON list of chat messages, alone or under "messages". Empty for any other text."""
    try:
        data = from_json(text)
    except ValueError:
        return []
    listed = data.get("messages") if isinstance(data, dict) else data
    if not isinstance(listed, list) or not all(isinstance(m, dict) and m.keys() & {"role", "speaker"} for m in listed):
        return []
    return listed if any("content" in message or "text" in message for message in listed) else []


@command(does="write", example="extraction use-model http://localhost:11434/v1 llama3.2")
def use_model(
    run: Run,
    url: Annotated[str, Argument(help="An OpenAI-compatible API's base, or none to use rules.")],
    model: Annotated[str, Argument(help="Its name there.")] = "default",
    api_key: Annotated[str | None, Option(metavar="env:NAME|file:PATH", help="Where to read the key.")] = None,
    timeout: Annotated[str, Option(help="How long to wait for an answer.")] = "2m",
) -> None:
    """Distil with a model, or go back to rules."""
    choice = run.memory.extraction.use_model(None if url == "none" else url, model, api_key=api_key, timeout=timeout)
    run.show(choice)


@command(does="change", example="extraction explain r7k2m9qx")
def explain(run: Run, episode: Annotated[str, Argument(help="An incident's id.")]) -> None:
    """Have the model find a post-mortem's missing cause and fix."""
    explained = run.memory.extraction.explain(episode)
    found = explained.proposed or explained.observed
    run.show(explained, "Its findings wait in `watchkeep review`." if found else "It found nothing that was missing.")
