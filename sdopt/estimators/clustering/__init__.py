"""Clusterers that solve a relaxation, round it, and split again."""
