"""Moved."""

from watchkeep.graph.records import *  # noqa: F403
