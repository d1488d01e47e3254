"""The tables that this package derives from the log."""

from watchkeep.core.index import Index
from watchkeep.upkeep import records  # noqa: F401
from watchkeep.upkeep.leases import LeaseIndex

INDEXES: tuple[Index, ...] = (LeaseIndex(),)
