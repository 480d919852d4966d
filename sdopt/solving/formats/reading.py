"""`read_problem`: the field's standard files as CVXPY problems."""

import os
import warnings
from pathlib import Path

import cvxpy as cp

from sdopt.solving.formats.files import DamagedFileError, Stamp, problem_format, sources, text_of
from sdopt.solving.formats.mps_reader import NoProblemError, mps_problem
from sdopt.solving.formats.sdpa_reader import sdpa_problem


def read_problem(path: str | os.PathLike[str]) -> cp.Problem:
    """Read a sparse SDPA (``.dat-s``), MPS (``.mps``) or QPS (``.qps``) file.

    The suffix may be in any letter case, and be followed by ``.gz``, ``.bz2`` or ``.xz``. The
    problem has the file's own sense and constant, and one variable, ``x``. That of an SDPA file is
    to minimise cᵀx subject to Σ x_k F_k - F_0 ⪰ 0, with a constraint for each block, in order.

    Raises
    ------
    ValueError
        The file is damaged, or claims a size that no solver could hold; the message names the line.
        Or its quadratic objective is not convex.

    Examples
    --------
    >>> import sdopt, tempfile
    >>> x = cp.Variable(2)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = Path(folder, "box.mps")
    ...     sdopt.export(cp.Problem(cp.Maximize(cp.sum(x) + 1), [x <= 2]), path)
    ...     problem = read_problem(path)
    >>> round(sdopt.solve(problem).value, 4)
    5.0
    """
    file, notes = Path(path).expanduser(), list[str]()
    if file.is_dir():
        raise IsADirectoryError(f"{path} is a folder: read its files one at a time.")
    if (kind := problem_format(file)) is None:
        raise ValueError(
            f"The format of {path} is unknown: its name must end in .dat-s, .mps or .qps, perhaps "
            "followed by .gz, .bz2 or .xz."
        )
    if not file.exists():
        raise FileNotFoundError(f"{path} does not exist: check its name and folder.")
    stamp = Stamp.of(file)
    try:
        if kind == "sdpa":
            problem = sdpa_problem(text_of(file))
        else:
            problem, notes = mps_problem(text_of(file))
    except DamagedFileError as error:
        raise ValueError(f"{path}, line {error.line}: {error.fault}") from None
    except NoProblemError as error:
        raise ValueError(f"{path}: {error}") from None
    for note in notes:
        warnings.warn(f"{path}: {note}", stacklevel=2)
    sources[problem] = stamp
    return problem
