"""A cited record in full, and looks, as lines for a model. Stored text stays behind a bar, one line at a time."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate, takewhile

from watchkeep.briefs.entries import harmless
from watchkeep.core.records import Record
from watchkeep.core.text import clip, count_tokens, plural
from watchkeep.core.time import show_time
from watchkeep.core.view import View
from watchkeep.diagnosis.results import UnusualLine
from watchkeep.episodes.reading import load_episode, signals_of
from watchkeep.episodes.records import EpisodeRecord, SignalsRecord
from watchkeep.episodes.signals import SignalSet, signals_in
from watchkeep.upkeep import history
from watchkeep.watch.notices.looks import kept_looks
from watchkeep.watch.notices.triage import Triage
from watchkeep.watch.records import NoticeRecord

_LINE_CHARACTERS = 400
_LOOK_TOKENS = 1_400
_LISTED = 5


def cited_record(view: View, record_id: str) -> Iterator[str]:
    from watchkeep.diagnosis.answer import unusual_lines

    found, record = history.why.function(view, record_id), view.record(record_id)
    entry = found.record
    about = f" about {', '.join(entry.about)}" if entry.about else ""
    said = f"{entry.kind}{about}, {entry.status}, by {entry.author} at {show_time(entry.recorded_at)}"
    yield f"[{entry.id}] {harmless(said)}"
    if entry.status == "retracted":
        return
    for line in entry.text.splitlines():
        yield from (f"| {harmless(line[at : at + _LINE_CHARACTERS])}" for at in range(0, len(line), _LINE_CHARACTERS))
    if isinstance(record, EpisodeRecord):
        yield from _story(view, record)
    if sources := [f"[{one.id}]" for one in found.sources if one.hops == 1][:_LISTED]:
        yield f"It comes from {', '.join(sources)}."
    texts = {
        entity: {look: text for look, text in own.items() if isinstance(text, str)}
        for entity, own in _signals(view, record).items()
    }
    if any(texts.values()):
        yield from look_lines(texts, unusual_lines(view, texts, [record.position, *record.derived_from]), _LOOK_TOKENS)


def _story(view: View, opening: EpisodeRecord) -> Iterator[str]:
    episode = load_episode(view, opening)
    cause = episode.cause and str(episode.cause)
    outcome = f"{episode.outcome or 'still open'}{' (nobody has confirmed this)' if episode.observed else ''}"
    parts = [("Outcome", outcome), ("Cause", cause), ("Fix", episode.fix), ("Told apart by", episode.discriminator)]
    parts += [(f"Tried ({attempt.result})", attempt.action) for attempt in episode.attempts]
    return (f"{label}: {harmless(clip(text, 3 * _LINE_CHARACTERS))}" for label, text in parts if text)


def _signals(view: View, record: Record) -> SignalSet:
    if isinstance(record, NoticeRecord) and not record.dropped:
        looks = kept_looks(view, Triage(view).group_of(record.id).members).looks
        return {entity: {**own} for entity, own in looks.items()}
    if isinstance(record, SignalsRecord):
        return signals_in(view, record)
    return signals_of(view, [record.position]).get(record.position, {})


def look_lines(
    looks: Mapping[str, Mapping[str, str]], unusual: Mapping[str, Sequence[UnusualLine]], tokens: int
) -> list[str]:
    """The unusual lines, and then the end of each look, which share what is left of the tokens."""
    telling = [
        f"{'Gone from' if one.gone else 'Unusual in'} {harmless(f'{entity} {one.look}: {clip(one.text, 300)}')}"
        + (f" (seen in {one.seen_in})" if one.seen_in else "")
        for entity, own in unusual.items()
        for one in own[:_LISTED]
    ]
    lines = _within(telling, tokens // 3)
    sections = [(entity, look, text) for entity, own in looks.items() for look, text in own.items()]
    shown = {}
    # The shortest first, so that what they do not need goes to the logs.
    left = tokens - _tokens(lines)
    for done, (entity, look, text) in enumerate(sorted(sections, key=lambda section: len(section[2]))):
        title = f"## {harmless(f'{entity}: {look}')}"
        quoted = [f"| {harmless(clip(line, _LINE_CHARACTERS))}" for line in text.splitlines()]
        share = left // (len(sections) - done) - count_tokens(f"{title} (1,000 more lines)") - 1
        kept = _within(quoted[::-1], share)[::-1] if look.endswith("logs") else _within(quoted, share)
        cut = f" ({plural(len(quoted) - len(kept), 'more line')})" if len(kept) < len(quoted) else ""
        shown[entity, look] = [title + cut, *kept]
        left -= _tokens(shown[entity, look])
    return [*lines, *(line for entity, look, _ in sections for line in shown[entity, look])]


def _tokens(lines: Sequence[str]) -> int:
    return sum(count_tokens(line) + 1 for line in lines)


def _within(lines: list[str], tokens: int) -> list[str]:
    spent = accumulate(count_tokens(line) + 1 for line in lines)
    return lines[: len(list(takewhile(tokens.__ge__, spent)))]
