"""A diagnosis as lines of plain text, for a terminal or a message."""

from collections.abc import Iterator

from watchkeep.core.text import clip, inline
from watchkeep.core.time import SECOND, show_duration, show_time
from watchkeep.diagnosis.results import REASON_BREAK, Diagnosis, Hypothesis
from watchkeep.diagnosis.summary import title
from watchkeep.episodes.models import TrackRecord

MOST_PRECEDENTS = 3
MOST_SUSPECTS = 3
NEGLIGIBLE = 0.02
LINE = 200

Field = tuple[str, str]


def report(diagnosis: Diagnosis) -> list[str]:
    fields = [*_nearest(diagnosis)] if diagnosis.unknown else [*_lead(diagnosis), *_rivals(diagnosis)]
    if diagnosis.verdict != "likely":
        fields += _suspects(diagnosis)
    width = max((len(label) for label, _ in fields), default=0) + 2
    repeats = [place > 0 and fields[place - 1][0] == label for place, (label, _) in enumerate(fields)]
    lines = (f"  {'' if again else label:{width}}{text}" for (label, text), again in zip(fields, repeats, strict=True))
    return [diagnosis.summary, *lines]


def _lead(diagnosis: Diagnosis) -> Iterator[Field]:
    lead = diagnosis.hypotheses[0]
    if lead.cause.description and (lead.cause.fault or lead.cause.entity):
        yield "cause", _text(lead.cause.description)
    if lead.seen_on:
        yield "seen on", f"{', '.join(lead.seen_on)}; never before on {lead.cause.entity}"
    yield from (("evidence", evidence) for evidence in lead.evidence)
    if lead.track_record:
        label = "fix" if diagnosis.verdict == "likely" else "fix, if so"
        yield label, f"{_text(lead.track_record.fix)} ({_record(lead.track_record)})"
    yield from (("warning", warning) for warning in lead.warnings)
    if lead.fixed_by:
        yield "fixed by", _text(", ".join(lead.fixed_by))
    if lead.owner:
        yield "owner", lead.owner
    yield from (("precedents", _cited(diagnosis, episode)) for episode in lead.precedents[:MOST_PRECEDENTS])
    if diagnosis.overturned:
        yield "overturned", f"{_text(str(diagnosis.overturned))}, which looked closest before the critic tested it"


def _rivals(diagnosis: Diagnosis) -> Iterator[Field]:
    rivals = diagnosis.hypotheses[1:]
    for rival in rivals:
        if rival.ruled_out:
            yield "ruled out", title(rival)
            yield from (("ruled out", f"  {reason}") for reason in rival.ruled_out.split(REASON_BREAK))
    for rival in rivals:
        if not rival.ruled_out and rival.confidence >= NEGLIGIBLE:
            yield "not ruled out", _with_precedent(diagnosis, rival)


def _nearest(diagnosis: Diagnosis) -> Iterator[Field]:
    if diagnosis.unknown == "novel":
        lead = diagnosis.hypotheses[0]
        yield from (("nearest", _with_precedent(diagnosis, each)) for each in diagnosis.hypotheses[:MOST_PRECEDENTS])
        yield from (("against it", evidence) for evidence in lead.evidence if evidence.startswith("unlike"))


def _suspects(diagnosis: Diagnosis) -> Iterator[Field]:
    for suspect in diagnosis.suspects[:MOST_SUSPECTS]:
        owner = f" ({suspect.owner})" if suspect.owner else ""
        yield "suspects", f"{suspect.entity}{owner}: {'; '.join(suspect.reasons)}"


def _with_precedent(diagnosis: Diagnosis, hypothesis: Hypothesis) -> str:
    return f"{title(hypothesis)} ({hypothesis.confidence:.0%}): {_cited(diagnosis, hypothesis.precedents[0])}"


def _cited(diagnosis: Diagnosis, episode: str) -> str:
    precedent = diagnosis.episodes[episode]
    marks = "".join(f" ({mark})" for mark in ("stale", "observed") if getattr(precedent, mark))
    return f"[{episode}] {show_time(precedent.occurred_at)[:10]} {clip(inline(precedent.summary), 80)}{marks}"


def _record(record: TrackRecord) -> str:
    tried = record.worked + record.failed
    counts = f"worked {record.worked} of {tried}" if tried else "outcome not recorded"
    return counts + (f", typically in {show_duration(record.median_seconds * SECOND)}" if record.median_seconds else "")


def _text(text: str) -> str:
    return clip(inline(text), LINE)
