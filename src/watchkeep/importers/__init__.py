"""Importing: a connector's format turns a file into plain `items`, and `apply` writes what the store lacks."""
