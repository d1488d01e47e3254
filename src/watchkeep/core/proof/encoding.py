"""Moved."""

from watchkeep.core.proof.signed_notes import *  # noqa: F403
