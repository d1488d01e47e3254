"""Markdown that people write: post-mortems, runbooks and agents' memory files."""
