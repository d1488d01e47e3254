"""From closed episodes to cases."""

from collections.abc import Iterator, Sequence

from watchkeep.diagnosis.cases import Case, Label
from watchkeep.diagnosis.fingerprint import fingerprints
from watchkeep.diagnosis.indexes import teaches
from watchkeep.diagnosis.sketch import sketch
from watchkeep.diagnosis.words import pack_terms
from watchkeep.episodes.models import Episode
from watchkeep.episodes.reading import load_episodes, signals_of
from watchkeep.model.time import micros
from watchkeep.store.view import View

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
