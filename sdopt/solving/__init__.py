"""The driver that solves and certifies, its back ends, and export to files."""
