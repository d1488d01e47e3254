"""Moved."""

from watchkeep.core.schema import *  # noqa: F403
