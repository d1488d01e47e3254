"""How entities look when healthy: keeping such looks, and reading the latest."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from watchkeep.core.view import View
from watchkeep.core.writer import Writer
from watchkeep.diagnosis import tuning
from watchkeep.diagnosis.looks import Sample, Seen, read_looks
from watchkeep.diagnosis.records import HealthyLooksRecord
from watchkeep.diagnosis.unusual import Normal, Vocabulary
from watchkeep.episodes.logs import shorten


def keep_healthy(tx: Writer, entity: int, looks: Mapping[str, str]) -> HealthyLooksRecord | None:
    """Nothing is written when the looks that are kept already make these normal."""
    name, texts = tx.names.text(entity), {look: shorten(text) for look, text in looks.items()}
    kept = [healthy_sample(name, one.position, one.looks or {}) for one in healthy_looks(tx, [entity])[entity]]
    if _is_learnt(read_looks(name, texts), kept):
        return None
    return tx.append(HealthyLooksRecord(at=tx.now, looks=texts), about=[entity], domains=tx.domains_for([entity]))


def _is_learnt(seen: Seen, kept: Sequence[Sample]) -> bool:
    """An error is normal only once most looks have it, so being like the latest is not enough."""
    same = [sample.lines.keys() == seen.keys() for sample in kept]
    if len(kept) < tuning.ENOUGH_LOOKS or not same[-1] or 2 * sum(same) <= len(kept):
        return False
    return not any(Normal(Vocabulary([kept[-1].entity]), kept, []).marks(seen))


def healthy_sample(entity: str, position: int, looks: Mapping[str, str]) -> Sample:
    return Sample(read_looks(entity, looks), entity, dict.fromkeys(looks, position))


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
