"""The checks can fail: each fault in sdopt's own formulas breaks a step of the check named."""

from functools import cache

import pytest

from sdopt.bags import estimate_prior
from sdopt.checks import verify
from tests.checks.faults import fault

# What goes wrong: (the check that must notice, the module, its text, the faulty text).
FAULTS = {
    "θ_D loses its factor 2": (
        "proposition-1", "bags.pairs", "2 * theta * (1 - theta)", "theta * (1 - theta)"),
    "the double hinge loses its half": (
        "proposition-1", "bags.losses", "np.maximum(0, (1 - m) / 2)", "np.maximum(0, 1 - m)"),
    "the prior is swapped": (
        "eq-5", "bags.supervision", "excess, 2 * theta - 1,", "excess, 1 - 2 * theta,"),
    "a pair counts as one bag": (
        "eq-5", "bags.supervision", "a / sizes, b / sizes", "2 * a / sizes, 2 * b / sizes"),
    "a positive label is doubted": (
        "weak-labels", "bags.supervision", "== 1], 1 - theta)", "== 1], (1 - theta) / 2)"),
    "the linear term is left out": (
        "weak-labels", "formulations.sd.arguments", "risk - factor * (", "risk - 0 * ("),
    "the wrong label's loss changes sign": (
        "eq-6", "formulations.sd.risk", "+ (c - b) @ chosen.value", "- (c - b) @ chosen.value"),
    "the prior's estimate takes the other root": (
        "prior", "bags.pairs", "(1 + math.sqrt(", "(1 - math.sqrt("),
    "Eq. 7 has θ for 1 - θ": (
        "eq-7", "formulations.sd.arguments", "(1 - self.theta) /", "self.theta /"),
    "the penalty loses its half": (
        "eq-7", "formulations.sd.squared", "terms.lam / 2 *", "terms.lam *"),
    "the squared risk loses its constant": (
        "eq-7", "formulations.sd.squared", " + c @ (1 - t**2) / 4", ""),
    "the logistic risk changes sign": (
        "eq-7", "formulations.sd.logistic", "c * (1 + t) / 2", "c * (1 - t) / 2"),
    "a slack constraint changes sign": (
        "eq-7", "formulations.sd.double_hinge", "xi >= -g_S", "xi >= g_S"),
    "the kernel loses its + 1": (
        "eq-8", "bags.kernel", "K += 1", "K += 0"),
    "the solvers' gradient loses a factor 2": (
        "eq-9", "formulations.sd.rows", "self.t / 2 - slope", "self.t - slope"),
    "the first instance stands for the minimum": (
        "invariance", "bags.statistics", "batch.min(axis=1)", "batch[:, 0]"),
    "the bound loses a factor 2": (
        "theorem-1", "bags.bound", "(2 * theta + confidence)", "(theta + confidence)"),
    "a weight of Eq. 13 changes sign": (
        "eq-13", "estimators.bags.instance_risk", "1 - pi, -pi * (", "1 - pi, pi * ("),
    "MMC's corner loses a factor 2": (
        "svm-dual", "formulations.mmc.factory", "t - 2 * C * cp.sum", "t - C * cp.sum"),
    "MMC does not centre K": (
        "mmc-balance", "kernels.factors", "for _ in range(2)", "for _ in range(0)"),
    "the slides' e₀": (
        "gmmc-e0", "formulations.gmmc.dual",
        "np.append(np.ones(n), 0.0)", "np.append(np.zeros(n), 1.0)"),
    "the Schur complement changes sign": (
        "gmmc-translation", "formulations.gmmc.operators",
        "self.inverse - np.outer(Qe, Qe)", "self.inverse + np.outer(Qe, Qe)"),
    "the primal's slack counts twice": (
        "gmmc-duality", "formulations.gmmc.primal",
        "cp.diag(M) + delta >= 1", "cp.diag(M) + 2 * delta >= 1"),
    "the soft margin's cap is halved": (
        "gmmc-soft-margin", "formulations.gmmc.arguments",
        "gamma <= self.C_delta", "gamma <= self.C_delta / 2"),
    "the Laplacian's degrees are doubled": (
        "learning-harmonic", "kernels.laplacians", "-panel.sum(", "-2 * panel.sum("),
    "β leaves the simplex": (
        "learning-dominates", "formulations.gmmc.kernel_learning",
        "cp.sum(beta) == 1", "beta <= 1"),
}  # fmt: skip


@cache
def passes_without_a_fault(check):
    return verify(check, trials=2)[0].passed


@pytest.mark.parametrize(("check", "module", "right", "wrong"), FAULTS.values(), ids=list(FAULTS))
def test_fault_is_caught(check, module, right, wrong):
    assert passes_without_a_fault(check)
    with fault(f"sdopt.{module}", right, wrong):
        (report,) = verify(check, trials=2)
    # A crash would prove nothing: two sides must have been computed, and differ.
    assert [step for step in report.steps if not step.passed], report.error
    assert not report.passed


def test_a_fault_whose_text_has_moved_is_an_error():
    with pytest.raises(LookupError, match="0 times"), fault("sdopt.bags.pairs", "no such", "x"):
        pass


def test_a_fault_outside_any_function_is_an_error():
    with pytest.raises(LookupError, match="no function"), fault("sdopt.bags.kernel", "1000", "9"):
        pass


def test_a_fault_ends_with_its_block():
    answers = [True] * 58 + [False] * 42
    with fault("sdopt.bags.pairs", "(1 + math.sqrt(", "(1 - math.sqrt("):
        assert estimate_prior(answers) == pytest.approx(0.3)
    assert estimate_prior(answers) == pytest.approx(0.7)
