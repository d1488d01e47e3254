"""What each agent was told, and the proof of it."""
