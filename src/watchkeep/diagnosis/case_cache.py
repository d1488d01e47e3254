"""Reading and filling the cache of cases. A row that is missing, outdated or damaged is read from the log instead."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial

from pydantic_core import from_json, to_json

from watchkeep.core.backends.database import Connection, Row
from watchkeep.core.errors import Unavailable
from watchkeep.core.index import sealed
from watchkeep.core.principals import Principal
from watchkeep.core.session import Session
from watchkeep.core.store import Store
from watchkeep.core.time import micros
from watchkeep.core.view import View, fill_cache
from watchkeep.diagnosis.cases import Case, Label
from watchkeep.diagnosis.fingerprint import fingerprints
from watchkeep.diagnosis.queries import VOCABULARIES, teaches
from watchkeep.diagnosis.sketch import sketch
from watchkeep.diagnosis.words import pack_terms
from watchkeep.episodes.models import Episode
from watchkeep.episodes.reading import load_episodes, signals_of
from watchkeep.episodes.signals import measured_entities

LEAST_BACKLOG = 20
"""A read that met fewer uncached episodes leaves them so, rather than wait for its turn to write."""

# Raise it with any change to what a case holds: its terms, its fingerprint or its sketch.
_REVISION = 1


def all_cases(view: View) -> dict[int, Case]:
    """Every case, for a view of the log's end."""
    lacking = _last_changes(view.db)
    sees = cache(lambda gates: view.sees(*json.loads(gates)))
    cases = {}
    for row in view.db.query("SELECT * FROM cases WHERE revision = ?", _REVISION):
        episode, position, _, gates, outline = row[:5]
        if episode in lacking and row == sealed(*row[:-1]) and position >= lacking[episode] and sees(gates):
            del lacking[episode]
            if outline:
                cases[episode] = _decode(row)
    backlog = sorted(lacking)
    cases |= read_cases(view, backlog)
    if len(backlog) >= LEAST_BACKLOG and not view.restricted:
        for page in pages(backlog):
            _keep(view, page, cases)
    return cases


def keep_episodes(store: Store, writer: Principal, positions: Sequence[int]) -> None:
    # A row is the whole episode, whoever closed it.
    session = Session(store, replace(writer, domains=None))
    with suppress(Unavailable):
        for page in pages(positions):
            with session.read() as view:
                _keep(view, page, read_cases(view, page))


def _last_changes(db: Connection) -> dict[int, int]:
    """Each episode that may teach something, and the position of the last record that bears on it."""
    last: dict[int, int] = dict(db.query("SELECT episode, MAX(position) FROM episode_events GROUP BY episode"))
    for episode, position in db.query(
        "SELECT e.position, a.position FROM episodes e JOIN annotations a ON a.target = e.position UNION ALL"
        " SELECT e.episode, a.position FROM episode_events e JOIN annotations a ON a.target = e.position"
    ):
        last[episode] = max(position, last.get(episode, 0))
    for join in map(json.loads, db.column("SELECT data FROM episode_events WHERE kind = 'join'")):
        last[join["episode"]] = max(last[join["episode"]], last[join["member"]])
    renamed = db.value("SELECT MAX(position) FROM settings WHERE section IN ?", VOCABULARIES) or 0
    candidates = db.column(
        "SELECT DISTINCT e.position FROM episodes e JOIN episode_events v ON v.episode = e.position"
        " WHERE e.kind = 'incident' AND v.kind = 'closing' OR e.kind != 'mission' AND v.kind = 'finding'"
    )
    return {episode: max(last[episode], renamed) for episode in candidates}


def _keep(view: View, episodes: Sequence[int], cases: Mapping[int, Case]) -> None:
    rows = [
        sealed(episode, view.position, _REVISION, gates, *_encode(cases.get(episode)))
        for episode, gates in _gates(view, episodes).items()
    ]
    fill_cache(view, partial(_replace, rows))


def _gates(view: View, episodes: Sequence[int]) -> dict[int, str]:
    """The entities and domains that a reader must hold for nothing of each episode, or its members, to be hidden."""
    sql = "SELECT data FROM episode_events WHERE episode IN ? AND kind = 'join'"
    threads = {episode: {episode} for episode in episodes}
    for join in map(json.loads, view.db.column(sql, list(episodes))):
        threads.get(join["episode"], set()).add(join["member"])
    openings = list(set().union(*threads.values()))
    following = view.db.query("SELECT episode, position FROM episode_events WHERE episode IN ?", openings)
    records = view.records({*openings, *(position for _, position in following)})
    entities: defaultdict[int, set[int]] = defaultdict(set)
    domains: defaultdict[int, set[int]] = defaultdict(set)
    for opening, position in [*zip(openings, openings, strict=True), *following]:
        if record := records.get(position):
            entities[opening].update(record.about, record.needs, measured_entities(record))
            domains[opening].update(record.domains)
    return {
        episode: json.dumps([sorted({n for opening in thread for n in each[opening]}) for each in (entities, domains)])
        for episode, thread in threads.items()
    }


def _encode(case: Case | None) -> tuple[bytes, ...]:
    if case is None:
        return (b"",) * 5
    outline = [case.occurred_at, case.label, sorted(case.subjects), list(case.labels.items()), case.discriminator]
    return to_json(outline), case.symptom, case.findings, case.signals, case.sketch


def _decode(row: Row) -> Case:
    episode, _, _, _, outline, symptom, findings, signals, sketch, _ = row
    occurred_at, cause, subjects, labels, discriminator = from_json(outline)
    label, about = Label(*cause) if cause else None, frozenset(subjects)
    return Case(episode, occurred_at, label, about, symptom, findings, signals, dict(labels), discriminator, sketch)


def _replace(rows: list[Row], db: Connection) -> None:
    db.query("DELETE FROM cases WHERE episode IN ?", [row[0] for row in rows])
    for row in rows:
        db.insert("cases", row)


PAGE = 50


def pages(positions: Sequence[int]) -> Iterator[Sequence[int]]:
    return (positions[start : start + PAGE] for start in range(0, len(positions), PAGE))


def read_cases(view: View, positions: Sequence[int]) -> dict[int, Case]:
    """Those among these episodes that teach something."""
    return {case.position: case for page in pages(positions) for case in _read_page(view, page)}


def label_of(episode: Episode) -> Label | None:
    """An entity with prose is no label: two stories about one entity need not be one cause."""
    cause = episode.cause
    if cause is None:
        return None
    return Label(cause.entity, cause.fault) if cause.fault or not cause.description else None


def _read_page(view: View, positions: Sequence[int]) -> Iterator[Case]:
    episodes = {position: each for position, each in load_episodes(view, positions).items() if teaches(each)}
    signals = signals_of(view, episodes)
    for (position, episode), prints in zip(episodes.items(), fingerprints([signals[p] for p in episodes]), strict=True):
        cause = episode.cause
        subjects, symptom = frozenset(episode.about or signals[position]), pack_terms(episode.summary)
        findings = pack_terms("\n".join(filter(None, (cause.fault, cause.description))) if cause else "")
        yield Case(
            position,
            micros(episode.occurred_at),
            label_of(episode),
            subjects,
            symptom,
            findings,
            signals=prints.entries.tobytes(),
            labels=prints.labels,
            discriminator=episode.discriminator,
            sketch=sketch(symptom, findings, prints.entries, subjects),
        )
