import numpy as np
import pytest

from sdopt._base.panels import mirror_upper, times_transpose


@pytest.mark.parametrize("precision", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("k", "m", "n"), [(3, 5, 7), (10, 603, 401), (1, 1300, 900), (400, 9, 700)]
)
def test_a_product_by_panels_is_the_product(precision, k, m, n):
    random = np.random.default_rng(0)
    W, A = random.random((n, k)).T, random.random((m, n)).astype(precision)
    product = times_transpose(W, A)
    assert product.dtype == precision
    np.testing.assert_allclose(product, W @ A.T, rtol=100 * np.finfo(precision).eps)


@pytest.mark.parametrize("n", [1, 5, 601])
def test_mirroring_keeps_the_upper_triangle(n):
    A = np.random.default_rng(0).random((n, n))
    np.testing.assert_array_equal(mirror_upper(A.copy()), np.triu(A) + np.triu(A, 1).T)
