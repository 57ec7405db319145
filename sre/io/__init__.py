"""Reads and writes audio, lists, vectors and models."""
