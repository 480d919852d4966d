"""From a file to a data set: the one path that every reader and command takes."""

from functools import partial
from typing import Literal
from unicodedata import is_normalized, normalize

import numpy as np

from sdopt._base.arrays import Indices
from sdopt.io.columns.graph_signs import refuse_graph
from sdopt.io.columns.labels import Labels, read_labels
from sdopt.io.columns.matrix import feature_matrix
from sdopt.io.columns.roles import column_with
from sdopt.io.columns.schema import Schema
from sdopt.io.columns.selection import Selection, select, select_like
from sdopt.io.dataset import Column, Dataset, RowNumbers
from sdopt.io.diagnostics import warn_of_doubtful_bags, warn_of_doubtful_features
from sdopt.io.formats.detection import as_sheet, open_source, read_content
from sdopt.io.formats.sheet import Sheet, Words
from sdopt.io.formats.source import PathLike
from sdopt.io.options import ReadOptions
from sdopt.io.text.messages import counted, listing


def read_dataset(
    path: PathLike,
    options: ReadOptions,
    *,
    items: Literal["bags", "rows", "either"] = "either",
    like: Schema | None = None,
    keep_gaps: bool = False,
) -> Dataset:
    """Read a file as bags, as rows, or as whichever it holds.

    `like` makes the features those of an earlier file. `keep_gaps` warns of missing cells where
    they would be refused, and leaves NaN.
    """
    content = read_content(open_source(path, options), options, "table")
    if like is None and not (options.features or options.bag or options.label or options.id):
        refuse_graph(content, lenient=items == "rows")
    sheet = as_sheet(content)
    selection = select(sheet, options) if like is None else select_like(sheet, options, like)
    bag, label = column_with(selection.roles, "bag"), column_with(selection.roles, "label")
    owners = None if bag is None or items == "rows" else _names(sheet, bag)
    ids = _row_ids(sheet, selection) if owners is None else owners.values
    if items == "bags" and bag is None and ids is None and options.bag != "none":
        raise _no_bags(sheet, selection)
    order = None if owners is None or owners.is_grouped else np.argsort(owners.codes, kind="stable")
    X, features, missing = feature_matrix(sheet, selection, order, options.impute, keep_gaps)
    labels = None if label is None else read_labels(sheet, label, owners, options.positive)
    notes = [*sheet.notes]
    if ids is None and bag is None and (named := column_with(selection.roles, "id")) is not None:
        notes.append(
            f"{sheet.title(named)!r} has repeats or gaps, so the rows are numbered from 1. "
            "If it names bags, give it to --bag."
        )
    if options.impute and any(missing.values()):
        notes.append(f"Filled {counted(sum(missing.values()), 'missing cell')} with column means.")
    names = [
        sheet.names[each] if sheet.names and each is not None else None for each in (bag, label)
    ]
    data = Dataset(
        X=X,
        ids=ids or RowNumbers.up_to(len(X)),
        labels=labels.signs if labels else None,
        classes=labels.classes if labels else None,
        positive=labels.positive if labels else None,
        columns=_columns(sheet, selection, missing, labels),
        sizes=None if owners is None else np.bincount(owners.codes),
        lines=sheet.lines if order is None else sheet.lines[order],
        instance_ids=_instance_ids(sheet, selection, order),
        source=sheet.source,
        format=sheet.format,
        notes=tuple(notes),
        schema=like or Schema(features, sheet.names is not None, *names),
    )
    if like is None and not options.features:
        warn_of_doubtful_features(data)
    if owners is not None:
        warn_of_doubtful_bags(data)
    return data


def _names(sheet: Sheet, column: int) -> Words:
    """The bag of each row. Nothing but an empty cell is missing: NA is a name like any other."""
    words = sheet.words(column)
    if "" in words.values:
        row = words.rows_where(lambda name: not name)[0]
        raise ValueError(f"{sheet.place(row, column)} is empty: write the bag's id in every row.")
    text = "".join(words.values)
    if "\n" in text:
        row = words.rows_where(lambda name: "\n" in name)[0]
        raise ValueError(f"{sheet.place(row, column)} runs over several lines: check its quotes.")
    # An accent can be typed as one character or as two, which look the same.
    return words if is_normalized("NFC", text) else words.merged(partial(normalize, "NFC"))


def _row_ids(sheet: Sheet, selection: Selection) -> list[str] | None:
    """The id column, if it tells every row from every other."""
    for role in ("id", "bag"):
        if (column := column_with(selection.roles, role)) is not None:
            words = sheet.words(column)
            if len(words.values) == len(words) and "" not in words.values:
                return words.values
    return None


def _instance_ids(sheet: Sheet, selection: Selection, order: Indices | None) -> Words | None:
    if (column := column_with(selection.roles, "id")) is None:
        return None
    return sheet.words(column) if order is None else sheet.words(column).take(order)


def _no_bags(sheet: Sheet, selection: Selection) -> ValueError:
    candidates = [
        sheet.title(column)
        for column, cells in enumerate(sheet.columns)
        if isinstance(cells, Words) and selection.roles[column] != "label"
    ]
    hint = f" (perhaps {listing(candidates, 3)})" if candidates else ""
    return ValueError(
        f"{sheet.source} has no column that says which bag a row belongs to. "
        f"Name it with --bag{hint}, or give --bag none if each row is a bag."
    )


def _columns(
    sheet: Sheet, selection: Selection, missing: dict[int, int], labels: Labels | None
) -> tuple[Column, ...]:
    details = selection.reasons | {
        column: feature.kind for column, feature in selection.features if column is not None
    }
    if labels and labels.positive and (label := column_with(selection.roles, "label")) is not None:
        details[label] = f"class {labels.positive!r} is +1"
    return tuple(
        Column(sheet.title(column), role, details.get(column, ""), missing.get(column, 0))
        for column, role in sorted(selection.roles.items())
    )
