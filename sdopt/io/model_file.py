"""Saving and loading fitted estimators."""

from typing import Any

from sdopt.io.dataset import Dataset, Schema
from sdopt.io.features import Feature
from sdopt.io.model_archive import read_archive, refusing_damage
from sdopt.io.source import PathLike


def schema_of(like: Dataset | PathLike | None) -> Schema | None:
    """How the features of earlier data, or of a model file's training data, were made."""
    if like is None or isinstance(like, Dataset):
        return like.schema if like else None
    stored = read_archive(like).get("columns")
    if stored is None:
        raise ValueError(f"{like} does not record its columns: save the model with data=.")
    with refusing_damage(str(like)):
        return _schema(stored)


def _schema(stored: dict[str, Any]) -> Schema:
    features = tuple(
        Feature(str(each["name"]), tuple(each["categories"]), tuple(map(float, each["means"])))
        for each in stored["features"]
    )
    return Schema(features, stored["named"], stored["bag"], stored["label"])
