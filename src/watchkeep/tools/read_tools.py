"""The tools that read. Each answer is compact, cited and bounded, and stored text stays inside its line."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Annotated

from pydantic import AfterValidator, Field

from watchkeep.briefs import api as context
from watchkeep.briefs.dossier import Dossier
from watchkeep.briefs.wording import harmless
from watchkeep.core.inputs import Name, Names, Text
from watchkeep.core.operations import read
from watchkeep.core.results import Answer, Model
from watchkeep.core.text import clip, count_tokens, plural
from watchkeep.core.time import SECOND, show_duration, show_time
from watchkeep.core.view import View
from watchkeep.diagnosis import api as diagnosis
from watchkeep.episodes import api as episodes
from watchkeep.episodes.models import TrackRecord
from watchkeep.episodes.signals import Signals
from watchkeep.graph.facts import Fact
from watchkeep.notes.reading import Memo
from watchkeep.recall import api as notes
from watchkeep.watch import api as board

_MOST_TOKENS = 2_000
_LINE_CHARACTERS = 600
_LISTED = 8

About = Annotated[Names, Field(description="Entity ids (type:name) or names")]
# Answers give ids in brackets, and a model often sends those back too.
Cited = Annotated[Name, AfterValidator(lambda given: given.strip("[]"))]
ToolSignals = Annotated[
    Signals | None, Field(description='Readings as {"entity id": {"metric": number, text or boolean}}')
]


class Reply(Answer):
    text: str


class Shown(Model):
    text: str


def with_caveats(reply: Reply) -> Shown:
    return Shown(text="\n".join([reply.text, *(f"Caveat: {harmless(reason)}" for reason in reply.degraded)]))


@read()
def brief(view: View, task: Text, about: About = (), budget: Annotated[int, Field(ge=50, le=8000)] = 1500) -> Reply:
    """Call first, at the start of a task. Gives what holds now about the entities that the task names and their
    neighbours: owners, dependencies, notes, decisions and past incidents, in at most `budget` tokens."""
    return Reply(text=context.brief.function(view, task, about, budget=budget).text)


@read()
def recall(view: View, query: Text, about: About = (), limit: Annotated[int, Field(ge=1, le=20)] = 8) -> Reply:
    """Search notes, decisions and incidents by words and meaning, when you have a specific question."""
    hits = notes.recall.function(view, query, about=about, limit=limit).hits
    return _reply([_memo(hit) for hit in hits] or ["Nothing relevant is remembered. Try other words, or look_up."])


@read()
def look_up(view: View, entity: Name) -> Reply:
    """All that is known about one entity, by id or name, with how often each fix has worked on it."""
    dossier = context.about.function(view, entity, limit=_LISTED)
    fixes = islice(episodes.track_record.function(view, about=dossier.entity.id), _LISTED)
    return _reply([*_dossier(dossier), *_section("Fixes tried", map(_fix, fixes))])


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
        leads = board.investigate.function(view, notice, steps=_LISTED).steps
        steps = [f"{n}. {harmless(lead.entity)}: {_said('; '.join(lead.why))}" for n, lead in enumerate(leads, 1)]
        return _reply([f"Where to look for [{notice}]:", *steps])
    lines = [
        _line(
            found.id,
            f"{found.entity}: {clip(found.text, 200)}",
            f"since {show_time(found.since)}",
            f"score {found.score:.2f}",
            "old history" if found.historical else found.quiet and "quiet",
            found.state != "open" and found.state,
            found.owner and f"owner {found.owner}",
            plural(len(found.victims), "victim"),
        )
        for found in board.notices.function(view, about=about)
    ]
    return _reply(lines or ["No notice is open."])


def _dossier(dossier: Dossier) -> Iterator[str]:
    entity = dossier.entity
    yield harmless(f"{entity.id} ({entity.name})" + (f", owned by {dossier.owner}" if dossier.owner else ""))
    yield from _section("Holds now", map(_fact, dossier.facts))
    yield from _section("Notes", map(_memo, dossier.notes))
    yield from _section(
        "Decisions",
        (_line(d.id, d.text, d.status, d.approved_by and f"approved by {d.approved_by}") for d in dossier.decisions),
    )
    yield from _section(
        "Episodes",
        (
            _line(
                e.id,
                clip(e.summary, 200),
                show_time(e.occurred_at),
                e.outcome or "open",
                e.cause and f"cause {e.cause}",
            )
            for e in dossier.episodes
            if e.kind != "mission"
        ),
    )
    yield from _section("Ended", map(_fact, dossier.ended))
    yield from _section("Unconfirmed", map(_fact, dossier.observations))
    if dossier.left_out:
        yield "Left out: " + ", ".join(f"{count} {name}" for name, count in dossier.left_out.items())


def _memo(memo: Memo) -> str:
    marks = [*(f"stale: {reason}" for reason in memo.stale), *memo.doubts]
    about = f"{', '.join(memo.about[:3])}: " if memo.about else ""
    return _line(memo.id, about + memo.text, memo.status, memo.author, show_time(memo.occurred_at), *marks)


def _fact(fact: Fact) -> str:
    until = fact.valid_to and f"until {show_time(fact.valid_to)}"
    marks = [fact.status if fact.status == "disputed" else None, "in conflict" if fact.conflict else None]
    return _line(fact.id, f"{fact.subject} {fact.predicate} {fact.said()}", until, *marks)


def _fix(record: TrackRecord) -> str:
    took = record.median_seconds and f"about {show_duration(record.median_seconds * SECOND)}"
    return _line(record.episodes[-1], record.fix, f"worked {record.worked}", f"failed {record.failed}", took)


def _line(record: str, text: str, *remarks: object) -> str:
    said = ", ".join(str(remark) for remark in remarks if remark)
    return f"- [{record}] {_said(text)}" + (f" ({_said(said)})" if said else "")


def _said(text: str) -> str:
    return harmless(clip(text, _LINE_CHARACTERS))


def _section(title: str, lines: Iterable[str]) -> list[str]:
    return [f"## {title}", *listed] if (listed := list(lines)) else []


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


TOOLS = (brief, recall, look_up, diagnose, notices)
