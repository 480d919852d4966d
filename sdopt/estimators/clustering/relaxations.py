"""The three programmes as a clusterer sees them: a relaxation, and the objective it relaxes.

Each objective is a least cost over real margins z whose signs are the labels y:

    MMC     ‖w‖² + 2C Σ(1 - y_i z_i)₊,   z_i = w·φ(x_i)
    GMMC    zᵀAz + C_δ Σ(1 - z_i²)₊,     the largest over β in kernel learning

A labelling's cost is always taken at a feasible z, and so is at least the relaxation's optimum.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Protocol, Self

import numpy as np
import scipy.linalg as la
from scipy.optimize import Bounds, minimize

from sdopt._base.arrays import Array, Matrix
from sdopt.estimators.clustering.inputs import KnownPairs
from sdopt.formulations.gmmc.formulation import GmmcDual
from sdopt.formulations.gmmc.operators import InverseOperator
from sdopt.formulations.mmc.factory import mmc
from sdopt.formulations.mmc.formulation import Mmc
from sdopt.formulations.mmc.record import MmcRecord
from sdopt.kernels.factors import centred
from sdopt.solving.result import Result


@dataclass(frozen=True, eq=False)
class Margins:
    """A labelling's cost at the margins z, and for a true kernel, the SVM that has them.

    The SVM's output is Σ_j K(x, x_j)·coefficients_j + intercept.
    """

    cost: float
    z: Array
    coefficients: Array | None = None
    intercept: float = 0.0


class Relaxation(Protocol):
    """One relaxed split of some points in two."""

    @property
    def formulation(self) -> Mmc | GmmcDual: ...

    @property
    def largest_difference(self) -> float | None:
        """How far the two sizes may differ."""

    def factor(self, result: Result) -> Array:
        """V, for the relaxed labelling M = VVᵀ."""

    def mixture(self, result: Result) -> Array:
        """The weight of each kernel matrix in the affinity between points."""

    def margins(self, y: Array, result: Result) -> Margins:
        """The best margins for the labels y."""


@dataclass(frozen=True, eq=False)
class MmcRelaxation:
    """`mmc` of the centred kernel, which known pairs deform to K(I + weight·BᵀBK)⁻¹."""

    K: Array
    known: KnownPairs
    C: float
    largest_difference: float | None

    @cached_property
    def formulation(self) -> Mmc:
        factory = partial(mmc, self.K, C=self.C, balance=self.largest_difference)
        if not len(self.known.z):
            return factory()
        return factory(pairs=self.known.ends, similar=self.known.z, pair_weight=self._weight)

    @cached_property
    def _weight(self) -> float:
        return float(self.known.strength / (self.K.diagonal().mean() - self.K.mean()))

    @cached_property
    def _warp(self) -> Array:
        """(I + weight·BᵀBK)⁻¹, which takes the deformed kernel's coefficients to K's."""
        n, B = len(self.K), self.known.links(len(self.K))
        return np.asarray(la.inv(np.eye(n) + self._weight * (B.T @ (B @ centred(self.K.copy())))))

    def factor(self, result: Result) -> Array:
        return result.factor(self.formulation.M)

    def mixture(self, result: Result) -> Array:
        return np.ones(1)

    def margins(self, y: Array, result: Result) -> Margins:
        record = self.formulation.structure
        cost, a = _svm(record.L, record.C, y)
        coefficients = self._warp @ a if len(self.known.z) else a
        coefficients = coefficients - coefficients.mean()
        return Margins(cost, record.K @ a, coefficients, -float(np.mean(self.K @ coefficients)))


@dataclass(frozen=True, eq=False)
class GmmcRelaxation:
    """`gmmc` or `kernel_learning` of `kernels`."""

    formulation: GmmcDual
    kernels: list[Matrix]
    largest_difference: None = None

    @classmethod
    def of(cls, factory: Callable[..., GmmcDual], kernels: list[Matrix], known: KnownPairs) -> Self:
        """What `factory` makes, given the known pairs at a weight in A's mean eigenvalues."""
        f = factory()
        if len(known.z):
            weight = known.strength * f.structure.trace / f.structure.n
            f = factory(pairs=known.ends, similar=known.z, pair_weight=weight)
        return cls(f, kernels)

    def factor(self, result: Result) -> Array:
        return result.factor(self.formulation.lmi)

    def mixture(self, result: Result) -> Array:
        if len(self.kernels) == 1:
            return np.ones(1)
        record = self.formulation.structure
        scaled = np.array([operator.matrix.trace() for operator in record.operators])
        plain = np.array([K.sum() - K.trace() for K in self.kernels])
        # β falls on the graphs in which the relaxed split is worst, often the widest alone, where
        # a small cluster is blurred. So all get a share, larger where tr L/λ₂ shows a clear gap.
        shares = (self._beta(result) + record.uniform) * np.sqrt(scaled / scaled.max())
        return np.asarray(shares * scaled / np.maximum(plain, 1e-100))

    def margins(self, y: Array, result: Result) -> Margins:
        record = self.formulation.structure
        operator = record.operators[0]
        if isinstance(operator, InverseOperator):
            # With A⁻¹ = RRᵀ, this is a hard-margin SVM on the rows of R.
            R = self._inverse_root
            z = R @ (R.T @ _svm(R, 1e9 * len(R) / np.vdot(R, R), y)[1])
            z = y * np.maximum(y * z, 1.0)
            bias = float(operator.bias(z))
            return Margins(self._cost(z), z, operator.inverse @ (z + bias), -bias)
        # Margins that sum to 0 and are constant on each side: the best where nothing is cut.
        level = y * np.maximum(1.0, (len(y) - y * y.sum()) / (len(y) + y * y.sum()))
        z = min(y, level, self._smoothed(level, self._beta(result)), key=self._cost)
        return Margins(self._cost(z), z)

    @cached_property
    def _inverse_root(self) -> Array:
        record = self.formulation.structure
        return record.whitener(record.uniform).R

    def _beta(self, result: Result) -> Array:
        beta = result[self.formulation.beta] if len(self.kernels) > 1 else np.ones(1)
        return np.asarray(np.maximum(beta, 0.0))

    def _cost(self, z: Array) -> float:
        record = self.formulation.structure
        return record.bounds(np.zeros(len(z)), record.uniform, z[:, None], proven=True).upper

    def _smoothed(self, start: Array, beta: Array) -> Array:
        """Near the z that minimises zᵀA(β)z with the signs of `start` and every |z_i| ≥ 1."""
        record, y = self.formulation.structure, np.sign(start)
        A: Any = sum(b * each.matrix for b, each in zip(beta, record.operators, strict=True))
        A, unit = A + record.links.T @ record.links, record.trace / record.n

        def energy(u: Array) -> tuple[float, Array]:
            z = y * u
            Az = (A @ z + record.C_e * z.sum()) / unit
            return float(z @ Az), 2 * y * Az

        options = {"maxiter": 100, "maxcor": 5}
        found = minimize(
            energy, y * start, jac=True, method="L-BFGS-B", bounds=Bounds(1.0), options=options
        )
        return np.asarray(y * found.x)


def _svm(features: Array, C: float, y: Array) -> tuple[float, Array]:
    """The cost ‖w‖² + 2C Σ(1 - y_i z_i)₊ of the SVM with no bias, and a with w = featuresᵀa."""
    certificate = MmcRecord(features, C, None).certify({"V": y[:, None]})
    return certificate.upper, y * certificate.point["alpha"]
