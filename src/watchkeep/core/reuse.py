"""Keeping an answer that takes all of history to work out, for as long as nothing that it rests on is written."""

from collections.abc import Callable, Collection, Hashable
from typing import TypeVar

from watchkeep.core import lookups
from watchkeep.core.kinds import AnnotationRecord, LinkRecord, SettingRecord
from watchkeep.core.view import View

T = TypeVar("T")

# Any of these can change what any other record means.
_ALWAYS = (AnnotationRecord.kind, LinkRecord.kind, SettingRecord.kind)


def reused(
    view: View, work: Callable[[View], T], kinds: Collection[str], *, key: Hashable = None, given: object = None
) -> T:
    """What `work` gives, which is shared: leave it as it is.

    It may depend only on the records of these kinds, on verdicts, links and settings, and on `given`. It must not
    change as time passes beyond the last record. `key` names it, if `work` is a new function at each call.
    """
    if view.at < view.transaction.head.recorded_at:
        return work(view)
    version = lookups.last_of(view.db, [*kinds, *_ALWAYS], through=view.position), given
    slot: dict[None, tuple[object, T, list[str]]] = view.scoped_cache((reused, key or work, view.reader.role), dict)
    if (held := slot.get(None)) is None or held[0] != version:
        apart = view.shifted()
        apart.degraded = []
        held = slot[None] = version, work(apart), apart.degraded
    for reason in held[2]:
        view.degrade(reason)
    return held[1]
