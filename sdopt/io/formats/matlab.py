"""The field's three MATLAB layouts: Andrews' arrays, a PRTools data set, and a cell array."""

import math
import re
import struct
import warnings
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from sdopt.io.formats.arrays import (
    FEATURES_NAME,
    sheet_of_arrays,
    sheet_of_bags,
    sheet_of_instances,
)
from sdopt.io.formats.sheet import Sheet, require_room
from sdopt.io.formats.source import Source
from sdopt.io.formats.sparse_matrix import StoredMatrix, stored_matrix
from sdopt.io.text.column_names import name_key


def is_version_4(head: bytes) -> bool:
    """That version has no signature: it begins with a variable's type, shape and name."""
    if len(head) < 22:
        return False
    for order in "<>":
        kind, rows, columns, imaginary, length = struct.unpack_from(f"{order}5i", head)
        if 0 <= kind < 2000 and min(rows, columns) >= 0 and imaginary in (0, 1) and length > 1:
            return bool(re.fullmatch(rb"\w+\0", head[20 : 20 + length]))
    return False


def read_matlab(source: Source) -> Sheet | StoredMatrix:
    """A MAT-file of version 7 or older. A sparse matrix that stands alone stays sparse."""
    import scipy.io
    import scipy.sparse as sp

    unreadable = (scipy.io.matlab.MatReadError, OSError, TypeError, IndexError, ValueError)
    with source.binary() as stream, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # SciPy's remarks on variables that are not read
        shapes = []
        with suppress(*unreadable):  # a class instance has no shape; loadmat reports damage
            shapes = [shape for _, shape, kind in scipy.io.whosmat(stream) if kind != "sparse"]
        for rows, *others in shapes:
            require_room(source.name, rows, math.prod(others))
        stream.seek(0)
        try:
            stored = scipy.io.loadmat(stream)
        except unreadable as error:
            raise ValueError(f"{source.name} is a damaged MATLAB file ({error}).") from None
    variables = {name: value for name, value in stored.items() if not name.startswith("__")}
    for name, value in variables.items():
        if sp.issparse(value):
            if len(variables) == 1:
                return stored_matrix(source.name, "sparse MATLAB matrix", value)
            require_room(source.name, *value.shape)
            variables[name] = value.toarray()
    for value in variables.values():
        if isinstance(value, scipy.io.matlab.MatlabOpaque):
            raise ValueError(
                f"{source.name} holds a MATLAB class instance, which only MATLAB can read. "
                "There, save its arrays as features, bag_ids and labels."
            )
        if {"data", "nlab", "lablist", "ident"} <= set(value.dtype.names or ()):
            return _prtools(source.name, value[0, 0])
        if _is_cell_of_bags(value):
            return _cells(source.name, value)
    arrays = {
        name: value if FEATURES_NAME.fullmatch(name_key(name)) else _unwrapped(value)
        for name, value in variables.items()
    }
    return sheet_of_arrays(source.name, "MATLAB arrays", arrays)


def _prtools(source: str, dataset: Any) -> Sheet:
    ident, classes, codes = dataset["ident"], dataset["lablist"], dataset["nlab"].ravel()
    bags = ident[0, 0]["milbag"] if "milbag" in (ident.dtype.names or ()) else None
    if classes.dtype == object and classes.size:  # several label lists: the first is the default
        classes = classes[0, 0]
    # Code 0 means unlabelled; the others count from 1.
    labels = np.array(["", *map(str, classes.ravel())])[codes] if codes.any() else None
    return sheet_of_instances(source, "MATLAB PRTools data set", dataset["data"], bags, labels)


def _is_cell_of_bags(value: Any) -> bool:
    return bool(
        value.dtype == object
        and value.ndim == 2
        and value.shape[1] == 2
        and len(value)
        and all(np.size(label) == 1 for label in value[:, 1])
    )


def _cells(source: str, cells: Any) -> Sheet:
    """A row of (instances, label) for each bag. Most copies repeat the label as a last feature."""
    bags = list(cells[:, 0])
    labels = np.array([label.item() for label in cells[:, 1]])
    sheet = sheet_of_bags(source, "MATLAB cell array", bags, None, labels)
    last = [bag[:, -1] for bag in bags]
    binary = len(np.unique(np.concatenate(last))) <= 2
    tops = np.array([column.max() for column in last])
    decides = len(set(zip(tops.tolist(), labels.tolist(), strict=True))) == len(set(tops.tolist()))
    if not (binary and decides):
        return sheet
    return replace(
        sheet,
        roles={**sheet.roles, bags[0].shape[1] - 1: "ignored"},
        notes=("The instances' last column repeats the label, so it is no feature.",),
    )


def _unwrapped(value: Any) -> Any:
    """MATLAB's thin matrices, and its cell arrays of single values, as vectors."""
    if value.dtype == object and all(np.size(cell) == 1 for cell in value.flat):
        return np.array([np.asarray(cell).item() for cell in value.flat])
    return np.squeeze(value)
