"""`sdopt pairs`: random pairs, to be answered or answered from labels."""

import math
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter, validators

from sdopt.cli.inputs import AS_FOUND, InputFile, Output, Reading, Seed, load_data
from sdopt.cli.messages import say
from sdopt.cli.tables import require_output, write_table
from sdopt.io.text.messages import counted

if TYPE_CHECKING:
    from sdopt._base.arrays import Indices

_BYTES_PER_PAIR = 600


def run(
    bags: InputFile,
    /,
    *,
    number: Annotated[int, Parameter(alias="-n", validator=validators.Number(gt=0))] = 100,
    blank: bool = False,
    seed: Seed = 0,
    out: Output = None,
    json: bool = False,
    reading: Reading = AS_FOUND,
) -> None:
    """Draw random pairs of bags: a blank sheet to fill in or, from labelled bags, an answered one.

    Every pair of two different bags is equally likely, and none is drawn twice.

    Example: `sdopt pairs molecules.csv -n 200 --out questions.xlsx`

    Parameters
    ----------
    bags
        The bags; or a plain table, whose rows are then paired.
    number
        How many pairs to draw.
    blank
        Leave the answers blank even if the bags have labels.
    seed
        The same seed draws the same pairs.
    out
        Write to this CSV or xlsx file instead of standard output. A file in which answers have
        been filled in is not replaced.
    json
        Print JSON.
    """
    require_output(out, bags)
    data = load_data(bags, reading, keep_gaps=True)
    if data.sizes is None:
        say("No column groups the rows into bags (--bag names one), so single rows are paired.")
    classes = None if blank else data.classes
    if classes and data.labels is not None:  # --positive may have merged several classes
        classes = [str(label or "") for label in data.labels.tolist()]
    if out and out.is_file():
        _require_no_answers(out, dict(zip(data.ids, classes, strict=True)) if classes else {})
    pairs = _draw(len(data.ids), number, seed).tolist()
    answers = [_answer(classes[a], classes[b]) if classes else None for a, b in pairs]
    table = {
        "bag_a": [data.ids[a] for a, _ in pairs],
        "bag_b": [data.ids[b] for _, b in pairs],
        "similar": answers,
    }
    write_table(table, out, as_json=json, name="pairs")
    how = "write yes or no under 'similar'"
    if classes:
        how = "answered from the labels (--blank leaves them to you)"
    say(f"Drew {counted(len(pairs), 'pair')}: {how}.")


def _require_no_answers(out: Path, classes: dict[str, str]) -> None:
    """An answered sheet is hours of work, unless the labels give the same answers again."""
    from sdopt.io.formats.detection import read_sheet

    remedy = "write to another file, or delete this one."
    try:
        sheet = read_sheet(out, AS_FOUND, "pairs")
    except ValueError:
        if out.suffix.lower() == ".json" or out.stat().st_size == 0:
            return
        raise ValueError(f"{out} may hold answers, which would be lost: {remedy}") from None
    columns = [sheet.words(column) for column in range(len(sheet.columns))]
    for row in range(1, len(sheet.lines) if len(columns) > 2 else 0):
        first, second, *rest = (column[row] for column in columns)
        sides = (classes.get(name.removeprefix("'"), "") for name in (first, second))
        if any(rest) and rest != [_answer(*sides)]:
            raise ValueError(f"{sheet.place(row)} is filled in, and would be lost: {remedy}")


def _draw(count: int, number: int, seed: int) -> "Indices":
    """Distinct pairs i < j, each drawn by its rank j(j - 1)/2 + i, in a random order of sides."""
    import numpy as np

    from sdopt._base.memory import require_memory

    possible = math.comb(count, 2)
    if possible == 0:
        raise ValueError("There is only one bag, so there are no pairs: check --bag.")
    if number > possible:
        warnings.warn(f"{count} bags make only {counted(possible, 'pair')}.", stacklevel=2)
        number = possible
    require_memory(_BYTES_PER_PAIR * number, f"Drawing {number:,} pairs", "Ask for fewer.")
    rng = np.random.default_rng(seed)
    ranks = rng.choice(possible, number, replace=False)
    second = np.array([(1 + math.isqrt(1 + 8 * rank)) // 2 for rank in ranks.tolist()])
    first = ranks - second * (second - 1) // 2
    return rng.permuted(np.column_stack([first, second]), axis=1)


def _answer(first: str, second: str) -> str | None:
    if not (first and second):
        return None
    return "yes" if first == second else "no"
