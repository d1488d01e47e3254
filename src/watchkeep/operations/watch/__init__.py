"""`memory.watch`."""
