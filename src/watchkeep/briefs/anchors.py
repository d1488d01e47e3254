"""The entities that a task is about, and the candidates for a name that could mean several."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from watchkeep.briefs.boundary import customers_of, type_of
from watchkeep.briefs.profiles import TECHNICAL_TYPES
from watchkeep.briefs.tables import tables_of_columns
from watchkeep.core.view import View
from watchkeep.core.words import STOP_WORDS
from watchkeep.graph.entities import Mention, describe, existing, mentions_in, near_ids
from watchkeep.graph.people import ACCOUNT_TYPES, PERSON_TYPES, of_type
from watchkeep.graph.queries import entities_with_word, name_key
from watchkeep.notes.users import users_of

_MOST_ANCHORS, _MOST_CANDIDATES, _MOST_GUESSES = 20, 8, 8
_WORD = re.compile(r"[^\W\d_][\w-]{2,}")
# A short word that is capitalised only because it opens a sentence is seldom a name.
_SURELY_A_NAME = 8


class Anchors(NamedTuple):
    entities: Sequence[int]
    unclear: Sequence[Mention] = ()


def anchors_in(view: View, task: str) -> Anchors:
    mentions, guesses = _mentions(view, task, any_case=False), list[Mention]()
    if not _settles_it(view, mentions):
        mentions = _mentions(view, task, any_case=True)
    if not _settles_it(view, mentions):
        partial, guesses = _partial_names(view, task, mentions)
        mentions += partial
    entities, unclear = _choose(view, mentions)
    entities = entities if mentions else tables_of_columns(view, task)
    if len(entities) > _MOST_ANCHORS:
        view.degrade(f"the task names {len(entities)} entities; the walk began from the first {_MOST_ANCHORS}")
    unclear = unclear if entities else unclear or guesses
    return Anchors(entities[:_MOST_ANCHORS], [Mention(m.phrase, m.entities[:_MOST_CANDIDATES]) for m in unclear])


def _mentions(view: View, task: str, *, any_case: bool) -> list[Mention]:
    """A user, or what is linked to one, is named by its exact id alone: "will" must not bring up Will's memories."""
    mentions = mentions_in(view, task, any_case=any_case)
    same = view.linked_sets({entity for mention in mentions for entity in mention.entities})
    users = users_of(view, same)
    return [
        Mention(phrase, meant)
        for phrase, entities in mentions
        if (meant := [e for e in entities if users.isdisjoint(same[e]) or view.names.text(e) == phrase])
    ]


def _settles_it(view: View, mentions: list[Mention]) -> bool:
    return bool(of_type(view, [e for m in mentions for e in m.entities], ACCOUNT_TYPES | TECHNICAL_TYPES | {"user"}))


def _partial_names(view: View, task: str, mentions: list[Mention]) -> tuple[list[Mention], list[Mention]]:
    """A firm that is called by its first word, if the task has just one such word; and all that a word might mean."""
    taken = {word for mention in mentions for word in _WORD.findall(mention.phrase)}
    words = [word for word in _WORD.finditer(task) if word[0] not in taken and word[0].lower() not in STOP_WORDS]
    likely: list[Mention] = []
    guesses: list[Mention] = []
    for word in islice((word for word in words if task.islower() or not word[0].islower()), _MOST_GUESSES):
        key, opens = name_key(word[0]), task[: word.start()].rstrip()[-1:] in ".!?:"
        is_name = len(key) >= _SURELY_A_NAME or not (opens or task.islower())
        begun = _called(view, key, at_end=False)
        if (firms := of_type(view, begun, ACCOUNT_TYPES)) and is_name:
            likely.append(Mention(word[0], firms))
        found = firms or of_type(view, begun + _called(view, key, at_end=True), ACCOUNT_TYPES | PERSON_TYPES)
        if not found and is_name:
            near = view.names.numbers("entity", ids := near_ids(view, word[0]))
            found = of_type(view, [near[entity_id] for entity_id in ids], ACCOUNT_TYPES | PERSON_TYPES)
        if found := [entity for entity in found if type_of(view, entity) != "user"]:
            guesses.append(Mention(word[0], found))
    return likely if len(likely) == 1 else [], guesses


def _called(view: View, key: str, *, at_end: bool) -> list[int]:
    def visible() -> Iterator[int]:
        for page in entities_with_word(view, key, at_end=at_end):
            yield from filter(existing(view, page).__contains__, page)

    return list(dict.fromkeys(islice(visible(), 200)))


def _choose(view: View, mentions: list[Mention]) -> tuple[list[int], list[Mention]]:
    """Namesakes are told apart by the customer that the rest of the task names, and never both taken."""
    named = list(dict.fromkeys(entity for mention in mentions for entity in mention.entities))
    if len(of_type(view, named, TECHNICAL_TYPES)) == len(named):
        return named, []
    same, customers, described = view.linked_sets(named), customers_of(view, named), describe(view, named)

    def is_clear(entities: list[int]) -> bool:
        types = [type_of(view, min(thing)) for thing in {same[entity] for entity in entities}]
        kinds = Counter("person" if t in PERSON_TYPES else t for t in types if t not in TECHNICAL_TYPES)
        return max(kinds.values(), default=0) <= 1

    # "Our target" does not name a firm called Target, when another is named properly.
    firms = [m for m in mentions if of_type(view, m.entities, ACCOUNT_TYPES)]
    if proper := [m for m in firms if not m.phrase.islower() or ":" in m.phrase]:
        mentions, firms = [m for m in mentions if m in proper or m not in firms], proper
    firms = [Mention(m.phrase, of_type(view, m.entities, ACCOUNT_TYPES)) for m in firms]
    meant = {c for m in firms for entity in m.entities for c in customers[entity]}
    clear = {c for m in [*firms, *mentions] if is_clear(m.entities) for e in m.entities for c in customers.get(e, ())}
    wanted = meant & clear if meant else clear
    chosen: list[int] = []
    unclear: list[Mention] = []
    for mention in mentions:
        fitting = [
            e for e in mention.entities if e not in customers or customers[e] & (wanted or meant or customers[e])
        ]
        fitting = fitting or of_type(view, mention.entities, ACCOUNT_TYPES)
        if not is_clear(fitting):
            fitting = [entity for entity in fitting if not described[entity].retired_at] or fitting
        if is_clear(fitting):
            chosen += fitting
        else:
            unclear.append(Mention(mention.phrase, fitting))
    return list(dict.fromkeys(chosen)), unclear
