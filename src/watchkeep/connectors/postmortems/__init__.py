"""Post-mortems in Markdown. Every field is a quotation: a cause that the report does not state stays empty.

A report is first split into sections, whether headings, labelled lines, table rows or front matter mark them.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import PurePath

from watchkeep.connectors.markdown import Block, Page, is_markdown, read_markdown
from watchkeep.connectors.postmortems.dates import DATE, TROUBLE, first_time, incident_time, stated_zone
from watchkeep.connectors.postmortems.remedies import (
    HEDGED,
    SENTENCE_END,
    STATES_FIX,
    is_blank,
    is_open_status,
    read_remedies,
    without_repeats,
    words,
)
from watchkeep.core.text import clip
from watchkeep.core.time import DAY
from watchkeep.importers.items import Incident, Item, Remark, slug
from watchkeep.importers.source import Format, Source, Unrecognised

FIELD_CHARACTERS = 2000
RETROSPECTIVE = {"timeline", "actions", "lessons"}
CALLED_A_REPORT = words("post[ -]?mortem|incident|outage|rca|root cause analysis")

# The first that matches a heading or a label names the section.
_SECTIONS = {
    "published": words("^(date )?(published|written|(last )?(updated|reviewed))( on)?$|^(report|publication) date$"),
    "date": words(
        r"^((incident|outage) )?(date|start(ed)?)(\W+(and )?time)?( of (the )?(incident|outage))?( \(utc)?$|"
        "^(key events|when|occurred( at| on)?)$"
    ),
    "duration": words(r"^time to \w+$|duration|^m?tt[rdm]$|^(resolution|recovery|mitigation|detection) (time|date)$"),
    "title": words("^title$"),
    "status": words("^((incident|current) )?(status|state)$"),
    "failed": words(
        r"(did ?n[o']t|did not|does ?n[o']t|does not) (work|help)(?! (so |as )?well)|what not to|dead ends?|"
        r"(failed|unsuccessful|ineffective) (attempt|fix|mitigation|remediation|remed)\w*|(tried|attempts) that failed"
    ),
    "severity": words("^(severity|priority)$"),
    "services": words("^((affected|impacted) )?(services?|systems?|components?)( affected| impacted)?$"),
    "cause": words("root[ -]causes?|^(the |underlying )?causes?|contributing factors?|why (did )?it happen(ed)?"),
    "analysis": words("five why'?s|5 why'?s|trigger|fault|conclusions?|analysis|investigation|^post-?mortem$"),
    "actions": words(
        "action items?|follow[ -]?ups?|review actions|corrective|preventa?t?ive|prevention|next steps|"
        r"(proposed|planned|future|long[ -]term) (fix|solution|remediation|mitigation)\w*"
    ),
    "lessons": words("lessons?|what went|got lucky|we learn(ed|t)"),
    "timeline": words("timeline|chain of events|sequence of events|lead-?up|^context$|chronology"),
    "fix": words("resolution|recovery|mitigation|remediation|^(the )?fix|solution|^(how|what) .*(fix(ed)?|resolved)"),
    "response": words("^response$"),
    "tried": words("(we|was|things) tried|^attempts$"),
    "impact": words("impact|symptoms?"),
    "detection": words("detection|^identified$"),
    "summary": words("summary|overview|what happened|^description$|tl;dr"),
}
_SHORT = {"published", "date", "title", "severity", "services", "status", "duration", "other"}
"""A value beside such a label is the whole of it."""
_LABEL = re.compile(r"([^\W\d][\w'’/()&-]*(?: [\w'’/()&-]+){,3}) ?:(?: |$)")
# What a template leaves for its user to replace, and its prompts.
_PLACEHOLDER = re.compile(
    r"\[[^]]*\]|<[^>]*>|\{[^}]*\}+|todo|tbd|\.\.\.|…|x{3,}|all times [^.]*\.?|.*\b(yyyy-mm-dd|hh:mm)\b.*|"
    r"(briefly |please )?(describe|explain|summari[sz]e|fill in|(list|provide|write|insert) (an?|the|any|all|what)) .*|"
    r"(what|why|how|who|when|which) [^.]*\?",
    re.IGNORECASE,
)
# Notes often have a sentence to a line, with no full stops.
_NEW_LINE_OF_THOUGHT = re.compile(r"\n(?=(?:We|The|This|[A-Z][a-z]+ing) [a-z])")
_LINK = re.compile(r"\[[^]]*\](\([^)]*\)|\[[^]]*\])|<?(https?://|www\.)\S+")


@dataclass
class Report:
    title: str
    sections: dict[str, list[Block]]
    pointers: str = ""
    """The opening lines that only link to somewhere else."""

    def prose(self, section: str) -> list[Block]:
        blocks = (block for block in self.sections.get(section, ()) if block.kind != "code" and not block.aside)
        return [block for block in blocks if block.kind == "table" or not _PLACEHOLDER.fullmatch(block.text)]

    def text(self, *sections: str) -> str:
        """The first of these sections that says anything."""
        texts = (joined([block for block in self.prose(name) if block.kind == "paragraph"]) for name in sections)
        return next(filter(None, texts), "")

    def sentences(self, *sections: str) -> list[str]:
        paragraphs = (block for name in sections for block in self.prose(name) if block.kind == "paragraph")
        return [sentence for paragraph in paragraphs for sentence in sentences_in(paragraph)]

    def entries(self, section: str, *, whole: bool = False) -> list[str]:
        """Its sentences and its tables' rows. With `whole`, a bullet or a paragraph stays one entry."""
        entries = []
        for block in self.prose(section):
            entries += [block.text] if whole and block.kind != "table" else sentences_in(block)
        return [entry for entry in entries if entry and not _PLACEHOLDER.fullmatch(entry)]


