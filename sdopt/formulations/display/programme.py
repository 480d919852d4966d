"""Lays a model out: each formulation as it states itself, and the rest as it was written."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import cvxpy as cp

from sdopt._base.notation import Statement, code, latex, plain, words
from sdopt.formulations.display.expressions import PRODUCT, Writer, added, number, symbol, times
from sdopt.solving.component import Component, mark_of
from sdopt.solving.composed.recognition import Member, Recognised, recognise

_MOST_CONSTRAINTS = 16
_WIDTH = 64


class Line(NamedTuple):
    lead: str
    formula: str
    label: str = ""


@dataclass(frozen=True, eq=False)
class Stated:
    """A formulation that is in the model whole, with this weight in its objective."""

    component: Component
    statement: Statement
    weight: float


def as_text(problem: cp.Problem, name: str | None = None) -> str:
    """A few plain lines."""
    lines = [(plain(lead), plain(formula), label) for lead, formula, label in _lines(problem)]
    width = max((len(formula) for _, formula, label in lines if label), default=0)
    rows = [
        f"  {lead:<12}{formula:<{width}}" + (f"    ({plain(code(label))})" if label else "")
        for lead, formula, label in lines
    ]
    return "\n".join([plain(_title(problem, name)), *map(str.rstrip, rows)])


def as_latex(problem: cp.Problem, name: str | None = None) -> str:
    """One displayed formula."""
    rows = [
        rf"{latex(lead)}\quad & {latex(formula)}"
        + (rf" \qquad ({latex(code(label))})" if label else "")
        for lead, formula, label in [Line("", _title(problem, name)), *_lines(problem)]
    ]
    return "$$\\begin{aligned}\n" + " \\\\\n".join(rows) + "\n\\end{aligned}$$"


def _title(problem: cp.Problem, name: str | None) -> str:
    if name is not None:
        return code(name)
    names = [member.component.name for member in recognise(problem, claiming=False).members]
    listed = words(", ").join(map(code, dict.fromkeys(names)))
    return words("A model composed of ") + listed if names else words("A composed model")


def _lines(problem: cp.Problem) -> Iterator[Line]:
    """One formulation is written in place. Of several, each is f_k, and is stated below."""
    model = recognise(problem, claiming=False)
    parts = [part for member in model.members if (part := _stated(member))]
    keys, several = {part.component.key for part in parts}, len(parts) > 1
    writer = Writer(_own_symbols(parts))
    sense = 1 if isinstance(problem.objective, cp.Minimize) else -1

    objective = _objective(model, parts, writer, sense)
    yield Line(words("minimise" if sense > 0 else "maximise"), objective)
    added_by_hand = [c for c in model.constraints if not ((m := mark_of(c)) and m.key in keys)]
    constraints = [] if several else [line for part in parts for line in _constraints(part)]
    constraints += [
        Line("", writer.constraint(c), c.label or "") for c in added_by_hand[:_MOST_CONSTRAINTS]
    ]
    if (more := len(added_by_hand) - _MOST_CONSTRAINTS) > 0:
        constraints.append(Line("", words(f"and {more} more")))
    domains = [text for variable in problem.variables() for text in writer.domain(variable)]
    constraints += [Line("", text) for text in _packed(domains)]
    yield from _led("subject to", constraints)

    for k, part in enumerate(parts, 1):
        if several:
            yield Line(f"f_{{{k}}} =", part.statement.objective, part.component.name)
            yield from _led("subject to", _constraints(part))
        yield from _explanation(part, writer, f"^{{({k})}}" if several else "")
    yield from _led("and" if parts else "with", [Line("", text) for text in _packed(writer.legend)])


def _stated(member: Member) -> Stated | None:
    component = member.component
    ratios = [member.weights.get(term, 0.0) / own for term, own in component.own_weights.items()]
    is_whole = len(member.constraints) == len(component.constraints)
    if not (is_whole and min(ratios) > 0 and math.isclose(min(ratios), max(ratios))):
        return None
    statement = component.statement()
    return Stated(component, statement, ratios[0]) if statement else None


def _objective(model: Recognised, parts: Sequence[Stated], writer: Writer, sense: int) -> str:
    terms, stated = [], set()
    for k, part in enumerate(parts, 1):
        own_weights = part.component.own_weights
        stated |= {(part.component.key, term) for term in own_weights}
        factor = sense * part.weight * next(iter(own_weights.values()))
        formula = f"f_{{{k}}}" if len(parts) > 1 else part.statement.objective
        terms.append(times(factor, formula if factor == 1 or len(parts) > 1 else f"({formula})"))
    for factor, term in model.summands:
        if (mark := mark_of(term)) and (mark.key, mark.name) in stated:
            continue
        if isinstance(factor, cp.Expression):
            terms.append(writer.formula(sense * factor * term))
        elif sense * factor == 1:
            terms.append(writer.formula(term))
        elif type(term).__name__ == "NegExpression":
            terms.append(times(-sense * factor, writer.formula(term.args[0], PRODUCT)))
        else:
            terms.append(times(sense * factor, writer.formula(term, PRODUCT)))
    return added(terms)


def _own_symbols(parts: Sequence[Stated]) -> dict[int, str]:
    """The symbols of the formulations' variables, numbered if there are several."""
    symbols: dict[int, str] = {}
    for k, part in enumerate(parts, 1):
        for name, unknown in part.component.unknowns.items():
            if isinstance(unknown, cp.Variable) and unknown.name() in (name, f"var{unknown.id}"):
                symbols.setdefault(id(unknown), symbol(name) + f"^{{({k})}}" * (len(parts) > 1))
    if len(parts) == 1:
        settings = parts[0].statement.settings.items()
        symbols |= {id(value): name for name, value in settings if isinstance(value, cp.Parameter)}
    return symbols


def _constraints(part: Stated) -> list[Line]:
    return [Line("", part.statement.constraints[name], name) for name in part.component.constraints]


def _explanation(part: Stated, writer: Writer, superscript: str) -> Iterator[Line]:
    component, definitions = part.component, list(part.statement.definitions)
    for name, unknown in component.unknowns.items():
        if any(unknown is given for given in component.given):
            formula = writer.formula(unknown)
            definitions += [f"{symbol(name)} = {formula}"] * (formula != symbol(name) + superscript)
    yield from _led("where", [Line("", text) for text in _packed(definitions)])
    settings = [_setting(name, value) for name, value in part.statement.settings.items()]
    yield from _led("with", [Line("", text) for text in _packed(settings)])


def _setting(name: str, value: Any) -> str:
    if not isinstance(value, cp.Expression):
        return f"{name} = {number(value)}"
    if value.value is None:
        return name + words(" a parameter")
    return f"{name} = {number(value.value)}{words(' (a parameter)')}"


def _led(lead: str, lines: Sequence[Line]) -> Iterator[Line]:
    return (line._replace(lead="" if k else words(lead)) for k, line in enumerate(lines))


def _packed(formulas: Sequence[str]) -> list[str]:
    """As many to a line as fit."""
    lines: list[str] = []
    for formula in formulas:
        if lines and len(plain(lines[-1] + formula)) <= _WIDTH:
            lines[-1] += f",  {formula}"
        else:
            lines.append(formula)
    return lines
