"""A file without names is read as the model's was, wherever its own label would be guessed."""

import numpy as np
import pandas as pd
import pytest

import sdopt

pytestmark = pytest.mark.filterwarnings("ignore:.*has no column names")


@pytest.mark.parametrize("classes", [(0, 1), ("u", "v")])
@pytest.mark.parametrize("label", ["1", "4"])
@pytest.mark.parametrize("by_class", [False, True])
def test_the_label_is_at_the_end_where_the_model_had_it(write, classes, label, by_class):
    rng = np.random.default_rng(0)
    columns = rng.choice(classes, 90), *rng.normal([[5], [-3]], 1, (2, 90)), rng.integers(7, 19, 90)
    frame = pd.DataFrame(dict(enumerate(columns)))
    path = write((frame.sort_values(0) if by_class else frame).to_csv(header=False, index=False))
    training = sdopt.read_table(path, label=label)
    again = sdopt.read_table(path, like=training)
    assert np.array_equal(again.X, training.X) and again.classes == training.classes
