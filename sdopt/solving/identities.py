"""Guards a model against CVXPY's ids that clash, and against two threads that solve it at once."""

import threading
import weakref
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import cvxpy as cp

from sdopt.solving.conic.cvxpy_internals import forget_compilation, reserve_ids

_locks: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
_locks_lock = threading.Lock()
_checked: weakref.WeakSet[cp.Problem] = weakref.WeakSet()


def require_distinct_ids(*problems: cp.Problem) -> None:
    """Refuse different objects with one id: CVXPY would take them for one, and solve another model.

    Ids are counted in each process anew, so this happens to objects that were pickled.
    """
    seen: dict[int, Any] = {}
    visited: set[int] = set()
    pending = [part for problem in problems for part in (problem.objective, *problem.constraints)]
    while pending:
        if id(node := pending.pop()) in visited:
            continue
        visited.add(id(node))
        pending += node.args
        if not isinstance(node, cp.Variable | cp.Parameter | cp.Constraint):
            continue
        if not _is_same(seen.setdefault(node.id, node), node):
            raise ValueError(
                f"Two different variables, parameters or constraints have the same CVXPY id, "
                f"{node.id}, so CVXPY would confuse them. One was pickled, or made in another "
                "process. Build it in this process, or pass it through copy.deepcopy, which gives "
                "it a new id."
            )
    reserve_ids(max(seen, default=0))


def _is_same(first: Any, second: Any) -> bool:
    """A shallow copy of a constraint keeps its id, and says the same."""
    if type(first) is not type(second) or not isinstance(first, cp.Constraint):
        return first is second
    return all(a is b for a, b in zip(first.args, second.args, strict=False))


def require_sound(problem: cp.Problem) -> None:
    """Check a problem's ids once. What CVXPY compiled before a pickling may hold stale ones."""
    if problem not in _checked:
        require_distinct_ids(problem)
        forget_compilation(problem)
        _checked.add(problem)


@contextmanager
def exclusive(problem: cp.Problem) -> Iterator[None]:
    """Wait for any other thread that is solving for one of its variables, which hold the values."""
    with _locks_lock:
        ids = sorted(variable.id for variable in problem.variables())
        locks = [_locks.setdefault(each, threading.RLock()) for each in ids]
    with ExitStack() as held:
        for lock in locks:
            held.enter_context(lock)
        yield
