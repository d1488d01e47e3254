"""Picking, from all that was said and noted about a customer, the few things that a colleague must know.

A message is worth its best sentences. An answer is read with its question, the alike are told once, and a statement
that a later one has overtaken is marked.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from watchkeep.briefs.cues import EVERYDAY, SEARCHED, TELLING, WEIGHTS
from watchkeep.briefs.queries import given_names
from watchkeep.briefs.salience import Sentence, read
from watchkeep.briefs.traversal import Neighbourhood
from watchkeep.briefs.updates import Statement, overtaken
from watchkeep.core.time import DAY
from watchkeep.core.view import View
from watchkeep.core.words import stems, words
from watchkeep.notes.candidates import Candidate as Reported
from watchkeep.notes.records import NoteRecord
from watchkeep.recall.arrays import Mask
from watchkeep.recall.corpus import VisibleCorpus
from watchkeep.recall.vectors import likeness

# Of more notes than these together, the latest are read, and the older ones that have the most cues.
_LATEST, _OLDER = 300, 300
_ANSWERED_WITHIN = 14 * DAY
_ANSWER = re.compile(
    r"\W*(yes|yeah|yep|no|nope|not|sure|ok|okay|fine|agreed|approved|done|deal|correct|right|exactly|absolutely|definitely"
    r"|of course|afraid|I'm afraid|unfortunately|sadly|only|never|just|mostly|about|it|that|they|she|he|both|neither"
    r"|me|I do|I did|I can|I will|we do|we did|we can|we are|we will|go ahead|ja|nein|leider|nur|das)\b",
    re.IGNORECASE,
)
_REFERS_BACK = re.compile(
    r"\W*(?:(?:and|but|so|actually|sorry),? )?(it|that|this|they|she|he|his|her|make|which)\b", re.I
)
_SHORT_ANSWER = 4
_FEWEST_ALIKE_MESSAGES, _FEWEST_ALIKE_NOTES = 4, 10
_USUAL_CHARACTERS = 220
# What each signal adds to a message's worth.
_REPORTED, _ASKED, _MEANING, _NEIGHBOUR, _FORM_LETTER = 1.2, 1.5, 0.7, 0.15, -1.0
# The shares of their worth that a question, the question before an answer, and a further sentence count with.
_QUESTION, _ITS_QUESTION, _FURTHER = 0.5, 0.8, 0.4
_TELLS, _FILLER = 1.2, 0.3
_SAME_KIND = 0.97
_FEWEST_TO_COMPARE = 8


class Told(NamedTuple):
    """How a note is to be shown."""

    worth: float
    """From 0, for what is not worth a line, to 1."""
    text: str
    question: tuple[NoteRecord, str] | None = None
    """The message that it answers, and the words of that to show."""
    alike: Sequence[int] = ()
    """The earlier notes for which it stands."""
    later: tuple[NoteRecord, ...] | None = None
    """Set when it is out of date: to the note that overtook it, or to nothing if a fact did."""


@dataclass
class _Message:
    note: NoteRecord
    sentences: list[Sentence]
    before: "_Message | None" = None
    question: Sentence | None = None
    bonus: float = 0.0
    overturns: float = 0.0
    """The worth of the best statement that it has overtaken."""
    alike: list[int] = field(default_factory=list)
    outdated: dict[str, tuple[NoteRecord, ...]] = field(default_factory=dict)
    """By sentence, what overtook it."""

    @property
    def speaker(self) -> str | None:
        speaker: str | None = self.note.details.get("speaker")
        return speaker


def weigh_notes(
    view: View,
    around: Neighbourhood,
    corpus: VisibleCorpus,
    notes: Mask,
    hits: Collection[int],
    reports: Sequence[Reported],
) -> dict[int, Told]:
    """By position, for those of the notes that were read. `hits` are the positions that match the task."""
    messages = _read(view, around, corpus, notes, {*hits, *(report.message.position for report in reports)})
    _pair_up(messages)
    for message, meaning in zip(messages, _meanings(view, messages), strict=True):
        asked = {word for sentence in message.sentences for word in sentence.stems if word in around.asked}
        message.bonus += _MEANING * meaning + _ASKED * min(len(asked), 2) ** 0.5
    distinct = _fold(messages)
    _mark_outdated(distinct)
    _apply_reports(distinct, reports)
    return {message.note.position: Told(0.0, "") for message in messages} | _tell(distinct, around.asked)


def _read(
    view: View, around: Neighbourhood, corpus: VisibleCorpus, notes: Mask, wanted: Collection[int]
) -> list[_Message]:
    """Oldest first, without whatever concerns another customer."""
    places = notes.nonzero()[0]
    places = places[corpus.times[places].argsort(kind="stable")]
    if len(places) > _LATEST + _OLDER:
        view.degrade(f"of {len(places):,} notes, the brief read the latest {_LATEST} and the likeliest older ones")
        older, matches = places[:-_LATEST], corpus.match(words(SEARCHED))
        chosen = np.isin(corpus.positions, list(wanted))
        chosen[older[matches.by_note(matches.score)[older].argsort(kind="stable")[-_OLDER:]]] = True
        if corpus.threads:
            neighbours = corpus.threads.neighbours[:2, chosen].ravel()
            chosen[neighbours[neighbours < len(corpus)]] = True
        chosen[places[-_LATEST:]] = True
        places = places[chosen[places]]
    loaded = view.load(NoteRecord, corpus.positions[places].tolist())
    records = [loaded[record.position] for record in around.admitted(loaded.values())]
    own = around.own_parts(records)
    customers = around.boundary.customers if around.boundary else ()
    names = {*given_names(view, [*around.anchors, *customers]).values(), *map(view.names.text, customers)}
    familiar = frozenset(stems(" ".join(names | {record.details.get("speaker", "") for record in records})))
    messages = [_Message(record, read(own.get(record.position, record.shown()), familiar)) for record in records]
    return [message for message in messages if message.sentences]


def _pair_up(messages: list[_Message]) -> None:
    """Find the turn before each, and the question without which it makes no sense."""
    last: dict[str, _Message] = {}
    for message in messages:
        if not (thread := message.note.details.get("thread")) or not message.speaker:
            continue
        before, last[thread] = last.get(thread), message
        if not before or message.note.occurred_at - before.note.occurred_at > _ANSWERED_WITHIN:
            continue
        message.before = before
        opening = next((one for one in message.sentences if "courtesy" not in one.kinds or one.topic), None)
        if not opening or opening.asks or before.speaker == message.speaker:
            continue
        is_short = sum(len(one.topic) for one in message.sentences) <= _SHORT_ANSWER
        if asked := [one for one in before.sentences if one.asks]:
            if is_short or _ANSWER.match(opening.text) or len(opening.topic) < _SHORT_ANSWER:
                question = max(asked, key=lambda one: one.worth)
                # "Can we do that?" needs the sentence before it.
                place = before.sentences.index(question)
                if len(question.topic) <= 2 and place and not (lead := before.sentences[place - 1]).is_routine:
                    question = lead._replace(text=f"{lead.text} {question.text}", topic=lead.topic | question.topic)
                message.question = question
        elif opening.worth >= _TELLS and not before.sentences[-1].is_routine:
            leans = _REFERS_BACK.match(opening.text) or (is_short and "promise" in opening.kinds)
            message.question = before.sentences[-1] if leans else None


def _meanings(view: View, messages: list[_Message]) -> list[float]:
    """How much nearer each is to what must be known than to everyday talk, against the others. 0 with no embedder.

    Only differences within the account count, since each model has its own range of cosines.
    """
    none = [0.0] * len(messages)
    if len(messages) < _FEWEST_TO_COMPARE:
        return none
    corpus, rows = VisibleCorpus(view, among={message.note.position for message in messages}), []
    for example in (*TELLING, *EVERYDAY):
        if (row := likeness(view, corpus, example, keep=True)) is None:
            return none
        rows.append(row)
    known = ~np.isnan(table := np.array(rows)).any(axis=0)
    if known.sum() < _FEWEST_TO_COMPARE:
        return none
    table = table[:, known]
    leaning = np.sort(table[: len(TELLING)], axis=0)[-2:].mean(axis=0) - table[len(TELLING) :].max(axis=0)
    scaled = np.clip((leaning - leaning.mean()) / (leaning.std() or 1.0), -2, 2)
    found = dict(zip(corpus.positions[known].tolist(), scaled.tolist(), strict=True))
    return [found.get(message.note.position, 0.0) for message in messages]


def _fold(messages: list[_Message]) -> list[_Message]:
    """Of many that differ in their numbers alone, only the latest."""
    groups: defaultdict[object, list[_Message]] = defaultdict(list)
    for message in messages:
        said = [*([message.question] if message.question else []), *message.sentences]
        shape = tuple(word for one in said for word in one.stems if word in one.topic) or message.note.position
        groups[shape, bool(message.speaker), message.note.confirmed].append(message)
    folded: set[int] = set()
    for *earlier, latest in groups.values():
        if len(earlier) + 1 >= (_FEWEST_ALIKE_MESSAGES if latest.speaker else _FEWEST_ALIKE_NOTES):
            latest.alike = [message.note.position for message in earlier]
            latest.bonus += _FORM_LETTER
            folded.update(latest.alike)
    return [message for message in messages if message.note.position not in folded]


def _mark_outdated(messages: list[_Message]) -> None:
    statements = []
    for place, message in enumerate(messages):
        kinds = frozenset(kind for one in message.sentences for kind in one.kinds)
        for before, one in zip([message.question, *message.sentences], message.sentences, strict=False):
            if not one.asks and not one.is_routine:
                leans = before and (before is message.question or _REFERS_BACK.match(one.text) or len(one.topic) <= 2)
                context = before.topic if before and leans else frozenset()
                statements.append(Statement(one, place, message.note.details.get("thread"), context, kinds))
    for earlier, later in overtaken(statements).items():
        old, new = statements[earlier], messages[statements[later].message]
        messages[old.message].outdated[old.sentence.text] = (new.note,)
        # What overturns a statement matters as much as that did, in however few words.
        new.overturns = max(new.overturns, old.sentence.worth)


def _apply_reports(messages: list[_Message], reports: Sequence[Reported]) -> None:
    """What extraction took from a message makes it count for more, unless another line shows it or it is overtaken."""
    by_position = {message.note.position: message for message in messages}
    sources = {report.fact.position: report.message for report in reports}
    for report in reports:
        if not (message := by_position.get(report.message.position)):
            continue
        quoted = [one for one in message.sentences if one.text in report.quote or report.quote in one.text]
        if report.overtaken_by:
            later = (sources[report.overtaken_by],) if report.overtaken_by in sources else ()
            message.outdated = dict.fromkeys((one.text for one in quoted), later) | message.outdated
        elif report.contradicts and not report.confirmed:
            message.sentences = [one for one in message.sentences if one not in quoted]
            message.question = None
        else:
            message.bonus += _REPORTED


def _tell(messages: list[_Message], asked: Collection[str]) -> dict[int, Told]:
    def own_worth(sentences: Sequence[Sentence]) -> float:
        best, *rest = sorted((one.worth * (_QUESTION if one.asks else 1) for one in sentences), reverse=True) or [0.0]
        return best + _FURTHER * sum(max(worth - _FILLER, 0) for worth in rest[:2])

    # What matters comes in runs: a plain sentence between two telling ones is seldom small talk.
    beside: defaultdict[int, float] = defaultdict(float)
    for message in messages:
        if message.before:
            for one, other in ((message, message.before), (message.before, message)):
                beside[one.note.position] = max(beside[one.note.position], min(own_worth(other.sentences), 3))
    weighed = []
    for message in messages:
        current = [one for one in message.sentences if one.text not in message.outdated]
        still_tells = not message.outdated or (message.speaker and own_worth(current) >= 2 * _TELLS)
        sentences = current if still_tells else message.sentences
        worth = own_worth(sentences) + (_ITS_QUESTION * message.question.worth if message.question else 0)
        is_filler = all(one.is_routine for one in sentences) and (not message.question or message.question.is_routine)
        is_asked = any(word in asked for one in sentences for word in one.stems)
        worth = max(worth, message.overturns) + message.bonus + _NEIGHBOUR * beside[message.note.position]
        if sentences and (not message.speaker or is_asked or not is_filler or worth > _TELLS):
            later = None if still_tells else next(iter(message.outdated.values()))
            weighed.append((max(worth, _FILLER), message, sentences, later))
    told: dict[int, Told] = {}
    kinds: Counter[str] = Counter()
    answered = {m.before.note.position: m.question.text for _, m, _, _ in weighed if m.before and m.question}
    for worth, message, sentences, later in sorted(weighed, key=lambda item: -item[0]):
        # A question that stands in its answer's line needs none of its own.
        rest = [one for one in sentences if one.text not in answered.get(message.note.position, "")]
        if len(rest) < len(sentences) and (worth := own_worth(sentences := rest)) < _TELLS:
            continue
        kind = max(
            sorted(WEIGHTS.keys() & set().union(*(one.kinds for one in sentences))), key=WEIGHTS.__getitem__, default=""
        )
        share = worth / (worth + 2) * _SAME_KIND ** kinds[kind]
        kinds[kind] += 1
        question = (message.before.note, message.question.text) if message.before and message.question else None
        text = _excerpt(sentences, asked, answers=bool(question)) if message.speaker else ""
        told[message.note.position] = Told(share, text, question, message.alike, later)
    return told


def _excerpt(sentences: Sequence[Sentence], asked: Collection[str], *, answers: bool) -> str:
    """The sentences that tell, and as many of those beside them as a usual line holds."""
    worths = [one.worth + _ASKED * any(word in asked for word in one.stems) for one in sentences]
    order = sorted(range(len(sentences)), key=lambda place: -worths[place])
    kept = {order[0], *(place for place in order[:4] if worths[place] >= _TELLS)}
    kept.update(
        place - 1
        for place in list(kept)
        if place and _REFERS_BACK.match(sentences[place].text) and sentences[place - 1].topic
    )
    kept.update([place for place, one in enumerate(sentences[:2]) if answers and _ANSWER.match(one.text)][:1])
    for place in order:
        length = sum(len(sentences[one].text) for one in kept | {place})
        if not sentences[place].is_routine and length <= _USUAL_CHARACTERS:
            kept.add(place)
    return " ".join(
        "… " * (place - 1 not in kept and place > min(kept)) + sentences[place].text for place in sorted(kept)
    )
