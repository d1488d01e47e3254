"""How much of what a colleague must know about an account reaches the default brief."""
