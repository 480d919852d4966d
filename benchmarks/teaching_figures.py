"""Draw the figures of the formulation pages. All data is synthetic.

python benchmarks/teaching_figures.py [NAME ...] [--out docs/figures]
"""

import argparse
import warnings
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray
from PIL import Image
from sklearn.datasets import make_blobs, make_circles, make_moons

import sdopt
from sdopt.bags import LOSSES, minimax, sample_pairs

Array = NDArray[np.float64]

BLUE, ORANGE, GREEN, GREY = "#0072b2", "#d55e00", "#009e73", "#999999"
PRIOR = 0.7
STYLE = {
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "figure.constrained_layout.use": True,
}


def squared() -> Figure:
    """Labels learned from pairs alone, and the risk on pairs around the true risk."""
    rng = np.random.default_rng(0)
    y = np.repeat([1, -1], [105, 45])
    bags = rng.normal(size=(len(y), 5, 1))
    bags[y == 1, 0] += 4
    S = minimax(bags)
    Phi = np.column_stack([S, np.ones(len(y))])
    pairs, similar = sample_pairs(y, 400, random_state=0)
    w = sdopt.solve(sdopt.sd_squared(Phi, pairs, similar, lam=1e-3))["w"]

    figure, (left, right) = plt.subplots(1, 2, figsize=(8, 3))
    for (i, j), same in zip(pairs[:14], similar, strict=False):
        left.plot(*S[[i, j]].T, "-" if same else ":", color=GREY, linewidth=0.9, zorder=0)
    _scatter(left, S, y)
    ends = np.array([S[:, 0].min(), S[:, 0].max()])
    left.plot(ends, -(w[0] * ends + w[2]) / w[1], color="black")
    left.set(xlabel="a bag's least instance", ylabel="its greatest instance")
    left.set_title("The boundary from 400 pairs, with no labels")

    scales, g = np.linspace(-0.5, 2.5, 40), Phi @ w
    for seed in range(20):
        sample = sample_pairs(y, 400, random_state=seed + 1)
        risks = [sdopt.sd_risk(s * g, *sample, loss="squared", prior=PRIOR) for s in scales]
        (thin,) = right.plot(scales, risks, color=BLUE, alpha=0.3, linewidth=0.8)
    (true,) = right.plot(scales, [LOSSES["squared"].value(s * g * y).mean() for s in scales], "k")
    right.legend([true, thin], ["true risk, from the labels", "20 samples of 400 pairs"])
    right.set(
        xlabel="multiple of the fitted w", ylabel="risk", title="The risk on pairs is unbiased"
    )
    return figure


def double_hinge() -> Figure:
    """Three convex losses, of which two stay convex on pairs."""
    figure, (left, right) = plt.subplots(1, 2, figsize=(8, 3))
    g = np.linspace(-3, 3, 241)
    for name, color in ("hinge", ORANGE), ("double_hinge", BLUE), ("logistic", GREEN):
        loss = LOSSES[name].value
        left.plot(g, loss(g), color=color, label=name.replace("_", " "))
        right.plot(g, (PRIOR * loss(g) - (1 - PRIOR) * loss(-g)) / (2 * PRIOR - 1), color=color)
    hinge = right.lines[0].get_xydata()
    right.plot(*hinge[[0, 150]].T, "--", color="black", linewidth=0.8)
    right.annotate(
        "the hinge rises above a chord", hinge[80], (-0.5, 5), arrowprops={"arrowstyle": "->"}
    )
    left.legend()
    left.set(xlabel="margin m", ylabel="ℓ(m)", title="On labelled bags, all three are convex")
    right.set(xlabel="score g", ylabel="L(g, +1)", title=f"In a similar pair, at θ = {PRIOR}")
    return figure


