"""Moved."""

from watchkeep.core.records import *  # noqa: F403
