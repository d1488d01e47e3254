"""Covered tables: the profile of each load, and whether it is like those before it."""
