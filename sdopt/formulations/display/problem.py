"""A problem that shows itself as its programme."""

import cvxpy as cp

from sdopt.formulations.display.programme import as_latex, as_text


class Composition(cp.Problem):
    """A plain problem that shows itself as its programme, as a formulation does."""

    def __repr__(self) -> str:
        return f"<Composition with {len(self.constraints)} constraints>"

    def __str__(self) -> str:
        return as_text(self)

    def _repr_latex_(self) -> str:
        return as_latex(self)
