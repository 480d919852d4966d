"""Writes any CVXPY expression as a formula. Arrays get a letter, and are never written out."""

import math
import re
from collections.abc import Iterable, Mapping
from typing import Any

import cvxpy as cp
import numpy as np

from sdopt._base.notation import GREEK, code

SUM, PRODUCT, ATOM = range(3)  # how tightly a formula binds
_MOST_TERMS = 8
_UNSEEN = {"Promote", "broadcast_to", "reshape", "symmetric_wrap", "psd_wrap", "nonneg_wrap"}
_NORMS = {"norm1": "1", "norm_inf": "∞", "normNuc": "*", "sigma_max": "2"}
_FUNCTIONS = {
    "maximum": "max",
    "minimum": "min",
    "diag_mat": "diag",
    "diag_vec": "diag",
    "Trace": "tr",
    "HuberAtom": "huber",
    "lambda_max": "λ_{max}",
    "log_det": "log det",
}
_RELATIONS = {
    "Inequality": "{} ≤ {}",
    "Equality": "{} = {}",
    "Zero": "{} = 0",
    "NonNeg": "{} ≥ 0",
    "NonPos": "{} ≤ 0",
    "PSD": "{} ⪰ 0",
    "SOC": "‖{1}‖_2 ≤ {0}",
}
_SCRIPTS = re.compile(r"([_^]\{[^{}]*\}|[ᵀ²])+$")

Written = tuple[str, int]


class Writer:
    """Gives each leaf one symbol, and remembers what needs explaining.

    Attributes
    ----------
    legend
        The shape of each array and variable that it has named, and the value of each parameter.
    """

    def __init__(self, symbols: Mapping[int, str]) -> None:
        self._symbols = dict(symbols)
        self._counts = dict.fromkeys("aGxp", 0)
        self.legend: list[str] = []

    def formula(self, node: cp.Expression, binding: int = SUM) -> str:
        """In brackets, if it binds less tightly than this."""
        text, own = self._written(node)
        return text if own >= binding else f"({text})"

    def constraint(self, constraint: cp.Constraint) -> str:
        kind, sides = type(constraint).__name__, constraint.args
        if kind == "Inequality" and not sides[0].variables():
            return f"{self.formula(sides[1])} ≥ {self.formula(sides[0])}"
        written = [self.formula(side) for side in sides]
        if kind in _RELATIONS:
            return _RELATIONS[kind].format(*written)
        return f"({', '.join(written)}) ∈ {code(kind)}"

    def _written(self, node: cp.Expression) -> Written:
        kind, args = type(node).__name__, node.args
        if kind in _UNSEEN:
            return self._written(args[0])
        if not (node.variables() or node.parameters()) and (text := _literal(node)) is not None:
            return text, SUM if text.startswith("-") else PRODUCT if "e" in text else ATOM
        if not args:
            return self._symbol(node), ATOM
        if kind == "AddExpression":
            return added(self.formula(arg) for arg in args), SUM
        if kind == "NegExpression":
            return times(-1, self.formula(args[0], PRODUCT)), SUM
        if kind in ("MulExpression", "multiply"):
            left, right = (self.formula(arg, PRODUCT) for arg in args)
            if left == "1":
                return right, PRODUCT
            if kind == "MulExpression" and args[0].ndim == 1:
                left = f"{self._base(args[0])}ᵀ"
            entrywise = kind == "multiply" and not any(map(_is_scalar, args))
            sign = "∘" if entrywise else "·" if right[0].isdigit() else " "
            return left + sign + right, PRODUCT
        if kind == "DivExpression":
            return f"{self.formula(args[0], PRODUCT)}/{self.formula(args[1], ATOM)}", PRODUCT
        return self._atom(kind, node), ATOM

    def _atom(self, kind: str, node: Any) -> str:
        first, whole = node.args[0], getattr(node, "axis", None) is None
        if kind in ("index", "special_index"):
            return f"{self._base(first, '_')}_{{{_subscript(node.key, first.shape)}}}"
        if kind == "transpose":
            return f"{self._base(first)}ᵀ"
        if kind.startswith("Power") and node.p.value is not None:
            return f"{self._base(first)}^{{{number(node.p.value)}}}"
        if kind == "QuadForm":
            matrix = self.formula(node.args[1], ATOM)
            return f"{self._base(first)}ᵀ{matrix} {self.formula(first, ATOM)}"
        if kind == "quad_over_lin" and whole and _literal(node.args[1]) == "1":
            return f"‖{self.formula(first)}‖²"
        if whole and (kind in _NORMS or kind.startswith("Pnorm")):
            return f"‖{self.formula(first)}‖_{{{_NORMS.get(kind) or number(node.p)}}}"
        arguments = _abridged([self.formula(arg) for arg in node.args[: _MOST_TERMS + 1]])
        if kind == "abs":
            return f"|{arguments[0]}|"
        name = _FUNCTIONS.get(kind, kind.removesuffix("Approx").lower())
        name = name if kind in _FUNCTIONS or name.isalpha() else code(name)
        if getattr(node, "k", 0):  # as in sum_largest
            arguments.append(number(node.k))
        if kind == "HuberAtom":
            arguments.append(self.formula(node.M))
        if not whole:
            arguments += [number(node.p)] if kind.startswith("Pnorm") else []
            arguments.append(code(f"axis={node.axis}"))
        return f"{name}({', '.join(arguments)})"

    def _base(self, node: cp.Expression, marks: str = "^ᵀ²") -> str:
        """In brackets, if it already ends in a script of the kind that is to follow."""
        text = self.formula(node, ATOM)
        scripts = text.removeprefix(_SCRIPTS.sub("", text))
        return f"({text})" if set(scripts) & set(marks) else text

    def _symbol(self, leaf: cp.Expression) -> str:
        if id(leaf) not in self._symbols:
            is_data = isinstance(leaf, cp.Constant)
            if is_data or (name := leaf.name()) in (f"var{leaf.id}", f"param{leaf.id}"):
                letter = "aG"[leaf.ndim > 1] if is_data else "xp"[isinstance(leaf, cp.Parameter)]
                self._counts[letter] += 1
                written = f"{letter}_{{{self._counts[letter]}}}"
            else:
                written = symbol(name)
            self._symbols[id(leaf)] = written
            if isinstance(leaf, cp.Parameter) and leaf.shape == () and leaf.value is not None:
                self.legend.append(f"{written} = {number(leaf.value)}")
            else:
                self.legend.append(f"{written} ∈ {_space(leaf.shape)}")
        return self._symbols[id(leaf)]

    def domain(self, variable: cp.Variable) -> list[str]:
        """The constraints that its attributes stand for."""
        kinds = [kind for kind in ("integer", "boolean", "diag") if variable.attributes[kind]]
        stated = [f"{self.formula(variable)} ∈ {code(kind)}" for kind in kinds]
        return [*map(self.constraint, variable.domain), *stated]


