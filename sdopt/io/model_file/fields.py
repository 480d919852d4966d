"""Which fields of which objects a model file holds. This table is the format.

Files of version 1 must open in every later release. So when a fitted attribute changes, keep its
stored name and meaning here, and translate it in `restore`.
"""

import importlib
import inspect
import warnings
from dataclasses import dataclass, is_dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Kind:
    """A class that can be stored: its module, and the attributes it always or sometimes has."""

    module: str
    required: tuple[str, ...]
    optional: tuple[str, ...] = ()


_CLASSIFIER = (
    *("n_features_in_", "classes_", "n_bags_", "intercept_"),
    *("prior_", "lam_", "lams_", "cv_losses_", "agreement_"),
)
_LINEAR_OR_KERNEL = ("feature_names_in_", "coef_", "weights_")
_CLUSTERER = ("n_features_in_", "model_", "labels_", "scores_", "objective_", "bound_", "gap_")
_NAMES = ("feature_names_in_",)
_CLUSTERER_NAMES = (*_NAMES, "classes_", "origin_", "groups_")

KINDS = {
    "SDBagClassifier": Kind(
        "sdopt.estimators.bags.classifier", (*_CLASSIFIER, "basis_"), _LINEAR_OR_KERNEL
    ),
    "PairLikelihoodClassifier": Kind(
        "sdopt.estimators.bags.pair_likelihood",
        (*_CLASSIFIER, "basis_", "noise_", "scale_"),
        _LINEAR_OR_KERNEL,
    ),
    "InstanceBaseline": Kind(
        "sdopt.estimators.bags.instance_baseline", (*_CLASSIFIER, "coef_"), _NAMES
    ),
    "MaxMarginClustering": Kind(
        "sdopt.estimators.clustering.clusterers", _CLUSTERER, _CLUSTERER_NAMES
    ),
    "GeneralizedMMC": Kind("sdopt.estimators.clustering.clusterers", _CLUSTERER, _CLUSTERER_NAMES),
    "KernelLearningClustering": Kind(
        "sdopt.estimators.clustering.clusterers", (*_CLUSTERER, "beta_"), _CLUSTERER_NAMES
    ),
    "ClusterModel": Kind(
        "sdopt.estimators.clustering.model",
        (
            *("kernel", "points", "sizes", "scales", "bags", "factors"),
            *("mixtures", "coefficients", "intercepts", "paths", "keys", "scores"),
        ),
    ),
    "MinimaxBasis": Kind(
        "sdopt.bags.basis",
        (
            *("n_statistics_", "shift_", "scale_", "centers_"),
            *("projection_", "eigenvalues_", "width_", "exact_"),
        ),
    ),
}
# Code and generators cannot be stored. They only affect fitting, so they return to their defaults.
_FOR_FITTING = ("extend", "solver", "random_state")


def record(model: Any) -> dict[str, Any]:
    """A fitted object as plain values and arrays."""
    name = type(model).__name__
    if name not in KINDS or type(model) is not _class_of(name):
        raise TypeError(
            f"A model file holds one of sdopt's own estimators, not a {name}. "
            "From a search or a pipeline, pass the fitted estimator inside."
        )
    kind = KINDS[name]
    if not all(hasattr(model, field) for field in kind.required):
        raise ValueError(f"This {name} is not fitted: call fit before saving it.")
    names = [field for field in (*kind.required, *kind.optional) if hasattr(model, field)]
    return {
        "kind": name,
        "parameters": {} if is_dataclass(model) else _parameters(model),
        "fields": {field: _recorded(getattr(model, field)) for field in names},
    }


def restore(stored: dict[str, Any]) -> Any:
    """The object of a record. Only the classes and fields of the table above can result."""
    if stored["kind"] not in KINDS:
        raise ValueError(f"there is no kind of model named {stored['kind']!r}")
    kind, cls = KINDS[stored["kind"]], _class_of(stored["kind"])
    names = [*kind.required, *(name for name in kind.optional if name in stored["fields"])]
    fields = {name: _restored(stored["fields"][name]) for name in names}
    if isinstance(cls, type) and is_dataclass(cls):
        return cls(**fields)
    accepted = inspect.signature(cls).parameters
    model = cls(**{key: value for key, value in stored["parameters"].items() if key in accepted})
    vars(model).update(fields)
    return model


def _recorded(value: Any) -> Any:
    return value if _is_plain(value) else record(value)


def _restored(value: Any) -> Any:
    return restore(value) if isinstance(value, dict) else value


def _class_of(name: str) -> Any:
    return getattr(importlib.import_module(KINDS[name].module), name)


def _parameters(model: Any) -> dict[str, Any]:
    parameters = {}
    for name, value in model.get_params(deep=False).items():
        if _is_plain(value):
            parameters[name] = value
        elif name not in _FOR_FITTING:
            raise ValueError(
                f"A model file holds no code, so it cannot hold {name}={value!r}: "
                "leave that out, or keep the estimator with pickle."
            )
        elif name == "extend":
            warnings.warn(
                "extend is not saved. The loaded model predicts the same, but fitting it again "
                "would solve the plain programme.",
                stacklevel=4,
            )
    return parameters


def _is_plain(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return all(map(_is_plain, value))
    return value is None or isinstance(value, str | int | float | np.generic | np.ndarray)
