"""`memory.ledger`."""
