"""Dispatching missions, and carrying them out."""
