"""`sdopt predict`: labels for bags, from a model file."""

import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sdopt.cli.inputs import AS_FOUND, InputFile, Output, Reading, load_data
from sdopt.cli.messages import say, working
from sdopt.cli.tables import require_output, rounded, write_table

if TYPE_CHECKING:
    from sdopt.io.columns.schema import Schema
    from sdopt.io.dataset import Dataset
    from sdopt.io.model_file import Saved


def run(
    model: Path,
    bags: InputFile,
    /,
    *,
    explain: bool = False,
    out: Output = None,
    json: bool = False,
    reading: Reading = AS_FOUND,
) -> None:
    """Label bags with a fitted model.

    The columns are bag, label, score (positive for class +1) and, where the model has one, the
    probability of class +1. If the file has labels, the accuracy is reported too.

    Example: `sdopt predict model.sdopt new_molecules.csv --out predictions.xlsx`

    Parameters
    ----------
    model
        A file written by `sdopt fit` or `sdopt.save`.
    bags
        The bags to label. Their features are matched to the model's by name.
    explain
        Add the three features, with their instances, that count most for each label. The model
        must be linear.
    out
        Write to this CSV or xlsx file instead of standard output.
    json
        Print JSON, with the accuracy.
    """
    from sdopt.cli.explanation import explain as explained
    from sdopt.io.model_file import load_saved, typical_statistics

    require_output(out, model, bags)
    saved = load_saved(model)
    estimator = saved.estimator
    if not hasattr(estimator, "predict"):
        raise ValueError(f"{model} holds a {type(estimator).__name__}, which gives no labels.")
    if explain and not hasattr(estimator, "coef_"):
        raise ValueError(f"--explain needs a linear model: fit {model} with --kernel linear.")
    clusters = hasattr(estimator, "labels_")
    trained_on_rows = saved.schema and saved.schema.named and saved.schema.bag is None
    items = "either" if clusters or trained_on_rows else "bags"
    data = load_data(bags, reading, items=items, like=saved.schema or _bare_schema(estimator))
    if saved.schema and saved.schema.bag and data.sizes is None and reading.bag is None:
        warnings.warn(
            f"{bags} has no column {saved.schema.bag!r}, so each row is labelled as a bag of its "
            "own. If another column names the bags, give it to --bag.",
            stacklevel=2,
        )
    table, facts = _cluster(estimator, data) if clusters else _classify(saved, data)
    if explain:
        typical = typical_statistics(data) if saved.typical is None else saved.typical
        table |= explained(estimator, data, typical, estimator.predict(data.bags))
    write_table(table, out, as_json=json, name="predictions", facts=facts)


def _classify(saved: "Saved", data: "Dataset") -> tuple[dict[str, Any], dict[str, Any]]:
    from sdopt.cli.scoring import class_accuracy
    from sdopt.estimators.bags.base import classes_of

    estimator = saved.estimator
    with working("Predicting"):
        scores = estimator.decision_function(data.bags)
        labels = classes_of(scores, estimator)
        negative, positive = map(_as_label, saved.classes or ("-1", "1"))
        table = {
            "bag": data.ids,
            "label": [positive if label > 0 else negative for label in labels],
            "score": rounded(scores),
        }
        if hasattr(estimator, "predict_proba"):
            table["probability"] = rounded(estimator.predict_proba(data.bags)[:, 1])
    name = f" ({saved.classes[1]!r})" if saved.classes else ""
    say(f"Class +1{name}: {sum(labels > 0):,} of {len(labels):,} bags.")
    return table, class_accuracy(data, labels, saved.classes)


def _cluster(estimator: Any, data: "Dataset") -> tuple[dict[str, Any], dict[str, Any]]:
    from sdopt.cli.scoring import cluster_accuracy, cluster_scores
    from sdopt.estimators.clustering.model import clusters_of

    X = data.X if data.sizes is None else data.bags
    with working("Predicting"):
        scores = estimator.decision_function(X)
    labels = clusters_of(scores)
    table = {"bag": data.ids, "label": labels.tolist(), "score": cluster_scores(scores)}
    return table, cluster_accuracy(data, labels)


def _bare_schema(estimator: Any) -> "Schema":
    """For a model saved without its data: numbers, named if it was fitted on data frames."""
    from sdopt.io.columns.schema import Feature, Schema

    named = hasattr(estimator, "feature_names_in_")
    numbered = [f"f{number + 1}" for number in range(estimator.n_features_in_)]
    return Schema(tuple(map(Feature, estimator.feature_names_in_ if named else numbered)), named)


def _as_label(name: str) -> int | str:
    """A class called 1 or -1 is written as a number."""
    return int(name) if name in ("-1", "0", "1", "+1") else name
