"""Taking looks: each connection in a thread of its own, with no transaction open, and the answers masked."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from watchkeep.core.erased import without_erased
from watchkeep.core.errors import WatchkeepError
from watchkeep.core.masking import mask
from watchkeep.core.text import printable
from watchkeep.core.view import View
from watchkeep.episodes.alerts import Alert
from watchkeep.episodes.logs import shorten
from watchkeep.graph.entities import existing
from watchkeep.importers.queries import latest_attributes
from watchkeep.importers.records import AttributesRecord
from watchkeep.watch.evidence.lookers import Budget, Looker, Looking, Looks, Subject, in_background, origin_of
from watchkeep.watch.monitors.polling import connections_of, without_secrets
from watchkeep.watch.monitors.settings import Connection

SECONDS = 10.0
"""The longest that a message, or anyone who asks for a look, waits."""

Lookers = Mapping[str, tuple[Connection, Looker]]


@dataclass
class Seen:
    looks: Looks = field(default_factory=dict)
    well: set[str] = field(default_factory=set)
    problems: list[str] = field(default_factory=list)


def lookers_for(view: View, alert: Alert | None = None) -> Lookers:
    """Of several connections of one kind, one that bears the name of the alert's cluster is the only one asked."""
    lookers = connections_of(view, Looker)
    if alert is None:
        return lookers
    named = lookers[alert.cluster][0].driver if alert.cluster in lookers else None
    return {
        name: (connection, looker)
        for name, (connection, looker) in lookers.items()
        if name == alert.cluster or (connection.driver != named and looker.serves(name, connection, alert))
    }


def stored_attributes(view: View, origin: str, entities: Iterable[int]) -> dict[int, dict[str, Any]]:
    """What one origin last said of each of these entities."""
    number = view.names.number("origin", origin)
    positions = [row.position for row in latest_attributes(view.db, entities) if number and row.origin == number]
    return {record.about[0]: record.attributes for record in view.load(AttributesRecord, positions).values()}


class Round:
    """Looks at some entities, the most suspect first. They begin at once, and `result` waits for them."""

    def __init__(
        self, view: View, lookers: Lookers, entities: Sequence[int], seconds: float, alerts: Sequence[Alert] = ()
    ) -> None:
        same = view.linked_sets(entities)
        # A look is kept under the id that was asked for, unless that would show it to more readers.
        self._asked_as = {
            view.names.text(one): view.names.text(entity)
            for entity in entities
            for one in same[entity]
            if view.names.domain(one) == view.names.domain(entity)
        }
        self._running: list[tuple[Looking, Future[None]]] = []
        for name, (connection, looker) in lookers.items():
            known = stored_attributes(view, origin_of(name, connection), same)
            subjects = [
                Subject(
                    view.names.text(entity),
                    next((known[one] for one in (entity, *sorted(same[entity])) if one in known), {}),
                    [alert for alert in alerts if alert.entity in same[entity]],
                )
                for entity in entities
            ]
            looking = Looking(name, connection, subjects, Budget(seconds), view.now)
            self._running.append((looking, in_background(partial(looker.look, looking))))

    def result(self) -> Seen:
        """What was seen in time. Where two connections give one look, the second's bears its name."""
        seen, unwell = Seen(), set[str]()
        for looking, work in self._running:
            try:
                looking.budget.wait_for(work)
            except WatchkeepError as error:
                looking.problems.append(str(error))
            except Exception as error:
                logging.getLogger(__name__).exception("looking through %s failed", looking.name)
                looking.problems.append(f"the look failed with {type(error).__name__}")
            # Copies, as a thread that is late may still be adding to them.
            for found, looks in looking.seen.copy().items():
                own = seen.looks.setdefault(entity := self._asked_as.get(found, found), {})
                (seen.well if found in looking.well else unwell).add(entity)
                for look, text in looks.copy().items():
                    if text.strip():
                        own[f"{look} in {looking.name}" if look in own else look] = shorten(mask(printable(text))[0])
            seen.problems += worded(looking.name, looking.connection, looking.problems.copy())
        seen.well -= unwell
        return seen


def worded(name: str, connection: Connection, problems: Iterable[str]) -> list[str]:
    return [f"connection {name}: {without_secrets(problem, connection)}" for problem in dict.fromkeys(problems)]


def by_number(view: View, looks: Looks) -> dict[int, dict[str, str]]:
    """The looks at entities that exist for this reader, without what has been erased."""
    numbers = view.names.numbers("entity", looks)
    known = existing(view, numbers.values())
    return {
        numbers[entity]: {look: without_erased(view, text) for look, text in own.items()}
        for entity, own in looks.items()
        if own and numbers.get(entity) in known
    }
