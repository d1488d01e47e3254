"""Picking, from all that was said and noted about a customer, the few things that a colleague must know."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from watchkeep.briefs.cues import EVERYDAY, SEARCHED, TELLING, WEIGHTS
from watchkeep.briefs.messages import ANSWER, REFERS_BACK, Message, Overtaken, read_together
from watchkeep.briefs.queries import given_names, lives_of
from watchkeep.briefs.salience import TELLS, Sentence, read
from watchkeep.briefs.traversal import Neighbourhood
from watchkeep.core.view import View
from watchkeep.core.words import stems, words
from watchkeep.graph.people import LEFT, PERSON_TYPES, of_type
from watchkeep.notes.candidates import Candidate as Reported
from watchkeep.notes.candidates import turned_down
from watchkeep.notes.records import NoteRecord
from watchkeep.recall.arrays import Mask
from watchkeep.recall.corpus import VisibleCorpus
from watchkeep.recall.vectors import likeness

# Of more notes than these together, the latest are read, and the older ones that have the most cues.
_LATEST, _OLDER = 300, 300
_READINGS_KEPT = 4_000
_USUAL_CHARACTERS = 220
# What each signal adds to a message's worth.
_REPORTED, _ASKED, _MEANING, _FORM_LETTER = 1.2, 1.5, 0.4, -1.0
_KEY_SPEAKER, _RARE_SPEAKER, _ABOUT_A_CONTACT = 0.4, 0.3, 0.5
# The share that a message gets of the worth of each of these. A question counts for less than a statement.
_ITS_QUESTION, _FURTHER_SENTENCE, _NEIGHBOUR, _TITLE, _QUESTION = 0.8, 0.4, 0.15, 0.2, 0.5
_FILLER = 0.4
# Among this many messages, one that is worth less than the threshold is left out even if there is room.
_PLENTY, _THRESHOLD = 40, 0.7
_SAME_KIND = 0.98
_FEWEST_TO_COMPARE = 8
_RARE_SHARE = 0.1


class Leaver(NamedTuple):
    entity: int
    when: int
    report: Reported | None = None
    """Set while it is unconfirmed."""


class Told(NamedTuple):
    """How a note is to be shown."""

    worth: float = 0.0
    """From 0, for what is not worth a line, to 1."""
    text: str = ""
    """For a message, the words to show."""
    question: tuple[NoteRecord, str] | None = None
    """The message that it answers, and the words of that to show."""
    alike: Sequence[int] = ()
    overtaken: Overtaken | None = None
    leavers: Sequence[Leaver] = ()
    """Those whom it names and who have left since."""
    turned_down: bool = False

    @property
    def sources(self) -> list[int]:
        """The other notes on which its marks rest."""
        notes = [self.overtaken and self.overtaken.by, *(one.report and one.report.message for one in self.leavers)]
        return [note.position for note in notes if note]


class _People:
    """The customer's people, as messages name them."""

    def __init__(self, view: View, around: Neighbourhood) -> None:
        people = of_type(view, around.places.keys() - around.shared, PERSON_TYPES)
        names = {person: name.split() for person, name in given_names(view, people).items()}
        parts = Counter(part for name in names.values() for part in {*name[:1], *name[-1:]})
        self.called = {" ".join(name): person for person, name in names.items()}
        self.called |= {part: p for p, name in names.items() for part in name if parts[part] == 1 and len(part) > 2}
        spelt = "|".join(map(re.escape, sorted(self.called, key=len, reverse=True))) or "(?!)"
        # "Thanks, Petra" speaks to her, not of her.
        self._spoken_of = re.compile(rf"(?<!, )(?<!Hi )(?<!Dear )(?<!Hello )(?<!Thanks )\b({spelt})\b(?!,|$)")
        self.key = {person for person, life in lives_of(view, people).items() if life.key}
        self._leavers = {person: Leaver(person, when) for person, when in around.gone.items()}
        for report in around.reports:
            if report.fact.predicate == LEFT and report.contradicts:
                self._leavers.setdefault(
                    report.fact.subject, Leaver(report.fact.subject, report.fact.valid_from, report)
                )

    def named_in(self, text: str) -> list[int]:
        return list(dict.fromkeys(self.called[name] for name in self._spoken_of.findall(text)))

    def noting(self, sentence: Sentence, speaker: int | None) -> Sentence:
        """What is said of one of them counts for more, and has that person in its topic."""
        if not sentence.topic or not (named := {str(one) for one in self.named_in(sentence.text) if one != speaker}):
            return sentence
        return sentence._replace(worth=sentence.worth + _ABOUT_A_CONTACT, topic=sentence.topic | named)

    def leavers_in(self, text: str, note: NoteRecord) -> list[Leaver]:
        named = [self._leavers[person] for person in self.named_in(text) if person in self._leavers]
        return [one for one in named if note.occurred_at < one.when and not (one.report and one.report.message == note)]


