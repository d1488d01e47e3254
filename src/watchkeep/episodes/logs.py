"""Lines of logs and of tools' output: what differs between two runs of one failure, and what reads as trouble."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from watchkeep.core import limits

LINE_CHARACTERS, KEPT_CHARACTERS = 600, 8000
"""So much of a line is compared, and so much is kept in a text that is cut."""
FIRST_TROUBLES = 20

_MONTH = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
_TIME = (
    r"(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? )?"
    rf"(?:\d{{4}}[-/]\d\d[-/]\d\d[T ]?|\d\d?[ /-]{_MONTH}[ /-]\d{{4}}[ :]?|{_MONTH} \d\d? |[IWEF]\d{{4}} )?"
    r"\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z| ?[+-]\d\d:?\d\d)?|\d{4}-\d\d-\d\d"
)
_GENERATED = "[bcdfghjklmnpqrstvwxz2-9]"
"""Kubernetes makes the ends of names from these, so that they spell no words."""
_VOLATILE = re.compile(
    rf"\b(?:{_TIME}|[\da-fA-F]{{8}}(?:-[\da-fA-F]{{4}}){{3}}-[\da-fA-F]{{12}}|\d{{1,3}}(?:\.\d{{1,3}}){{3}}"
    r"|0x[\da-fA-F]+|(?=[a-f]*\d)[\da-f]{7,}\b|(?=[A-Za-z]*+\d++[A-Za-z]++\d)[A-Za-z\d]{7,}|\d[A-Z\d]{7,}\b)"
    rf"|(?<=\w)(?:-{_GENERATED}{{8,10}})?-(?!https){_GENERATED}{{5}}\b|(?<=\w)-{_GENERATED}{{8,10}}\b"
)
_NOISE = re.compile(r"\x1b\[[\d;]*m| \(x\d+ over \w+\)|\[[\d,]+ of [\d,]+ lines left out\]")
_HEX_DIGITS = str.maketrans("", "", "0123456789abcdef")
# A status or an exit code is a word: 200 and 503 are not two amounts of one thing.
_CODE = r"(?i:status|code|http(?:/[\d.]+)?)[\"':= \[]{1,3}"
_AMOUNT = r"[-+]?\d+(?:[.,]\d+)*(?:(?:min|days?|[a-zµ]{1,2}|[KMG]i?B?)(?![A-Za-z]))?"
_NUMBER = re.compile(rf"({_CODE}\d{{1,3}}\b)|{_AMOUNT}(?: ?{_AMOUNT})*")
_WHAT_IS_WRONG = (
    r"refus|denied|forbidden|invalid|timed? ?out(?![=:])|unreachable|not found|no such|killed|exceed|exhaust|expired"
    r"|insufficient(?: [a-z]+)?|no space|no endpoints|n't match|scaled to zero|is cordoned|pressure=true"
)
_COMPLAINT = re.compile(rf"(?:{_WHAT_IS_WRONG})(?:ed)?")
_EXCEPTION = re.compile(r"\b[A-Z]\w{1,60}(?:Error|Exception)\b")
_TROUBLE = re.compile(
    rf"error|exception|fatal|panic|warn|unable|cannot|could not|unhealthy|crash|back-?off|traceback|{_WHAT_IS_WRONG}"
    # "0 failed" and "#failure=3" are counts.
    rf"|(?<![#\d] )(?<!#)(?:fail|unavailable)|failed \w|\bdead|{_CODE}5\d\d\b"
)
_FRAME = re.compile(
    r'at \S+ ?\(|at \S+:\d|File ".*", line |\.\.\. \S+ (?:more|common)|\S+\.go:\S+ \+|goroutine \d+ \['
    r"|Traceback \(most recent|During handling of the above|The above exception was"
)
# Under each frame Python prints its source, and marks a part of that.
_SOURCE = re.compile(r'^(( +)File ".*", line .*)(?:\n\2 +\S.*)+', re.MULTILINE)
_LOGGED = re.compile(r"""\b(?:INFO|WARN|WARNING|ERROR|FATAL)\b|\blevel["=:]|^panic: |^Warning """)


