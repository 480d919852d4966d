"""Classifiers of bags that learn from pairs."""