def sentences_in(block: Block) -> list[str]:
    """Of a table, the rows below its header."""
    if block.kind != "table":
        text = "\n".join(block.lines) if " ".join(block.lines) == block.text else block.text
        parts = (part for line in _NEW_LINE_OF_THOUGHT.split(text) for part in SENTENCE_END.split(line))
        return [part.replace("\n", " ") for part in parts if part]
    rows = (" ".join(re.sub(r"[|*]", " ", row).split()) for row in block.text.split("\n")[2:])
    return [row for row in rows if re.search(r"\w", row)]


def joined(blocks: list[Block]) -> str:
    return clip("\n".join(block.text for block in blocks if block.text), FIELD_CHARACTERS)


def read_report(page: Page) -> Report:
    pointers = list(filter(_is_pointer, takewhile(lambda block: not _opens_section(block), page.blocks[:5])))
    title, blocks = _title([block for block in page.blocks if block not in pointers])
    sections: dict[str, list[Block]] = defaultdict(list, _front_matter(page))
    under_heading: dict[int, str] = {0: "opening"}
    labelled, label_item = None, None
    for block in blocks:
        if block.kind == "heading":
            under_heading = {level: name for level, name in under_heading.items() if level < block.level}
            inherited, labelled = under_heading[max(under_heading)], None
            # Within a timeline or a list of actions, headings are moments and topics.
            named = _section_of(block.text)
            named = None if inherited in RETROSPECTIVE and named != "failed" else named
            under_heading[block.level] = named or ("other" if inherited == "opening" else inherited)
            dated = named == "timeline" and re.search(r"\d{4}", block.text)
            sections[under_heading[block.level]] += [block] if inherited == "timeline" or dated else []
            continue
        heading = under_heading[max(under_heading)]
        if label_item is not None and block.item != label_item:
            labelled = None
        has_fields = heading in ("opening", "other", "summary") and not block.nested
        has_fields |= block.kind == "paragraph" and _section_of(block.label or "") == "failed"
        for section, part in _fields(block, among_prose=heading == "summary") if has_fields else [(None, block)]:
            sections[section or labelled or heading].append(part)
            if section:
                ended = block.kind == "table" or (section in _SHORT and part.text and block.item is None)
                labelled, label_item = None if ended else section, block.item
    report = Report("", dict(sections), joined(pointers))
    return replace(report, title=report.text("title").partition("\n")[0] or title)


