"""MMC on all 360 of scikit-learn's digits 0 and 1, with ten of their labels known."""

import numpy as np
from sklearn.datasets import load_digits
from sklearn.metrics import adjusted_rand_score

import sdopt

digits = load_digits(n_class=2)
y, known = 2 * digits.target - 1, np.arange(0, 360, 37)
f = sdopt.mmc(sdopt.kernels.rbf(digits.data), C=1)


def build():
    return sdopt.compose(f, constraints=[f.M[0, known[1:]] == y[0] * y[known[1:]]])


if __name__ == "__main__":
    result = sdopt.solve(build())
    print(result)
    print(f"adjusted Rand index: {adjusted_rand_score(y, f.labels(result)):.3f}")
