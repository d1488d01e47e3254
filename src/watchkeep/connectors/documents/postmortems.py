"""Post-mortems in Markdown. Every field is a quotation: a cause that the report does not state stays empty."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import takewhile
from pathlib import PurePath

from watchkeep.connectors.documents.dates import DATE, TROUBLE, first_time, incident_time
from watchkeep.connectors.documents.notes import is_markdown
from watchkeep.connectors.documents.remedies import HEDGED, STATES_FIX, is_blank, is_open_status, read_remedies, words
from watchkeep.connectors.documents.sections import (
    CALLED_A_REPORT,
    FIELD_CHARACTERS,
    RETROSPECTIVE,
    Report,
    joined,
    read_report,
    sentences_in,
)
from watchkeep.connectors.documents.zones import stated_zone
from watchkeep.core.text import clip
from watchkeep.core.time import DAY
from watchkeep.importers.items import Incident, Item, Remark, slug
from watchkeep.importers.reading.markdown import Page, read_markdown
from watchkeep.importers.source import Format, Source, Unrecognised

_CORE = ("summary", "cause", "fix", "timeline")
_CALLED_OTHERWISE = words("runbook|playbook|how to|guide|process|procedure|policy|checklist")
_SIGN_OF_A_REPORT = re.compile(r"^\W*root cause\W*(:|$)", re.IGNORECASE | re.MULTILINE)
# What is due to the incident is an effect of it.
_STATES_CAUSE = words(
    r"(caused by|due to)(?! (the|this) (outage|incident|downtime|delay|disruption)\W*($|,))|"
    "cause (was|is)|(determined|identified) that|traced (back )?to|a bug in|hence"
)
_ABOUT_THE_RESPONSE = words(r"notic\w+|alert\w*|pag(ed|ing)|detect\w*|respon(se|d\w*)|on-?call|longer")
_HINTS_AT_CAUSE = words(r"caus\w+|due to|because|led to|result(ed|ing) in|bug|hence|problem (is|was)|out of|prevent\w+")
_FOLDER_PAGE = re.compile(r"readme|_?index|contributing", re.IGNORECASE)
_TEMPLATE = re.compile(r"([\W_\d]|template|blank|post|mortem|incident|report|review|rca|pm|n{3}|x{3})*", re.IGNORECASE)
_PASSAGES = 8


def _detect(source: Source) -> bool:
    if not is_markdown(source, _SIGN_OF_A_REPORT):
        return False
    page = read_markdown(source.text)
    report = read_report(page)
    kinds = report.sections.keys() & {*RETROSPECTIVE, *_CORE, "impact", "detection"}
    if _CALLED_OTHERWISE.search(report.title) and "timeline" not in kinds:
        return False
    places = _places(source, page, report)
    dated = "date" in report.sections or any(map(DATE.search, places.values())) or re.search(r"\d{4}", report.title)
    if _FOLDER_PAGE.fullmatch(_stem(source)) and not (dated and kinds.intersection(_CORE) and len(kinds) >= 2):
        return False  # It describes its folder, unless each incident has a folder of its own.
    called = f"{report.title} {report.pointers}"
    if CALLED_A_REPORT.search(f"{called if dated else report.title} {_stem(source).replace('_', ' ')}"):
        named_so = re.search("post[ -]?mortem", called, re.IGNORECASE)
        return len(kinds) >= 2 or bool(dated and kinds) or bool(named_so and (dated or kinds or _cause(report)))
    if "cause" in kinds:
        return bool(kinds & RETROSPECTIVE or dated)
    return "timeline" in kinds and len(kinds) >= 3 and bool(TROUBLE.search(source.text))


def _stem(source: Source) -> str:
    return PurePath(source.name).name.partition(".")[0]


def _is_template(source: Source, report: Report, *, dated: bool) -> bool:
    """One that is called nothing but a template may hold an example. "Template rendering failed" is a report."""
    for name in (_stem(source), report.title):
        if "template" in name.lower() and (not dated or _TEMPLATE.fullmatch(name)):
            return name != report.title or not dated
    begun = [name for name in _CORE if name in report.sections]
    told = report.text(*begun) or (dated and report.entries("timeline"))
    return not told and (len(begun) > 1 or not report.text("opening", "other", "impact"))


def _places(source: Source, page: Page, report: Report) -> dict[str, str]:
    """Where its date may stand."""
    name = PurePath(source.name)
    return {
        "date field": report.text("date"),
        "summary": f"{report.text('summary')}\n{report.text('opening')}",
        "timeline": "\n".join(report.entries("timeline")),
        "title": report.title,
        "front matter": str(page.front.get("date") or ""),
        "file name": f"{name.name} {name.parent.name}".replace("_", " "),
    }


def _parse(source: Source) -> Iterator[Item]:
    page = read_markdown(source.text)
    report = read_report(page)
    zone = stated_zone(source.text)
    at, doubt = incident_time(_places(source, page, report), source.options.date_format, zone)
    if _is_template(source, report, dated=at is not None):
        raise Unrecognised("this is a blank template, not the report of an incident")
    if doubt:
        yield Remark(doubt)
    title = report.title or _stem(source)
    symptom = [report.text("summary", "opening"), report.text("detection")[:300], report.text("impact")]
    cause = _cause(report)
    fix, failed, still_open = _remedies(report, cause)
    services = re.split(r"[,;\n]| and ", report.text("services"))
    yield Incident(
        key=f"{'' if at is None else at // DAY}/{slug(title)}",
        summary=clip("\n".join(filter(None, (title, *symptom))), FIELD_CHARACTERS),
        at=at,
        ended_at=_ended(report, at, source.options.date_format, zone),
        about=[service.strip(" .") for service in services if len(service.split()) <= 3 and not is_blank(service)],
        severity=clip(report.text("severity"), 40) or None,
        cause=cause,
        fix=fix,
        still_open=still_open,
        failed=failed,
        passages=_passages(report),
        text=source.text,
        line=1,
    )


def _cause(report: Report) -> str | None:
    if stated := report.sentences("cause"):
        return None if HEDGED.search(stated[0]) else report.text("cause")
    for sentence in report.sentences("summary", "opening", "analysis", "fix"):
        if _STATES_CAUSE.search(sentence) and not HEDGED.search(sentence) and not _ABOUT_THE_RESPONSE.search(sentence):
            return clip(sentence, FIELD_CHARACTERS)
    return None


def _remedies(report: Report, cause: str | None) -> tuple[str | None, list[str], bool]:
    """What was done to end it, what was tried in vain, and whether it is still open."""
    fix = read_remedies(report.sentences("fix"))
    response = read_remedies(report.sentences("response"), all_remedies=False)
    story = read_remedies(report.sentences("summary", "opening"), all_remedies=False)
    timeline = read_remedies([*report.sentences("tried", "analysis"), *report.entries("timeline")], all_remedies=False)
    said = "\n".join([sentence for sentence in fix.done if sentence != cause] or fix.done)
    if said.endswith(":") or not report.sentences("fix"):
        commands = [block for block in report.sections.get("fix", ()) if block.kind == "code"]
        said = f"{said}\n{joined(commands)}".strip()
    said = said or _stated_fix(report) or "\n".join(response.done)
    # A report often tells of one attempt in several places, so the most deliberate account is taken.
    listed = [entry for entry in report.entries("failed", whole=True) if not entry.endswith(":")]
    failed = listed or fix.failed + response.failed or timeline.failed or story.failed
    still_open = fix.still_open or story.still_open or is_open_status(report.text("status"))
    return clip(said, FIELD_CHARACTERS) or None, [text for text in failed if not is_blank(text)], still_open


def _stated_fix(report: Report) -> str | None:
    for section in ("summary", "opening", "analysis", "timeline"):
        blocks = report.prose(section)
        for index, block in enumerate(blocks):
            done = read_remedies(sentences_in(block), all_remedies=False).done
            if sentence := next(filter(STATES_FIX.search, done), None):
                steps = takewhile(lambda step: step.item, blocks[index + 1 :]) if sentence.endswith(":") else ()
                return joined([replace(block, text=sentence), *steps])
    return None


def _passages(report: Report) -> list[str]:
    stated = report.sentences("cause")[:3]
    elsewhere = report.sentences("summary", "opening", "analysis", "fix", "lessons", "timeline", "other")
    hinted = [sentence for sentence in elsewhere if _HINTS_AT_CAUSE.search(sentence) or _STATES_CAUSE.search(sentence)]
    candidates = dict.fromkeys(stated + hinted + report.sentences("analysis")[:2] + report.sentences("summary")[:3])
    return [clip(sentence, 500) for sentence in candidates if len(sentence) > 20][:_PASSAGES]


def _ended(report: Report, at: int | None, date_format: str | None, zone: str | None) -> int | None:
    for block in report.prose("date"):
        if re.match("repaired|resolved|ended", block.text, re.IGNORECASE):
            stated = first_time(block.text, date_format, zone)
            end = stated and (stated.at or stated.day)
            return end if at is not None and end is not None and end >= at else None
    return None


FORMATS = [Format("postmortem", _detect, _parse)]
