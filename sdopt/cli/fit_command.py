"""`sdopt fit`: a bag classifier from pairs, labels or both."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter, validators

from sdopt.cli import fit_method
from sdopt.cli.fit_method import Kernel, Method
from sdopt.cli.inputs import (
    AS_FOUND,
    LABELS_AS_FOUND,
    PAIRS_AS_FOUND,
    InputFile,
    InputFiles,
    LabelReading,
    PairReading,
    Reading,
    Seed,
    TimeLimit,
    load_data,
)
from sdopt.cli.messages import in_command_terms, say, working
from sdopt.cli.tables import as_labels, json_text, require_model_output, show, write_table

if TYPE_CHECKING:
    from sdopt.cli.evidence import AllAnswers
    from sdopt.cli.known_classes import Known
    from sdopt.io.dataset import Dataset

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
    pairs: InputFiles = None,
    labels: InputFile | None = None,
    out: Annotated[Path, Parameter(alias="-o")],
    classes: Annotated[int | None, Parameter(validator=validators.Number(gte=2))] = None,
    method: Method = "likelihood",
    kernel: Kernel = None,
    known: Sequence[str] = (),
    prior: Annotated[float | None, Parameter(validator=validators.Number(gt=0, lt=1))] = None,
    lam: Annotated[float | None, Parameter(validator=validators.Number(gt=0))] = None,
    solver: str | None = None,
    time_limit: TimeLimit = None,
    seed: Seed = 0,
    json: bool = False,
    reading: Reading = AS_FOUND,
    pair_reading: PairReading = PAIRS_AS_FOUND,
    label_reading: LabelReading = LABELS_AS_FOUND,
) -> None:
    """Learn a bag classifier from similar and dissimilar pairs, from labels, or from both.

    Pairs cannot tell which class is which. Without --labels, --known or --prior, +1 is the larger
    class. Pairs of one kind only, or labels of one class only, will do with --prior: all the bags
    then serve as an unlabelled sample, and the default method gives way to squared.

    Example: `sdopt fit molecules.csv --pairs pairs.csv --known m001=active --out model.sdopt`

    Parameters
    ----------
    bags
        The instances, with a column that says which bag each belongs to.
    pairs
        Two bag ids and an answer in each row: yes/no, 1/0, same/different and the like. Repeat
        it for more files.
    labels
        A bag's id and its class in each row, to learn from. Give the bags' file itself to use its
        own label column, blank where the class is unknown. --positive says which class is +1,
        against all others.
    out
        The model file to write.
    classes
        The number of classes: two, or as many as --labels names. More need the default method.
    method
        The likelihood of the answers is the most accurate. The next three are the losses of Feng
        et al.'s convex programme, and the last is their instance-level baseline.
    kernel
        By default rbf for the likelihood, and else linear. Only a linear model can be explained.
    known
        ID=CLASS for a bag whose class you know. It only names the classes. Repeat it for more
        bags: a few are safer than one.
    prior
        The share of class +1 among the bags. By default it is estimated from the pairs or labels,
        which is right only if those were chosen at random.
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
    import numpy as np

    from sdopt.cli import fit_report as report
    from sdopt.cli.contradictions import report_clashes, report_contradictions
    from sdopt.cli.evidence import load_answers, load_labels
    from sdopt.cli.known_classes import one_against_rest, order_classes, parse_known, positive_of
    from sdopt.io.model_file import save

    fit_method.check_options(method, kernel, solver)
    if not (pairs or labels):
        raise ValueError(
            "There is nothing to learn from: give --pairs FILE, --labels FILE or both."
        )
    if labels and known:
        raise ValueError("--labels names the classes already: move the --known bags into its file.")
    require_model_output(out, "--out", bags, labels, *pairs or ())
    data = load_data(bags, replace(reading, positive=None) if labels else reading, items="bags")
    answers = load_answers(pairs or (), data.ids, pair_reading)
    given = load_labels(labels, data, bags, label_reading) if labels else parse_known(known, data)
    positive = positive_of(given, reading.positive) if labels else None
    if labels and reading.positive and classes in (None, 2):
        given = one_against_rest(given, reading.positive)
    named = list(dict.fromkeys(given.values()))
    count = fit_method.class_count(classes, named, bool(labels), method, prior)
    examples = order_classes(given, data.classes, count, positive) if given else None
    chains = report_contradictions(answers, data.ids, count, "--classes")
    report_clashes(answers, given, data.ids)
    if fit_method.is_one_sided(answers, len(named) if labels else 0):
        method, kernel = fit_method.for_one_side(method, kernel, prior, count, bool(answers))
    if method != "likelihood" and answers.chosen.any():
        answers = fit_method.random_answers(answers, method, bool(labels))

    with working("Fitting"), in_command_terms(_TERMS):
        model = fit_method.estimator(method, kernel, solver, count)
        model.set_params(prior=prior, lam=lam, time_limit=time_limit, random_state=seed)
        model.fit(**_fit_arguments(data, answers, examples, bool(labels)))
    names = as_labels(examples.classes) if examples else model.classes_.tolist()
    report.say_classes(model, names, bool(examples), prior)
    if known and examples:
        report.warn_of_misplaced_bags(model, data, examples)
    if prior is None and not answers.chosen.any():
        report.warn_of_estimated_prior(answers)
    report.warn_of_weak_model(model, answers)
    if labels or count > 2:  # so that Python's predict says what the command's does
        model.classes_ = np.array(names)
    save(model, out, data=data, classes=examples.classes if examples else None)
    say(f"Wrote {out}.")

    facts = {
        "method": method,
        "kernel": "linear" if hasattr(model, "coef_") else "rbf",
        "pairs": len(answers),
        "similar": int(answers.similar.sum()),
        "skipped": answers.skipped,
        "positive_class": examples.classes[1] if examples and count == 2 else None,
        **report.figures(model, names),
        "contradictions": len(chains),
        "labels": len(given) if labels else 0,
        "model_chosen": int(answers.chosen.sum()),
    }
    if json:
        show(json_text({**facts, "classes": names, "contradicting_lines": chains}))
    else:
        write_table({"quantity": list(facts), "value": list(facts.values())}, None, name="fit")


def _fit_arguments(
    data: "Dataset", answers: "AllAnswers", examples: "Known | None", learns: bool
) -> dict[str, Any]:
    evidence: dict[str, Any] = {}
    if answers:
        evidence["X"] = [(data.bags[a], data.bags[b]) for a, b in answers.pairs.tolist()]
        evidence["y"] = answers.similar
    if examples:
        own = [data.bags[bag] for bag in examples.bags]
        evidence["labeled" if learns else "known"] = own, examples.labels
    one_sided = fit_method.is_one_sided(
        answers, len(set(examples.codes)) if examples and learns else 0
    )
    if one_sided or answers.chosen.any():  # chosen pairs say nothing of the classes' shares
        # All bags: those that are left over have lost more of one class than of the other.
        evidence["unlabeled"] = data.bags
    return evidence
