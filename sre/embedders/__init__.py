"""Statistics to vectors."""
