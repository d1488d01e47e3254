"""What is unusual in an incident's text: the lines that are new, changed or gone, against each entity's normal ones."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import chain, pairwise
from math import fsum
from typing import Literal, NamedTuple

from watchkeep.core.ids import record_id
from watchkeep.core.text import clip, inline
from watchkeep.diagnosis import tuning
from watchkeep.diagnosis.looks import ITSELF, Line, Sample, Seen, bare_name, name_pattern
from watchkeep.diagnosis.terms import pack
from watchkeep.episodes.logs import complaints, is_stack_frame, masked, reads_as_trouble, shape

ANOTHER = "~"
"""Stands for the name of another entity."""

QUOTED_CHARACTERS = 240

_WORD = re.compile(rf"[^\W_]+|[{ITSELF}{ANOTHER}*]")
_OBJECT = re.compile(r"[Nn]ame: (\S{5,})")
_FIELD = re.compile(r"[^:=*]{1,40}(?::|=(?=\S*$))")


class Mark(NamedTuple):
    """An unusual line."""

    line: Line
    text: str
    kind: Literal["new", "changed", "gone"]
    weight: float
    terms: Mapping[str, float]
    """What it is matched by, before its weight."""
    names: Sequence[str]
    """The other entities that it mentions."""
    repeat: bool = False
    """A weightier line of the same look says much the same."""
    record: int | None = None
    """The record that its text comes from, unless that is the live incident."""
    seen_on: str | None = None
    """The entity that its text comes from, if that is another."""

    @property
    def citation(self) -> str | None:
        """Whatever repeats its text must name this, to be hidden and erased with it."""
        record = f"[{record_id(self.record)}]" if self.record else None
        return " ".join(filter(None, (self.seen_on, record))) or None

    @property
    def error(self) -> bool:
        return self.kind == "new" and reads_as_trouble(self.line.shape)


def quote(mark: Mark) -> str:
    """The citation comes first, so that no cut can leave the text without it."""
    look = inline(mark.line.look)
    if mark.kind == "gone":
        return f"unlike {mark.citation}, {look} no longer shows “{excerpt(mark)}”"
    return " ".join(filter(None, (mark.citation, f"{look} shows “{excerpt(mark)}”")))


def excerpt(mark: Mark) -> str:
    return clip(inline(mark.text), QUOTED_CHARACTERS)


class Vocabulary:
    """Reads lines among these entities. It keeps what it has read, as most lines recur in every incident."""

    def __init__(self, entities: Collection[str]) -> None:
        self._entities: defaultdict[str, list[str]] = defaultdict(list)
        for entity in sorted(entities):
            self._entities[bare_name(entity).lower()].append(entity)
        # `worker-01` has lost its number by the time it is in a shape.
        self._names = name_pattern([*self._entities, *map(shape, self._entities)])
        self.words, self.terms, self.trouble = cache(self._words), cache(self._terms), cache(reads_as_trouble)

    def named(self, text: str) -> list[str]:
        found = dict.fromkeys(name.lower() for name in self._names.findall(text))
        return [entity for name in found for entity in self._entities.get(name, ())]

    def _words(self, general: str) -> list[str]:
        return _WORD.findall(self._names.sub(ANOTHER, general).lower())

    def _terms(self, general: str) -> frozenset[str]:
        words = self.words(general)
        return frozenset([*words, *map(" ".join, pairwise(["^", *words]))])

    def places(self, general: str) -> Iterator[tuple[str, str, str]]:
        """Each word but the first, with its neighbours."""
        words = self.words(general)
        return zip(words, words[1:], [*words[2:], ""], strict=False)


class Normal:
    """An entity's usual lines, from its looks when healthy and in incidents that struck others.

    A `borrowed` one is made of its peers' looks, for an entity that has none. It knows nothing of its own settings.
    """

    def __init__(
        self, vocabulary: Vocabulary, healthy: Sequence[Sample], others: Sequence[Sample], *, borrowed: bool = False
    ) -> None:
        self._vocabulary, self._borrowed, self._sources = vocabulary, borrowed, [*healthy, *others]
        self._samples = [sample.lines for sample in self._sources]
        self._counts, well = Counter(chain(*self._samples)), Counter(chain(*self._samples[: len(healthy)]))
        samples = len(self._samples)
        # What has changed while all was well has changed for good, however many older looks say otherwise.
        self._latest = healthy[-1].lines if healthy and not borrowed else {}
        looked = {line.look for line in self._latest}

        def familiar(line: Line, count: int) -> bool:
            # An error outlasts its repair in a log, and one incident's errors are apt to be the next one's.
            if vocabulary.trouble(line.shape):
                return 2 * well[line] > len(healthy) or count >= max(tuning.RARE * samples, tuning.ENOUGH_LOOKS)
            return line in well or count > max(tuning.RARE * samples, borrowed)

        self._familiar = {line for line, count in self._counts.items() if familiar(line, count)}
        self._known = frozenset().union(*(vocabulary.terms(line.shape) for line in self._familiar))
        # A few looks at a log do not show which lines it always has. Those that state a field are there every time.
        self._usual = [
            line
            for line, count in self._counts.items()
            if count >= (1 - tuning.RARE) * samples
            and line in self._familiar
            and (line in self._latest or line.look not in looked)
            and (samples >= tuning.ENOUGH_LOOKS or _field(line))
        ]
        fillers: defaultdict[tuple[str, str], set[str]] = defaultdict(set)
        for before, word, after in chain(*(vocabulary.places(line.shape) for line in self._counts)):
            fillers[before, after].add(word)
        self._values = {place for place, words in fillers.items() if "*" in words or len(words) >= tuning.MANY_VALUES}
        once = Counter(line.look for line, count in self._counts.items() if count == 1 and self._has_news(line))
        self._churn = {look: max(count / samples / tuning.USUAL_CHURN, 1) for look, count in once.items()}

    def marks(self, seen: Seen) -> Iterator[Mark]:
        looks = {line.look for line in seen}
        gone = [line for line in self._usual if line not in seen and line.look in looks]
        replaced = {(line.look, name) for line in gone if (name := _field(line))}
        for line, text in seen.items():
            if line not in self._familiar:
                yield from self._new(line, text, replaces=(line.look, _field(line)) in replaced)
            elif (usual := self._steady.get(line, text)) != text and _amounts(usual) != _amounts(text):
                yield self._mark(line, text, "changed", 1, self._tagged(line, "changed") | _field_term(line))
        for line in gone:
            source = next(sample for sample in reversed(self._sources) if line in sample.lines)
            text = line.shape if self._borrowed else source.lines[line]
            mark = self._mark(line, text, "gone", tuning.GONE, self._tagged(line, "gone"))
            yield mark._replace(record=source.records.get(line.look), seen_on=source.entity)

    def _has_news(self, line: Line) -> bool:
        """Not if it has only familiar words in a familiar order, but for values and other entities' names."""
        news = set(self._vocabulary.terms(line.shape) - self._known)
        for before, word, after in self._vocabulary.places(line.shape) if news else ():
            if (before, after) in self._values and not word.isdigit() and not self._vocabulary.trouble(word):
                news -= {word, f"{before} {word}", f"{word} {after}"}
        return bool(news)

    def _new(self, line: Line, text: str, *, replaces: bool) -> Iterator[Mark]:
        accuses = self._vocabulary.trouble(line.shape) and ANOTHER in self._vocabulary.words(line.shape)
        if not (accuses or self._has_news(line)):
            return
        terms = self._vocabulary.terms(line.shape)
        if is_stack_frame(text):
            weight = tuning.FAINT_LINE
        elif self._vocabulary.trouble(line.shape):
            weight = tuning.TROUBLE
        else:
            weight = 1 if replaces else tuning.FAINT_LINE if self._borrowed else 1 / self._churn.get(line.look, 1)
        if not self._borrowed:
            # The oftener it was seen before, the less it says.
            weight /= 1 + self._counts[line] / max(tuning.RARE * len(self._samples), 1)
        weights = {term: tuning.FAMILIAR_WORD if term in self._known else 1 for term in terms}
        if replaces:
            # The same fault sets the same field, but seldom to the same value.
            weights = {term: weight / 2 for term, weight in weights.items()} | _field_term(line)
        yield self._mark(line, text, "new", weight, weights)

    def _mark(
        self, line: Line, text: str, kind: Literal["new", "changed", "gone"], weight: float, terms: Mapping[str, float]
    ) -> Mark:
        length = max(len(self._vocabulary.terms(line.shape)), 1) ** 0.25
        spread = {term: share / length for term, share in terms.items()}
        # A setting that now names another entity is still this one's setting.
        names = self._vocabulary.named(text) if _field_term(line).keys().isdisjoint(terms) else []
        return Mark(line, text, kind, weight, spread, names)

    def _tagged(self, line: Line, tag: str) -> dict[str, float]:
        return {f"{tag}: {term}": 1 for term in self._vocabulary.terms(line.shape)}

    @cached_property
    def _steady(self) -> dict[Line, str]:
        """The usual lines whose amounts are always the same, such as a port or a count of replicas."""
        if self._borrowed or len(self._samples) < tuning.ENOUGH_LOOKS:
            return {}
        steady, amounts = {}, cache(_amounts)
        for line in (line for line in self._usual if "#" in line.shape):
            texts = [sample[line] for sample in self._samples if line in sample]
            commonest, count = Counter(map(amounts, texts)).most_common(1)[0]
            still = line not in self._latest or amounts(self._latest[line]) == commonest
            if still and count >= (1 - tuning.RARE) * len(self._samples):
                steady[line] = next(text for text in texts if amounts(text) == commonest)
        return steady


