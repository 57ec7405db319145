"""Samples to speech frames."""
