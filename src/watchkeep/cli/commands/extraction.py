"""`watchkeep extract` and `watchkeep extraction`."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, FileBinaryRead, Option

from watchkeep.cli.base import About, command
from watchkeep.cli.run import Run
from watchkeep.core import limits
from watchkeep.core.errors import InvalidInput
from watchkeep.core.text import clip, plural

if TYPE_CHECKING:
    from watchkeep.extraction.api import Extraction


@command(does="write", example="extract deploy.log --about checkout --tool kubectl")
def extract(
    run: Run,
    file: Annotated[FileBinaryRead, Argument(help="Tool output or a transcript; - is standard input.")],
    about: About = None,
    tool: Annotated[str | None, Option(help="The tool that produced it.")] = None,
) -> None:
    """Remember what is worth it in a raw text."""
    from charset_normalizer import from_bytes

    if len(raw := file.read(limits.PAYLOAD_BYTES + 1)) > limits.PAYLOAD_BYTES:
        raise InvalidInput(f"the limit is {limits.PAYLOAD_BYTES // limits.MIB} MiB, and the file is larger")
    if (text := from_bytes(raw).best()) is None:
        raise InvalidInput("the file is not text in any known encoding")
    _show(run, run.memory.extract(str(text), about=about or (), tool=tool))


@command(does="read", example="extraction get r7k2m9qx")
def get(run: Run, record: Annotated[str, Argument(help="A text's id or a write-back's.")]) -> None:
    """Show what was made of a text."""
    _show(run, run.memory.extraction.get(record))


@command("run", does="change", example="extraction run --retry")
def run_queue(
    run: Run, retry: Annotated[bool, Option("--retry", help="Take what is put off or failed too.")] = False
) -> None:
    """Distil the texts that are due."""
    worked = run.memory.extraction.run(retry=retry)
    run.show(worked, f"Distilled {plural(len(worked.done), 'text')}; {worked.waiting} waiting, {worked.failed} failed.")
    if worked.fault:
        run.warn(worked.fault)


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
    run.show(choice, f"Texts will be sent to {url}." if choice.model else "Texts will be distilled by rules.")


@command(does="change", example="extraction explain r7k2m9qx")
def explain(run: Run, episode: Annotated[str, Argument(help="An incident's id.")]) -> None:
    """Have the model find a post-mortem's missing cause and fix."""
    explained = run.memory.extraction.explain(episode)
    found = explained.proposed or explained.observed
    run.show(explained, "Its findings wait in `watchkeep review`." if found else "It found nothing that was missing.")


def _show(run: Run, extraction: "Extraction") -> None:
    def render() -> None:
        run.say(f"The text is kept as {extraction.id}.")
        run.table(
            extraction.memories,
            {
                "id": lambda m: m.id,
                "kind": lambda m: "keyed note" if m.key else m.kind,
                "text": lambda m: clip(m.text, 140),
            },
            empty="Nothing in it seemed worth remembering. Name entities with --about, or use `watchkeep remember`.",
        )

    waits = f"{extraction.id} is {extraction.state}; `watchkeep extraction run` works through the queue."
    run.show(extraction, render if extraction.state == "done" else waits)
    if extraction.fault:
        run.warn(extraction.fault)
