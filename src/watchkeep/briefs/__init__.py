"""Briefs: walk the graph from a task's entities, gather what is known there, and pack cited lines into a budget."""
