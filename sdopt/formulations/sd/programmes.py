"""The programme of each loss whose risk is convex."""

from collections.abc import Callable
from typing import NamedTuple

from sdopt.formulations.sd.double_hinge import sd_double_hinge
from sdopt.formulations.sd.formulation import BagFormulation
from sdopt.formulations.sd.logistic import sd_logistic
from sdopt.formulations.sd.record import BagRecord
from sdopt.formulations.sd.solvers.double_hinge import DoubleHingeRecord
from sdopt.formulations.sd.solvers.logistic import LogisticRecord
from sdopt.formulations.sd.solvers.squared import SquaredRecord
from sdopt.formulations.sd.squared import sd_squared


class Programme(NamedTuple):
    factory: Callable[..., BagFormulation]
    record: type[BagRecord]


PROGRAMMES = {
    "squared": Programme(sd_squared, SquaredRecord),
    "double_hinge": Programme(sd_double_hinge, DoubleHingeRecord),
    "logistic": Programme(sd_logistic, LogisticRecord),
}
