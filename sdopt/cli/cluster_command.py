"""`sdopt cluster`: maximum margin clustering of a table's rows or bags."""

from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter, validators

from sdopt.cli.inputs import (
    AS_FOUND,
    PAIRS_AS_FOUND,
    InputFile,
    Output,
    PairReading,
    Reading,
    Seed,
    TimeLimit,
    load_answers,
    load_data,
)
from sdopt.cli.messages import in_command_terms, say, working
from sdopt.cli.tables import require_output, write_table

_ESTIMATORS = {
    "kernel-learning": "KernelLearningClustering",
    "generalized": "GeneralizedMMC",
    "max-margin": "MaxMarginClustering",
}
_TERMS = {
    "n_clusters=": "--clusters ",
    "n_clusters": "--clusters",
    "X has": "the table has",
    "time_limit=": "--time-limit ",
} | {f"{estimator}()": f"--method {method}" for method, estimator in _ESTIMATORS.items()}
_PLOT_FORMATS = (".png", ".svg", ".pdf")


def run(
    table: InputFile,
    /,
    *,
    clusters: Annotated[int, Parameter(alias="-k", validator=validators.Number(gte=2))] = 2,
    pairs: InputFile | None = None,
    method: Literal["kernel-learning", "generalized", "max-margin"] = "kernel-learning",
    solver: str = "auto",
    time_limit: TimeLimit = None,
    seed: Seed = 0,
    plot: Path | None = None,
    out: Output = None,
    json: bool = False,
    reading: Reading = AS_FOUND,
    pair_reading: PairReading = PAIRS_AS_FOUND,
) -> None:
    """Cluster the rows of a table, or its bags if it has a bag column.

    The columns are row (its id, or its number from 1), cluster (from 0) and score. With two
    clusters the score is positive in cluster 1, and near zero where the choice is close.

    Example: `sdopt cluster rings.csv --plot rings.png`

    Parameters
    ----------
    table
        The points or bags. A label column is used only to report the accuracy.
    clusters
        The number of clusters.
    pairs
        Pairs known to be alike or not: two ids, or row numbers from 1, and an answer in each row.
    method
        Generalised maximum margin clustering with a learned kernel or with a fixed one, or the
        original maximum margin clustering.
    solver
        The back end; `sdopt solvers` lists them.
    time_limit
        Seconds for the clustering. When they run out, it rounds what it has, and warns.
    seed
        Seeds the rounding.
    plot
        Draw the clusters in this png, svg or pdf file.
    out
        Write to this CSV or xlsx file instead of standard output.
    json
        Print JSON, with the objective and its bound.
    """
    import numpy as np

    import sdopt
    from sdopt.cli.contradictions import report_contradictions
    from sdopt.cli.scoring import cluster_accuracy, cluster_scores

    if plot and plot.suffix.lower() not in _PLOT_FORMATS:
        raise ValueError(f"--plot {plot}: end the name with {', '.join(_PLOT_FORMATS)}.")
    require_output(out, table, pairs)
    require_output(plot, table, pairs, is_table=False)
    data = load_data(table, reading)
    known: dict[str, Any] = {}
    if pairs is not None:
        answers = load_answers(pairs, data, pair_reading)
        known = {"pairs": answers.pairs, "similar": answers.similar}
        if clusters == 2:
            report_contradictions(answers, data.ids)
    with working("Clustering"), in_command_terms(_TERMS):
        model = getattr(sdopt, _ESTIMATORS[method])(
            clusters, solver=solver, time_limit=time_limit, random_state=seed
        )
        model.fit(data.X if data.sizes is None else data.bags, **known)
    labels, scores = model.labels_, cluster_scores(model.scores_)
    sizes = np.bincount(labels).tolist()
    say("Cluster sizes: " + ", ".join(f"{size:,}" for size in sizes) + ".")
    facts = {"method": method, "sizes": sizes, "objective": model.objective_, "bound": model.bound_}
    if known:
        together = np.equal(*labels[known["pairs"].T])
        facts["agreement"] = float(np.mean(together == known["similar"]))
        say(f"The clusters agree with {facts['agreement']:.1%} of the answers.")
    facts |= cluster_accuracy(data, labels)
    if plot:
        from sdopt.cli.cluster_plot import plot_clusters

        plot_clusters(data, labels, np.array(scores), plot)
    result = {"row": data.ids, "cluster": labels.tolist(), "score": scores}
    write_table(result, out, as_json=json, name="clusters", facts=facts)
