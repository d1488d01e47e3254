"""Finding the rows of mapped tables, such as a ticket by its subject, and merging them with the other hits.

A table can have millions of rows, so they get no note and no vector, and are found by their words alone. No statistic
of the corpus is used, so hidden rows cannot move a score.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from watchkeep.core import lookups
from watchkeep.core.ids import record_id
from watchkeep.core.kinds import EntityRecord
from watchkeep.core.text import clip
from watchkeep.core.view import View
from watchkeep.core.words import Word, count_terms, words
from watchkeep.graph import claims
from watchkeep.graph.columns import is_closed
from watchkeep.graph.entities import Entity, describe
from watchkeep.graph.queries import NAME_COLUMN, mapped_columns
from watchkeep.graph.records import FactRecord
from watchkeep.notes.reading import Appraised, memo_fields
from watchkeep.notes.users import is_user
from watchkeep.recall.arrays import Numbers
from watchkeep.recall.corpus import Filters
from watchkeep.recall.queries import ROW_NUMBER, ROW_TERM, is_searched_cell, number_in_cell, number_in_id, row_terms
from watchkeep.recall.search import Hit, present_hits, search

RECORD = "record"

# A help desk's tickets are rows too, though no mapping made them.
_TICKET = "ticket"
_MOST_WORDS = 32
# Open rows go before closed ones among this many of the best.
_POOL = 50
# Where there are enough other hits, rows take no more than this many places.
_BESIDE_OTHERS = 3
_SHOWN_FACTS = 12
_SHOWN_CHARACTERS = 200


class _Texts(NamedTuple):
    """The terms of every imported name and text up to a position, each with its record and its entity."""

    through: int
    terms: Numbers
    positions: Numbers
    entities: Numbers
    in_name: Numbers


class _Rank(NamedTuple):
    matched: int
    in_name: int
    entity: int


class _Row(NamedTuple):
    rank: _Rank
    entity: Entity
    record: EntityRecord
    facts: list[FactRecord]
    matched: list[str]
    by_number: bool


def search_with_records(view: View, query: str, filters: Filters, limit: int) -> list[Hit]:
    """A row has no speaker, tag or time of its own, so it passes no filter but `about` and the kind "record"."""
    others = filters
    if RECORD in filters.kinds:
        others = replace(filters, kinds=[kind for kind in filters.kinds if kind != RECORD])
    hits = [] if filters.kinds and not others.kinds else present_hits(view, search(view, query, others, limit))
    narrowed = [filters.sources, filters.authors, filters.statuses, filters.tags, filters.thread, filters.speaker]
    if any([*narrowed, filters.since, filters.until]) or (filters.kinds and RECORD not in filters.kinds):
        return hits
    tables = {(origin, type) for _, origin, type in mapped_columns(view, [NAME_COLUMN])}
    if not tables and not lookups.names_starting(view.db, "entity", f"{_TICKET}:", after=None, limit=1):
        return hits
    wanted, rows = _rows_by_number(view, query, tables, filters, limit)
    if not rows and (wanted := words(query)[:_MOST_WORDS]):
        rows = _best_rows(view, wanted, tables, filters, limit)
    places = max(limit - len(hits), min(_BESIDE_OTHERS, (limit + 1) // 2))
    rows = rows[:places]
    # A row whose name has every word leads. Any other stands below the best hit, by the share of words that it has.
    best = hits[0].score if hits else 1.0
    scores = [
        best * (1.05 if row.rank.in_name == len(wanted) else 0.9 * row.rank.matched / len(wanted)) for row in rows
    ]
    found = [_hit(view, row, score) for row, score in zip(rows, scores, strict=True)]
    return sorted([*hits[: limit - len(found)], *found], key=lambda hit: -hit.score)


def _rows_by_number(
    view: View, query: str, tables: set[tuple[int, str]], filters: Filters, limit: int
) -> tuple[list[Word], list[_Row]]:
    """Of "what became of ticket 71?", the number is all that the row has. Gives it, and the rows that it may mean."""
    types = "|".join(map(re.escape, {_TICKET, "case", *(type for _, type in tables)}))
    if not (cited := re.search(rf"(?i)\b({types})(?: number| no\.?)?[ :#]+({ROW_NUMBER})\b", query)):
        return [], []
    wanted = words(cited[2])
    rows = [row for row in _best_rows(view, wanted, tables, filters, limit) if row.by_number]
    return wanted, [row for row in rows if row.entity.type == cited[1].lower()] or rows


def _best_rows(
    view: View, wanted: list[Word], tables: set[tuple[int, str]], filters: Filters, limit: int
) -> list[_Row]:
    fewest, pool = max(min(2, len(wanted)), (len(wanted) + 1) // 2), max(limit, _POOL)
    best: list[_Row] = []
    for page in _likeliest_first(view, wanted, fewest, filters, pool):
        if len(best) == pool and best[-1].rank > page[0]:
            break
        found = _examine(view, [rank.entity for rank in page], wanted, tables)
        mine = [row for row in found if not is_user(row.entity.id) or row.rank.entity in filters.about]
        best = sorted([*best, *(row for row in mine if row.rank.matched >= fewest)], key=lambda row: row.rank)[::-1][
            :pool
        ]
    return sorted(
        best, key=lambda row: (-row.rank.matched, -row.rank.in_name, not row.by_number, any(map(is_closed, row.facts)))
    )


def _likeliest_first(view: View, wanted: list[Word], fewest: int, filters: Filters, size: int) -> Iterator[list[_Rank]]:
    """Pages of the best rank that each entity could have. Its texts may be hidden, or hold no longer."""
    texts = _texts(view)
    anywhere, in_name = [], []
    for word in wanted:
        places = np.flatnonzero(np.isin(texts.terms, np.array(word.terms, np.int64).astype(ROW_TERM)))
        places = places[texts.positions[places] <= view.position]
        anywhere.append(np.unique(texts.entities[places]))
        in_name.append(np.unique(texts.entities[places[texts.in_name[places]]]))
    entities, matched = np.unique(np.concatenate(anywhere), return_counts=True)
    named = np.bincount(entities.searchsorted(np.concatenate(in_name)), minlength=len(entities))
    keep = matched >= fewest
    if filters.about and keep.any():
        near = claims.holding(view, objects=filters.about) + claims.holding(view, subjects=filters.about)
        ends = {end for claim in near for end in (claim.subject, claim.object) if end}
        keep &= np.isin(entities, [*ends, *view.linked(filters.about)])
    ranks = np.column_stack([matched, named, entities])[keep]
    ranks = ranks[np.lexsort(ranks.T[::-1])][::-1]
    for start in range(0, len(ranks), size):
        yield [_Rank(*rank) for rank in ranks[start : start + size].tolist()]


def _texts(view: View) -> _Texts:
    """Kept between searches, and extended by what has been imported since."""
    empty = np.zeros(0, np.int64)
    slot = view.cache(_Texts, lambda: [_Texts(0, empty.astype(ROW_TERM), empty, empty, empty.astype(bool))])
    texts = slot[0]
    if texts.through < view.position and (rows := row_terms(view.db, texts.through, view.position)):
        positions, entities, in_name, packed = zip(*rows, strict=True)
        counts = [len(terms) // ROW_TERM.itemsize for terms in packed]
        spread = (np.repeat(column, counts) for column in (positions, entities, np.array(in_name, bool)))
        new = (np.frombuffer(b"".join(packed), ROW_TERM), *spread)
        slot[0] = texts = _Texts(positions[-1], *map(np.concatenate, zip(texts[1:], new, strict=True)))
    return texts


def _examine(view: View, numbers: list[int], wanted: list[Word], tables: set[tuple[int, str]]) -> Iterator[_Row]:
    """Those that are rows of a table, with the words that their names and texts have for this reader now."""
    entities = {number: entity for number, entity in describe(view, numbers).items() if not entity.retired_at}

    def is_row(origin: int | None, type: str) -> bool:
        return (origin, type) in tables or (bool(origin) and type == _TICKET)

    naming = {
        record.about[0]: record
        for record in view.load(EntityRecord, view.about(entities, [EntityRecord.kind])).values()
        if (record.names or {}).get("name") and is_row(record.origin, entities[record.about[0]].type)
    }
    facts: defaultdict[int, list[FactRecord]] = defaultdict(list)
    for fact in view.load(FactRecord, (claim.position for claim in claims.holding(view, subjects=naming))).values():
        facts[fact.subject].append(fact)
    for number, record in naming.items():
        numbers_called = " ".join([number_in_id(entities[number].id), *map(number_in_cell, facts[number])])
        called = count_terms(numbers_called)[0].keys()
        name = count_terms(record.names["name"])[0].keys() | called
        terms = set(name).union(*(count_terms(fact.value)[0] for fact in facts[number] if is_searched_cell(fact)))
        matched = [word.text for word in wanted if terms.intersection(word.terms)]
        rank = _Rank(len(matched), sum(not name.isdisjoint(word.terms) for word in wanted), number)
        yield _Row(rank, entities[number], record, facts[number], matched, not called.isdisjoint(wanted[0].terms))


def _hit(view: View, row: _Row, score: float) -> Hit:
    """It cites each fact that it shows, so that a recorded answer is erased with any of them."""
    shown = sorted(row.facts, key=lambda fact: not is_searched_cell(fact))[:_SHOWN_FACTS]
    others = describe(view, filter(None, (fact.object for fact in shown)))
    said = (others[fact.object].name if fact.object in others else str(fact.value) for fact in shown)
    cells = [f"{fact.predicate} {clip(text, _SHOWN_CHARACTERS)}" for fact, text in zip(shown, said, strict=True)]
    cited = ", ".join(record_id(fact.position) for fact in shown)
    text = f"{row.entity.name}: {'; '.join(cells)} [{cited}]" if cells else row.entity.name
    fields = memo_fields(view, Appraised(row.record))
    fields.update(text=text, author=view.names.text(row.record.origin or 0))
    return Hit(**fields, kind=RECORD, score=score, why=[f"matches {', '.join(row.matched)}"])
