"""Tables 1 to 4 and Figure 1 of Feng et al., from the records of finished trials."""

import numpy as np
import pandas as pd
from matplotlib import rc_context
from matplotlib.figure import Figure
from protocol import GROWTH, PAIRS_AT_PRIOR, TEXT_SETS, load
from published import ACCURACY, METHODS

COLUMNS = [*METHODS, "SDBag", "PairLikelihood"]
CELL = ["name", "split", "prior", "n_pairs", "wrong"]


def write_report(records, folder, names, out):
    """Write tables.md and figure1.svg into `out`, and return the tables."""
    rows = [
        {**record, "method": method, "grid": grid, "accuracy": max(grid)}
        for record in records
        if record["name"] in names
        for method, grid in record["accuracies"].items()
    ]
    trials = pd.DataFrame(rows, columns=[*CELL, "method", "grid", "accuracy"])
    right, paper = trials["wrong"] == 0, trials["split"] == "paper"
    tabled = right & (trials["n_pairs"] == trials["prior"].map(PAIRS_AT_PRIOR))
    text = trials["name"].isin(TEXT_SETS)
    sections = {
        "Table 1": describe(folder, [name for name in names if name in GROWTH]),
        "Table 2, with copies on both sides": accuracies(
            trials[tabled & paper & ~text], published=True
        ),
        "Table 2, split by original bag": accuracies(trials[tabled & ~paper]),
        "Table 3": describe(folder, [name for name in names if name in TEXT_SETS]),
        "Table 4": accuracies(trials[tabled & text], published=True),
        "With 10% wrong answers": accuracies(trials[~right]),
        "With classes of equal size, up to their naming": accuracies(
            trials[trials["prior"] == 0.5]
        ),
    }
    tables = "\n".join(f"## {title}\n\n{table}\n" for title, table in sections.items() if table)
    (out / "tables.md").write_text(tables, encoding="utf-8")
    growing = trials[right & paper & (trials["prior"] == 0.7) & trials["method"].isin(METHODS)]
    if growing["n_pairs"].nunique() > 1:
        save(learning_curves(growing), out / "figure1.svg")
    return tables


def describe(folder, names):
    """Tables 1 and 3. As in the paper, a bag's instances all count for the bag's class."""
    rows = []
    for name in names:
        data = load(folder, name)
        sizes = np.array([len(bag) for bag in data.bags])
        classes = data.labels > 0, data.labels < 0
        instances = [f"{(sizes * c).mean():.1f} ± {(sizes * c).std():.1f}" for c in classes]
        rows.append([name.title(), data.bags[0].shape[1], *map(np.sum, classes), *instances])
    header = ["set", "features", "+ bags", "- bags", "+ instances per bag", "- instances per bag"]
    return markdown(header, rows)


def accuracies(trials, published=False):
    """The mean and deviation over repeats in each cell, and the means over the cells."""
    if trials.empty:
        return ""
    methods = [method for method in COLUMNS if method in set(trials["method"])]
    groups = trials.groupby(["name", "prior", "method"])
    mean, deviation = groups["accuracy"].mean().unstack(), groups["accuracy"].std().unstack()
    order = [*GROWTH, *TEXT_SETS]
    cells = sorted(mean.index, key=lambda cell: (order.index(cell[0]), cell[1]))
    rows = [
        [cell[0].title(), cell[1]]
        + [number(mean.at[cell, m], deviation.at[cell, m]) for m in methods]
        for cell in cells
    ]
    summaries = {"**mean**": mean.mean()}
    if published:
        common = groups["grid"].agg(lambda grids: np.mean(list(grids), axis=0).max()).unstack()
        summaries["one λ for a cell"] = common.mean().filter(METHODS)
        summaries["the paper"] = pd.DataFrame([ACCURACY[c] for c in cells], columns=METHODS).mean()
    for label, values in summaries.items():
        rows.append([label, "", *(number(values.get(m, np.nan)) for m in methods)])
    return markdown(["set", "θ", *methods], rows)


def learning_curves(trials):
    """Figure 1: accuracy against the number of pairs, over the repeats that every size has."""
    shared = trials.groupby([*CELL, "method"]).size().min()
    trials = trials.groupby([*CELL, "method"]).head(shared)
    figure = Figure(figsize=(11, 5.5), layout="constrained")
    panels = figure.subplots(2, 4).ravel()
    for panel in panels[trials["name"].nunique() :]:
        panel.set_axis_off()
    for panel, (name, part) in zip(panels, trials.groupby("name", sort=False), strict=False):
        curves = part.pivot_table("accuracy", "n_pairs", "method")
        for method in curves.columns.intersection(METHODS):
            style = "o-" if method.startswith("CVX") else ".--"
            panel.plot(curves[method], style, color=f"C{METHODS.index(method)}", label=method)
        panel.set(title=name.title(), xlabel="pairs", ylabel="accuracy")
    panels[-1].legend(*panels[0].get_legend_handles_labels(), loc="center", frameon=False)
    return figure


def save(figure, path):
    """Save a figure so that the same figure gives the same file."""
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "sdopt"}):
        figure.savefig(path, metadata={"Date": None})


def number(mean, deviation=np.nan):
    shown = [f"{value:.3f}".removeprefix("0") for value in (mean, deviation) if np.isfinite(value)]
    return f"{shown[0]} ({shown[1]})" if len(shown) == 2 else "".join(shown)


def markdown(header, rows):
    lines = [header, ["---"] * len(header), *rows] if rows else []
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)
