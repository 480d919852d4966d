import cvxpy as cp
import numpy as np
import pytest

import sdopt

# min x - 2y + 7 subject to 1 ≤ x + y ≤ 4, x ≥ 0.5 and 0 ≤ y ≤ 5.
LP = """NAME          SMALL
ROWS
 N  COST
 L  LIMIT
COLUMNS
    X         COST               1.0   LIMIT              1.0
    Y         COST              -2.0   LIMIT              1.0
RHS
    B         COST              -7.0   LIMIT              4.0
RANGES
    R         LIMIT              3.0
BOUNDS
 LO BND       X                  0.5
 UP BND       Y                  5.0
ENDATA
"""


def read(tmp_path, text):
    (path := tmp_path / "problem.qps").write_text(text)
    return sdopt.read_problem(path)


def with_section(section):
    return LP.replace("ENDATA", f"{section}\nENDATA")


OPTIMA = {
    "plain": (LP, 0.5),
    "lower case": (LP.lower(), 0.5),
    "spaces in names": (LP.replace("LIMIT", "LI IT").replace("X  ", "X 1"), 0.5),
    "unnamed sets": (LP.replace("    B ", "      ").replace("BND", "   "), 0.5),
    "comments": (LP.replace("RHS\n", "* a remark\n\nRHS\n"), 0.5),
    "Fortran": (LP.replace("  4.0", ".4D+1"), 0.5),
    "a second free row": (LP.replace(" L  LIMIT", " N  FREE\n L  LIMIT"), 0.5),
    "OBJNAME": (LP.replace("ROWS", "OBJNAME\n COST\nROWS\n N  FREE"), 0.5),
    "maximise": (LP.replace("ROWS", "OBJSENSE\n    MAX\nROWS"), 11),
    "maximise on one line": (LP.replace("ROWS", "OBJSENSE MAXIMIZE\nROWS"), 11),
    "range above": (LP.replace(" L  ", " G  "), -2.5),
    "range of an equality": (LP.replace(" L  ", " E  "), -2.5),
    "negative range of an equality": (LP.replace(" L  ", " E  ").replace(" 3.0", "-3.0"), 0.5),
    "a bound replaced": (with_section(" MI BND X"), -7),
    "infinite bound": (LP.replace("  0.5", "-1e30"), -7),
    "fixed": (with_section(" FX BND Y 1"), 5.5),
    "QUADOBJ": (with_section("QUADOBJ\n X X 2\n X Y 1\n Y Y 2"), 7.1875),
    "QMATRIX": (with_section("QMATRIX\n X X 2\n X Y 1\n Y X 1\n Y Y 2"), 7.1875),
    "singular": (with_section("QUADOBJ\n Y Y 2"), 6.5),
    "a column only in the Hessian": (with_section(" LO BND Z 1\nQUADOBJ\n Z Z 2"), 1.5),
    "concave": (with_section("QUADOBJ\n X X -1").replace("ROWS", "OBJSENSE MAX\nROWS"), 7.5),
}


@pytest.mark.parametrize("case", OPTIMA)
def test_the_optimum_is_the_files_own(tmp_path, case):
    text, optimum = OPTIMA[case]
    assert sdopt.solve(read(tmp_path, text)).value == pytest.approx(optimum, abs=1e-5)


def test_integer_columns_stay_so(tmp_path):
    problem = read(tmp_path, with_section(" UI BND Y 5"))
    assert problem.solve(cp.HIGHS) == pytest.approx(1.5)


def test_a_negative_upper_bound_frees_the_lower(tmp_path):
    with pytest.warns(UserWarning, match="the lower is -∞"):
        problem = read(tmp_path, LP.replace(" 5.0", "-1.0"))
    assert sdopt.solve(problem).value == pytest.approx(11)


def test_curvature_lost_in_print_is_clipped_and_more_is_refused(tmp_path):
    with pytest.warns(UserWarning, match="slight wrong curvature"):
        problem = read(tmp_path, with_section("QUADOBJ\n X X 3\n X Y 1\n Y Y .333333"))
    problem.var_dict["x"].value = np.array([1.0, 3.0])
    assert problem.objective.value == pytest.approx(8, abs=1e-5)
    with pytest.raises(ValueError, match="not convex"):
        read(tmp_path, with_section("QUADOBJ\n X X 3\n X Y 1\n Y Y .33"))


@pytest.mark.parametrize(
    ("line", "text", "fault"),
    [
        (4, " Q  LIMIT", "under ROWS"),
        (4, " L  COST", "already"),
        (6, " X COST 1,0", "not a number"),
        (6, " X COST inf", "not finite"),
        (6, " X LIMTI 1", "no row 'LIMTI'"),
        (7, " X COST 1", "earlier line"),
        (10, "RANGE", "neither a section"),
        (10, "QCMATRIX LIMIT", "must be linear"),
        (14, " UP BND Z 5", "no column 'Z'"),
        (15, " UP BND X 5", "cut short"),
    ],
)
def test_a_damaged_line_is_named(tmp_path, line, text, fault):
    lines = LP.splitlines()
    lines[line - 1] = text
    with pytest.raises(ValueError, match=f"problem.qps, line {line}: .*{fault}"):
        read(tmp_path, "\n".join(lines))
