"""The forms of the double hinge, each with the way between its slacks and the record's point."""

from collections.abc import Mapping
from typing import Any

import cvxpy as cp
import numpy as np

from sdopt._base.arrays import Array
from sdopt.algorithms.certificate import Point
from sdopt.formulations.sd.component import BagComponent
from sdopt.formulations.sd.formulation import BagFormulation
from sdopt.formulations.sd.record import BagRecord
from sdopt.solving.component import Values
from sdopt.solving.model import SDPA_FILE, Form


class DoubleHinge(BagFormulation):
    """What `sd_double_hinge` returns."""

    def _form_for(self, solver: str) -> Form | None:
        return None if solver == SDPA_FILE else _with_scaled_columns(self.structure)


class CompactSlacks(BagComponent):
    """The dual of `link` holds the slopes."""

    def to_point(self, values: Mapping[str, Any]) -> Point:
        point = dict(super().to_point(values))
        if "link" in values:
            rows = self.symbols.rows
            point["slope"] = rows.t / 2 - np.asarray(values["link"]) / rows.c
        return point

    def from_point(self, point: Point) -> Values:
        rows, slope = self.symbols.rows, point["slope"]
        g = self.scores(point)
        falling, flat, rising = _shares(slope) * rows.c / 2
        return {
            "w": point["w"],
            "g": g,
            "xi": np.maximum(1, np.abs(g)),
            "link": rows.c * (rows.t / 2 - slope),
            "flat": flat,
            "rising": rising,
            "falling": falling,
        }


class LiteralSlacks(BagComponent):
    """Each place has a slack of its own, and shares its bag's slope."""

    def from_point(self, point: Point) -> Values:
        terms, values = self.symbols, {"w": point["w"]}
        margins = terms.z * self.scores(point)[terms.row_of_term]
        slacks = (np.maximum(1, np.abs(margins)) - margins) / 2
        duals = terms.c * _shares(terms.z * point["slope"][terms.row_of_term])
        for name, places in (("xi", terms.z > 0), ("eta", terms.z < 0)):
            full, half, zero = duals[:, places]
            values[name] = slacks[places]
            values |= {f"{name}_zero": zero, f"{name}_half": half, f"{name}_full": full}
        return values


def _with_scaled_columns(record: BagRecord) -> Form:
    """The compact form in v = diag(d)·w, with d_j² = Σ c_i F_ij² + λ, and weights near 1."""
    rows, lam = record.rows, record.lam
    d = np.sqrt(rows.column_norms**2 + lam)
    d[d == 0] = 1.0
    weight = rows.c / rows.c.mean()
    v, g, xi = cp.Variable(len(d)), cp.Variable(len(weight)), cp.Variable(len(weight))
    link = g == (rows.F / d) @ v + rows.offset
    risk = (weight / 2) @ xi - (weight * rows.t / 2) @ g
    if rows.linear:
        risk -= (rows.linear.gradient / (d * rows.c.mean())) @ v
    penalty = (lam / (2 * rows.c.mean() * d**2)) @ cp.square(v)

    def point() -> Point:
        slopes = {} if link.dual_value is None else {"slope": rows.t / 2 - link.dual_value / weight}
        return {"w": v.value / d, **slopes}

    return Form(cp.Problem(cp.Minimize(risk + penalty), [link, xi >= 1, xi >= g, xi >= -g]), point)


def _shares(slope: Array) -> Array:
    """The mixture of the falling, flat and rising pieces of max(1, |g|)/2 that has this slope."""
    return np.array([np.maximum(-2 * slope, 0), 1 - 2 * np.abs(slope), np.maximum(2 * slope, 0)])
