"""Degraded copies of audio."""
