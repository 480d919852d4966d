"""`sdopt fit`: a bag classifier from similar and dissimilar pairs."""

import math
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeAlias

from cyclopts import Parameter, validators

from sdopt.cli.inputs import (
    AS_FOUND,
    PAIRS_AS_FOUND,
    InputFile,
    PairReading,
    Reading,
    Seed,
    TimeLimit,
    load_answers,
    load_data,
)
from sdopt.cli.messages import in_command_terms, say, working
from sdopt.cli.tables import json_text, require_output, show, write_table

if TYPE_CHECKING:
    from sdopt.cli.known_classes import Known
    from sdopt.io.dataset import Dataset
    from sdopt.io.pairs import Answers

Method: TypeAlias = Literal["likelihood", "squared", "double-hinge", "logistic", "instance"]

_TERMS = {
    "time_limit=": "--time-limit ",
    "prior=0": "--prior 0",
    "prior=": "--prior",
    "leave known out": "leave --known out",
    "PairLikelihoodClassifier": "--method likelihood",
    "smaller lam or another estimator": "smaller --lam or another --method",
}


def run(
    bags: InputFile,
    /,
    *,
    pairs: InputFile,
    out: Annotated[Path, Parameter(alias="-o")],
    method: Method = "likelihood",
    kernel: Literal["linear", "rbf"] | None = None,
    known: Sequence[str] = (),
    prior: Annotated[float | None, Parameter(validator=validators.Number(gt=0, lt=1))] = None,
    lam: Annotated[float | None, Parameter(validator=validators.Number(gt=0))] = None,
    solver: str | None = None,
    time_limit: TimeLimit = None,
    seed: Seed = 0,
    json: bool = False,
    reading: Reading = AS_FOUND,
    pair_reading: PairReading = PAIRS_AS_FOUND,
) -> None:
    """Learn a bag classifier from similar and dissimilar pairs.

    Pairs cannot tell which class is which. Without --known or --prior, +1 is the larger class.

    Example: `sdopt fit molecules.csv --pairs pairs.csv --known m001=active --out model.sdopt`

    Parameters
    ----------
    bags
        The instances, with a column that says which bag each belongs to.
    pairs
        Two bag ids and an answer in each row: yes/no, 1/0, same/different and the like.
    out
        The model file to write.
    method
        The likelihood of the answers is the most accurate. The next three are the losses of Feng
        et al.'s convex programme, and the last is their instance-level baseline.
    kernel
        By default rbf for the likelihood, and else linear. Only a linear model can be explained.
    known
        ID=CLASS for a bag whose class you know. Repeat it for more bags: a few are safer than one.
    prior
        The share of class +1 among the bags. By default it is estimated from the pairs.
    lam
        The regularisation λ. By default it is chosen on held-out bags.
    solver
        The back end for the convex programme; `sdopt solvers` lists them.
    time_limit
        Seconds for the fit. When they run out, it keeps the best model so far, and warns.
    seed
        Seeds the split into held-out bags.
    json
        Print JSON, which also lists every contradiction.
    """
    from sdopt.cli.contradictions import report_contradictions
    from sdopt.cli.known_classes import parse_known
    from sdopt.io.model_file import save

    _check(method, kernel, solver)
    require_output(out, bags, pairs, is_table=False)
    if out.suffix.lower() in (".csv", ".tsv", ".xls", ".xlsx"):
        raise ValueError(
            f"--out {out}: fit writes a model, not a table. Name it {out.stem}.sdopt, "
            "and get the labels from `sdopt predict`."
        )
    data = load_data(bags, reading, items="bags")
    answers = load_answers(pairs, data, pair_reading)
    examples = parse_known(known, data) if known else None
    chains = report_contradictions(answers, data.ids)
    with working("Fitting"), in_command_terms(_TERMS):
        model = _estimator(method, kernel, solver)
        model.set_params(prior=prior, lam=lam, time_limit=time_limit, random_state=seed)
        X = [(data.bags[a], data.bags[b]) for a, b in answers.pairs.tolist()]
        given = examples and ([data.bags[bag] for bag in examples.bags], examples.labels)
        model.fit(X, answers.similar, known=given)
    save(model, out, data=data, classes=examples.classes if examples else None)
    _say_which_is_positive(model, data, examples, prior)
    _warn_of_weak_model(model, answers)
    say(f"Wrote {out}.")

    facts = _facts(model, method, answers, examples) | {"contradictions": len(chains)}
    if json:
        show(json_text({**facts, "contradicting_lines": chains}))
    else:
        write_table({"quantity": list(facts), "value": list(facts.values())}, None, name="fit")


