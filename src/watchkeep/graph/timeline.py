"""Moved."""

from watchkeep.graph.claims import *  # noqa: F403
