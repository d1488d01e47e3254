"""Notes, decisions and key-value items: writing them, and telling when they are stale."""
