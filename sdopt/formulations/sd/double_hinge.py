"""Learning from similar and dissimilar bags with the double hinge loss."""

import cvxpy as cp
import numpy as np
from numpy.typing import ArrayLike

from sdopt._base.arrays import Array
from sdopt.formulations.sd.formulation import BagFormulation, Lam, Offset, bag_model
from sdopt.formulations.formulation import Values
from sdopt.formulations.sd.risk import double_hinge_risk
from sdopt.formulations.sd.solvers.double_hinge import DoubleHingeProgramme
from sdopt.algorithms.certificate import Point

_SLACKS = ("xi", "eta")


def sd_double_hinge(
    Phi: ArrayLike,
    pairs: ArrayLike,
    similar: ArrayLike,
    *,
    lam: Lam,
    prior: float | None = None,
    w: cp.Expression | None = None,
    offset: Offset = 0,
    form: str = "compact",
) -> BagFormulation:
    """Classify bags from pairs with ℓ(m) = max(0, (1 - m)/2, -m): CVX-DH of Feng et al.

    The literal form is the programme behind their Eq. 10, whose printed q and G are corrected.
    With g_S and g_D the scores Φw + offset in the places of the similar and the dissimilar pairs,
    and κ = (1 - θ)/(2θ - 1)::

        minimise    θ_S/(2N_S) Σ (ξ - κ·g_S) + θ_D/(2N_D) Σ (η + κ·g_D) + λ/2 ‖w‖²
        subject to  ξ ≥ 0,  ξ ≥ (1 - g_S)/2,  ξ ≥ -g_S      (xi_zero, xi_half, xi_full)
                    η ≥ 0,  η ≥ (1 + g_D)/2,  η ≥ g_D       (eta_zero, eta_half, eta_full)

    The compact form has the same optimum, one slack for each bag, and Φ in one place only::

        minimise    ½ Σ c_i (ξ_i - t_i g_i) + λ/2 ‖w‖²
        subject to  g = Φw + offset                         (link)
                    ξ ≥ 1,  ξ ≥ g,  ξ ≥ -g                  (flat, rising, falling)

    The arguments, c and t are those of `sd_squared`. For λ = 0 the programme is often unbounded.

    Returns
    -------
    Formulation
        With the parts `w`, `risk` and `penalty`, the variables `xi` and `g` or `eta`, and the
        constraints named above. `risk` depends on `w` alone, so it is right in any model.

    Examples
    --------
    >>> import sdopt
    >>> Phi = [[1.0], [0.8], [1.2], [-1.0]]
    >>> f = sd_double_hinge(Phi, [(0, 1), (1, 2), (2, 0), (0, 3)], [1, 1, 1, 0], lam=0.1)
    >>> result = sdopt.solve(f)
    >>> result.status, f.labels(result)
    ('optimal', array([ 1,  1,  1, -1]))
    """
    model = bag_model(Phi, pairs, similar, lam, prior, w, offset, form)
    c, t = model.rows.c, model.rows.t
    if form == "literal":
        kind: type[BagFormulation] = _Literal
        slacks, constraints = {}, {}
        for name, side in zip(_SLACKS, model.sides, strict=True):
            slack = slacks[side.z] = cp.Variable(side.g.size, name=name)
            constraints[f"{name}_zero"] = slack >= 0
            constraints[f"{name}_half"] = slack >= (1 - side.z * side.g) / 2
            constraints[f"{name}_full"] = slack >= -side.z * side.g
        minimised = model.literal_risk(lambda side: slacks[side.z])
        parts = {"xi": slacks[1], "eta": slacks[-1]}
    else:
        kind = _Compact
        g, xi = cp.Variable(len(c), name="g"), cp.Variable(len(c), name="xi")
        constraints = {
            "link": g == model.g,
            "flat": xi >= 1,
            "rising": xi >= g,
            "falling": xi >= -g,
        }
        minimised = (c / 2) @ xi - (c * t / 2) @ g
        parts = {"g": g, "xi": xi}
    parts["risk"] = double_hinge_risk(model.g, c, t)
    return kind("sd_double_hinge", DoubleHingeProgramme, model, minimised, constraints, **parts)


class _Compact(BagFormulation):
    def _to_point(self, values: Values) -> Point:
        point = dict(super()._to_point(values))
        if "link" in values:
            rows = self._model.rows
            point["slope"] = rows.t / 2 - np.asarray(values["link"]) / rows.c
        return point

    def _from_point(self, point: Point) -> Values:
        rows, slope = self._model.rows, point["slope"]
        g = rows.scores(point["w"])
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


class _Literal(BagFormulation):
    def _from_point(self, point: Point) -> Values:
        g = self._model.rows.scores(point["w"])
        values = {"w": point["w"]}
        for name, side in zip(_SLACKS, self._model.sides, strict=True):
            margins = side.z * g[side.rows]
            full, half, zero = side.weight * _shares(side.z * point["slope"][side.rows])
            values[name] = (np.maximum(1, np.abs(margins)) - margins) / 2
            values |= {f"{name}_zero": zero, f"{name}_half": half, f"{name}_full": full}
        return values


def _shares(slope: Array) -> Array:
    """The mixture of the falling, flat and rising pieces of max(1, |g|)/2 that has this slope."""
    return np.array([np.maximum(-2 * slope, 0), 1 - 2 * np.abs(slope), np.maximum(2 * slope, 0)])
