"""Diagnoses, their grades and backtests as text."""

from collections.abc import Iterator

from watchkeep.core.render import Block, Fields, Table, render, row
from watchkeep.core.text import clip, inline, plural
from watchkeep.core.time import SECOND, show_duration, show_time
from watchkeep.diagnosis.results import Accuracy, Backtest, Diagnosis, GradedDiagnosis, Hypothesis, Tally
from watchkeep.episodes.models import TrackRecord

MOST_PRECEDENTS = 3
MOST_SUSPECTS = 3
NEGLIGIBLE = 0.02
LINE = 200

Field = tuple[str, str]

_UNKNOWN = {
    "novel": "Unknown: this is unlike any closed incident, so no past fix is advised.",
    "healthy": "Unknown: the signals look healthy.",
    "no_history": "Unknown: there is no closed incident to compare this with.",
}


def _title(hypothesis: Hypothesis) -> str:
    return (
        clip(inline(hypothesis.cause.title), 160) or f"a repeat of {hypothesis.precedents[0]}, whose cause is not known"
    )


def summary(answer: Diagnosis) -> str:
    """The answer in a sentence or two."""
    if answer.unknown:
        suspects = answer.suspects[:1] if answer.unknown != "healthy" else []
        refuted = [f"It is not {_title(each)}: {each.ruled_out}." for each in answer.hypotheses[:1] if each.ruled_out]
        looks = [f"Look first at {each.entity}: {each.reasons[0]}." for each in suspects]
        return " ".join([_UNKNOWN[answer.unknown], *refuted, *looks])
    lead, *rivals = answer.hypotheses
    if answer.verdict == "likely":
        fix = [f"Fix: {clip(inline(lead.fix), 200).rstrip('.')}."] if lead.fix else []
        return " ".join([f"Likely {_rated(lead)}.", *fix])
    standing = [rival for rival in rivals if not rival.ruled_out and rival.confidence > 0.25 * lead.confidence]
    options = ", or ".join(map(_rated, [lead, *standing[:1]]))
    return " ".join([f"Unsure: perhaps {options}.", *filter(None, [answer.next_check])])


def _rated(hypothesis: Hypothesis) -> str:
    return f"{_title(hypothesis).rstrip('.')} ({hypothesis.confidence:.0%})"


def report(diagnosis: Diagnosis) -> list[str]:
    """The summary, and under it aligned lines of detail, for a terminal or a model."""
    fields = [*_nearest(diagnosis)] if diagnosis.unknown else [*_lead(diagnosis), *_rivals(diagnosis)]
    if diagnosis.verdict != "likely":
        fields += _suspects(diagnosis)
    fields += _runbook(diagnosis)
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
        yield "overturned", f"{_text(diagnosis.overturned.title)}, which looked closest before the critic tested it"


def _rivals(diagnosis: Diagnosis) -> Iterator[Field]:
    rivals = diagnosis.hypotheses[1:]
    for rival in rivals:
        if rival.ruled_out:
            yield "ruled out", _title(rival)
            yield from (("ruled out", f"  {reason}") for reason in rival.objections)
    for rival in rivals:
        if not rival.ruled_out and rival.confidence >= NEGLIGIBLE:
            yield "not ruled out", _with_precedent(diagnosis, rival)


def _nearest(diagnosis: Diagnosis) -> Iterator[Field]:
    if diagnosis.unknown == "novel":
        lead = diagnosis.hypotheses[0]
        yield from (("nearest", _with_precedent(diagnosis, each)) for each in diagnosis.hypotheses[:MOST_PRECEDENTS])
        yield from (("against it", misfit) for misfit in lead.misfits)


def _suspects(diagnosis: Diagnosis) -> Iterator[Field]:
    for suspect in diagnosis.suspects[:MOST_SUSPECTS]:
        owner = f" ({suspect.owner})" if suspect.owner else ""
        yield "suspects", f"{suspect.entity}{owner}: {'; '.join(suspect.reasons)}"


def _runbook(diagnosis: Diagnosis) -> Iterator[Field]:
    if runbook := diagnosis.runbook:
        yield "runbook", _text(runbook.title)
        yield from (("runbook", f"[{step.id}] {_text(step.text)}") for step in runbook.steps)
        if runbook.left_out:
            yield "runbook", f"and {plural(runbook.left_out, 'more line')} in {_text(runbook.file or runbook.title)}"


def _with_precedent(diagnosis: Diagnosis, hypothesis: Hypothesis) -> str:
    return f"{_title(hypothesis)} ({hypothesis.confidence:.0%}): {_cited(diagnosis, hypothesis.precedents[0])}"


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


@render.register
def whole_diagnosis(diagnosis: Diagnosis) -> Iterator[Block]:
    yield from report(diagnosis)
    if diagnosis.unknown == "no_history":
        yield "Close incidents with `watchkeep episodes close`, or bring in post-mortems with `watchkeep import`."


@row(GradedDiagnosis, empty="No diagnosis has been recorded. Try `watchkeep diagnoses record EPISODE`.")
def graded_row(graded: GradedDiagnosis) -> Fields:
    return {
        "episode": graded.episode,
        "diagnosed": graded.recorded_at,
        "verdict": graded.verdict,
        "answer": graded.answer,
        "confidence": graded.confidence,
        "turned out": graded.cause,
        "grade": graded.grade or "waiting",
    }


@render.register
def running_score(score: Accuracy) -> Iterator[Block]:
    yield {**_counts(score), "waiting": score.waiting}


@render.register
def replayed(result: Backtest) -> Iterator[Block]:
    ungraded = f"{plural(result.without_cause, 'incident')} with no labelled cause; `watchkeep review` lists them"
    if not (total := len(result.replays)):
        advice = "close incidents with a cause, or import post-mortems"
        yield f"Nothing to grade: {ungraded if result.without_cause else advice}."
        return
    yield f"Replayed {plural(total, 'incident')}; {result.seen_before} had a fault seen before."
    baseline = f"{result.nearest_text_right} right, {total - result.nearest_text_right} not"
    yield {**_counts(result), "nearest text": baseline, "not graded": ungraded if result.without_cause else None}
    yield ""
    columns = ("seen_before", "right", "wrong", "abstained", "nearest_text_right")
    yield Table(
        {"history": f"{stage.history_from} to {stage.history_to}"}
        | {column.replace("_", " "): getattr(stage, column) for column in columns}
        for stage in result.stages
    )
    if result.confusions:
        yield ""
        yield Table(
            {"times": one.count, "most often confused": inline(" and ".join(cause.title for cause in one.causes))}
            for one in result.confusions
        )


def _counts(tally: Tally) -> Fields:
    likely = tally.likely_right + tally.likely_wrong
    said = f"{plural(likely, 'time')}, {tally.likely_right} of them right" if likely else "never"
    return {"right": tally.right, "wrong": tally.wrong, "abstained": tally.abstained, "said likely": said}
