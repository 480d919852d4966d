"""The programmes as CVXPY problems with named parts, one file to a programme."""
