"""GMMC's three programmes, in formulas."""

import numpy as np

from sdopt._base.notation import Statement, words
from sdopt.formulations.gmmc.arguments import GmmcTerms
from sdopt.formulations.gmmc.operators import InverseOperator
from sdopt.formulations.guidance import LABEL_WEIGHT, known_in_words


def dual_statement(terms: GmmcTerms, *, learns: bool, has_bias: bool) -> Statement:
    """Of `gmmc` or, if it `learns`, of `kernel_learning`."""
    A = "Σ_k β_k L_k" if learns else "PᵀQP" if has_bias else "A"
    rest = "C_e e_0 e_0ᵀ - diag(γ, 0)" if has_bias else "C_e eeᵀ - diag γ"
    constraints = {
        "lmi": f"{_guided(A, terms)} + {rest} ⪰ 0",
        "nonnegative": "γ ≥ 0",
        "cap": "γ ≤ C_δ",
        "beta_nonnegative": "β ≥ 0",
        "beta_sum": "Σ_k β_k = 1",
    }
    definitions, settings = _symbols(terms)
    if learns:
        kind = "Laplacian" if "D - K" in definitions[0] else "normalised Laplacian"
        definitions[0] = "L_k" + words(f" is a multiple of the {kind} of kernel ") + "k"
        settings[words("kernels")] = len(terms.data.operators)
    elif has_bias:
        definitions[0] = "P = (I, e),  e_0 = (e, 0)"
    return Statement("Σ_i γ_i", constraints, definitions, settings)


def primal_statement(terms: GmmcTerms) -> Statement:
    """Of `gmmc_primal`."""
    A = _guided("A", terms)
    energy = f"tr({A if A == 'A' else f'({A})'}M) + C_e eᵀMe"
    objective, margin = (f"{energy} + C_δ Σ_i δ_i", " + δ_i") if terms.is_soft else (energy, "")
    constraints = {"psd": "M ⪰ 0", "margin": f"M_{{ii}}{margin} ≥ 1", "nonnegative": "δ ≥ 0"}
    return Statement(objective, constraints, *_symbols(terms))


def _guided(A: str, terms: GmmcTerms) -> str:
    return f"{A} + ρ BᵀB" if terms.data.links.shape[0] else A


def _symbols(terms: GmmcTerms) -> tuple[list[str], dict[str, object]]:
    """The definitions, of which the first is that of A, and the settings."""
    operator, links = terms.data.operators[0], terms.data.links
    settings: dict[str, object] = {"n": terms.n, "C_e": terms.C_e}
    settings |= {"C_δ": terms.C_delta} if terms.is_soft else {}
    if isinstance(operator, InverseOperator):
        definitions = ["A = Q - QeeᵀQ/(eᵀQe)", "Q = (K + ridge·I)^{-1}"]
        settings["ridge"] = operator.ridge
    elif operator.normalizer is None:
        definitions = ["A = D - K,  D = diag(Ke)"]
    else:
        definitions = ["A = I - D^{-1/2}KD^{-1/2},  D = diag(Ke)"]
    if links.shape[0]:
        definition, counts = known_in_words(links, terms.labels)
        # A weight that is a number is folded into the links, of which the pairs' come first.
        has_pairs = links.shape[0] >= len(terms.labels.rows)
        folded = np.abs(links[[0]].data).max(initial=0.0) ** 2 / (1 if has_pairs else LABEL_WEIGHT)
        definitions.append(definition)
        settings |= counts | {"ρ": terms.pair_weight if folded == 1 else terms.pair_weight * folded}
    return [*definitions, "e = (1, …, 1)"], settings
