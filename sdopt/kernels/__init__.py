"""Kernel matrices, neighbour graphs and Laplacians for the clustering programmes.

Use `rbf` for up to a few thousand points: every programme accepts it. Use `neighbor_graph` where
clusters differ in density or there are many points: it is sparse, and suits the Laplacian operators
of `gmmc` and `kernel_learning`, but is not positive semidefinite as `mmc` and the inverse need.
"""

from sdopt.kernels.graphs import neighbor_graph
from sdopt.kernels.laplacians import laplacian
from sdopt.kernels.matrices import linear, median_distance, rbf

__all__ = ["laplacian", "linear", "median_distance", "neighbor_graph", "rbf"]
