"""Vectors of windows to turns, and vectors of files to groups."""
