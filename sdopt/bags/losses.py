"""The six losses of Feng et al., as functions of the margin m = y·g."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from types import MappingProxyType

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit

from sdopt._base.arrays import Array
from sdopt._base.validation import as_floats, require_choice


@dataclass(frozen=True, repr=False)
class Loss:
    """A loss ℓ(m) of the margin m = y·g.

    Attributes
    ----------
    name : str
    convex_risk : bool
        Whether ℓ(g) - ℓ(-g) = -g, which makes the risk on pairs convex.

    Examples
    --------
    >>> LOSSES["double_hinge"].value([-2, 0, 2])
    array([2. , 0.5, 0. ])
    >>> LOSSES["double_hinge"].derivative([-2, 0, 2])
    array([-1. , -0.5,  0. ])
    """

    name: str
    convex_risk: bool
    _value: Callable[[Array], Array]
    _derivative: Callable[[Array], Array]

    def value(self, margins: ArrayLike) -> Array:
        """ℓ at each margin."""
        return self._value(as_floats(margins, "margins"))

    def derivative(self, margins: ArrayLike) -> Array:
        """ℓ' at each margin; at a kink, the slope on its right."""
        return self._derivative(as_floats(margins, "margins"))

    def __repr__(self) -> str:
        return f"<Loss {self.name}>"

    def __reduce__(self) -> tuple[Callable[[str], "Loss"], tuple[str]]:
        return loss_named, (self.name,)


LOSSES: Mapping[str, Loss] = MappingProxyType(
    {
        loss.name: loss
        for loss in (
            Loss("squared", True, lambda m: (m - 1) ** 2 / 4, lambda m: (m - 1) / 2),
            Loss(
                "double_hinge",
                True,
                lambda m: np.maximum(-m, np.maximum(0, (1 - m) / 2)),
                lambda m: np.where(m < -1, -1.0, np.where(m < 1, -0.5, 0.0)),
            ),
            Loss("logistic", True, lambda m: np.logaddexp(0, -m), lambda m: -expit(-m)),
            Loss(
                "hinge", False, lambda m: np.maximum(0, 1 - m), lambda m: np.where(m < 1, -1.0, 0)
            ),
            Loss(
                "ramp",
                False,
                lambda m: np.clip(1 - m, 0, 2) / 2,
                lambda m: np.where((m >= -1) & (m < 1), -0.5, 0),
            ),
            Loss("sigmoid", False, lambda m: expit(-m), lambda m: -expit(m) * expit(-m)),
        )
    }
)
"""The losses by name, each with ``value(margins)`` and ``derivative(margins)``."""


def loss_named(name: str) -> Loss:
    """The loss of this name, or an error that lists the names."""
    require_choice(name, "loss", LOSSES)
    return LOSSES[name]
