"""From data to a system."""
