"""Moved."""

from watchkeep.core.lookups import *  # noqa: F403