def shorten(text: str) -> str:
    """A text that is over the limit loses its repeats, and then its oldest lines that do not read as trouble."""
    if len(text.encode(errors="replace")) <= limits.TEXT_BYTES:
        return text
    lines = [line[:KEPT_CHARACTERS] for line in text.splitlines()]
    troubled: list[bool] = []
    for line in lines:
        troubled.append(reads_as_trouble(line) or (troubled[-1:] == [True] and is_stack_frame(line.strip())))
    latest = {(line.translate(_HEX_DIGITS), troubled[row]): row for row, line in enumerate(lines)}
    # The first trouble often names the cause, and the last lines say how things stand.
    first = sorted(row for row in latest.values() if troubled[row])[:FIRST_TROUBLES]
    rest = sorted(set(latest.values()).difference(first), key=lambda row: (troubled[row], row), reverse=True)
    kept, room = [], limits.TEXT_BYTES - LINE_CHARACTERS
    for row in first + rest:
        if (size := len(lines[row].encode(errors="replace")) + 1) <= room:
            kept.append(row)
            room -= size
    note = f"[{len(lines) - len(kept):,} of {len(lines):,} lines left out]"
    return "\n".join([note, *(lines[row] for row in sorted(kept))])


def lines_of(text: str) -> Iterator[str]:
    """Each distinct line, on one line's worth of space. A line of JSON becomes `key=value` pairs."""
    for line in dict.fromkeys(_SOURCE.sub(r"\1", _NOISE.sub("", text)).splitlines()):
        for part in _SOURCE.sub(r"\1", _unwrapped(line)).splitlines():
            if spaced := " ".join(part[: 4 * LINE_CHARACTERS].split())[:LINE_CHARACTERS]:
                yield spaced


def masked(line: str) -> str:
    """Without its times, addresses and generated ids."""
    return _VOLATILE.sub("*", line)


def shape(masked_line: str) -> str:
    """Without its amounts either."""
    return _NUMBER.sub(lambda found: found[1] or "#", masked_line)


def reads_as_trouble(line: str) -> bool:
    return _TROUBLE.search(line.lower()) is not None


def complaints(text: str) -> set[str]:
    """The words that say what is wrong, as "denied" and "KeyError" do, and "error" and "failed" do not."""
    # Kubernetes says this of any rollout that is stuck.
    return {*_COMPLAINT.findall(text.replace("ProgressDeadlineExceeded", "").lower()), *_EXCEPTION.findall(text)}


def is_log(text: str) -> bool:
    """As against prose, or a webhook's JSON."""
    lines = text.strip().splitlines()
    logged = sum(bool(_LOGGED.search(line)) or is_stack_frame(line.strip()) for line in lines)
    return logged > 1 or (logged == 1 and not lines[0].startswith("{"))


def is_stack_frame(line: str) -> bool:
    return _FRAME.match(line) is not None


def _fields(value: Any, key: str = "") -> Iterator[tuple[str, str]]:
    """The plain values in parsed JSON, each with its own key."""
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from _fields(inner, name)
    elif isinstance(value, list):
        for inner in value:
            yield from _fields(inner, key)
    elif value not in (None, ""):
        yield key, str(value)


def _unwrapped(line: str) -> str:
    """Fields that hold only a time or an id are left out. A stack trace comes last, so that it splits into lines."""
    if line.endswith("}") and (start := line.find('{"')) >= 0:
        with suppress(ValueError, RecursionError):
            fields = sorted(_fields(json.loads(line[start:])), key=lambda field: "\n" in field[1])
            pairs = [f"{key}={value}" for key, value in [("", line[:start]), *fields] if masked(value[:80]).strip("* ")]
            return " ".join(pairs).removeprefix("=")
    return line
