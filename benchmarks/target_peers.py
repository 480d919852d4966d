"""Two peers of targets.py, as back ends: the paper's own route, and spectral clustering."""

import time

import numpy as np
import scipy.sparse as sp
from sklearn.cluster import SpectralClustering

import sdopt
from sdopt.solving.result import Gram


class Equation10:
    """Eq. 10 of Feng et al., corrected, in CVXOPT's QP solver. It takes the literal form."""

    name = "Eq. 10 in CVXOPT"

    def solve(self, problem, settings):
        try:
            import cvxopt
        except ImportError:
            raise sdopt.SolverUnavailable("CVXOPT is not installed.") from None

        started = time.perf_counter()
        terms, theta = problem._terms, problem.prior
        # The rows of X_S and of -X_D, each with its weight θ_S/(2N_S) or θ_D/(2N_D).
        X, c = terms.z[:, None] * terms.Phi.value, terms.c
        n, r = X.shape
        P = np.diag(np.append(np.full(r, terms.lam), np.zeros(n)))
        q = np.append(-(1 - theta) / (2 * theta - 1) * c @ X, c)
        G = -np.block([[0 * X, np.eye(n)], [X / 2, np.eye(n)], [X, np.eye(n)]])
        h = np.repeat([0.0, -0.5, 0.0], n)
        matrices = list(map(cvxopt.matrix, (P, q, G, h)))
        compile_time = time.perf_counter() - started

        options = dict.fromkeys(("abstol", "reltol"), settings.tol / 10)
        found = cvxopt.solvers.qp(*matrices, options=options | {"show_progress": False})
        return sdopt.Answer(
            {"w": np.ravel(found["x"])[:r]},
            "optimal" if found["status"] == "optimal" else "inaccurate",
            "interior point",
            found["iterations"],
            compile_time,
        )


class Arpack:
    """scikit-learn's `SpectralClustering` on the same graph: a yardstick, not a solver of GMMC."""

    name = "arpack"

    def solve(self, problem, settings):
        started = time.perf_counter()
        L = problem.structure.operators[0].matrix
        graph = sp.csr_matrix(sp.diags_array(L.diagonal()) - L)
        graph.indices, graph.indptr = graph.indices.astype(np.int32), graph.indptr.astype(np.int32)
        compile_time = time.perf_counter() - started
        model = SpectralClustering(
            2, affinity="precomputed", eigen_solver=self.name, random_state=0
        )
        labels = 2.0 * model.fit_predict(graph)[:, None] - 1
        values = {"gamma": np.zeros(len(labels)), "lmi": Gram(labels)}
        return sdopt.Answer(values, "inaccurate", "spectral", compile_time=compile_time)


class Lobpcg(Arpack):
    """The same with the eigensolver that suits many dimensions."""

    name = "lobpcg"
