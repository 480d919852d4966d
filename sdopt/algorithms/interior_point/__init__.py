"""A primal-dual interior-point method for matrix inequalities with low-rank coefficients."""