def _amounts(text: str) -> tuple[str, ...]:
    return tuple(re.findall(r"\d+", masked(text)))


def _field(line: Line) -> str | None:
    """The name, in a line such as `Node-Selectors: disk=ssd`."""
    return found[0] if (found := _FIELD.match(line.shape)) else None


def _field_term(line: Line) -> dict[str, float]:
    return {f"field: {name}": tuning.FIELD} if (name := _field(line)) else {}


@dataclass(frozen=True)
class Lines:
    """The unusual lines of one incident."""

    marks: Mapping[str, Sequence[Mark]] = field(default_factory=dict)
    """By entity, the weightiest first."""
    looks: Mapping[str, Collection[str]] = field(default_factory=dict)
    """What was read of each entity."""
    normal_known: bool = False
    """Every entity was held against its own usual lines."""

    def telling(self, entity: str) -> list[Mark]:
        """Those worth quoting, each once though several looks show it. Of equals, one that says what is wrong leads."""
        strong = (mark for mark in self.marks.get(entity, ()) if mark.weight > tuning.FAINT_LINE and not mark.repeat)
        first: dict[str, Mark] = {}
        distinct = (mark for mark in strong if first.setdefault(mark.line.shape, mark) is mark)
        return sorted(distinct, key=lambda mark: (-mark.weight, not complaints(mark.text)))

    def mentions(self, entity: str) -> list[tuple[str, Mark]]:
        """The new lines of other entities that name it, the weightiest first."""
        found = ((other, mark) for other in self.marks for mark in self.marks[other] if entity in mark.names)
        return sorted((pair for pair in found if pair[1].kind != "gone"), key=lambda pair: -pair[1].weight)

    @cached_property
    def loudness(self) -> dict[str, float]:
        """How much points at each entity, the loudest first. Several looks that agree outweigh one that is long."""
        by_look: defaultdict[str, defaultdict[str, float]] = defaultdict(lambda: defaultdict(float))
        for entity, marks in self.marks.items():
            for mark in (mark for mark in marks if not mark.repeat):
                for other in mark.names if mark.kind != "gone" else ():
                    by_look[other][ANOTHER] += mark.weight / len(mark.names)
                # A row of a listing is about the entity that it names. An error is also about the one that logs it.
                if mark.error or not mark.names:
                    by_look[entity][mark.line.look] += mark.weight
        own = {entity: fsum(weight**0.5 for weight in looks.values()) for entity, looks in by_look.items()}
        totals = _passed_on(own, {entity: self._blamed_by(entity) for entity in own})
        return dict(sorted(totals.items(), key=lambda pair: (-round(pair[1], 9), pair[0])))

    def _blamed_by(self, entity: str) -> list[str]:
        """Those that hold a new object that its errors name or, if it shows little but errors, those that they name."""
        marks = [mark for mark in self.marks.get(entity, ()) if not mark.repeat]
        errors = [mark for mark in marks if mark.error]
        holders = (other for name, other in self._new_objects.items() if any(name in mark.text for mark in errors))
        looks = {mark.line.look for mark in errors if mark.names}
        share = fsum(mark.weight for mark in marks if mark.line.look in looks) / (fsum(m.weight for m in marks) or 1)
        named = [other for mark in errors for other in mark.names] if share >= tuning.MOSTLY_ERRORS else []
        return [other for other in holders if other != entity] or named

    @cached_property
    def _new_objects(self) -> dict[str, str]:
        """The entity on which each has appeared, such as a quota or a policy, by the object's name."""
        new = (
            (entity, mark)
            for entity in self.marks
            for mark in self.telling(entity)
            if mark.kind == "new" and not mark.names
        )
        return {found[1]: entity for entity, mark in new if (found := _OBJECT.fullmatch(mark.text))}

    @cached_property
    def signatures(self) -> dict[str, bytes]:
        """The terms of each entity's lines and, more faintly, of the lines that name it."""
        weights = {entity: _heaviest(marks) for entity, marks in self.marks.items()}
        for entity in self.loudness:
            told = _heaviest(mark for _, mark in self.mentions(entity))
            weights.setdefault(entity, {}).update({f"of it: {term}": tuning.HEARSAY * told[term] for term in told})
        return {entity: pack(terms) for entity, terms in weights.items() if terms}

    @cached_property
    def whole(self) -> bytes:
        return pack(_heaviest(chain(*self.marks.values())))


