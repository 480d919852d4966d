"""The six losses of Feng et al., as functions of the margin m = y·g."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit

from sdopt._base.arrays import Array
from sdopt._base.validation import as_floats, require_choice

_HALF = np.float32(0.5)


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
    _value: Callable[[Array], Array]
    descent: Callable[[Any], Any]
    """-ℓ', without branches and in its argument's precision: training spends its time here."""
    expression: Callable[[Any, Any], Any] | None = None
    """ℓ of a CVXPY expression, given the module `cvxpy` too; None if the risk is not convex."""

    @property
    def convex_risk(self) -> bool:
        return self.expression is not None

    def value(self, margins: ArrayLike) -> Array:
        """ℓ at each margin."""
        return self._value(as_floats(margins, "margins"))

    def derivative(self, margins: ArrayLike) -> Array:
        """ℓ' at each margin; at a kink, the slope on its right."""
        return np.asarray(0.0 - self.descent(as_floats(margins, "margins")), dtype=float)[()]

    def __repr__(self) -> str:
        return f"<Loss {self.name}>"

    def __reduce__(self) -> tuple[Callable[[str], "Loss"], tuple[str]]:
        return loss_named, (self.name,)


def _logistic(m: Any) -> Any:
    # tanh is several times as fast, and its loss of the far tail does not show in single precision.
    return (1 + np.tanh(m / 2)) / 2 if m.dtype == np.float32 else expit(m)


def _logistic_slope(m: Any) -> Any:
    return (1 - np.tanh(m / 2) ** 2) / 4 if m.dtype == np.float32 else expit(m) * expit(-m)


LOSSES: Mapping[str, Loss] = MappingProxyType(
    {
        loss.name: loss
        for loss in (
            Loss(
                "squared",
                lambda m: (m - 1) ** 2 / 4,
                lambda m: (1 - m) / 2,
                lambda m, cp: cp.square(m - 1) / 4,
            ),
            Loss(
                "double_hinge",
                lambda m: np.maximum(-m, np.maximum(0, (1 - m) / 2)),
                lambda m: _HALF * (m < -1) + _HALF * (m < 1),
                lambda m, cp: cp.maximum(0, (1 - m) / 2, -m),
            ),
            Loss(
                "logistic",
                lambda m: np.logaddexp(0, -m),
                lambda m: _logistic(-m),
                lambda m, cp: cp.logistic(-m),
            ),
            Loss("hinge", lambda m: np.maximum(0, 1 - m), lambda m: m < 1),
            Loss(
                "ramp", lambda m: np.clip(1 - m, 0, 2) / 2, lambda m: _HALF * ((m >= -1) & (m < 1))
            ),
            Loss("sigmoid", lambda m: expit(-m), _logistic_slope),
        )
    }
)
"""The losses by name, each with ``value(margins)`` and ``derivative(margins)``."""


def loss_named(name: str) -> Loss:
    """The loss of this name, or an error that lists the names."""
    require_choice(name, "loss", LOSSES)
    return LOSSES[name]


def of_score_and_label(loss: Callable[..., Any]) -> Callable[[Any, int], Any]:
    """A user's function of the margin m, or of (g, y), as a function of (g, y)."""
    try:
        inspect.signature(loss).bind(0.0)
    except TypeError:
        return loss
    except ValueError:  # a compiled function that publishes no signature
        pass
    return lambda g, y: loss(y * g)
