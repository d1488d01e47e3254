"""Looking after a store: erasure, retention, holds, copies, provenance and the background loop."""
