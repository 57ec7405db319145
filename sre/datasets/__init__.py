"""Corpora, protocols, checks and the demo's voices."""
