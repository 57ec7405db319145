"""Gaussian mixtures, their training and Baum-Welch statistics."""
