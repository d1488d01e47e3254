"""Transcripts of calls, in WebVTT and SRT, as Teams, Zoom, Meet, Webex and YouTube write them."""

import hashlib
import html
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import PurePath

from watchkeep.core.errors import InvalidInput
from watchkeep.core.time import SECOND, micros
from watchkeep.extraction.days import full_date_in
from watchkeep.importers.items import Item, Message, Person
from watchkeep.importers.source import Format, Source

_TIMING = re.compile(r"\s*(?:(\d{1,3}):)?(\d{1,2}):(\d{1,2})(?:[.,](\d{1,6}))?\s*-->\s*\d+:\d")
_SRT = re.compile(rf"\s*(?:\d+\s*\n)?{_TIMING.pattern}")
_VOICE = re.compile(r"<v(?:\.[^\s>]+)?\s+([^>]+)>")
_MEET_VOICE = re.compile(r"\(([^\W\d_a-z][^()]{1,60})\)\s*")
_WEBEX_VOICE = re.compile(r'\d+ "([^"]+)" \(\d+\)\s*')
# Only the tags of the two formats: a literal "<" is speech.
_TAG = re.compile(r"</?(?:[vcibu]|font|lang|ruby|rt)(?:[.\s][^<>]*)?>|<\d[\d:.]+>|\{\\[^}]*\}", re.IGNORECASE)
_LABEL = re.compile(r"(?:>>|-)?\s*(?:\[([^\]]{1,60})\]:|([^\W\d][^:!?\"]{0,59}):)(?:\s+|$)")
_SOUND = re.compile(r"[\[(](?:music|applause|laughter|laughs|silence|inaudible|crosstalk)[\])]", re.IGNORECASE)
_PARTICLES = {"van", "von", "de", "der", "den", "da", "di", "del", "la", "le", "bin", "al", "ter", "zu"}
_NO_NAMES = {
    *("note", "agenda", "question", "answer", "first", "second", "third", "next", "step", "option", "action", "item"),
    *("example", "problem", "update", "summary", "important", "reminder", "so", "okay", "ok", "well", "yes", "no"),
    *("one", "two", "the", "my", "our", "plan", "budget", "price", "total", "deadline", "remember", "look", "also"),
}
_DATE = re.compile(
    r"(?<!\d)(20\d\d)[-_.]?(\d\d)[-_.]?(\d\d)(?:(?:[-_T ]| at )(\d\d)[-_.:]?(\d\d)(?:[-_.:]?\d\d)?)?(?!\d)"
)
_AMONG_OURSELVES = re.compile(
    r"\b(?:(?:they|he|she|the (?:customer|client))(?:.re|.s|.ve| are| is| has| have)? (?:all )?"
    r"(?:gone|left the call|dropped off|hung up|off the (?:call|line))|(?:it.s|it is) just us)(?: now)? *[,.?!]",
    re.IGNORECASE,
)


@dataclass
class _Turn:
    speaker: str | None
    text: str
    offset: int
    line: int


def _cues(text: str) -> Iterator[_Turn]:
    """Each line of speech, with its voice if it has one."""
    lines = text.split("\n")
    offset, latest, voice = None, None, None
    before, shown = list[str](), list[str]()
    rolling = bool(re.search(r"<\d[\d:.]+><c>|^Kind: captions", text, re.MULTILINE))
    for number, (line, following) in enumerate(zip(lines, [*lines[1:], ""], strict=True), 1):
        if timing := _TIMING.match(line):
            hours, minutes, seconds, fraction = timing.groups("0")
            offset = latest = (int(hours) * 3600 + int(minutes) * 60 + int(seconds)) * SECOND + int(
                fraction.ljust(6, "0")
            )
            heading = _WEBEX_VOICE.fullmatch(lines[number - 2])
            voice, before, shown = heading[1] if heading else None, shown, []
        elif (alone := _MEET_VOICE.fullmatch(line)) and following.strip() and not _SOUND.match(line):
            offset, voice = latest, alone[1]
        elif line.strip() == "-":
            continue
        elif not line.strip():
            # YouTube begins a cue with a line of one space.
            offset = offset if line and not shown else None
        elif offset is not None and not (line.strip().isdigit() and _TIMING.match(following)):
            for index, part in enumerate(_VOICE.split(line)):
                if index % 2:
                    voice = html.unescape(part).strip()
                elif said := " ".join(_SOUND.sub("", html.unescape(_TAG.sub("", part))).split()):
                    shown.append(said)
                    if not (said in before and (rolling or (len(shown) == 1 and len(before) > 1 and not voice))):
                        yield _Turn(voice, said, offset, number)


