"""DSDP's options, and what its output says."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

from sdopt.solving.backends.executables.program import SOLUTION, Executable, Log, Summary
from sdopt.solving.errors import SolveError
from sdopt.solving.result import Status

_WIDENING = 1e5


class Dsdp(Executable):
    """Benson and Ye's DSDP, which reports the time of its solve itself.

    It bounds |y| by 10⁷ and tr X by 10⁸, and takes a model whose optimum lies beyond for one that
    has none. So a run that ends at either bound is repeated with a wider one.
    """

    name, command, package = "DSDP", "dsdp5", "dsdp"
    tolerance_option, max_iter_option = "gaptol", "maxit"
    known_options = (
        *("gaptol", "maxit", "penalty", "boundy", "bigM", "r0"),
        *("zbar", "mu0", "rho", "drho", "reuse", "infdtol"),
        *("infptol", "steptol", "pnormtol", "maxtrustradius", "dbound", "dobjmin"),
    )
    # In this order, since it says "Converged" before either of the first two.
    _STATUSES: ClassVar[dict[str, Status]] = {
        "Primal Unbounded, Dual Infeasible": "infeasible",
        "Dual Unbounded, Primal Infeasible": "unbounded",
        "Converged": "optimal",
        "Terminated Due Maximum Number of Iterations": "limit",
    }
    _BOUNDED: ClassVar[dict[str, str]] = {"boundy": "Max Y", "penalty": "Trace X"}

    def _takes(self, block_sizes: Sequence[int]) -> bool:
        """It writes the multipliers of only one diagonal block, and numbers that as the last."""
        return all(size > 0 for size in block_sizes[:-1])

    def _arguments(self, options: Mapping[str, Any], folder: Path) -> list[str]:
        flags = (word for name, value in options.items() for word in (f"-{name}", str(value)))
        return [*flags, "-save", SOLUTION]

    def _summary(self, log: Log, folder: Path) -> Summary:
        seconds = log.last(r"DSDP Preparation and Solve Time: *(\S+)")
        if seconds is None:
            raise SolveError(f"DSDP did not finish: {' '.join(log.lines[-2:])}")
        said = (status for words, status in self._STATUSES.items() if log.last(f"DSDP ({words})"))
        status: Status = next(said, "inaccurate")
        wider = {}
        for option, figure in self._BOUNDED.items():
            reached, bound = log.last(rf"{figure}: *(\S+),"), log.last(rf"{figure}:.* (\S+)$")
            if status != "limit" and reached and bound and float(reached) >= 0.999 * float(bound):
                wider[option] = _WIDENING * float(bound)
        logs = (path.name.rpartition("-")[2] for path in folder.glob("results-dsdp-*"))
        return Summary(
            status, log.last(r"(\d+) +-?\d\.\d+e"), float(seconds), next(logs, ""), wider
        )
