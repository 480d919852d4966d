"""`sdopt verify`: the derivations behind the programmes, step by step."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from sdopt.cli.tables import finite_facts, json_text, show

if TYPE_CHECKING:
    from sdopt.checks import Report


def run(
    *names: str,
    json: bool = False,
    listing: Annotated[bool, Parameter(name="--list")] = False,
    seed: int = 0,
    trials: int | None = None,
    loss: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None,
    prior: float | None = None,
    reach: float | None = None,
) -> int:
    """Check the derivations behind the programmes, or a loss of your own.

    The sources are the paper of Feng et al. and the slides of Valizadegan and Jin.
    Each check states its claim and source, then shows both sides of each step and the residual.
    The exit status is 1 if a check fails, or if your loss's risk is biased or not convex.

    Examples: `sdopt verify`, `sdopt verify eq-9`, `sdopt verify --loss "max(0, 1 - m)^2"`

    Parameters
    ----------
    names
        Checks, or the groups bags, clustering and corrections. By default, all.
    json
        Print JSON.
    listing
        Name the checks and their sources, and run none.
    seed
        Another seed generates other inputs.
    trials
        The number of inputs for each check. By default 3 to 30, according to its cost.
    loss
        Check this loss instead: a formula in the margin m, or in the score g and the label y.
    prior
        With --loss, the share of positive bags. By default, several from 0.7 to 0.501.
    reach
        With --loss, the largest score to try. By default 16.
    """
    search = {
        key: value for key, value in (("prior", prior), ("reach", reach)) if value is not None
    }
    if loss is not None:
        if names or listing or seed or trials is not None:
            raise ValueError("--loss runs alone: leave out names, --list, --seed and --trials.")
        return _check_loss(loss, search, json)
    if search:
        raise ValueError("--prior and --reach describe a loss of your own: add --loss.")
    return _list(names, json) if listing else _verify(names, seed, trials, json)


def _verify(names: tuple[str, ...], seed: int, trials: int | None, as_json: bool) -> int:
    from sdopt.checks.catalogue import select, verify

    reports = []
    for check in select(*names):
        reports += verify(check.name, seed=seed, trials=trials)
        if not as_json:
            show(f"{reports[-1]}\n\n")
    failed = [report.name for report in reports if not report.passed]
    if as_json:
        show(json_text({"passed": not failed, "seed": seed, "checks": [*map(_facts, reports)]}))
    else:
        failures = f" Failed: {', '.join(failed)}." if failed else ""
        show(f"{len(reports) - len(failed)} of {len(reports)} checks passed.{failures}\n")
    return int(bool(failed))


def _list(names: tuple[str, ...], as_json: bool) -> int:
    from sdopt.checks.catalogue import select

    rows = [{"name": c.name, "source": c.source, "claim": c.claim} for c in select(*names)]
    lines = (f"{row['name']:<22}{row['source']}\n" for row in rows)
    show(json_text({"checks": rows}) if as_json else "".join(lines))
    return 0


def _check_loss(loss: str, search: dict[str, float], as_json: bool) -> int:
    from sdopt.checks import check_loss

    report = check_loss(loss, **search)
    show(json_text(asdict(report, dict_factory=finite_facts)) if as_json else f"{report}\n")
    return 0 if report.unbiased and report.convex else 1


def _facts(report: "Report") -> dict[str, Any]:
    steps = [
        asdict(step, dict_factory=finite_facts) | {"passed": step.passed} for step in report.steps
    ]
    return vars(report) | {"passed": report.passed, "steps": steps}
