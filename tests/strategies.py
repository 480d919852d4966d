"""Hypothesis strategies that generate the data itself, so that a failure can be shrunk."""

import math
from typing import NamedTuple

import numpy as np
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

# Hypothesis limits the size of an example, so larger arrays repeat one value in most places.
_MOST_INDEPENDENT_ENTRIES = 250


def reals(bound):
    """Numbers in [-bound, bound]. Quarters are frequent, so that ties and kinks are hit exactly."""
    steps = int(4 * bound)
    return st.integers(-steps, steps).map(lambda k: k / 4) | st.floats(-bound, bound)


def arrays(*shape, elements=None, dtype=float):
    """Arrays of this shape. By default their entries lie in [-3, 3]."""
    elements = reals(3) if elements is None else elements
    fill = st.nothing() if math.prod(shape) <= _MOST_INDEPENDENT_ENTRIES else None
    return hnp.arrays(dtype, shape, elements=elements, fill=fill)


def powers_of_ten(low, high):
    return st.floats(low, high).map(lambda exponent: 10**exponent)


def priors():
    """θ on either side of ½, where the risk is undefined."""
    return st.floats(0.51, 0.99) | st.floats(0.01, 0.49)


@st.composite
def distributions(draw, size):
    """Probabilities, any but one of which may be 0."""
    weights = draw(arrays(size, elements=st.floats(0, 1)))
    weights[draw(st.integers(0, size - 1))] += 1
    return weights / weights.sum()


@st.composite
def answers(draw, most):
    """Whether each pair is similar. The risk needs both kinds."""
    rest = draw(st.lists(st.booleans(), max_size=most - 2))
    return np.array(draw(st.permutations([True, False, *rest])))


class PairedBags(NamedTuple):
    """The first three arguments of the factories for bags."""

    Phi: np.ndarray
    pairs: np.ndarray
    similar: np.ndarray


@st.composite
def paired_bags(draw, bags=8, features=4, pairs=12):
    """At most these sizes. A bag may be in many pairs or none, and answers may contradict."""
    n, similar = draw(st.integers(1, bags)), draw(answers(pairs))
    return PairedBags(
        draw(arrays(n, draw(st.integers(1, features)))),
        draw(arrays(len(similar), 2, elements=st.integers(0, n - 1), dtype=np.intp)),
        similar,
    )


@st.composite
def rbf_kernels(draw, n, count):
    """Kernels of several widths on the same n points in the plane, which may coincide."""
    X = draw(arrays(n, 2))
    squared_distances = np.sum((X[:, None] - X) ** 2, axis=2)
    widths = draw(arrays(count, elements=st.floats(0.6, 2)))
    return [np.exp(-squared_distances / (2 * width**2)) for width in widths]


def subsets(items):
    items = list(items)
    chosen = st.lists(st.booleans(), min_size=len(items), max_size=len(items))
    return chosen.map(lambda keep: [item for item, kept in zip(items, keep, strict=True) if kept])
