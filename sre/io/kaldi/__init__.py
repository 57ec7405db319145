"""Kaldi's data directories, archives and models."""
