import numpy as np
import pytest

import sdopt


def lines(row, count=40):
    return "".join(row(i) + "\n" for i in range(count))


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        (lambda i: f"{i}.5,{i % 3}.25,{'gb'[i % 2]}", ["feature", "feature", "label"]),
        (lambda i: f"{'gb'[i % 2]},{i}.5,{i % 3}.25", ["label", "feature", "feature"]),
        (lambda i: f"{i // 14 + 1},{i}.5,{i % 3}.25", ["label", "feature", "feature"]),
        (lambda i: f"{100003 + 7 * i},{i % 9},{2 + 2 * (i % 2)}", ["id", "feature", "label"]),
        (lambda i: f"{100003 + 7 * i},{'MB'[i % 2]},{i}.5", ["id", "label", "feature"]),
        (lambda i: f"{'dr'[i % 2]},{'yn'[i % 3 % 2]},{'yn'[i // 30]}", ["label", *["feature"] * 2]),
    ],
)
def test_a_hidden_id_or_class_is_set_aside_with_a_word(write, row, expected):
    with pytest.warns(UserWarning, match="has no column names: read column"):
        data = sdopt.read_table(write(lines(row)))
    assert [column.role for column in data.columns] == expected
    assert len(data.X) == 40


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "draw", [lambda rng: rng.random((30, 4)), lambda rng: rng.random((30, 4)) < 0.5]
)
def test_a_plain_matrix_keeps_every_column(write, draw):
    X = draw(np.random.default_rng(0)).astype(float).round(3)
    data = sdopt.read_table(write(lines(lambda i: ",".join(f"{x:g}" for x in X[i]), 30)))
    np.testing.assert_array_equal(data.X, X)
    assert (data.labels, data.ids[:2]) == (None, ["1", "2"])


def test_a_guess_can_be_declined(write):
    path = write(lines(lambda i: f"{i}.5,{i % 2}"))
    assert sdopt.read_table(path, label="none").X.shape == (40, 2)


def test_y_is_a_coordinate_beside_x_and_else_may_be_the_label(write):
    assert sdopt.read_table(write("x,y\n1,0\n2,1\n")).feature_names == ["x", "y"]
    assert sdopt.read_table(write("u,y\n1,0\n2,1\n")).labels.tolist() == [-1, 1]


def test_more_than_two_classes(write):
    path = write("x,species\n1,a\n2,b\n3,c\n")
    data = sdopt.read_table(path)
    assert (data.classes, data.labels) == (["a", "b", "c"], None)
    assert sdopt.read_table(path, positive="B").labels.tolist() == [-1, 1, -1]


def test_a_bag_column_groups_nothing(write):
    data = sdopt.read_table(write("bag,x\na,1\nb,2\na,3\n"))
    assert (data.X.tolist(), data.ids) == ([[1], [2], [3]], ["1", "2", "3"])


def test_numbers_as_column_names(write):
    assert sdopt.read_table(write("sample,400,410\ns1,1,2\ns2,3,4\n")).feature_names == [
        "400",
        "410",
    ]
    assert sdopt.read_table(write(",0,1,2\n0,5.5,6,7\n1,8,9,1\n")).X.shape == (2, 3)


def test_names_as_numpy_writes_them(tmp_path):
    np.savetxt(tmp_path / "points.txt", [[1, 2], [3, 4.5]], header="u v")
    data = sdopt.read_table(tmp_path / "points.txt")
    assert (data.feature_names, data.X.tolist()) == (["u", "v"], [[1, 2], [3, 4.5]])


def test_one_column_of_decimal_commas_is_not_taken_for_two(write):
    path = write("mass\n1,5\n2,25\n")
    with pytest.raises(ValueError, match="--decimal"):
        sdopt.read_table(path)
    assert sdopt.read_table(path, decimal=",").X.tolist() == [[1.5], [2.25]]
