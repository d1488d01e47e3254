"""Who is calling: tokens and their rights."""
