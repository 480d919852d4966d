"""Minimises one programme plus ½Σw_j x_j² + qᵀx, again and again as w and q change."""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from sdopt._base.arrays import Array, Mask
from sdopt._base.memory import require_memory
from sdopt.solving.conic.clarabel import Clarabel, Found, clarabel_bytes
from sdopt.solving.conic.programme import ConicProgramme

_FEW_ROWS = 60
_MOST_NEWTON_STEPS = 30


class Proximal:
    """By Newton's method on the dual if there are only bounds and a few rows; else by Clarabel."""

    def __init__(self, programme: ConicProgramme, curved: Mask) -> None:
        """`curved` marks the variables whose w is positive."""
        self._programme, self._diagonal = programme, programme.P.diagonal()
        self._rows = np.delete(np.arange(len(programme.b)), programme.bounding_rows[0])
        self._is_simple = (
            programme.cones.linear == len(programme.b)
            and len(self._rows) <= _FEW_ROWS
            and programme.P.count_nonzero() == np.count_nonzero(self._diagonal)
            and (curved | (self._diagonal > 0)).all()
        )
        if self._is_simple:
            self._G, self._z = programme.A[self._rows].toarray(), np.zeros(len(self._rows))
        self._clarabel: Clarabel | None = None

    def solve(self, w: Array, q: Array, tol: float) -> Found:
        programme = self._programme
        if self._is_simple and (found := self._by_newton(self._diagonal + w, programme.c + q)):
            return found
        if self._clarabel is None:
            entries, rows = programme.A.nnz + programme.P.nnz, sum(programme.A.shape)
            needed = clarabel_bytes(entries, rows, list(programme.cones.psd))
            require_memory(needed, "The terms and constraints that were added", "Simplify them.")
            self._clarabel = Clarabel()
        P = programme.P + sp.diags_array(w)
        return self._clarabel.solve(replace(programme, P=P, c=programme.c + q), tol)

    def _by_newton(self, d: Array, c: Array) -> Found | None:
        programme, G, z = self._programme, self._G, self._z
        (lower, upper), h = programme.bounds, programme.b[self._rows]
        least = np.where(self._rows < programme.cones.zero, -np.inf, 0.0)

        def at(z: Array) -> tuple[Array, Array, Array, float]:
            slope = c + z @ G
            x = np.minimum(np.maximum(-slope / d, lower), upper)
            excess = G @ x - h
            return (
                x,
                slope,
                np.where(z > least, excess, np.maximum(excess, 0.0)),
                x @ (slope + d * x / 2) - h @ z,
            )

        x, slope, excess, value = at(z)
        for _ in range(_MOST_NEWTON_STEPS if (lower <= upper).all() else 0):
            if (np.abs(excess) <= 1e-13 * (np.abs(h) + np.abs(G) @ np.abs(x))).all():
                self._z, multipliers = z, np.zeros(len(programme.b))
                multipliers[self._rows] = z
                pressed = np.where((x == lower) | (x == upper), slope + d * x, 0.0)
                return Found("optimal", x, programme.absorbing(multipliers, pressed), 0)
            moving, step = (z > least) | (excess > 0), np.zeros(len(z))
            H = G[moving] * ((1e-9 + ((lower < x) & (x < upper))) / d) @ G[moving].T
            step[moving] = np.linalg.lstsq(H, excess[moving], rcond=1e-13)[0]
            for length in 0.25 ** np.arange(25):
                trial = at(moved := np.maximum(z + length * step, least))
                if trial[3] > value or np.abs(trial[2]).max() < np.abs(excess).max() / 2:
                    z, (x, slope, excess, value) = moved, trial
                    break
            else:
                break
        return None
