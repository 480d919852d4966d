"""A CVXPY model as arrays: compiling, dualising, facial reduction, residuals."""
