"""Text to vectors, by a local model or a server."""