def weigh_notes(
    view: View,
    around: Neighbourhood,
    corpus: VisibleCorpus,
    notes: Mask,
    hits: Collection[int],
) -> dict[int, Told]:
    """By position, for those of the notes that were read. `hits` are the positions that match the task."""
    people, reported = _People(view, around), [report.message.position for report in around.reports]
    everything = _read(view, around, people, _chosen(view, corpus, notes, [*hits, *reported]))
    messages = read_together(everything, around.reports)
    # A word of the task that many messages have sets none of them apart.
    used = Counter(word for m in messages for word in {w for one in m.sentences for w in one.stems} & {*around.asked})
    asked = {word for word, count in used.items() if count <= max(2 * _RARE_SHARE * len(messages), _FEWEST_TO_COMPARE)}
    bonuses = dict(zip((m.note.position for m in messages), _bonuses(view, messages, people, asked), strict=True))
    return {message.note.position: Told() for message in everything} | _tell(messages, bonuses, people, asked)


def _chosen(view: View, corpus: VisibleCorpus, notes: Mask, wanted: Collection[int]) -> list[int]:
    """The positions of the notes to read, oldest first."""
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
    return list(corpus.positions[places].tolist())


def _read(view: View, around: Neighbourhood, people: _People, positions: list[int]) -> list[Message]:
    """Without whatever concerns another customer."""
    loaded = view.load(NoteRecord, positions)
    records = [loaded[record.position] for record in around.admitted(loaded.values())]
    own = around.own_parts(records)
    customers = around.boundary.customers if around.boundary else ()
    names = {
        *people.called,
        *given_names(view, [*around.anchors, *customers]).values(),
        *map(view.names.text, customers),
    }
    familiar = frozenset(stems(" ".join(names | {record.details.get("speaker", "") for record in records})))
    kept_read = view.cache(read, lambda: lru_cache(_READINGS_KEPT)(read))
    messages = [Message(record, kept_read(own.get(record.position, record.shown()), familiar)) for record in records]
    refused = turned_down(view, records)
    for message in messages:
        sentences = (people.noting(one, message.note.said_by) for one in message.sentences)
        message.sentences = [_with_question(one, message.note, familiar) for one in sentences]
        message.refused = refused.get(message.note.position, [])
    return [message for message in messages if message.sentences]


def _with_question(answer: Sentence, note: NoteRecord, familiar: frozenset[str]) -> Sentence:
    """An answer between the quotations of a mail takes in the question above it."""
    asked = (words for begins, words in (note.asked or {}).items() if answer.text.startswith(begins))
    if not (found := read(next(asked, ""), familiar)) or (question := found[-1]).is_chatter:
        return answer
    worth = max(answer.worth + _ITS_QUESTION * question.worth, TELLS * (not question.is_routine))
    return answer._replace(text=f"“{question.text}” — {answer.text}", worth=worth, topic=answer.topic | question.topic)


def _bonuses(view: View, messages: list[Message], people: _People, asked: set[str]) -> Iterator[float]:
    """What each message gains by all but its own cues: its meaning, its speaker, its neighbours and the task."""
    speakers = Counter(message.speaker for message in messages)
    titles = {title: _worth(read(title, frozenset())) for title in {m.note.title or "" for m in messages}}
    # What matters comes in runs: a plain sentence beside a telling one is seldom small talk.
    beside: defaultdict[int, float] = defaultdict(float)
    for message in messages:
        for one, other in ((message, message.before), (message.before, message)):
            if one and other:
                beside[one.note.position] = max(beside[one.note.position], min(_worth(other.sentences), 3))
    for message, meaning in zip(messages, _meanings(view, messages), strict=True):
        note = message.note
        yield (
            _ASKED * min(len(asked.intersection(word for one in message.sentences for word in one.stems)), 2) ** 0.5
            + _MEANING * meaning
            + _REPORTED * message.reported
            + _FORM_LETTER * bool(message.alike)
            + _KEY_SPEAKER * (note.said_by in people.key)
            + _RARE_SPEAKER * (speakers[message.speaker] <= _RARE_SHARE * len(messages))
            + _NEIGHBOUR * beside[note.position]
            + _TITLE * min(max(titles[note.title or ""], 0), 2)
        )


