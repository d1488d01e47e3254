"""Importing files and exports."""
