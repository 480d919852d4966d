"""Chooses the feature columns: afresh, or to match those of an earlier file."""

import re
import warnings
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace

from sdopt.io.columns.features import describe, why_unusable
from sdopt.io.columns.ids import warn_of_possible_ids
from sdopt.io.columns.label_end import with_label_like
from sdopt.io.columns.roles import assign_roles, column_with, listed_columns
from sdopt.io.columns.schema import Feature, Schema
from sdopt.io.formats.sheet import Sheet, Words
from sdopt.io.options import ReadOptions
from sdopt.io.text.column_names import Role
from sdopt.io.text.messages import counted, listing
from sdopt.io.text.spelling import fold


@dataclass(frozen=True)
class Selection:
    """Every column's role, why some are left out, and the features with their columns.

    A feature that a sparse file never mentions has no column.
    """

    roles: dict[int, Role]
    reasons: dict[int, str]
    features: list[tuple[int | None, Feature]]


def select(sheet: Sheet, options: ReadOptions) -> Selection:
    """Every column without another role is a feature, unless it is empty or free text."""
    roles = assign_roles(sheet, options)
    if sheet.names is None and sheet.guessable:
        _warn_of_guesses(sheet, roles, options)
    reasons = {}
    for column in range(len(sheet.columns)):
        if column in roles:
            continue
        roles[column] = "feature"
        if reason := why_unusable(sheet, column):
            reasons[column] = reason
            names_rows = _names_rows(sheet, column, reason) and "id" not in roles.values()
            roles[column] = "id" if names_rows else "ignored"
            if not names_rows:
                could_group = reason.startswith("text") and "bag" not in roles.values()
                warnings.warn(
                    f"{sheet.source}: {sheet.title(column)!r} holds {reason}, and is left out."
                    + (" If it names the bags, give it to --bag." if could_group else ""),
                    stacklevel=2,
                )
    columns = sorted(column for column, role in roles.items() if role == "feature")
    if not columns:
        raise ValueError(
            f"{sheet.source} has no column of features, only "
            f"{listing([sheet.title(column) for column in sorted(roles)])}. "
            "Check the file's separators, or name the columns with --features."
        )
    categorical = {*sheet.nominal, *listed_columns(sheet, options.categorical, "--categorical")}
    names = [
        f"f{number}" if sheet.names is None else sheet.title(column)
        for number, column in enumerate(columns, sheet.first_feature)
    ]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(
            f"{sheet.source} has several columns named {listing(repeated)}: "
            "rename them, or give --ignore the positions of all but one."
        )
    features = [
        describe(sheet, column, name, categorical=column in categorical)
        for column, name in zip(columns, names, strict=True)
    ]
    if sheet.guessable and not options.features and options.id != "none":
        measured = [column for column in columns if column not in categorical]
        warn_of_possible_ids(sheet, measured, column_with(roles, "bag"))
    return Selection(roles, reasons, list(zip(columns, features, strict=True)))


def select_like(sheet: Sheet, options: ReadOptions, like: Schema) -> Selection:
    """The features of `like`: by name where both files have names, and else in order."""
    if sheet.names is None or not like.named:
        return _select_in_order(sheet, options, like)
    exact, loose = _positions(sheet.names), _positions(map(_loosely, sheet.names))
    taken = {_loosely(each.name) for each in like.features if each.name in exact}
    loose = {key: columns for key, columns in loose.items() if key not in taken}
    found = [exact.get(each.name) or loose.get(_loosely(each.name), []) for each in like.features]
    wanted = list(zip(like.features, found, strict=True))
    if absent := [feature.name for feature, columns in wanted if not columns]:
        raise ValueError(
            f"{sheet.source} lacks {counted(len(absent), 'column')} that the model needs: "
            f"{listing(absent)}. Features are matched by name."
        )
    if repeated := [feature.name for feature, columns in wanted if len(columns) > 1]:
        raise ValueError(f"{sheet.source} has several columns named {listing(repeated)}: keep one.")
    remembered = {
        role: name
        for role, name in (("bag", like.bag), ("label", like.label))
        if getattr(options, role) is None and name and sheet.matches(name)
    }
    positions = [columns[0] + 1 for columns in found]
    roles = assign_roles(sheet, replace(options, features=positions, **remembered))  # type: ignore[arg-type]
    reasons = {column: "not in the model" for column, role in roles.items() if role == "ignored"}
    return Selection(roles, reasons, [(columns[0], feature) for feature, columns in wanted])


def _select_in_order(sheet: Sheet, options: ReadOptions, like: Schema) -> Selection:
    own = select(sheet, with_label_like(sheet, options, like))
    columns = [column for column, _ in own.features]
    if sheet.sparse:
        if like.features[0].name == "f0":  # this file may count from 0 too, and never use that
            columns = [None] * sheet.first_feature + columns
        columns += [None] * (len(like.features) - len(columns))
    if len(columns) != len(like.features):
        raise ValueError(
            f"{sheet.source} has {counted(len(columns), 'column')} of features, and the model "
            f"{len(like.features):,}. Without names on both sides they are matched in order: "
            "set the others aside with --bag, --label and --ignore."
        )
    if like.named or sheet.names:
        lacking = "the file's columns" if like.named else "the model's features"
        warnings.warn(
            f"{sheet.source}: features are matched in order, since {lacking} have no names.",
            stacklevel=2,
        )
    return replace(own, features=list(zip(columns, like.features, strict=True)))


def _loosely(name: str) -> str:
    """h_bond, H bond and H-Bond are one name; ion+ and ion- are two."""
    return re.sub(r"[ _]|\b-\b", "", fold(name))


def _positions(names: Iterable[str]) -> dict[str, list[int]]:
    positions: dict[str, list[int]] = {}
    for column, name in enumerate(names):
        positions.setdefault(name, []).append(column)
    return positions


def _names_rows(sheet: Sheet, column: int, reason: str) -> bool:
    cells = sheet.columns[column]
    if column in sheet.unusable:
        return False
    return reason == "row numbers" or (isinstance(cells, Words) and len(cells.values) == len(cells))


def _warn_of_guesses(sheet: Sheet, roles: dict[int, Role], options: ReadOptions) -> None:
    guessed = [
        f"{sheet.title(column)} as the {role}"
        for column, role in sorted(roles.items())
        if role in ("bag", "label", "id") and getattr(options, role) is None
    ]
    # A label that is constant within each bag confirms the field's layouts.
    if guessed and not {"bag", "label"} <= set(roles.values()):
        warnings.warn(
            f"{sheet.source} has no column names: read {' and '.join(guessed)}. "
            "If that is wrong, give --bag, --label or --id a position, or 'none'.",
            stacklevel=2,
        )
