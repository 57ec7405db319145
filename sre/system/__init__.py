"""A trained system at work: parts, the gallery and decisions."""
