"""report.html: one file, with no scripts and nothing fetched."""

import os
from collections.abc import Iterator, Mapping
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from sdopt._base.atomic import replacing
from sdopt.bench import tables
from sdopt.bench.curves import convergence, read_curves
from sdopt.bench.measures import SHIFT, judged, outcomes
from sdopt.bench.results import read_machines, read_results

if TYPE_CHECKING:
    from sdopt.bench.charts import Chart, Pen

_LEAST_MEGABYTES = 1.0  # smaller growth is the allocator's noise


def write_report(folder: str | os.PathLike[str]) -> Path:
    """Write ``report.html`` from the results in `folder`, and return its path.

    The page has success rates, false claims, shifted geometric means, performance profiles, time
    and memory against size, gap against time, and the agreement of labels. It needs no other file.
    A growth exponent is fitted to the three largest solved sizes. Labels are compared with those of
    the answer of least gap, up to sign for clustering.

    Examples
    --------
    >>> import tempfile, pathlib
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = pathlib.Path(folder, "results.csv").write_text(
    ...         "format_version,instance,solver,form,tolerance,repeat,status,time\\n"
    ...         "1,gmmc-digits-30,scs,best,1e-06,1,solved,0.25\\n"
    ...     )
    ...     write_report(folder).name
    'report.html'
    """
    import jinja2

    from sdopt.bench.charts import convergence_chart, pens

    folder = Path(folder).expanduser()
    rows = read_results(folder)
    if rows.empty:
        raise ValueError(f"{folder} holds no results yet: run `sdopt bench` again to resume.")
    cases = outcomes(rows)
    pen = pens(judged(cases))
    tolerances = sorted(judged(cases)["tolerance"].unique(), reverse=True)
    curves = convergence(cases, read_curves(folder)).groupby("label", sort=False)
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    template = files(__package__).joinpath("report.html.jinja").read_text(encoding="utf-8")
    page = environment.from_string(template).render(
        solves=len(rows),
        instances=rows["instance"].nunique(),
        shift=SHIFT,
        tiers=[_tier(cases[cases["tolerance"] == tolerance], pen) for tolerance in tolerances],
        shown=tables.tier(tables.headline_tolerance(cases)),
        convergence=[convergence_chart(label, own, pen) for label, own in curves],
        incidents=tables.incidents_table(cases),
        setting=tables.setting_table(rows, read_machines(folder)),
    )
    path = folder / "report.html"
    with replacing(path) as stream:
        stream.write(page.encode())
    return path


def _tier(cases: pd.DataFrame, pen: Mapping[str, "Pen"]) -> dict[str, Any]:
    from sdopt.bench.charts import profile_chart

    groups = list(tables.groups(cases))
    return {
        "name": tables.tier(cases["tolerance"].iloc[0]),
        "standings": [tables.standings_table(kind, own) for kind, _, own in groups],
        "profiles": [profile_chart(kind, own, pen) for kind, _, own in groups],
        "growth": list(_growth_charts(cases[cases["solved"]], pen)),
        "times": tables.times_table("Seconds by instance", cases),
        "stages": tables.stages_table(cases),
    }


def _growth_charts(solved: pd.DataFrame, pen: Mapping[str, "Pen"]) -> Iterator["Chart"]:
    from sdopt.bench.charts import growth_chart

    for series, own in solved.groupby("series"):
        if own["size"].nunique() > 1:
            megabytes = (own["growth"] / 1e6).fillna(0).clip(lower=_LEAST_MEGABYTES)
            yield growth_chart(f"{series}: time", own["time"], "Seconds", own, pen)
            yield growth_chart(f"{series}: memory", megabytes, "MB above start-up", own, pen)
