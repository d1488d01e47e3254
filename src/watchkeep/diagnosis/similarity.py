"""How alike incidents are, from 0 to 1, by their text, their windows and their numbers, and all three blended.

In every matrix the live incident is the last row.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from watchkeep.diagnosis import tuning
from watchkeep.diagnosis.cases import Floats, Ints, Mask, stack
from watchkeep.diagnosis.terms import BUCKETS, TERM, code

ALL_IS_WELL = ("pass", "false", "ok")
UNOBSERVED = 0.5
"""The distance to a value that nobody recorded: halfway between agreeing and differing."""


class Channel(Protocol):
    @property
    def present(self) -> Mask:
        """The incidents that have this kind of evidence."""

    @property
    def richness(self) -> float:
        """Its weight before history has a say."""

    @property
    def salience(self) -> Floats:
        """From 0 to 1, how much each incident shows in it. That two showed nothing does not make them alike."""

    def kernel(self, train: Ints, causes: Ints) -> Floats:
        """All pairs, stressing what tells apart the causes of the `train` rows."""


@dataclass(frozen=True)
class Fixed:
    """A similarity with nothing to learn."""

    pairs: Floats
    present: Mask
    richness: float

    @property
    def salience(self) -> Floats:
        return np.ones(len(self.pairs))

    def kernel(self, train: Ints, causes: Ints) -> Floats:
        return self.pairs


class Corpus:
    """TF-IDF over the texts in hand. It is cheap enough to build for each question."""

    def __init__(self, texts: Sequence[bytes], rarity_power: int = 1) -> None:
        terms, self._rows = stack(texts, TERM)
        self._count, self._rarity_power = len(texts), rarity_power
        # The extra term lies past every real one, so that a search for any term lands somewhere.
        self._vocabulary, places, self._holders = np.unique(
            np.append(terms["bucket"], BUCKETS), return_inverse=True, return_counts=True
        )
        self._places = places[:-1]
        self._weights = terms["weight"] * self._rarity(self._holders)[self._places]
        self._norms = np.sqrt(np.bincount(self._rows, self._weights**2, self._count)) + 1e-12

    def cosines(self, text: bytes) -> Floats:
        """One text against each of the corpus."""
        buckets, weights = self._unit(text)
        places = np.searchsorted(self._vocabulary, buckets)
        query = np.bincount(places, weights * (self._vocabulary[places] == buckets), len(self._vocabulary))
        return np.asarray(np.bincount(self._rows, self._weights * query[self._places], self._count) / self._norms)

    def kernel(self, texts: Sequence[bytes]) -> Floats:
        """A few texts against each other."""
        units = [self._unit(text) for text in texts]
        rows = np.repeat(np.arange(len(units)), [len(buckets) for buckets, _ in units])
        buckets, weights = (np.concatenate(column) for column in zip(*units, strict=True))
        _, columns, holders = np.unique(buckets, return_inverse=True, return_counts=True)
        shared = holders[columns] > 1
        dense = np.zeros((len(texts), (holders > 1).sum()))
        dense[rows[shared], (np.cumsum(holders > 1) - 1)[columns[shared]]] = weights[shared]
        kernel = dense @ dense.T
        np.fill_diagonal(kernel, 1)
        return kernel

    def size(self, text: bytes) -> float:
        return float(np.linalg.norm(self._weighted(text)[1]))

    def _unit(self, text: bytes) -> tuple[Ints, Floats]:
        buckets, weights = self._weighted(text)
        return buckets, weights / (np.sqrt(weights @ weights) + 1e-12)

    def _weighted(self, text: bytes) -> tuple[Ints, Floats]:
        terms = np.frombuffer(text, TERM)
        places = np.searchsorted(self._vocabulary, terms["bucket"])
        weights = terms["weight"] * self._rarity(self._holders[places] * (self._vocabulary[places] == terms["bucket"]))
        return terms["bucket"], weights

    def _rarity(self, holders: Ints) -> Floats:
        return np.asarray((np.log((self._count + 2) / (holders + 1)) + 1) ** self._rarity_power)


class Changes:
    """Windows: the share of all movement that two incidents have in common (Bray-Curtis)."""

    def __init__(self, changes: Floats) -> None:
        self.present: Mask = np.asarray(~np.isnan(changes).all(axis=1))
        self._values = np.nan_to_num(changes).astype(np.float32)
        self.richness = float(np.log1p(np.count_nonzero(self._values.any(axis=0))))
        self.salience: Floats = np.minimum(np.abs(self._values).max(axis=1) / tuning.STRAY_CHANGE, 1) ** 2

    def to_live(self) -> Floats:
        return _overlap(self._values[-1:], self._values[:-1]).ravel()

    def kernel(self, train: Ints, causes: Ints) -> Floats:
        total, within = _variances(self._values[train], causes)
        floor = tuning.VARIANCE_FLOOR * total.mean() + 1e-9
        values = self._values * ((total + floor) / (within + floor)).astype(np.float32)
        values = values[:, _largest(np.abs(values).max(axis=0))]
        return _overlap(values, values)


class Levels:
    """Numbers, by their ratio against the spread of the past ones, and labels, by equality."""

    def __init__(self, levels: Floats, is_label: Mask) -> None:
        self.present: Mask = np.asarray(~np.isnan(levels).all(axis=1))
        self._values = standardise(levels, is_label)
        self._is_label = is_label
        varying = np.nanmax(self._values, axis=0) > np.nanmin(self._values, axis=0)
        self.richness = float(np.log1p(max(varying.sum(), 1)))
        well = np.isnan(levels) | (is_label & np.isin(levels, [code(label) for label in ALL_IS_WELL]))
        self.salience: Floats = np.where(well.all(axis=1), 0.0, 1.0)

    def to_live(self) -> Floats:
        distances = distance(self._values[:-1], self._values[-1], self._is_label)
        return _closeness(distances.sum(axis=1), np.sqrt(distances.mean(axis=0)).sum())

    def kernel(self, train: Ints, causes: Ints) -> Floats:
        pairs = self._pairs
        seen = ~np.isnan(self._values[train][:, self._columns])
        same = (causes[:, None] == causes) & ~np.eye(len(causes), dtype=bool)
        first, second = np.nonzero(same)
        both = seen[first] & seen[second]
        typical = pairs.sum(axis=(0, 1)) / (len(pairs) * (len(pairs) - 1))
        noisy = tuning.NOISY_DISTANCE
        # A signal that differs between occurrences of one cause is noise, and counts for little.
        within = ((pairs[train[first], train[second]] * both).sum(axis=0) + 2 * noisy * typical) / (
            both.sum(axis=0) + 2
        )
        weights = ((noisy / (noisy + within)) ** 2).astype(np.float32)
        return _closeness(pairs @ weights, np.sqrt(typical) @ weights)

    @cached_property
    def _columns(self) -> Ints:
        return _largest(distance(self._values[:-1], self._values[-1], self._is_label).max(axis=0))

    @cached_property
    def _pairs(self) -> Floats:
        values = self._values[:, self._columns].astype(np.float32)
        pairs = distance(values[:, None], values[None], self._is_label[self._columns])
        pairs[np.diag_indices(len(values))] = 0
        return pairs


def standardise(levels: Floats, is_label: Mask) -> Floats:
    """Numbers on a logarithmic scale that also holds zero, in units of the past ones' spread. Labels stay codes."""
    sizes = np.abs(levels)
    known = sizes > 0
    unit = np.exp(np.log(np.where(known, sizes, 1)).sum(axis=0) / np.maximum(known.sum(axis=0), 1))
    scaled = np.arcsinh(levels / (tuning.NEAR_ZERO * np.maximum(unit, 1e-30)))
    past = scaled[:-1]
    counts = (~np.isnan(past)).sum(axis=0)
    centre = np.nansum(past, axis=0) / np.maximum(counts, 1)
    spread = np.sqrt((tuning.PRIOR_SPREAD + np.nansum((past - centre) ** 2, axis=0)) / (1 + counts))
    return np.where(is_label, levels % 2**24, (scaled - centre) / spread)


