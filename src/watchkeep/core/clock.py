"""Moved."""

from watchkeep.core.time import *  # noqa: F403
