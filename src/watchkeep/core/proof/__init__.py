"""Everything that a verifier needs, as pure functions with no storage: the Merkle tree, signed notes and receipts."""
