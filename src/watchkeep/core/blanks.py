"""Moved."""

from watchkeep.core.text import *  # noqa: F403
