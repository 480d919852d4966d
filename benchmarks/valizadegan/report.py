"""Tables and the figure of sensitivity, from errors[set, method]: a (repeats, settings) array."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from methods import WIDTHS
from published import PUBLISHED

SENSITIVE = ("two circles", "jointed circles", "two Gaussians", "digits 3-8")
COLOURS = {"NC": "C0", "MMC": "C1", "GMMC": "C2"}


def table(errors):
    """Mean errors in Markdown. Of several settings, each repeat counts its best."""
    columns = {}
    for (name, method), found in errors.items():
        cells = {method: found.min(axis=1)}
        if method == "self-tuning":
            cells = {f"{method}, best k": cells[method], f"{method}, worst k": found.max(axis=1)}
        for title, values in cells.items():
            columns.setdefault(title, {})[name] = values.mean()
    ours = pd.DataFrame(columns)
    theirs = PUBLISHED.reindex(index=ours.index, columns=ours.columns)
    ours.loc["mean"], theirs.loc["mean"] = ours.mean(skipna=False), theirs.mean(skipna=False)

    def cell(name, title):
        if np.isnan(ours[title][name]):
            return "–"
        published = theirs[title].get(name, np.nan)
        return f"{ours[title][name]:.1f}" + ("" if np.isnan(published) else f" ({published:.3g})")

    rows = [["set", *ours.columns], ["---", *["---:"] * ours.shape[1]]]
    rows += [[name, *(cell(name, title) for title in ours.columns)] for name in ours.index]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def draw_sensitivity(errors, path):
    """Each method's mean error against the kernel's width."""
    names = [name for name in SENSITIVE if (name, "GMMC") in errors]
    if not names:
        return
    figure = Figure(figsize=(2.6 * max(len(names), 3), 3.2), layout="constrained")
    panels = figure.subplots(1, len(names), sharey=True, squeeze=False)[0]
    for panel, name in zip(panels, names, strict=True):
        for (each, method), found in errors.items():
            if each == name:
                panel.semilogx(
                    WIDTHS, found.mean(axis=0), ".-", color=COLOURS[method], label=method
                )
        panel.set(title=name, xlabel="width / median distance", ylim=(-2, 52))
        panel.set_xticks([0.1, 0.3, 1, 3], ["0.1", "0.3", "1", "3"])
    panels[0].set_ylabel("error (%)")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    figure.savefig(path, dpi=110)
