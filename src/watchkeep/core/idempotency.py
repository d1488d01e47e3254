"""Moved."""

from watchkeep.core.session import *  # noqa: F403
