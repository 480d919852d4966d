"""The programme of each loss whose risk is convex."""

from collections.abc import Callable
from typing import NamedTuple

from sdopt.formulations.sd.arguments import BagTerms
from sdopt.formulations.sd.double_hinge import double_hinge, sd_double_hinge
from sdopt.formulations.sd.formulation import BagFormulation
from sdopt.formulations.sd.logistic import logistic, sd_logistic
from sdopt.formulations.sd.record import BagRecord
from sdopt.formulations.sd.solvers.double_hinge import DoubleHingeRecord
from sdopt.formulations.sd.solvers.logistic import LogisticRecord
from sdopt.formulations.sd.solvers.squared import SquaredRecord
from sdopt.formulations.sd.squared import sd_squared, squared


class Programme(NamedTuple):
    factory: Callable[..., BagFormulation]
    record: type[BagRecord]
    of_terms: Callable[[str, BagTerms], BagFormulation]


PROGRAMMES = {
    "squared": Programme(sd_squared, SquaredRecord, squared),
    "double_hinge": Programme(sd_double_hinge, DoubleHingeRecord, double_hinge),
    "logistic": Programme(sd_logistic, LogisticRecord, logistic),
}
