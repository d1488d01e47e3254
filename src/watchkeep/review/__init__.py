"""Keeping memory true: decisions, the review queue, and what a bad record has touched."""
