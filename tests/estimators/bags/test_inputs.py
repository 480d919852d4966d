import numpy as np
import pandas as pd
import pytest

from sdopt.estimators.bags.inputs import index_pairs

VECTORS = np.array([[0.0, 1], [2, 3], [4, 5]])
PAIRS = np.array([[0, 1], [1, 2], [2, 0], [1, 1]])


@pytest.mark.parametrize(
    "X",
    [
        VECTORS[PAIRS],
        VECTORS[PAIRS][:, :, None],
        VECTORS[PAIRS].astype(int).tolist(),
        list(VECTORS[PAIRS]),
        ((VECTORS[i], VECTORS[j]) for i, j in PAIRS),
        pd.DataFrame({"first": list(VECTORS[PAIRS[:, 0]]), "second": list(VECTORS[PAIRS[:, 1]])}),
    ],
)
def test_every_container_gives_the_same_indices(X):
    table, pairs = index_pairs(X)
    np.testing.assert_array_equal(pairs, PAIRS)
    np.testing.assert_array_equal(np.vstack(table.bags), VECTORS)


def test_bags_are_compared_by_all_their_values():
    X = [([[0.0], [1], [2]], [[0.0], [2]]), ([[-0.0], [2]], [[0.0], [1.5], [2]])]
    assert index_pairs(X)[1].tolist() == [[0, 1], [1, 2]]


def test_rows_of_a_data_frame_carry_its_names():
    frame = pd.DataFrame(VECTORS, columns=["a", "b"])
    assert index_pairs([(frame.iloc[i], frame.iloc[j]) for i, j in PAIRS])[0].names == ("a", "b")
    with pytest.raises(ValueError, match="columns of the second bag of pair 0 differ"):
        index_pairs([(frame, frame[["b", "a"]])])


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ([[1.0, np.nan]], "second bag of pair 2 has NaN at row 0, column 1"),
        (np.empty((0, 2)), "second bag of pair 2 is empty"),
        ([1.0, 2, 3], "second bag of pair 2 has 3 features, but the first bag of pair 0 has 2"),
        ([["x", "y"]], "second bag of pair 2 must be"),
    ],
)
def test_a_bad_bag_is_named_by_its_place(bad, message):
    a, b = VECTORS[:2]
    with pytest.raises(ValueError, match=message):
        index_pairs([(a, b), (b, a), (a, bad)])


@pytest.mark.parametrize("X", [PAIRS, PAIRS.tolist(), [np.ones((3, 2))], [], "pairs.csv", None])
def test_anything_but_pairs_of_bags_is_refused(X):
    with pytest.raises((ValueError, TypeError), match=r"\(bag, bag\)|the bags themselves"):
        index_pairs(X)
