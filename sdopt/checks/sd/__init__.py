"""Checks of learning from similar and dissimilar bags (Feng et al.)."""