def _label(text: str) -> tuple[str, str] | None:
    """What stands before a colon, and the rest."""
    found = _LABEL.match(text)
    return ((found[1] or found[2]).strip(), text[found.end() :]) if found else None


def _speakers(cues: list[_Turn]) -> set[str]:
    """The labels that are names. Speech has colons too: "Here is the thing: we need more time"."""
    if any(cue.speaker for cue in cues):
        return set()
    labels = Counter(found[0] for cue in cues if (found := _label(cue.text)))
    first_names_only = 2 * sum(count for label, count in labels.items() if " " not in label) > len(cues)

    def is_name(label: str) -> bool:
        words = re.sub(r"\(.*\)|[|/].*| - .*", "", label).split()
        if not 0 < len(words) <= 5 or words[0].casefold().strip(",") in _NO_NAMES:
            return False
        # One word that stands once is a name only among others of one word, where most cues have one.
        if len(words) == 1 and labels[label] == 1 and not label.isupper() and not first_names_only:
            return False
        capitalised = all(not word[0].islower() or word in _PARTICLES for word in words)
        return capitalised or (labels[label] > 1 and len(words) <= 2)

    return set(filter(is_name, labels))


def _turns(cues: list[_Turn]) -> list[_Turn]:
    speakers = _speakers(cues)
    turns: list[_Turn] = []
    previous = None
    for cue in cues:
        if (found := _label(cue.text)) and found[0] in speakers:
            cue.speaker, cue.text = found
        elif previous and not cue.speaker and (cue.offset == previous.offset or _runs_on(previous.text, cue.text)):
            cue.speaker = previous.speaker
        changes = cue.text.startswith(">>")
        cue.text = cue.text.removeprefix(">>").strip()
        if turns and turns[-1].speaker == cue.speaker and not changes:
            turns[-1].text += f" {cue.text}"
        else:
            # Two speakers can share a cue, and their times must keep them in order.
            offset = cue.offset + len(turns) * bool(previous and previous.offset == cue.offset)
            turns.append(_Turn(cue.speaker, cue.text, offset, cue.line))
        previous = cue
    return [turn for turn in turns if turn.text.strip()]


def _runs_on(before: str, text: str) -> bool:
    """A cue with no name is the last speaker's only in mid-sentence: Zoom leaves out whom it cannot tell."""
    return not text.startswith(">>") and (not before.endswith((".", "?", "!")) or text[0].islower())


def _start(*texts: str) -> int | None:
    for found in (found for text in texts for found in _DATE.finditer(text)):
        with suppress(InvalidInput):
            return micros("{}-{}-{}T{}:{}:00Z".format(*found.groups("00")))
    day = full_date_in(re.sub(r"[-_]", " ", " / ".join(texts)))
    return micros(day) if day else None


def _parse(source: Source) -> Iterator[Item]:
    if not (turns := _turns(list(_cues(source.text)))):
        return
    name = PurePath(source.name.removesuffix(".gz")).stem
    header = source.head.partition("-->")[0]
    start = None if source.options.at else _start(name, header.rpartition("\n\n")[0])
    everyone = [Person(speaker) for speaker in dict.fromkeys(turn.speaker for turn in turns) if speaker]
    # A turn is known by all that was said up to it, so the file's name, its format and the import's time play no part.
    keys, said = [], hashlib.sha256()
    for turn in turns:
        said.update(f"{turn.offset // SECOND} {turn.speaker} {turn.text}\n".encode())
        keys.append(f"call/{said.hexdigest()[:16]}")
    # A recording often runs on once the guests have gone.
    spoken = {turn.speaker: place for place, turn in enumerate(turns)}
    first_gone = min(spoken.values())
    alone = next(
        (p for p, turn in enumerate(turns) if p > first_gone and _AMONG_OURSELVES.search(turn.text)), len(turns)
    )
    for place, (turn, key) in enumerate(zip(turns, keys, strict=True)):
        yield Message(
            turn.text,
            key=key,
            thread=keys[-1],
            speaker=Person(turn.speaker) if turn.speaker else None,
            audience=everyone,
            at=None if start is None else start + turn.offset,
            within=(turn.offset, max(turn.offset, turns[-1].offset)),
            title=name,
            privacy="private" if place >= alone else None,
            line=turn.line,
        )


FORMATS = [
    Format("vtt", lambda source: source.head.lstrip().startswith("WEBVTT"), _parse, "memory", holds="speech"),
    Format("srt", lambda source: bool(_SRT.match(source.head)), _parse, "memory", holds="speech"),
]
