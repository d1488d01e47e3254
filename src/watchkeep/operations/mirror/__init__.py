"""Keeping a mirror of a server."""
