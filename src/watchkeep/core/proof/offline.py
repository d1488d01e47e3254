"""Moved."""

from watchkeep.core.proof.receipts import *  # noqa: F403
