"""Moved."""

from watchkeep.graph.entities import *  # noqa: F403
