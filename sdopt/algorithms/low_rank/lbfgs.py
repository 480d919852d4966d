"""A limited-memory BFGS direction with a preconditioner.

SciPy's L-BFGS takes no preconditioner, and cannot keep its memory from one subproblem to the next.
"""

from collections.abc import Callable

import numpy as np
import scipy.linalg as la

from sdopt._base.arrays import Array


class Memory:
    """The last few steps and the changes of gradient along them.

    A step is a stack of layers. The first is the step proper; any others are linear images of it,
    which ride along so that the caller need not compute them again. All is kept in the steps'
    precision.
    """

    def __init__(self, size: int) -> None:
        self._size = size
        self._count = 0
        self._steps = self._changes = np.empty(0)
        self._products = np.zeros((size, size))

    def remember(self, step: Array, change: Array) -> None:
        """Keep a step if the function curves upwards along it, in place of the oldest."""
        change = change.astype(step.dtype, copy=False).ravel()
        if np.vdot(step[0], change) <= 0:
            return
        if self._count == 0 or step.dtype != self._steps.dtype:
            self._steps = np.empty((self._size, len(step), change.size), step.dtype)
            self._changes, self._count = np.empty((self._size, change.size), step.dtype), 0
        slot = self._count % self._size
        self._count += 1
        self._steps[slot], self._changes[slot] = step.reshape(len(step), -1), change
        self._products[: self._count, slot] = self._steps[: self._count, 0] @ change

    def direction(self, gradient: Array, precondition: Callable[[Array], Array]) -> Array:
        """The quasi-Newton step, by the two-loop recursion in its matrix form."""
        if self._count == 0:
            return precondition(-gradient)
        steps, changes = self._steps[: self._count], self._changes[: self._count]
        by_age = np.arange(self._count - len(steps), self._count) % self._size
        R, gradient = self._products[by_age][:, by_age], gradient.astype(steps.dtype, copy=False)
        first, second = np.empty((2, len(steps)), steps.dtype)

        first[by_age] = la.blas.dtrsv(R, (steps[:, 0] @ gradient.ravel())[by_age])
        step = precondition((first @ changes).reshape(gradient.shape) - gradient)
        load = R.diagonal() * first[by_age] + (changes @ step[0].ravel())[by_age]
        second[by_age] = la.blas.dtrsv(R, load, trans=True)
        step -= (second @ steps.reshape(len(steps), -1)).reshape(step.shape)
        return step
