"""Where a record stands once the verdicts on it are applied: confirmed, disputed, retracted or replaced."""

from collections.abc import Iterable
from typing import NamedTuple

from watchkeep.core.records import Status, Verdict


class Standing(NamedTuple):
    verdict: Verdict | None = None
    """The one that holds."""
    annotation: int | None = None
    """The position of the annotation that gave it."""
    confirmed_at: int | None = None
    """When it was last confirmed by an annotation, which promotes and revalidates it."""
    successor: int | None = None
    """The record that replaced it."""

    @property
    def live(self) -> bool:
        return self.verdict not in ("retracted", "replaced")

    @property
    def disputed(self) -> bool:
        return self.verdict == "disputed"

    def trusted(self, written_confirmed: bool) -> bool:
        """Written as confirmed or promoted since. A dispute does not turn it back into an observation."""
        return written_confirmed or self.confirmed_at is not None

    def status(self, written_confirmed: bool) -> Status:
        return "disputed" if self.disputed else "confirmed" if self.trusted(written_confirmed) else "observed"


UNJUDGED = Standing()


def settle(verdicts: Iterable[tuple[int, Verdict, int, int | None]]) -> Standing:
    """Apply (position, verdict, record time, successor) in log order.

    The latest holds, but only `confirmed` and `restored` undo `retracted`, and nothing undoes `replaced`.
    A restored record stands as it did before it was retracted.
    """
    standing = when_live = UNJUDGED
    for position, verdict, recorded_at, successor in verdicts:
        if standing.verdict == "replaced":
            break
        if standing.live:
            when_live = standing
        if verdict == "restored":
            standing = when_live
        elif standing.verdict != "retracted" or verdict != "disputed":
            confirmed_at = recorded_at if verdict == "confirmed" else standing.confirmed_at
            standing = Standing(verdict, position, confirmed_at, successor)
    return standing