def _check(method: Method, kernel: str | None, solver: str | None) -> None:
    if solver is not None and method in ("likelihood", "instance"):
        raise ValueError(f"--method {method} solves no convex programme: leave out --solver.")
    if method == "instance" and kernel == "rbf":
        raise ValueError("--method instance is linear: leave out --kernel.")


def _estimator(method: Method, kernel: str | None, solver: str | None) -> Any:
    import sdopt

    settings: dict[str, Any] = {"kernel": "rbf" if kernel == "rbf" else "poly"} if kernel else {}
    if method == "likelihood":
        return sdopt.PairLikelihoodClassifier(**settings)
    if method == "instance":
        return sdopt.InstanceBaseline()
    return sdopt.SDBagClassifier(method.replace("-", "_"), solver=solver or "auto", **settings)


def _facts(model: Any, method: str, answers: "Answers", known: "Known | None") -> dict[str, Any]:
    figures = {
        "prior": model.prior_,
        "lam": model.lam_,
        "held_out_agreement": model.agreement_,
        "noise": getattr(model, "noise_", math.nan),
    }
    return {
        "method": method,
        "kernel": "linear" if hasattr(model, "coef_") else "rbf",
        "pairs": len(answers.similar),
        "similar": int(answers.similar.sum()),
        "skipped": answers.skipped,
        "positive_class": known.classes[1] if known else None,
        **{key: None if math.isnan(x) else float(f"{x:.4g}") for key, x in figures.items()},
    }


def _say_which_is_positive(
    model: Any, data: "Dataset", known: "Known | None", prior: float | None
) -> None:
    share = f"about {model.prior_:.0%} of the bags"
    if known:
        say(f"+1 is {known.classes[1]!r}, {share}; -1 is {known.classes[0]!r}.")
        predicted = model.predict([data.bags[bag] for bag in known.bags])
        for bag, label, own in zip(known.bags, known.labels, predicted, strict=True):
            if label != own:
                _warn(f"The model puts the known bag {data.ids[bag]!r} in the other class.")
    elif prior is None:
        say(
            f"+1 is the larger class, {share}: pairs cannot tell which class is which. If yours "
            "is the rarer one, give its share with --prior, or an example with --known ID=CLASS."
        )
    else:
        say(f"+1 is the {'smaller' if prior < 0.5 else 'larger'} class, {share}.")
    if prior is None:
        _warn("The prior is estimated from the pairs: that needs pairs chosen at random.")
    elif abs(abs(model.prior_ - 0.5) - abs(prior - 0.5)) > 0.15:
        _warn(f"--prior {prior:g} only names the classes here: the answers suggest {share}.")
    if not known and abs(model.prior_ - 0.5) < 0.05:
        _warn("The classes are about equal in size, so only --known can tell which is +1.")


def _warn_of_weak_model(model: Any, answers: "Answers") -> None:
    share = answers.similar.mean()
    if model.agreement_ <= max(share, 1 - share):
        _warn(
            f"On held-out bags the model agrees with {model.agreement_:.0%} of the answers, no "
            "better than always giving the commoner answer. Add pairs, or more telling features."
        )


def _warn(message: str) -> None:
    warnings.warn(message, stacklevel=2)