def symbol(name: str) -> str:
    """A letter for a letter's name, and any other name as it is spelt."""
    if len(name) == 1 and name.isascii() and name.isalpha():
        return name
    return {**GREEK, "lam": "λ", "offset": "offset"}.get(name) or code(name)


def number(value: Any) -> str:
    """To four digits, but a count in full."""
    if isinstance(value, int | np.integer):
        return str(value)
    value = float(np.asarray(value, float).item())
    return f"{value + 0.0:.4g}" if math.isfinite(value) else str(value).replace("inf", "∞")


def times(factor: float, formula: str) -> str:
    """A multiple of a formula that binds as tightly as a product."""
    text = number(factor)
    return {"1": "", "-1": "-"}.get(text, text + ("·" if formula[0].isdigit() else " ")) + formula


def added(terms: Iterable[str]) -> str:
    """The sum, without its zeros."""
    kept = _abridged([term for term in terms if term not in ("0", "-0")]) or ["0"]
    return kept[0] + "".join(f" - {t[1:]}" if t.startswith("-") else f" + {t}" for t in kept[1:])


def _abridged(items: list[str]) -> list[str]:
    return items if len(items) <= _MOST_TERMS else [*items[: _MOST_TERMS - 1], "…"]


def _literal(constant: cp.Expression) -> str | None:
    """Its one value, if it is a real number."""
    is_number = _is_scalar(constant) and not (constant.variables() or constant.parameters())
    return number(np.ravel(constant.value)[0]) if is_number and not constant.is_complex() else None


def _is_scalar(node: cp.Expression) -> bool:
    return bool(node.size == 1 or (type(node).__name__ in _UNSEEN and _is_scalar(node.args[0])))


def _space(shape: tuple[int, ...]) -> str:
    return f"ℝ^{{{'×'.join(map(str, shape))}}}" if shape else "ℝ"


def _subscript(key: Any, shape: tuple[int, ...]) -> str:
    """As in Python, from 0. A list of indices is written out if it is short."""

    def place(index: Any, size: int) -> str:
        if isinstance(index, slice):
            chosen = range(size)[index]
            if len(chosen) == 1 or chosen == range(size):
                return str(chosen[0]) if len(chosen) == 1 else ":"
            return f"{chosen.start}:{chosen.stop}" if chosen.step == 1 else "…"
        indices = np.ravel(index)
        if indices.dtype.kind not in "iu" or len(indices) > 4:
            return "…"
        return str(indices[0]) if np.ndim(index) == 0 else f"({','.join(map(str, indices))})"

    return ",".join(map(place, key if isinstance(key, tuple) else (key,), shape))
