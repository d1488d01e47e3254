"""How entities look when healthy: keeping such looks, and reading the latest."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from watchkeep.core.view import View
from watchkeep.core.writer import Writer
from watchkeep.diagnosis import tuning
from watchkeep.diagnosis.looks import read_looks
from watchkeep.diagnosis.records import HealthyLooksRecord
from watchkeep.episodes.logs import shorten


def keep_healthy(tx: Writer, entity: int, looks: Mapping[str, str]) -> HealthyLooksRecord | None:
    """Nothing is written when enough looks are kept, and the latest has the same lines."""
    name, texts = tx.names.text(entity), {look: shorten(text) for look, text in looks.items()}
    kept = healthy_looks(tx, [entity])[entity]
    enough = len(kept) >= tuning.ENOUGH_LOOKS
    if enough and read_looks(name, texts).keys() == read_looks(name, kept[-1].looks or {}).keys():
        return None
    return tx.append(HealthyLooksRecord(at=tx.now, looks=texts), about=[entity], domains=tx.domains_for([entity]))


def last_healthy(view: View, entity: int) -> int | None:
    """When its latest healthy looks were kept."""
    return max((record.at for record in healthy_looks(view, [entity])[entity]), default=None)


def healthy_looks(view: View, entities: Iterable[int]) -> dict[int, list[HealthyLooksRecord]]:
    """The latest few of each entity that are visible and stand, oldest first."""
    positions: defaultdict[int, list[int]] = defaultdict(list)
    for position, entity in sorted(view.pointers_to(entities, [HealthyLooksRecord.kind])):
        positions[entity].append(position)
    found: defaultdict[int, list[HealthyLooksRecord]] = defaultdict(list)
    for entity, waiting in positions.items():
        while waiting and (room := tuning.MOST_HEALTHY - len(found[entity])):
            waiting, page = waiting[:-room], waiting[-room:]
            standings = view.standings(page)
            sound = (one for one in page if standings[one].live and not standings[one].disputed)
            records = view.load(HealthyLooksRecord, sound).values()
            found[entity][:0] = [one for one in records if "looks" in one.parts and one.recorded_at <= view.at]
    return found
