"""Solvers on NumPy and SciPy arrays. They know neither CVXPY nor any model."""
