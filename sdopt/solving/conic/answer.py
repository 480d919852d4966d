"""A CVXPY solver's answer, with the evidence that sdopt recomputes for it."""

import math
import time
from dataclasses import dataclass, replace

import cvxpy as cp
from cvxpy.reductions.solution import Solution

from sdopt._base.threads import blas_threads
from sdopt.solving.result import Status
from sdopt.solving.backend import Answer, Settings
from sdopt.solving.verification.infeasibility import confirm
from sdopt.solving.conic.cvxpy_internals import Compiled
from sdopt.solving.verification.rays import DESCENT, Proof
from sdopt.solving.conic.residuals import Residuals, measure
from sdopt.solving.backends.structured import has_structure

CLAIMS: dict[str, Status] = {
    cp.OPTIMAL: "optimal",
    cp.OPTIMAL_INACCURATE: "inaccurate",
    cp.USER_LIMIT: "limit",
    cp.INFEASIBLE: "infeasible",
    cp.INFEASIBLE_INACCURATE: "infeasible",
    cp.settings.INFEASIBLE_OR_UNBOUNDED: "infeasible",  # the check of the claim tells which
    cp.UNBOUNDED: "unbounded",
    cp.UNBOUNDED_INACCURATE: "unbounded",
}


@dataclass(frozen=True, kw_only=True)
class ConicAnswer(Answer):
    """An answer with the compiled programme, and the solver's solution in that programme's terms.

    Attributes
    ----------
    residuals
        For a composed model, if the solver gave both a point and multipliers.
    proof
        For a composed model, if the solver said that it has no optimum and that holds up.
    checking_time
        The seconds that the evidence took, which a benchmark must not charge to the solver.
    """

    compiled: Compiled
    solution: Solution
    residuals: Residuals | None = None
    proof: Proof | None = None
    checking_time: float = 0.0

    def examined(self, problem: cp.Problem, settings: Settings) -> "ConicAnswer":
        """The answer with its evidence. A formulation needs none: it has its certificate."""
        if has_structure(problem) or not problem.variables():
            return self
        started = time.perf_counter()
        with blas_threads(max(self.compiled.program.cones.psd, default=0) ** 3):
            answer = self._with_evidence(problem, settings)
        return replace(answer, checking_time=time.perf_counter() - started)

    def _with_evidence(self, problem: cp.Problem, settings: Settings) -> "ConicAnswer":
        compiled, solution = self.compiled, self.solution
        x, z = compiled.primal(solution), compiled.dual(solution)
        if self.status in ("infeasible", "unbounded"):
            offered = Proof(z, solution.attr.get(DESCENT))
            return replace(self, proof=confirm(compiled.program, offered, settings))
        if x is None or z is None or problem.is_mixed_integer():
            return self
        return replace(self, residuals=measure(compiled.program, x, z, settings.tol))

    @property
    def error(self) -> float:
        """The worst residual; 0 with a proof, and infinite without any evidence."""
        if self.residuals is not None:
            return self.residuals.worst
        return math.inf if self.proof is None else 0.0

    def store(self, problem: cp.Problem) -> None:
        """Leave the solution, if there is one, in the problem's variables and constraints."""
        if self.solution.status not in CLAIMS:
            return
        solution, chain, inverse_data = (
            self.solution,
            self.compiled.chain,
            self.compiled.inverse_data,
        )
        for reduction, inverse in zip(chain.reductions[-2::-1], inverse_data[-2::-1], strict=True):
            solution = reduction.invert(solution, inverse)
        problem.unpack(solution)
