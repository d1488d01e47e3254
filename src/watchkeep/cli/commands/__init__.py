"""The commands that are more than one call of an operation. The rest are derived."""
