"""Structure records, their certificates and the fast algorithms. NumPy and SciPy only."""
