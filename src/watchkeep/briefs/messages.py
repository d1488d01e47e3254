"""Reading a customer's messages together: each answer with its question, the alike once, and the outdated marked."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from watchkeep.briefs.salience import TELLS, Sentence
from watchkeep.briefs.updates import Statement, overtaken
from watchkeep.core.time import DAY
from watchkeep.notes.candidates import APPROVED
from watchkeep.notes.candidates import Candidate as Reported
from watchkeep.notes.records import NoteRecord

ANSWER = re.compile(
    r"\W*(yes|yeah|yep|no|nope|not|sure|ok|okay|fine|agreed|approved|done|deal|correct|right|exactly|absolutely"
    r"|definitely|of course|afraid|I'm afraid|unfortunately|sadly|only|never|just|mostly|about|it|that|they|she|he"
    r"|both|neither|me|I do|I did|I can|I will|I'll|we do|we did|we can|we are|we will|go ahead|go on|ja|nein|leider"
    r"|nur|das)\b",
    re.IGNORECASE,
)
REFERS_BACK = re.compile(
    r"\W*(?:(?:and|but|so|actually|sorry),? )?(it|that|this|they|she|he|his|her|make|which|yours|ours)\b", re.IGNORECASE
)
_CLAUSE = re.compile(r"[,;:] | [-\u2013\u2014] |\b(and|but|so|because|as|if|unless|until|after)\b", re.IGNORECASE)
_ANSWERED_WITHIN = 14 * DAY
_SHORT_ANSWER = 4
_FEWEST_ALIKE_MESSAGES, _FEWEST_ALIKE_NOTES = 4, 10


class Overtaken(NamedTuple):
    by: NoteRecord | None
    """None if a fact did it."""
    sure: bool = True
    in_part: bool = False


@dataclass
class Message:
    """A message, or a note that nobody spoke."""

    note: NoteRecord
    sentences: list[Sentence]
    before: "Message | None" = None
    question: Sentence | None = None
    """The sentence of the turn before without which this one makes no sense."""
    alike: list[int] = field(default_factory=list)
    """The earlier notes for which it stands."""
    outdated: dict[str, Overtaken] = field(default_factory=dict)
    """By sentence."""
    overturns: float = 0.0
    """The worth of the best statement that it has overtaken."""
    reported: bool = False
    """Extraction found a figure, a change or an approval in it."""
    refused: list[str] = field(default_factory=list)
    """Its words whose candidate a person has turned down."""

    def is_refused(self, sentence: Sentence) -> bool:
        return any(sentence.text in quote or quote in sentence.text for quote in self.refused)

    @property
    def speaker(self) -> str | None:
        speaker: str | None = self.note.details.get("speaker")
        return speaker


def read_together(messages: list[Message], reports: Sequence[Reported]) -> list[Message]:
    """They are given oldest first. Of many alike, only the latest comes back."""
    _pair_up(messages)
    distinct = _fold(messages)
    _mark_outdated(distinct)
    _apply_reports(distinct, reports)
    return distinct


def _pair_up(messages: list[Message]) -> None:
    last: dict[str, Message] = {}
    for message in messages:
        if not (thread := message.note.details.get("thread")) or not message.speaker:
            continue
        before, last[thread] = last.get(thread), message
        if before and message.note.occurred_at - before.note.occurred_at <= _ANSWERED_WITHIN:
            message.before = before
            message.question = None if before.speaker == message.speaker else _leant_on(before, message)


def _leant_on(before: Message, message: Message) -> Sentence | None:
    opening = next((one for one in message.sentences if "courtesy" not in one.kinds or one.topic), None)
    if not opening or opening.asks:
        return None
    is_short = len(opening.topic) < _SHORT_ANSWER
    if not (asked := [one for one in before.sentences if one.asks]):
        leans = REFERS_BACK.match(opening.text) or (is_short and "promise" in opening.kinds)
        last = next((one for one in reversed(before.sentences) if not one.is_routine), None)
        return last if leans and opening.worth >= TELLS else None
    if not (is_short or ANSWER.match(opening.text)):
        return None
    question = max(asked, key=lambda one: one.worth)
    # "Will that be the same next year?" needs the sentence before it.
    earlier = before.sentences[: before.sentences.index(question)]
    if len(question.topic) <= 2 and earlier and not (lead := earlier[-1]).is_routine:
        return lead._replace(text=f"{lead.text} {question.text}", topic=lead.topic | question.topic)
    return None if question.is_chatter else question


def _fold(messages: list[Message]) -> list[Message]:
    """The alike differ in their figures and dates alone."""
    groups: defaultdict[object, list[Message]] = defaultdict(list)
    for message in messages:
        said = [*([message.question] if message.question else []), *message.sentences]
        shape = tuple(word for one in said for word in one.stems if word in one.topic) or message.note.position
        groups[shape, bool(message.speaker), message.note.confirmed].append(message)
    folded: set[int] = set()
    for *earlier, latest in groups.values():
        if len(earlier) + 1 >= (_FEWEST_ALIKE_MESSAGES if latest.speaker else _FEWEST_ALIKE_NOTES):
            latest.alike = [message.note.position for message in earlier]
            folded.update(latest.alike)
    return [message for message in messages if message.note.position not in folded]


def _mark_outdated(messages: list[Message]) -> None:
    statements = []
    for place, message in enumerate(messages):
        kinds = frozenset(kind for one in message.sentences if not one.is_chatter for kind in one.kinds)
        for before, one in zip([message.question, *message.sentences], message.sentences, strict=False):
            if (not one.is_routine or (one.values and not one.is_chatter)) and not message.is_refused(one):
                leans = before is message.question or REFERS_BACK.match(one.text) or len(one.topic) <= 2
                context = before.topic if before and leans else frozenset()
                note, thread = message.note, message.note.details.get("thread")
                statements.append(
                    Statement(one, place, thread, message.speaker, context, kinds, note.from_customer, not note.undated)
                )
    for earlier, (later, sure) in overtaken(statements).items():
        old, new = statements[earlier], messages[statements[later].message]
        messages[old.message].outdated[old.sentence.text] = Overtaken(new.note, sure)
        # What overturns a statement matters as much as that did, in however few words.
        new.overturns = max(new.overturns, old.sentence.worth * sure)


def _apply_reports(messages: list[Message], reports: Sequence[Reported]) -> None:
    by_position = {message.note.position: message for message in messages}
    sources = {report.fact.position: report.message for report in reports}
    for report in reports:
        if not (message := by_position.get(report.message.position)):
            continue
        quoted = [one for one in message.sentences if one.text in report.quote or report.quote in one.text]
        if report.overtaken_by:
            message.outdated |= {one.text: Overtaken(sources.get(report.overtaken_by)) for one in quoted}
        elif report.contradicts and not report.confirmed:
            # It stands beside the fact that it contradicts.
            message.sentences = [one for one in message.sentences if one not in quoted]
        else:
            message.reported = True
            if report.confirmed and report.fact.predicate != APPROVED:
                # It now stands among the confirmed facts. A sentence that says more besides is still quoted.
                message.sentences = [one for one in message.sentences if one not in quoted or _CLAUSE.search(one.text)]
