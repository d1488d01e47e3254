"""What each agent was told, and what it reported back."""
