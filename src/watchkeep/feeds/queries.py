"""The tables that this package derives from the log."""

from watchkeep.feeds.changes import ChangeIndex
from watchkeep.feeds.checks import CheckIndex
from watchkeep.feeds.runs import RunIndex
from watchkeep.feeds.samples import SampleIndex

INDEXES = (SampleIndex(), CheckIndex(), ChangeIndex(), RunIndex())
