"""`watchkeep watch`."""
