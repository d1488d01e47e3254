"""Moved."""

from watchkeep.core.log import *  # noqa: F403
