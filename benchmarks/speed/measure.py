"""One system's figures, measured in a process of its own: `measure SYSTEM FOLDER load|use LIMIT`."""

import json
import random
import statistics
import sys
from importlib import import_module
from itertools import cycle, islice, pairwise
from pathlib import Path

import numpy as np

from .embedder import StoredEmbedder
from .systems import HITS, Note

_SECONDS_PER_MEASURE = 8
_CALLS_PER_TURN = 20


class Trial:
    def __init__(self, name, folder):
        workload = json.loads((folder / "workload.json").read_text())
        self.name, self.folder, self.samples = name, folder, workload["samples"]
        self.notes, spare = ([Note(*row) for row in workload[part]] for part in ("notes", "spare"))
        self.domains = sorted({note.domain for note in self.notes})
        self.vectors = np.load(folder / "vectors.npy")
        texts = [note.text for note in self.notes + spare] + workload["queries"]
        self.embedder = StoredEmbedder(workload["model"], dict(zip(texts, self.vectors, strict=True)))
        self._measures = 0
        self._spare, self._queries = iter(spare), iter(workload["queries"])
        (folder / name).mkdir(exist_ok=True)
        self.system = import_module(f".systems.{name}", __package__).System(folder / name, self.embedder)

    def load(self, limit):
        clock, loaded, spent = self.embedder.clock, 0, 0.0
        self._wait_for_turn(0)
        started = clock()
        for count in self.system.load(self.notes):
            loaded += count
            if spent + clock() - started > limit:
                break
            if count > 1:
                spent += clock() - started
                self._wait_for_turn(loaded)
                started = clock()
        # The load has ended only when it can be searched.
        query, domain = next(self._queries), self.domains[0]
        self.system.search(query, domain)
        rate = loaded / (spent + clock() - started)
        vectors = {text: self.embedder.vectors[text].tolist() for text in [query, *self.embedder.computed]}
        first = {"model": self.embedder.model, "query": query, "domain": domain, "vectors": vectors}
        (self.folder / f"{self.name}.first.json").write_text(json.dumps(first))
        return {"loaded": loaded, "bulk": rate}

    def use(self):
        search = self.system.search
        for query, domain in zip(islice(self._queries, self.samples), self.domains * 2, strict=False):
            search(query, domain)
        search(query, None)
        figures = self._reads("one", self.domains) | self._reads("all", [None])
        figures |= self.timed("write", self.system.write, [(note,) for note in self._new_notes()])
        figures |= self._mixed()
        return figures | self._own() if self.name == "watchkeep" else figures

    def timed(self, label, call, calls, before=None):
        """A slow measure stops early, and reports how many samples it took."""
        clock, seconds = self.embedder.clock, []
        self._measures += 1
        for arguments in calls:
            if len(seconds) % _CALLS_PER_TURN == 0:
                if sum(seconds) > _SECONDS_PER_MEASURE:
                    break
                self._wait_for_turn(len(seconds))
            if before:
                before(*arguments)
            started = clock()
            call(*arguments)
            seconds.append(clock() - started)
        median, high = np.percentile(seconds, [50, 95])
        return {label: median, f"{label} p95": high, f"{label} samples": len(seconds)}

    def _wait_for_turn(self, done):
        print(json.dumps([self._measures, done]), flush=True)
        input()

    def _asks(self, domains):
        return list(zip(islice(self._queries, self.samples), cycle(domains)))

    def _new_notes(self):
        return list(islice(self._spare, self.samples))

    def _reads(self, label, domains):
        asks, answers = self._asks(domains), []
        figures = self.timed(label, lambda *ask: answers.append(self.system.search(*ask)), asks)
        held = np.array([note.domain for note in self.notes])
        shares = []
        for (query, domain), found in zip(asks, answers, strict=False):
            scores = self.vectors[: len(held)] @ self.embedder.vectors[query]
            best = np.argpartition(-np.where(held == domain, scores, -2) if domain else -scores, HITS)[:HITS]
            shares.append(len({self.notes[row].text for row in best} & set(found)) / HITS)
        return figures | {
            f"{label} exact": statistics.mean(shares),
            f"{label} hits": statistics.mean(map(len, answers)),
        }

    def _mixed(self):
        """Each read follows a write to its own domain."""
        notes = iter(self._new_notes())

        def write(query, domain):
            self.system.write(next(notes)._replace(domain=domain))

        return self.timed("mixed", self.system.search, self._asks(self.domains), before=write)

    def _own(self):
        """What the peers have no match for."""
        system, chance, end = self.system, random.Random(0), self.system.memory.position()

        def recall_earlier(query, domain):
            system.search(query, domain, known_at=chance.randrange(end // 2, end))

        figures = self.timed("past", recall_earlier, self._asks(self.domains))
        services = self._add_services()

        def brief(task, domain):
            system.reader(domain).brief(task, about=chance.choice(services[domain]))

        def dispatch(task, domain):
            system.reader(domain).dispatch("worker", task, about=chance.choice(services[domain]), domains=[domain])

        figures |= self.timed("brief", brief, self._asks(self.domains))
        return figures | self.timed("dispatch", dispatch, self._asks(self.domains))

    def _add_services(self):
        """Something for a brief to walk: in each domain a chain of five services, with an owner and notes."""
        memory, notes = self.system.memory, cycle(self._new_notes())
        services = {domain: [f"service:{domain}-{number}" for number in range(5)] for domain in self.domains}
        with memory.batch():
            for domain, chain in services.items():
                for service in chain:
                    memory.graph.put(service, domain=domain)
                    memory.graph.state(service, "owned_by", f"team:{domain}")
                    for note in islice(notes, 5):
                        memory.remember(note.text, about=service)
                for caller, callee in pairwise(chain):
                    memory.graph.state(caller, "depends_on", callee)
        return services


if __name__ == "__main__":
    name, folder, stage, limit = sys.argv[1:]
    trial = Trial(name, Path(folder))
    figures = trial.load(float(limit)) if stage == "load" else trial.use()
    trial.system.close()
    print(json.dumps(figures))
