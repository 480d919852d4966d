"""A solver of one's own: gradient descent on the squared loss, certified like any other."""

import numpy as np

import sdopt


class GradientDescent:
    """Its steps have a fixed length, which suits only features of size about 1."""

    name = "gradient descent"

    def solve(self, problem, settings):
        if getattr(problem, "name", None) != "sd_squared":
            raise sdopt.SolverUnavailable("Gradient descent takes only sd_squared.")
        w = problem.w
        w.value = np.zeros(w.size)
        for _ in range(settings.max_iter or 50):
            w.value = w.value - problem.objective.expr.grad[w].toarray().ravel()
        return sdopt.Answer({"w": w.value}, method="fixed step")


if __name__ == "__main__":
    random = np.random.default_rng(0)
    labels = np.where(random.random(100) < 0.75, 1, -1)
    Phi = random.standard_normal((100, 3)) + 0.5 * labels[:, None]
    pairs, similar = sdopt.bags.sample_pairs(labels, 200, random_state=0)

    result = sdopt.solve(sdopt.sd_squared(Phi, pairs, similar, lam=0.1), GradientDescent())
    print(result)