def _meanings(view: View, messages: list[Message]) -> list[float]:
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


def _worth(sentences: Sequence[Sentence]) -> float:
    best, *rest = sorted((one.worth * (_QUESTION if one.asks else 1) for one in sentences), reverse=True) or [0.0]
    return best + _FURTHER_SENTENCE * sum(max(worth - _FILLER, 0) for worth in rest[:2])


def _tell(messages: list[Message], bonuses: Mapping[int, float], people: _People, asked: set[str]) -> dict[int, Told]:
    least = _THRESHOLD if len(messages) >= _PLENTY else 0.0
    weighed = []
    # A question that stands in its answer's line needs none of its own, so answers are weighed first.
    answered: dict[int, str] = {}
    for message in reversed(messages):
        position, question = message.note.position, message.question
        sentences = [one for one in message.sentences if one.text not in answered.get(position, "")]
        worth = _worth(sentences) + (_ITS_QUESTION * max(question.worth - _FILLER, 0) if question else 0)
        worth = max(worth, message.overturns) + bonuses[position]
        is_asked = any(word in asked for one in sentences for word in one.stems)
        says_something = any(one.worth >= TELLS or (one.topic and not one.is_chatter) for one in sentences) or (
            question and question.topic
        )
        is_filler = all(one.is_routine for one in [*sentences, *filter(None, [question])]) and worth < TELLS
        if sentences and (not message.speaker or is_asked or (says_something and not is_filler and worth >= least)):
            weighed.append((max(worth, _FILLER), message, sentences))
            if message.before and question:
                answered[message.before.note.position] = question.text
    told: dict[int, Told] = {}
    kinds: Counter[str] = Counter()
    for worth, message, sentences in sorted(weighed, key=lambda item: -item[0]):
        kind = next((kind for kind in WEIGHTS if any(kind in one.kinds for one in sentences)), "")
        told[message.note.position] = _told(
            message, sentences, worth / (worth + 2) * _SAME_KIND ** kinds[kind], people, asked
        )
        kinds[kind] += 1
    return told


def _told(message: Message, sentences: list[Sentence], worth: float, people: _People, asked: set[str]) -> Told:
    before, question = message.before, None
    if before and message.question:
        is_outdated = any(text in message.question.text for text in before.outdated)
        question = (before.note, "(earlier) " * is_outdated + message.question.text)
    kept = _excerpt(sentences, asked, answers=bool(question)) if message.speaker else list(range(len(sentences)))
    marks = {
        place: message.outdated[sentences[place].text] for place in kept if sentences[place].text in message.outdated
    }
    overtaken = max(marks.values(), key=lambda mark: mark.sure, default=None)
    said = {place: sentences[place].text for place in kept}
    # A message that has more to tell keeps its rank, and only the sentence is marked.
    if (
        overtaken
        and message.speaker
        and _worth([sentences[place] for place in kept if place not in marks]) >= 1.5 * TELLS
    ):
        said |= {place: f"(earlier: {said[place]})" for place in marks}
        overtaken = overtaken._replace(in_part=True)
    text = " ".join("… " * (place - 1 not in kept and place > kept[0]) + said[place] for place in kept)
    leavers = people.leavers_in(text, message.note)
    refused = any(message.is_refused(sentences[place]) for place in kept)
    return Told(worth, text if message.speaker else "", question, message.alike, overtaken, leavers, refused)


def _excerpt(sentences: Sequence[Sentence], asked: Collection[str], *, answers: bool) -> list[int]:
    """The places of the sentences that tell, and of as many others as a usual line holds."""
    worths = [one.worth + _ASKED * any(word in asked for word in one.stems) for one in sentences]
    order = sorted(range(len(sentences)), key=lambda place: -worths[place])
    kept = {order[0], *(place for place in order[:4] if worths[place] >= TELLS)}
    kept |= {p - 1 for p in kept if p and REFERS_BACK.match(sentences[p].text) and sentences[p - 1].topic}
    kept.update([place for place, one in enumerate(sentences[:2]) if answers and ANSWER.match(one.text)][:1])
    for place in order:
        length = sum(len(sentences[one].text) for one in kept | {place})
        if sentences[place].topic and not sentences[place].is_chatter and length <= _USUAL_CHARACTERS:
            kept.add(place)
    return sorted(kept)
