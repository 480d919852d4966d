"""MMC's programme, in formulas."""

import numpy as np

from sdopt._base.notation import Statement, words
from sdopt.formulations.arguments import Weight
from sdopt.formulations.guidance import KnownLabels, known_in_words
from sdopt.formulations.mmc.kernel import GuidedKernel


def mmc_statement(
    kernel: GuidedKernel, labels: KnownLabels, C: Weight, balance: float | None, *, literal: bool
) -> Statement:
    """The compact form has the matrix's last column as its variables."""
    u, s = ("e + ν - δ", "t - 2C eᵀδ") if literal else ("u", "s")
    constraints = {
        "lmi": f"[M∘K, {u}; {f'({u})' if literal else u}ᵀ, {s}] ⪰ 0",
        "margin": "ν ≥ 0" if literal else "u + δ ≥ 1",
        "nonnegative": "δ ≥ 0",
        "psd": "M ⪰ 0",
        "unit_diagonal": "M_{ii} = 1",
        "balance_upper": "Me ≤ ℓ",
        "balance_lower": "Me ≥ -ℓ",
    }
    L = kernel.plain.L
    is_centred = np.sum(L.sum(axis=0) ** 2) <= 1e-10 * len(L) * np.vdot(L, L)
    is_kernel = words(f" is the {'centred ' if is_centred else ''}kernel matrix")
    definitions = ["K" + is_kernel]
    settings = {"n": len(L), "C": C} | ({} if balance is None else {"ℓ": balance})
    if kernel.links.shape[0]:
        B, counts = known_in_words(kernel.links, labels)
        definitions = ["K = (I + ρ K_0 BᵀB)^{-1}K_0", "K_0" + is_kernel, B]
        settings |= counts | {"ρ": kernel.weight}
    objective = "t" if literal else "s + 2C eᵀδ"
    return Statement(objective, constraints, [*definitions, "e = (1, …, 1)"], settings)
