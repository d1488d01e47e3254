"""What each client does, and how its acknowledged writes are read back."""

import random
import time
from itertools import count
from typing import NamedTuple

import watchkeep

DOMAINS = 8
_SERVICES = 25
MIX = {"recall": 40, "brief": 15, "walk": 10, "remember": 20, "episode": 5, "dispatch": 10}
# A client stays with the server that last answered, so only a new connection returns to one that has restarted.
_CONNECTION_SECONDS = 20
_SUBJECTS = ["The queue", "The cache", "A replica", "The nightly job", "The certificate", "The index", "A deploy"]
_EVENTS = ["stalled", "ran out of memory", "timed out", "was rolled back", "fell behind", "recovered", "was throttled"]
_CAUSES = ["a schema change", "a traffic spike", "a full disk", "a key rotation", "a slow query", "a network fault"]
_READ_BACK = {
    "remember": lambda memory, record: memory.note(record).text,
    "episode": lambda memory, record: memory.episodes.get(record).episode.summary,
    "dispatch": lambda memory, record: memory.ledger.bundle(record).text,
}


class Call(NamedTuple):
    operation: str
    ended: float
    seconds: float
    error: str | None
    degraded: list[str]

    @property
    def is_acknowledged_write(self):
        return self.operation in _READ_BACK and self.error is None


class Acknowledged(NamedTuple):
    """Ids follow positions, so a lost write's id is soon another's: its content has to match too."""

    operation: str
    id: str
    content: str

    def is_in(self, memory):
        try:
            return _READ_BACK[self.operation](memory, self.id) == self.content
        except (watchkeep.NotFound, watchkeep.InvalidInput):
            return False


def sentence(chance):
    return f"{chance.choice(_SUBJECTS)} {chance.choice(_EVENTS)} after {chance.choice(_CAUSES)}"


def services_of(domain):
    return [f"service:{domain}-{number}" for number in range(_SERVICES)]


def seed(admin):
    chance = random.Random(0)
    with admin.batch():
        for domain in map(domain_of, range(DOMAINS)):
            services = services_of(domain)
            for number, service in enumerate(services):
                admin.graph.put(service, domain=domain)
                admin.remember(f"{sentence(chance)}.", about=service)
                if number:
                    admin.graph.state(service, "depends_on", services[number // 2])


def domain_of(number):
    return f"domain-{number % DOMAINS}"


class Client:
    """An agent in one domain, which makes each call as soon as the last has ended. Its operator dispatches."""

    def __init__(self, number, admin, urls, operations, role):
        self.calls, self.acknowledged, self._operations = [], [], operations
        self._name, self._domain, self._urls = f"client-{number}", domain_of(number), list(urls)
        self._token = admin.token.create(self._name, role=role, domains=[self._domain]).token
        self._operators = admin.token.create(f"{self._name}-operator", role="operator", domains=[self._domain]).token
        self._chance, self._serial = random.Random(number), count()

    def run(self, deadline, stopping):
        while time.monotonic() < deadline and not stopping.is_set():
            self._chance.shuffle(self._urls)
            until = min(deadline, time.monotonic() + _CONNECTION_SECONDS * self._chance.uniform(0.5, 1.5))
            urls = ",".join(self._urls)
            with watchkeep.open(urls, token=self._token) as memory, watchkeep.open(urls, token=self._operators) as boss:
                while time.monotonic() < until and not stopping.is_set():
                    self._call(memory, boss)

    def _call(self, memory, boss):
        (operation,) = self._chance.choices(self._operations, [MIX[name] for name in self._operations])
        memory = boss if operation == "dispatch" else memory
        started, error, degraded = time.monotonic(), None, []
        try:
            answer = self._perform(memory, operation, self._chance.choice(services_of(self._domain)))
            degraded = getattr(answer, "degraded", [])
        except watchkeep.WatchkeepError as fault:
            error = f"{type(fault).__name__}: {fault}"
        ended = time.monotonic()
        self.calls.append(Call(operation, ended, ended - started, error, degraded))

    def _perform(self, memory, operation, service):
        query = sentence(self._chance)
        text = f"{query}, in run {next(self._serial)} of {self._name}."
        match operation:
            case "recall":
                return memory.recall(query)
            case "brief":
                return memory.brief(query, about=service)
            case "walk":
                return memory.graph.walk(service, hops=5)
            case "remember":
                answer = memory.remember(text, about=service)
            case "episode":
                answer = memory.episodes.open(text, about=service, kind="action")
            case "dispatch":
                answer = memory.dispatch(f"{self._name}-worker", text, about=service, domains=[self._domain])
                text = answer.text
        self.acknowledged.append(Acknowledged(operation, answer.id, text))
        return answer
