"""What the embedder is asked, how close is close enough, and the signals of a conversation."""

import numpy as np
import pytest

import watchkeep
from tests.recall.helpers import texts


@pytest.fixture
def asked(embedder, monkeypatch):
    queries, embed = [], embedder.embed_query
    monkeypatch.setattr(embedder, "embed_query", lambda text: queries.append(text) or embed(text))
    return queries


@pytest.fixture
def store(tmp_path, embedder, clock):
    with watchkeep.open(tmp_path / "store.db", embedder=embedder, clock=clock) as memory:
        yield memory


def test_speakers_and_common_names_are_not_embedded(store, asked):
    store.remember("I paint lakes", speaker="Ana")
    store.remember("the invoice is late", speaker="billing bot")
    for n in range(5):
        store.remember(f"Acme billing run {n} by Disk")
    for query, topic in {
        "What is Ana's hobby?": "What is hobby?",
        "Who pays Acme in Oslo?": "Who pays in Oslo?",
        "Who is Ana?": "Who is Ana?",
        "Is Ana-Maria here?": "Is Ana-Maria here?",
        "Why is billing late?": "Why is billing late?",
        "Disk full?": "Disk full?",
    }.items():
        store.recall(query)
        assert asked[-1] == topic
    assert len(store.recall("Please tell me everything important about Acme")) == 5


class Leaning:
    """Gives the query "q" a cosine of 0.28 with the text "near", and of 0 with all else."""

    def embed_query(self, text):
        return {"q": [1, 0, 0], "near": [0.28, 0.96, 0]}.get(text, [0, 0, 1])

    def embed_documents(self, given):
        return np.array([self.embed_query(text) for text in given])


def test_a_likeness_that_chance_gives_among_many_notes_is_no_answer(tmp_path):
    with watchkeep.open(tmp_path / "store.db", embedder=Leaning()) as memory:
        memory.remember("near")
        assert texts(memory.recall("q")) == ["near"]
        with memory.batch():
            for n in range(800):
                memory.remember(f"other {n}", domain="many")
        assert not memory.recall("q")
        assert texts(memory.acting_as("reader", domains=["few"]).recall("q")) == ["near"]


def test_the_speaker_who_is_named_first_leads(local):
    for speaker in ("Ana", "Bo", "Cy"):
        local.remember("Read this book", speaker=speaker)
    for query, order in ("Which book did Ana give Bo?", "Ana Bo Cy"), ("Which book did Bo give Ana?", "Bo Ana Cy"):
        assert [hit.speaker for hit in local.recall(query)] == order.split()


def test_a_question_of_when_favours_a_note_that_tells_it(local):
    dated, plain = "We moved the cluster last Tuesday", "We moved the cluster"
    for text in (dated, plain, "Lunch is tomorrow"):
        local.remember(text)
    assert texts(local.recall("When did we move the cluster?")) == [dated, plain]
    assert texts(local.recall("When we move the cluster, who helps?")) == [plain, dated]


def test_a_turn_that_asks_ranks_below_one_that_tells(local):
    for thread, text in enumerate(("The kiln is hot.", "Is the kiln hot?")):
        for turn in ("Good morning", text):
            local.remember(turn, thread=f"t{thread}")
    assert [text for text in texts(local.recall("kiln")) if "kiln" in text] == ["The kiln is hot.", "Is the kiln hot?"]
