"""`export`: a model as a file that other solvers read."""

import os
from pathlib import Path

import cvxpy as cp

from sdopt._base.atomic import replacing, require_writable
from sdopt.solving.driver import require_solvable
from sdopt.solving.formats.mps import mps_lines
from sdopt.solving.formats.sdpa_model import sdpa_form


def export(problem: cp.Problem, path: str | os.PathLike[str]) -> None:
    """Write a formulation or a composed model for another solver, in the format of the suffix.

    ``.mps`` holds linear and quadratic programmes, with their sense, constant and integer
    variables. ``.dat-s``, the sparse SDPA format, holds any model with linear, second-order and
    semidefinite cones, with each equality as two inequalities. It can only minimise, so the optimum
    of a model that maximises appears with the opposite sign, as the file's first line says; the
    constant is the cost of a last variable.

    Parameters are written at their current values. An existing file is replaced whole, or not at
    all.

    Raises
    ------
    ValueError
        The suffix is neither of these, or the format cannot hold the model.

    Examples
    --------
    >>> import sdopt, tempfile
    >>> f = sdopt.gmmc([[1.0, 0.5], [0.5, 1.0]], operator="laplacian")
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     export(f, path := Path(folder, "gmmc.dat-s"))
    ...     print(path.read_text().splitlines()[0])
    * The model maximises: its optimum is -1 times this file's.
    """
    require_solvable(problem)
    suffix = Path(path).suffix.lower()
    if suffix not in (".dat-s", ".mps"):
        raise ValueError(
            f"The format of {path} is unknown: end the name in .dat-s for a semidefinite "
            "programme, or in .mps for a linear or quadratic one."
        )
    if not problem.variables():
        raise ValueError("The model has no variables, so there is nothing to export.")
    require_writable(path)
    lines = mps_lines(problem) if suffix == ".mps" else sdpa_form(problem).lines()
    with replacing(path) as stream:
        stream.writelines(f"{line}\n".encode() for line in lines)