def _section_of(label: str) -> str | None:
    label = re.sub(r"^[\W\d]+|\W+$", "", label.replace("’", "'")) if len(label) < 60 else ""
    return next((name for name, pattern in _SECTIONS.items() if pattern.search(label)), None)


def _opens_section(block: Block) -> bool:
    return block.kind == "heading" and block.level > 1 and bool(_section_of(block.text))


def _is_pointer(block: Block) -> bool:
    """Whether it is a link and a few words, as in "Full report: https://…". A heading may link its own words."""
    if block.kind == "heading":
        return bool(_LINK.fullmatch(block.text))
    rest, links = _LINK.subn("", block.source)
    is_field = _labelled(block.text)[0] not in (None, "analysis")
    return block.kind == "paragraph" and links > 0 and not is_field and len(re.findall(r"\w+", rest)) <= 6


def _title(blocks: list[Block]) -> tuple[str, list[Block]]:
    """The heading or line that opens the report, and the other blocks."""
    for index, block in enumerate(blocks[:5]):
        if block.kind == "heading":
            is_title = (block.level == 1 or not _section_of(block.text)) and block.text.lower() != "summary"
        elif block.aside:
            continue
        else:
            one_line = len(block.lines) == 1 and len(block.text) < 100 and not block.text.endswith(".")
            is_title = one_line and bool(CALLED_A_REPORT.search(block.text)) and not _labelled(block.text)[0]
        return (block.text, blocks[:index] + blocks[index + 1 :]) if is_title else ("", blocks)
    return "", blocks


def _front_matter(page: Page) -> dict[str, list[Block]]:
    """Its plain `date` is left out, as that is often the day of publication."""
    found = {}
    for key, value in page.front.items():
        if value and key != "date" and not isinstance(value, dict):
            text = ", ".join(map(str, value)) if isinstance(value, list) else str(value)
            if key != "description" and (section := _section_of(str(key).replace("_", " "))):
                found[section] = [Block("paragraph", text, text, 1)]
    return found


def _labelled(line: str) -> tuple[str | None, re.Match[str] | None]:
    label = _LABEL.match(line)
    return _section_of(label[1]) if label else None, label


def _fields(block: Block, *, among_prose: bool) -> Iterator[tuple[str | None, Block]]:
    """A block in parts, each with the section that its label names. Where one line is a field, others may be too."""
    if not any(_labelled(line)[0] for line in block.lines):
        rest = block.text.removeprefix(block.label or "")
        if block.label and (block.label.endswith(":") or not rest or rest.startswith(":")):
            yield _section_of(block.label) or "other", replace(block, text=rest.lstrip(" :"))
        else:
            yield None, block
        return
    parts: list[tuple[str | None, list[str]]] = []
    for line in block.lines:
        section, label = _labelled(line)
        label = label if section or not among_prose else None
        if label or not parts:
            parts.append(((section or "other") if label else None, []))
        parts[-1][1].append(line[label.end() :] if label else line)
    for section, lines in parts:
        yield section, replace(block, kind="paragraph", text=" ".join(lines).strip())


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
_NOT_RESOLVED = re.compile(r"^\W{,9}(\w+ )?resolved\W{1,40}(no|false|not yet)\W{,40}$", re.IGNORECASE | re.MULTILINE)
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
        still_open=still_open or bool(_NOT_RESOLVED.search(source.text)),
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
    listed = [entry for entry in report.entries("failed", whole=True) if not entry.endswith(":")]
    failed = without_repeats([listed, fix.failed, response.failed, timeline.failed, story.failed])
    still_open = fix.still_open or story.still_open or is_open_status(report.text("status"))
    return clip(said, FIELD_CHARACTERS) or None, failed, still_open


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
