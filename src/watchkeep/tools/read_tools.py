"""The tools that read. Each answer is compact, cited and bounded, and stored text stays inside its line."""

from itertools import islice
from typing import Annotated

from pydantic import AfterValidator, Field

from watchkeep.briefs import api as briefs
from watchkeep.briefs.entries import harmless
from watchkeep.briefs.render import cited_line, clipped, dossier_lines, memo_line, section
from watchkeep.core.ids import RECORD_ID
from watchkeep.core.inputs import Name, Names, Text
from watchkeep.core.operations import read, task
from watchkeep.core.principals import READERS
from watchkeep.core.results import Answer, Model
from watchkeep.core.session import Session
from watchkeep.core.text import clip, count_tokens, plural
from watchkeep.core.time import SECOND, show_duration, show_time
from watchkeep.core.view import View
from watchkeep.diagnosis import api as diagnosis
from watchkeep.episodes import api as episodes
from watchkeep.episodes.models import TrackRecord
from watchkeep.episodes.signals import Signals
from watchkeep.graph.entities import find
from watchkeep.recall import api as notes
from watchkeep.recall.search import Hit
from watchkeep.tools.citations import cited_record, look_lines
from watchkeep.watch import api as watch

_MOST_TOKENS = 2_000
_LISTED = 8

About = Annotated[Names, Field(description="Entity ids (type:name) or names")]
# Answers give ids in brackets, and a model often sends those back too.
Cited = Annotated[Name, AfterValidator(lambda given: given.strip("[]"))]
ToolSignals = Annotated[
    Signals | None, Field(description='Readings as {"entity id": {"metric": number, text or boolean}}')
]


class Reply(Answer):
    text: str


class ToolText(Model):
    text: str


def with_caveats(reply: Reply) -> ToolText:
    return ToolText(text="\n".join([reply.text, *(f"Caveat: {harmless(reason)}" for reason in reply.degraded)]))


@read()
def brief(view: View, task: Text, about: About = (), budget: Annotated[int, Field(ge=50, le=8000)] = 1500) -> Reply:
    """Call first, at the start of a task. Gives what holds now about the entities that the task names and their
    neighbours: owners, dependencies, notes, decisions and past incidents, in at most `budget` tokens."""
    return Reply(text=briefs.brief.function(view, task, about, budget=budget).text)


@read()
def recall(view: View, query: Text, about: About = (), limit: Annotated[int, Field(ge=1, le=20)] = 8) -> Reply:
    """Search notes, decisions and incidents by words and meaning, when you have a specific question."""
    hits = notes.recall.function(view, query, about=about, limit=limit).hits
    return _reply(
        [line for hit in hits for line in _hit_lines(hit)]
        or ["Nothing relevant is remembered. Try other words, or look_up."]
    )


def _hit_lines(hit: Hit) -> list[str]:
    if not hit.lesson:
        return [memo_line(hit)]
    # One line, so that a reply that is cut never has the lesson without its sources.
    cited = " ".join(f"[{record}]" for record in hit.lesson.records)
    return [memo_line(hit), f"  {cited} {harmless(' | '.join(hit.lesson.lines()))}"]


@read()
def look_up(view: View, entity: Cited) -> Reply:
    """All that is known about one entity, by id or name, with how often each fix has worked on it. Or give an id
    that was cited in brackets, to read that record in full."""
    if RECORD_ID.fullmatch(entity) and not find(view, entity):
        return _reply(list(cited_record(view, entity)))
    dossier = briefs.about.function(view, entity, limit=_LISTED)
    fixes = islice(episodes.track_record.function(view, about=dossier.entity.id), _LISTED)
    entity = dossier.entity
    title = harmless(f"{entity.id} ({entity.name})" + (f", owned by {dossier.owner}" if dossier.owner else ""))
    dossier = dossier.model_copy(update={"episodes": [one for one in dossier.episodes if one.kind != "mission"]})
    return _reply([title, *dossier_lines(dossier), *section("Fixes tried", map(_fix, fixes))])


@read()
def diagnose(
    view: View, symptom: str = "", about: About = (), signals: ToolSignals = None, notice: Cited | None = None
) -> Reply:
    """Before fixing a failure, ask whether it has happened before. Give the symptom (a sentence or logs) and any
    signals, or a notice's id. Act only on the verdict `likely`; on `unsure` do the next check; on `unknown` do not
    reuse an old fix."""
    from watchkeep.diagnosis.render import report

    found = diagnosis.diagnose.function(view, symptom, about=about, signals=signals, notice=notice)
    return _reply([f"Verdict: {found.verdict}", *report(found)])


@read()
def notices(view: View, about: About = (), notice: Cited | None = None) -> Reply:
    """What is going wrong now, most urgent first. Give one notice's id to learn where to investigate, in order."""
    if notice:
        leads = watch.investigate.function(view, notice, steps=_LISTED).steps
        steps = [f"{n}. {harmless(lead.entity)}: {clipped('; '.join(lead.why))}" for n, lead in enumerate(leads, 1)]
        return _reply([f"Where to look for [{notice}]:", *steps])
    lines = [
        cited_line(
            found.id,
            f"{found.entity}: {clip(found.text, 200)}",
            f"since {show_time(found.since)}",
            f"score {found.score:.2f}",
            "old history" if found.historical else found.quiet and "quiet",
            found.state != "open" and found.state,
            found.owner and f"owner {found.owner}",
            plural(len(found.victims), "victim"),
        )
        for found in watch.notices.function(view, about=about)
    ]
    return _reply(lines or ["No notice is open."])


@task(READERS)
def inspect(session: Session, entity: Name, look: Name | None = None) -> Reply:
    """See a workload or node live: what is unusual, then its status, events and logs. Name one look for more of it."""
    from watchkeep.diagnosis.answer import unusual_lines

    found = watch.look.function(session, entity, look)
    with session.read() as view:
        lines = look_lines(found.looks, unusual_lines(view, found.looks), _MOST_TOKENS)
    return _reply(lines or ["No connection shows anything of it."]).model_copy(update={"degraded": found.degraded})


def _fix(record: TrackRecord) -> str:
    took = record.median_seconds and f"about {show_duration(record.median_seconds * SECOND)}"
    return cited_line(record.episodes[-1], record.fix, f"worked {record.worked}", f"failed {record.failed}", took)


def _reply(lines: list[str]) -> Reply:
    kept: list[str] = []
    spent = 0
    for line in lines:
        if (spent := spent + count_tokens(line) + 1) > _MOST_TOKENS and kept:
            return Reply(
                text="\n".join([*kept, f"{plural(len(lines) - len(kept), 'more line')} left out; ask more narrowly."])
            )
        kept.append(line)
    return Reply(text="\n".join(kept))


TOOLS = (brief, recall, look_up, diagnose, notices, inspect)
