"""The record of each convex loss, with its fast algorithm."""