def mmc() -> Figure:
    """The labels and M, with and without class balance."""
    X, group = make_blobs(40, centers=[(0, 0), (3.5, 1)], cluster_std=0.8, random_state=0)
    X = X[np.argsort(group, kind="stable")]
    K = sdopt.kernels.rbf(X, width=2.0)
    figure, axes = plt.subplots(1, 4, figsize=(8, 2.2))
    for (left, right), center in zip(axes.reshape(2, 2), (False, True), strict=True):
        f = sdopt.mmc(K, C=1, center=center)
        result = sdopt.solve(f)
        _clusters(left, X, f.labels(result), "K centred" if center else "No balance")
        image = right.imshow(result[f.M], cmap="RdBu", vmin=-1, vmax=1)
        right.set(title="its M", xticks=[], yticks=[])
    figure.colorbar(image, ax=axes[-1], ticks=[-1, 0, 1], shrink=0.8)
    return figure


def gmmc() -> Figure:
    """The labels, the spectrum of the LMI, and the scores."""
    X, ring = make_circles(80, shuffle=False, noise=0.05, factor=0.4, random_state=0)
    f = sdopt.gmmc(sdopt.kernels.rbf(X, width=0.3))
    result = sdopt.solve(f, tol=1e-9)
    labels = f.labels(result)
    figure, (left, middle, right) = plt.subplots(1, 3, figsize=(8, 2.6))
    _clusters(left, X, labels, "Labels, with area growing with γ", 4 + 25 * result[f.gamma])
    middle.bar(range(1, 9), np.linalg.eigvalsh(f.lmi.expr.value)[:8], color=GREY)
    middle.set(title="The LMI's least eigenvalues", xticks=range(1, 9))
    _scatter(right, np.column_stack([np.arange(len(ring)), f.scores(result)]), labels)
    right.axhline(0, color="black", linewidth=0.6)
    right.set(title="The leading eigenvector of M", xlabel="point: outer ring, then inner")
    return figure


def kernel_learning() -> Figure:
    """The mixture and the labels, with and without scaling."""
    X, _ = make_moons(80, noise=0.06, random_state=0)
    counts = [5, 10, 20, 40]
    kernels = [sdopt.kernels.neighbor_graph(X, k) for k in counts]
    figure, (weights, *panels) = plt.subplots(1, 3, figsize=(8, 2.4))
    for shift, scale, color, axes in zip(
        (-0.2, 0.2), ("none", "spectral"), (GREY, GREEN), panels, strict=True
    ):
        f = sdopt.kernel_learning(kernels, scale=scale)
        result = sdopt.solve(f)
        weights.bar(np.arange(len(counts)) + shift, result[f.beta], 0.4, color=color, label=scale)
        _clusters(axes, X, f.labels(result), f'scale="{scale}"')
    weights.set_xticks(range(len(counts)), map(str, counts))
    weights.set(xlabel="neighbours k", ylabel="β", title="The learned weights", ylim=(0, 1.3))
    weights.legend(ncols=2, loc="upper center")
    return figure


def _scatter(axes: Axes, points: Array, labels: NDArray[np.intp], area: float | Array = 12) -> None:
    for label, color, marker in (1, BLUE, "o"), (-1, ORANGE, "s"):
        areas = np.broadcast_to(area, len(points))[labels == label]
        axes.scatter(*points[labels == label].T, areas, color, marker=marker, linewidths=0)


def _clusters(
    axes: Axes, X: Array, labels: NDArray[np.intp], title: str, area: float | Array = 12
) -> None:
    _scatter(axes, X, labels, area)
    axes.set(title=title, xticks=[], yticks=[])
    axes.set_aspect("equal", adjustable="datalim")


FIGURES = {
    draw.__name__.replace("_", "-"): draw
    for draw in (squared, double_hinge, mmc, gmmc, kernel_learning)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(FIGURES)}; by default all")
    parser.add_argument("--out", type=Path, default=Path(__file__).parents[1] / "docs" / "figures")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(FIGURES):
        parser.error(f"no figure {unknown.pop()!r}: choose from {', '.join(FIGURES)}")
    arguments.out.mkdir(parents=True, exist_ok=True)
    plt.switch_backend("agg")
    warnings.filterwarnings("ignore", "Every point falls in one cluster")  # as `mmc` means to show
    with plt.rc_context(STYLE):
        for name in arguments.names or FIGURES:
            path = arguments.out / f"{name}.png"
            FIGURES[name]().savefig(path, dpi=130)
            Image.open(path).convert("RGB").quantize().save(path, optimize=True)  # much smaller
            plt.close()
            print(path)


if __name__ == "__main__":
    main()
