"""Refuses row numbers that scikit-learn passes, unchanged, to a fit on some of the rows."""

import numpy as np

from sdopt.estimators.callers import callers_in


def require_whole_data(**numbered: object) -> None:
    """Raise if one of these arguments came through a cross-validation that left rows out.

    scikit-learn does not tell an estimator which rows it was given, and the numbers may well be
    in range, so only the callers' frames show it. Arguments that were made inside the fold, as by
    a wrapping estimator, are not among the fold's own parameters, and pass.
    """
    given = {id(value): name for name, value in numbered.items() if value is not None}
    for local in callers_in("sklearn.model_selection") if given else ():
        if "train" not in local or _is_every_row(local["train"], local.get("test", ())):
            continue
        passed = [
            value for each in local.values() if isinstance(each, dict) for value in each.values()
        ]
        if name := next((given[id(value)] for value in passed if id(value) in given), None):
            raise ValueError(
                f"{name}= numbers the rows of the whole X, but this fold of a cross-validation "
                "holds only some of them. Loop over the folds yourself and number the rows within "
                "each, or search on all rows with cv=[(rows, rows)] for rows = np.arange(len(X))."
            )


def _is_every_row(train: np.ndarray, test: np.ndarray) -> bool:
    return np.array_equal(train, np.arange(len(train))) and bool(np.isin(test, train).all())