def _passed_on(own: Mapping[str, float], blamed: Mapping[str, Sequence[str]]) -> dict[str, float]:
    """A caller's errors name its callee, so blame flows along them, and stays with the entity that names no other."""
    received = dict(own)
    for _ in range(tuning.HOPS):
        flowing, received = received, dict(own)
        for entity, others in blamed.items():
            for other in others:
                received[other] += tuning.BLAME * flowing[entity] / len(others)
    return {entity: total * (1 - tuning.BLAME * bool(blamed[entity])) for entity, total in received.items()}


def _heaviest(marks: Iterable[Mark]) -> dict[str, float]:
    weights: dict[str, float] = {}
    for mark in marks:
        for term, share in mark.terms.items():
            if mark.weight * share > weights.get(term, 0):
                weights[term] = mark.weight * share
    return weights


def _with_repeats(marks: Iterable[Mark]) -> Iterator[Mark]:
    said: defaultdict[tuple[str, ...], set[str]] = defaultdict(set)
    for mark in marks:
        earlier = said[mark.line.look, *mark.names]
        fresh = fsum(share for term, share in mark.terms.items() if term not in earlier)
        yield mark._replace(repeat=fresh <= tuning.FRESH * fsum(mark.terms.values()))
        earlier.update(mark.terms)


def find_unusual(seen: Mapping[str, Seen], normals: Mapping[str, Normal], *, normal_known: bool) -> Lines:
    """A line that is unusual on several entities at once is shared out among them: it is seldom the fault of any."""
    found = {entity: list(normals[entity].marks(lines)) for entity, lines in seen.items()}
    showing = Counter(chain(*({(mark.kind, mark.line.shape) for mark in marks} for marks in found.values())))

    def shared(entity: str, mark: Mark) -> Mark:
        others = [other for other in mark.names if bare_name(other) != bare_name(entity)]
        seen_on = None if mark.seen_on == entity and mark.record else mark.seen_on
        return mark._replace(weight=mark.weight / showing[mark.kind, mark.line.shape], names=others, seen_on=seen_on)

    marks = {
        entity: list(_with_repeats(sorted((shared(entity, mark) for mark in marks), key=lambda mark: -mark.weight)))
        for entity, marks in found.items()
    }
    looks = {entity: {line.look for line in lines} for entity, lines in seen.items()}
    return Lines(marks, looks, normal_known)
