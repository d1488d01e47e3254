"""Working out whom a message comes from and which account it speaks of."""
