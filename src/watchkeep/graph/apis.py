"""Moved."""

from watchkeep.graph.walk import *  # noqa: F403
