"""Which column is the bag, the label, an id or a feature: as told, as declared, or by name."""

from collections.abc import Sequence

import numpy as np

from sdopt.io.columns.headerless import guess_roles, is_constant_within
from sdopt.io.columns.ids import holds_ids
from sdopt.io.formats.sheet import Sheet, Words
from sdopt.io.options import ReadOptions
from sdopt.io.text.column_names import (
    BAG_NAME,
    LABEL_NAME,
    REMARK_NAME,
    UNIT_NAME,
    Role,
    name_key,
    names_an_id,
)
from sdopt.io.text.messages import listing

_SINGLE_ROLES: tuple[Role, ...] = ("bag", "label", "id")


def assign_roles(sheet: Sheet, options: ReadOptions) -> dict[int, Role]:
    """The columns whose role is settled. The rest are features if their content allows."""
    roles: dict[int, Role] = {}
    declined = set()

    def tell(column: int, role: Role) -> None:
        if roles.setdefault(column, role) != role:
            raise ValueError(
                f"The options give {sheet.title(column)!r} two roles, "
                f"{roles[column]} and {role}: choose one."
            )

    for role in _SINGLE_ROLES:
        name = getattr(options, role)
        if name == "none" and not sheet.matches(name):
            declined.add(role)
        elif name is not None:
            tell(sheet.find(name, f"--{role}"), role)
    for column in listed_columns(sheet, options.ignore, "--ignore"):
        tell(column, "ignored")
    for column in listed_columns(sheet, options.categorical, "--categorical"):
        tell(column, "feature")
    for column in listed_columns(sheet, options.features, "--features"):
        tell(column, "feature")

    taken = declined | set(roles.values())
    for column, role in _inferred(sheet, roles, guess_ids="id" not in declined).items():
        if column in roles:
            continue
        if role in taken and role in _SINGLE_ROLES:
            # A guess that was overruled is a feature after all; a name such as "class" never is.
            if sheet.names or not sheet.guessable:
                roles[column] = "ignored"
            continue
        roles[column] = role
        taken.add(role)
    if options.features:
        return {column: roles.get(column, "ignored") for column in range(len(sheet.columns))}
    return roles


def listed_columns(sheet: Sheet, names: str | Sequence[str], option: str) -> list[int]:
    """The columns of an option that takes several, each item a name or names between commas."""
    found = []
    for item in [names] if isinstance(names, str | int) else names:
        several = isinstance(item, str) and not sheet.matches(item)
        found += [sheet.find(name, option) for name in (item.split(",") if several else [item])]
    return found


def column_with(roles: dict[int, Role], role: Role) -> int | None:
    """The column that has `role`, if any."""
    return next((column for column, own in roles.items() if own == role), None)


def _inferred(sheet: Sheet, told: dict[int, Role], *, guess_ids: bool) -> dict[int, Role]:
    """Every column that seems to have a role, the likeliest for each role first."""
    if not sheet.guessable:
        return dict(sheet.roles)
    if sheet.names is None:
        return guess_roles(sheet, bag=column_with(told, "bag"), label=column_with(told, "label"))
    names = {column: name for column, name in enumerate(sheet.names) if column not in told}
    keys = {column: name_key(name) for column, name in names.items()}
    roles = dict(sheet.roles)

    def add(columns: list[int], role: Role) -> None:
        for column in columns:
            roles.setdefault(column, role)

    bags = [column for column, key in keys.items() if BAG_NAME.fullmatch(key)]
    if len(bags) > 1 and "bag" not in told.values():
        _require_same_groups(sheet, bags)
    add(bags, "bag")
    add([column for column, key in keys.items() if LABEL_NAME.fullmatch(key)], "label")
    if not {"x", "z"} & set(keys.values()):  # beside those, y is a coordinate
        outputs = [column for column, key in keys.items() if key in ("y", "output")]
        add([column for column in outputs if len(sheet.words(column).values) == 2], "label")
    for column, key in keys.items():
        if UNIT_NAME.fullmatch(key):
            add([column], "bag" if _repeats(sheet.words(column)) else "id")
    if 0 in sheet.nominal and (label := column_with(roles, "label")) is not None:
        first = sheet.words(0)  # flat ARFF has the bag first, under any name
        if len(first.values) > 10 and is_constant_within(sheet.words(label), first):
            add([0], "bag" if _repeats(first) else "id")
    add([column for column, name in names.items() if names_an_id(name)], "id")
    add([column for column in names if guess_ids and holds_ids(sheet, column)], "id")
    add([column for column, name in names.items() if column == 0 and not name], "id")
    add([column for column, key in keys.items() if REMARK_NAME.fullmatch(key)], "ignored")
    return roles


def _repeats(column: Words) -> bool:
    return len(column.values) < len(column)


def _require_same_groups(sheet: Sheet, columns: list[int]) -> None:
    first, *others = (sheet.words(column).codes for column in columns)
    if not all(np.array_equal(first, other) for other in others):
        raise ValueError(
            f"{sheet.source} has several columns that could name the bags, "
            f"{listing([sheet.title(column) for column in columns])}: choose one with --bag."
        )
