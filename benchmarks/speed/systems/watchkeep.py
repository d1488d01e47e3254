"""watchkeep on SQLite, as shipped. A domain is searched by a reader that holds only that domain."""

import watchkeep

from . import HITS, batches


class System:
    def __init__(self, folder, embedder):
        self.memory = watchkeep.open(folder / "notes.db", embedder=embedder)
        self._readers = {None: self.memory}

    def load(self, notes):
        for batch in batches(notes):
            self.memory.remember_many([{"text": note.text, "domain": note.domain} for note in batch])
            yield len(batch)

    def write(self, note):
        self.memory.remember(note.text, domain=note.domain)

    def search(self, query, domain, **clocks):
        return [hit.text for hit in whole(self.reader(domain).recall(query, limit=HITS, **clocks)).hits]

    def reader(self, domain):
        if domain not in self._readers:
            self._readers[domain] = self.memory.acting_as("reader", role="operator", domains=[domain])
        return self._readers[domain]

    def close(self):
        self.memory.close()


def whole(answer):
    """An answer that skipped some of its work must not be timed."""
    if answer.degraded:
        raise RuntimeError(f"a degraded answer: {answer.degraded}")
    return answer
