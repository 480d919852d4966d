"""CSDP's options, and what its output says."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

from sdopt.solving.backends.executables.program import SOLUTION, Executable, Log, Summary
from sdopt.solving.result import Status


class Csdp(Executable):
    """Borchers's CSDP. It has no clock, so we time it from its first step's line to its last."""

    name, command, package = "CSDP", "csdp", "coinor-csdp"
    tolerance_option, max_iter_option = "objtol", "maxiter"
    known_options = (
        *("axtol", "atytol", "objtol", "pinftol", "dinftol"),
        *("maxiter", "minstepfrac", "maxstepfrac", "minstepp", "minstepd"),
        *("usexzgap", "tweakgap", "affine", "perturbobj", "fastmode"),
    )
    _STATUSES: ClassVar[dict[int, Status]] = {
        0: "optimal",
        1: "unbounded",
        2: "infeasible",
        4: "limit",
    }

    def _arguments(self, options: Mapping[str, Any], folder: Path) -> list[str]:
        # Its default perturbation of the objective would hold the true gap near 1e-7.
        lines = (f"{name}={value}\n" for name, value in {"perturbobj": 0, **options}.items())
        (folder / "param.csdp").write_text("".join(lines))
        return [SOLUTION]

    def _summary(self, log: Log, folder: Path) -> Summary:
        heard = zip(log.lines, log.moments, strict=True)
        steps = [moment for line, moment in heard if line.startswith("Iter:")]
        return Summary(
            self._STATUSES.get(log.exit_code, "inaccurate"),
            log.last(r"Iter: *(\d+)"),
            max(steps, default=0.0) - min(steps, default=0.0),
            log.last(r"CSDP (\d\S*)") or "",
        )