def distance(first: Floats, second: Floats, is_label: Mask) -> Floats:
    """Between standardised levels, from 0 to 1."""
    gaps = np.square(first - second) * np.where(is_label, np.float32(1e6), np.float32(1))
    distances = gaps / (gaps + 1)
    distances[np.isnan(distances)] = UNOBSERVED
    return np.asarray(distances)


def _variances(values: Floats, causes: Ints) -> tuple[Floats, Floats]:
    """Of each column: over all rows, and within causes. With no cause seen twice they are taken to be the same."""
    total = values.var(axis=0) if len(values) else np.zeros(values.shape[1])
    members = (np.unique(causes)[:, None] == causes).astype(values.dtype)
    if not (repeats := len(values) - len(members)):
        return total, total
    means = members @ values / members.sum(axis=1, keepdims=True)
    return total, ((values - members.T @ means) ** 2).sum(axis=0) / repeats


def _overlap(first: Floats, second: Floats) -> Floats:
    apart = np.empty((len(first), len(second)), np.float32)
    # A few rows at a time, which keeps the differences in the processor's cache.
    for start in range(0, len(first), 8):
        gaps = first[start : start + 8, None] - second
        apart[start : start + 8] = np.abs(gaps, out=gaps) @ np.ones(second.shape[1], np.float32)
    return np.asarray(1 - apart / (np.abs(first).sum(axis=1)[:, None] + np.abs(second).sum(axis=1) + tuning.QUIET))


