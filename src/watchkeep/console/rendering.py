"""Templates, and the words for times, numbers and citations."""

import re
from collections.abc import Callable
from datetime import datetime, timedelta
from difflib import SequenceMatcher
from functools import cache
from typing import Any, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from starlette.responses import HTMLResponse

from watchkeep.console.refusals import in_page_words, typed_in
from watchkeep.core.ids import RECORD_ID, position_of
from watchkeep.core.records import encode_json
from watchkeep.core.text import clip, plural, printable
from watchkeep.core.time import SECOND, show_duration, show_time

_CITED_LINE = re.compile(rf"- ((?:\[{RECORD_ID.pattern}\] )*)(.*)", re.DOTALL)
_CONTEXT_WORDS = 8
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
_FILE_FIRST = re.compile(r"[^:;,]{1,100}\.[a-z]{2,5}: ")
_TONES = {
    "good": {"confirmed", "succeeded", "worked", "live", "resolved", "added", "closed", "reported"},
    "warn": {
        "observed",
        "stale",
        "waiting",
        "ask",
        "changed",
        "conflict",
        "duplicate",
        "observation",
        "overdue",
        "candidate",
        "namesake",
    },
    "bad": {"disputed", "dispute", "retracted", "failed", "open", "escalated", "erased"},
}
HEADERS = {
    "Content-Security-Policy": _POLICY,
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class BriefLine(NamedTuple):
    kind: str
    cited: list[str]
    text: str


def render(template: str, context: dict[str, Any], status: int = 200) -> HTMLResponse:
    return HTMLResponse(_environment().get_template(template).render(context), status)


def brief_lines(text: str) -> list[BriefLine]:
    """Only the ids that open a line are citations. Any others are stored text."""
    return [_brief_line(line) for line in text.split("\n")]


def _brief_line(line: str) -> BriefLine:
    if item := _CITED_LINE.fullmatch(line):
        return BriefLine("item", RECORD_ID.findall(item[1]), item[2])
    return BriefLine("heading" if line.startswith("#") else "plain", [], line)


def split_at_ids(text: str, size: int) -> list[tuple[str, bool]]:
    """The pieces of a text, and whether each is the id of a record. A word such as "restarts" only looks like one."""
    pieces = re.split(f"({RECORD_ID.pattern})", text)
    return [(piece, 0 < (position_of(piece) or 0) <= size) for piece in pieces]


def difference(new: str, old: str) -> list[tuple[str, str]]:
    """The words that are "same", "gone" and "new". The middle of a long stretch that is the same is left out."""
    before, after = old.split(), new.split()
    pieces = []
    for change, start, end, new_start, new_end in SequenceMatcher(None, before, after).get_opcodes():
        words = before[start:end]
        if change != "equal":
            pieces += [("gone", words), ("new", after[new_start:new_end])]
        elif len(words) > 3 * _CONTEXT_WORDS:
            pieces.append(("same", [*words[:_CONTEXT_WORDS], "…", *words[-_CONTEXT_WORDS:]]))
        else:
            pieces.append(("same", words))
    return [(state, " ".join(words)) for state, words in pieces if words]


def headline(text: str, characters: int = 110) -> str:
    """The start of a text that may be a whole error log, as one short line."""
    return sentence(clip(" ".join(text.split()), characters))


def first_line(text: str) -> str:
    return text.strip().partition("\n")[0]


def duration(length: timedelta | float) -> str:
    return show_duration((length.total_seconds() if isinstance(length, timedelta) else length) * SECOND)


def ago(time: datetime, now: datetime) -> str:
    gap = now - time
    if abs(gap) < timedelta(minutes=2):
        return "just now"
    return f"{duration(gap)} ago" if time < now else f"in {duration(gap)}"


def figure(value: Any) -> str:
    if isinstance(value, bool) or not isinstance(value, int | float):
        return value if isinstance(value, str) else encode_json(value)
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"


def sentence(text: str) -> str:
    """A message that begins with a plain word gets a capital. An id or a file's name keeps its case."""
    first = text.partition(" ")[0]
    return text[:1].upper() + text[1:] if first.isalpha() and not _FILE_FIRST.match(text) else text


def tone(state: str) -> str:
    return next((name for name, states in _TONES.items() if state in states), "neutral")


def last_of(name: str, characters: int) -> str:
    """Names in one estate tend to begin alike, so it is the beginning that goes."""
    return name if len(name) <= characters else "…" + name[1 - characters :]


def _as_text(value: Any) -> Any:
    if isinstance(value, str) and not isinstance(value, Markup):
        return printable(value)
    return "" if value is None else value


_FILTERS: list[Callable[..., Any]] = [
    *(ago, brief_lines, clip, difference, duration, figure, first_line, headline, in_page_words),
    *(last_of, plural, sentence, show_time, split_at_ids, tone, typed_in),
]


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("watchkeep.console"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_as_text,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters |= {function.__name__: function for function in _FILTERS}
    environment.filters |= {"percent": "{:.0%}".format, "words": lambda name: name.replace("_", " ")}
    return environment
