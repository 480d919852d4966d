"""The free MPS format, with the usual extensions for the sense and a quadratic objective.

HiGHS has a writer too, but whatever its options it drops coefficients below 10⁻¹².
"""

from collections.abc import Iterator

import cvxpy as cp
import scipy.sparse as sp

from sdopt.solving.conic.cvxpy_internals import compile_problem


def mps_lines(problem: cp.Problem) -> Iterator[str]:
    """The file's lines. Numbers are written in full, so a reader gets the very same programme."""
    try:
        compiled = compile_problem(problem, cones=())
    except cp.SolverError:
        raise ValueError(
            "MPS holds only linear constraints and a linear or quadratic objective, and this "
            "model has other cones. Use .dat-s for second-order and semidefinite ones."
        ) from None
    programme = compiled.programme
    sign = -1.0 if isinstance(problem.objective, cp.Maximize) else 1.0
    columns = [f"{name}_{k}" for name, size in compiled.columns(problem) for k in range(size)]
    kinds = ["FR"] * len(columns)
    for kind, indices in zip(("INTEGER", "BV"), compiled.integer_columns, strict=True):
        for j in indices:
            kinds[j] = kind

    yield from ("NAME sdopt", "OBJSENSE", "    MAX" if sign < 0 else "    MIN", "ROWS", " N  cost")
    for i in range(len(programme.b)):
        yield f" {'E' if i < programme.cones.zero else 'L'}  r{i}"
    yield "COLUMNS"
    A = programme.A.tocsc()
    for j, (name, cost) in enumerate(zip(columns, (sign * programme.c).tolist(), strict=True)):
        entries = slice(A.indptr[j], A.indptr[j + 1])
        yield from ["    marker 'MARKER' 'INTORG'"] * (kinds[j] != "FR")
        yield f"    {name} cost {cost!r}"
        for i, value in zip(A.indices[entries].tolist(), A.data[entries].tolist(), strict=True):
            yield f"    {name} r{i} {value!r}"
        yield from ["    marker 'MARKER' 'INTEND'"] * (kinds[j] != "FR")
    yield from ("RHS", f"    rhs cost {-sign * programme.offset!r}")
    yield from (f"    rhs r{i} {value!r}" for i, value in enumerate(programme.b.tolist()) if value)
    yield "BOUNDS"
    for name, kind in zip(columns, kinds, strict=True):
        yield f" {'BV' if kind == 'BV' else 'FR'} bound {name}"
    P = sp.triu(sign * programme.P, format="csr").tocoo()
    yield from ["QUADOBJ"] * (P.nnz > 0)
    for i, j, value in zip(P.row, P.col, P.data.tolist(), strict=True):
        yield f"    {columns[i]} {columns[j]} {value!r}"
    yield "ENDATA"
