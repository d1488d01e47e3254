"""Moved."""

from watchkeep.core.signing import *  # noqa: F403