def _closeness(distances: Floats, typical: float) -> Floats:
    return np.asarray(np.exp(-tuning.SHARPNESS * distances / (UNOBSERVED + typical)))


def _largest(sizes: Floats) -> Ints:
    return np.sort(np.argsort(-sizes, kind="stable")[: tuning.MOST_COLUMNS])


def blend(channels: Sequence[Channel], train: Ints, causes: Ints, *, stress: bool) -> Floats:
    """One similarity for all pairs. A kind of evidence counts by how well it told the `train` rows' causes apart.

    With `stress`, so does each signal.
    """
    kernels, weights = [], []
    for channel in channels:
        kernel = channel.kernel(train, causes if stress else np.arange(len(train))).astype(float)
        has = channel.present[train]
        background, merit = _merit(kernel[np.ix_(train[has], train[has])], causes[has])
        # Evidence that one side lacks makes a pair as alike as two unrelated incidents are.
        lacking = background if len(set(causes[has].tolist())) > 1 else tuning.UNRELATED
        kernel = np.where(channel.present[:, None] & channel.present, kernel, lacking)
        np.fill_diagonal(kernel, 1)
        kernels.append(kernel)
        weights.append(channel.richness * merit * np.maximum.outer(channel.salience, channel.salience) + 1e-9)
    return np.asarray(np.average(kernels, axis=0, weights=np.array(weights)))


def _merit(kernel: Floats, causes: Ints) -> tuple[float, float]:
    """The similarity of unrelated incidents, and how far that of related ones stands out from it."""
    same = causes[:, None] == causes
    related, unrelated = kernel[same & ~np.eye(len(causes), dtype=bool)], kernel[~same]
    background = float(unrelated.mean()) if len(unrelated) else 0.0
    repeats = len(causes) - len(set(causes.tolist()))
    measured = float(related.mean()) - background if repeats else 0.0
    gap = (repeats * measured + tuning.PRIOR_REPEATS * (1 - background) / 2) / (repeats + tuning.PRIOR_REPEATS)
    scatter = sum(float(group.var()) for group in (related, unrelated) if len(group))
    return background, max(gap, 0) ** 2 / (scatter + tuning.LEAST_SCATTER)
