"""A search about some entities works on their memories alone."""

from datetime import timedelta

import watchkeep
from tests.recall.helpers import scored, texts
from watchkeep.recall import catalogue, keywords
from watchkeep.recall import queries as index

OWN = ["The disk of orders fills at night", "Orders is slow when the export runs", "The export is paused on Sundays"]


def test_it_ranks_as_a_store_of_only_those_memories_would(embedded, embedder, clock, tmp_path):
    with watchkeep.open(tmp_path / "alone.db", embedder=embedder, clock=clock) as alone:
        for number, text in enumerate(OWN):
            alone.remember(text, about="db:orders")
            embedded.remember(text, about="db:orders")
            for other in range(10):
                embedded.remember(f"The export {number} fills disk {other}", about=f"db:other{other}")
        expected = scored(alone.recall("the export fills the disk"))
    assert len(expected) == 3
    assert scored(embedded.recall("the export fills the disk", about="db:orders")) == expected


def test_no_other_entry_is_looked_at(embedded, monkeypatch):
    with embedded.batch():
        for number in range(200):
            embedded.remember(f"The export {number} is slow", about=f"db:other{number % 20}")
        for text in OWN:
            embedded.remember(text, about="db:orders")
    sizes, layout = [], catalogue.Layout
    monkeypatch.setattr(catalogue, "Layout", lambda *parts: sizes.append(len(parts[1])) or layout(*parts))
    embedded.recall("slow export", about="db:orders")
    embedded.notes(about="db:orders")
    assert len(embedded.brief("slow export", about="db:orders").cited) == 3
    assert set(sizes) == {3}


def test_words_are_looked_up_only_where_the_memories_lie(
    small_segments, embedded, embedder, clock, tmp_path, monkeypatch
):
    with watchkeep.open(tmp_path / "alone.db", embedder=embedder, clock=clock) as alone, embedded.batch():
        for number, text in enumerate(OWN):
            for other in range(100 if number else 0):
                embedded.remember(f"The export {number} fills disk {other}", about="db:other")
            alone.remember(text, about="db:orders")
            embedded.remember(text, about="db:orders")
        expected = scored(alone.recall("the export fills the disk"))
    asked, read = set(), keywords._read
    monkeypatch.setattr(keywords, "_read", lambda *call: asked.update(call[2]) or read(*call))
    assert scored(embedded.recall("the export fills the disk", about="db:orders")) == expected
    assert len(expected) == 3
    assert asked == {0, 101 // (index.SEGMENT * index.SHELF)}, "the third is in the tail"


def test_a_selection_is_not_reused_past_a_start_or_an_end(local, clock):
    hour = timedelta(hours=1)
    local.remember("The freeze is on", about="db:orders", valid_to=clock.now + 2 * hour)
    local.remember("The freeze is announced", about="db:orders", occurred_at=clock.now + hour)
    for about in ((), "db:orders"):
        found = [sorted(texts(local.recall("freeze", about=about, at=clock.now + n * hour))) for n in (0, 1, 2, 0, -1)]
        on, announced = "The freeze is on", "The freeze is announced"
        assert found == [[on], [announced, on], [announced], [on], []]


def test_a_reader_follows_an_entity_that_moves_after_its_scope_was_made(local):
    reader = local.acting_as("reader", role="operator", domains=["finance"])
    local.remember("The export is slow", about="db:orders")
    assert texts(reader.recall("export")) == ["The export is slow"]
    local.graph.put("db:staff", domain="hr")
    local.remember("The export has salaries", about="db:staff")
    assert texts(reader.recall("export")) == ["The export is slow"]
    local.graph.put("db:orders", domain="hr")
    local.graph.put("db:staff", domain="finance")
    assert texts(reader.recall("export")) == ["The export has salaries"]
