"""Replay, scope and erasure, on stores that span several segments."""

import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest

import watchkeep
from tests.recall.helpers import Concepts, scored, texts
from watchkeep.core.words import words
from watchkeep.recall.embedding import quantise
from watchkeep.recall.search import search

pytestmark = pytest.mark.usefixtures("small_segments")

VOCABULARY = "disk pool slow lock index deploy cache Ingrid Oslo fct_orders ERR-4012 2019 queue retry why?"
QUERIES = ["storage slow", "did Ana deploy the cache in May", "a lock", "fct_orders retry queue 2019"]


def script(seed, count):
    chance = random.Random(seed)
    return [
        {
            "text": " ".join(chance.choices(VOCABULARY.split(), k=chance.randint(2, 9))),
            "about": chance.choice([[], ["db:a"], ["db:b"], ["db:a", "db:b"]]),
            "thread": chance.choice([None, "one", "two"]),
            "speaker": chance.choice([None, "Ana", "Bob"]),
            "occurred_at": f"2026-0{chance.randint(1, 5)}-10",
        }
        for _ in range(count)
    ]


def answers(memory, **clocks):
    return [scored(memory.recall(query, **clocks)) for query in QUERIES]


def test_an_answer_replays_to_the_bit_whatever_came_later(embedded, target, clock):
    past, notes = [], []
    for step, arguments in enumerate(script(1, 45)):
        notes.append(embedded.remember(**arguments))
        if step % 7 == 3:
            embedded.annotate(notes[step // 2].id, ("disputed", "retracted", "confirmed")[step % 3])
        if step % 9 == 4:
            embedded.edit(notes[-1].id, "slow disk again")
            past.append(({"at": clock.now, "known_at": embedded.position()}, answers(embedded)))
        clock.advance(days=2)
    assert all(past[-1][1])
    with watchkeep.open(target, embedder=Concepts(), clock=clock) as fresh:
        for clocks, given in past:
            assert answers(embedded, **clocks) == answers(fresh, **clocks) == given


def test_hidden_notes_leave_no_trace_in_scores(embedded, new_target, clock):
    with watchkeep.open(new_target("sqlite"), embedder=Concepts(), clock=clock) as control:
        readers = [memory.acting_as("reader", domains=["open"]) for memory in (embedded, control)]
        for memory in (embedded, control):
            memory.graph.put("db:a", domain="open"), memory.graph.put("db:b", domain="closed")
        secrets = iter(script(3, 120))
        for arguments in script(2, 30):
            embedded.remember(**arguments)
            if "db:b" not in arguments["about"]:
                control.remember(**arguments)
            with embedded.batch():
                for _ in range(4):
                    embedded.remember(**next(secrets), domain="closed")
            assert scored(readers[0].recall(QUERIES[0])) == scored(readers[1].recall(QUERIES[0]))
        assert answers(readers[0]) == answers(readers[1])
        assert all(answers(readers[0]))


def test_a_moved_entity_takes_its_notes_along_even_in_the_past(mem):
    mem.graph.put("db:a", domain="ops")
    note, before = mem.remember("pool", about="db:a"), mem.position()
    ops, finance = mem.acting_as("o", domains=["ops"]), mem.acting_as("f", domains=["finance"])
    assert (texts(ops.recall("pool")), texts(finance.recall("pool"))) == (["pool"], [])
    mem.graph.put("db:a", domain="finance")
    assert (texts(ops.recall("pool", known_at=before)), texts(finance.recall("pool"))) == ([], ["pool"])
    assert texts(ops.notes()) == []
    with pytest.raises(watchkeep.NotFound):
        ops.note(note.id)


def test_an_erased_note_is_as_if_never_written(embedded, new_target, clock):
    with watchkeep.open(new_target("sqlite"), embedder=Concepts(), clock=clock) as control:
        doomed = []
        for step, arguments in enumerate(script(4, 27)):
            if step % 5 == 1:
                doomed.append(embedded.remember(**arguments | {"about": []}))
            else:
                embedded.remember(**arguments), control.remember(**arguments)
        assert answers(embedded) != answers(control)
        for note in doomed:
            embedded.erase(note.id, reason="test")
        assert answers(embedded) == answers(control)


@pytest.mark.parametrize("later_notes", [0, 20], ids=["in the tail", "sealed"])
def test_erasure_leaves_no_term_or_vector_in_the_files(new_target, later_notes):
    path, secret = Path(new_target("sqlite")), "zanzibar"
    traces = [
        secret.encode(),
        words(secret)[0].terms[0].to_bytes(8, "little", signed=True),
        quantise([Concepts().embed_query(secret)])["values"].tobytes()[:16],
    ]

    def left():
        stored = b"".join(file.read_bytes() for file in path.parent.iterdir())
        return [trace in stored for trace in traces]

    with watchkeep.open(path, embedder=Concepts()) as memory:
        note = memory.remember(secret, tags=secret, key=secret, thread=secret)
        for arguments in script(5, later_notes):
            memory.remember(**arguments)
        assert left() == [True, True, True]
        memory.erase(note.id, reason="test")
        assert left() == [False, False, False]


def test_a_batch_sees_its_own_notes_and_an_undone_one_leaves_none(embedded):
    embedded.remember("disk one")
    with suppress(KeyError), embedded.batch():
        assert texts(embedded.recall("storage")) == ["disk one"]
        embedded.remember("disk two")
        assert len(embedded.recall("storage").hits) == 2
        raise KeyError
    embedded.remember("queries slow")
    assert texts(embedded.recall("storage")) == ["disk one"]


def test_answers_given_amid_writes_replay(embedded):
    def work(seed):
        given = []
        for arguments in script(seed, 12):
            embedded.remember(**arguments)
            given.append(embedded.recall(QUERIES[0]))
        return given

    with ThreadPoolExecutor(4) as pool:
        for answer in [answer for given in pool.map(work, range(4)) for answer in given]:
            assert answer == embedded.recall(QUERIES[0], at=answer.at, known_at=answer.position)


def test_a_search_that_began_before_a_move_hides_nothing_from_later_ones(local):
    local.remember("The pool is small", about="db:a")
    reader = local.acting_as("bot", domains=["shop"])
    with reader._transport.session.read() as earlier:
        local.graph.put("db:a", domain="shop")
        assert texts(local.acting_as("other", domains=["hr"]).recall("pool")) == []
        search(earlier, "pool")
    assert texts(reader.recall("pool")) == ["The pool is small"]


def test_a_text_that_outlasts_its_speaker_or_reasons_is_still_found_by_meaning(embedded, target, clock):
    embedded.graph.put("person:zed")
    embedded.remember("disk is full", speaker="person:zed")
    embedded.decide("grow the disk", why="person:zed asked")
    embedded.erase("person:zed", reason="asked")
    found = embedded.recall("storage")
    assert (sorted(texts(found)), found.degraded) == (["disk is full", "grow the disk"], [])
    with watchkeep.open(target, embedder=(embedder := Concepts()), clock=clock) as other:
        assert (other.recall("storage"), embedder.embedded) == (found, [])
    embedded.rebuild()
    assert embedded.recall("storage") == found
