"""Which facts hold when, as pure functions."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from watchkeep.core.records import Status


class Claim(NamedTuple):
    """A fact without its value: enough to place it in time and to walk along it."""

    position: int
    subject: int
    predicate: str
    object: int | None
    start: int
    end: int | None
    exception: bool
    """It was stated with both ends."""
    author: int
    origin: int | None
    """Set when it was imported."""
    trusted: bool
    status: Status
    dropped: bool
    """It is never returned, but what it replaced stays replaced."""
    conflict: bool = False

    def covers(self, at: int) -> bool:
        return self.start <= at and (self.end is None or at < self.end)

    def yields_to(self, rival: "Claim") -> bool:
        """An import displaces only what its own origin said: never a person's word, nor another system's."""
        return rival.origin in (None, self.origin)


def timeline(claims: Iterable[Claim]) -> list[Claim]:
    """One subject's claims for a single predicate, less those replaced, each ending where the next takes over."""
    if len(stated := sorted(claims)) == 1:
        return stated
    latest = {(claim.author, claim.origin, claim.start): claim for claim in stated}
    kept = sorted(latest.values())
    starts = {
        origin: sorted(rival.start for rival in kept if not rival.exception and claim.yields_to(rival))
        for origin, claim in {claim.origin: claim for claim in kept}.items()
    }
    return [_until_next(claim, starts[claim.origin]) for claim in kept]


def holding(claims: Sequence[Claim], at: int) -> list[Claim]:
    """The claims of a timeline that hold at a time. An exception wins inside its window; of two, the later."""
    covering = [claim for claim in claims if claim.covers(at)]
    exceptions = [claim for claim in covering if claim.exception]
    return [
        claim
        for claim in covering
        if not any(
            claim.yields_to(rival) and (not claim.exception or rival.start > claim.start) for rival in exceptions
        )
    ]


def _until_next(claim: Claim, starts: list[int]) -> Claim:
    following = bisect_right(starts, claim.start)
    if claim.exception or following == len(starts):
        return claim
    return claim._replace(end=starts[following] if claim.end is None else min(claim.end, starts[following]))
