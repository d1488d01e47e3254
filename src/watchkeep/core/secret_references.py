"""Moved."""

from watchkeep.core.inputs import *  # noqa: F403
