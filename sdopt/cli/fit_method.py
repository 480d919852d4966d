"""Which estimator `sdopt fit` uses, given its options and what there is to learn from."""

import warnings
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from sdopt.cli.messages import say
from sdopt.io.text.messages import counted, listing

if TYPE_CHECKING:
    from sdopt.cli.evidence import AllAnswers

Method: TypeAlias = Literal["likelihood", "squared", "double-hinge", "logistic", "instance"]
Kernel: TypeAlias = Literal["linear", "rbf"] | None


def check_options(method: Method, kernel: Kernel, solver: str | None) -> None:
    """Refuse an option that the method would ignore."""
    if solver is not None and method in ("likelihood", "instance"):
        raise ValueError(f"--method {method} solves no convex programme: leave out --solver.")
    if method == "instance" and kernel == "rbf":
        raise ValueError("--method instance is linear: leave out --kernel.")


def class_count(
    wanted: int | None, named: list[str], learns: bool, method: Method, prior: float | None
) -> int:
    """The number of classes. Some are `named`: by --labels if it `learns`, else by --known."""
    count = wanted or (max(2, len(named)) if learns else 2)
    if len(named) > count:
        raise ValueError(
            f"{'--labels' if learns else '--known'} names the classes {listing(named)}, but there "
            f"are only {'two' if count == 2 else count}. "
            f"Correct them, or give --classes {len(named)}."
        )
    if count > 2 and method != "likelihood":
        raise ValueError(f"--method {method} has two classes: for {count}, leave out --method.")
    if count > 2 and prior is not None:
        raise ValueError(f"--prior is the share of one of two classes: with {count}, leave it out.")
    return count


def is_one_sided(answers: "AllAnswers", labelled_classes: int) -> bool:
    """Whether all answers are alike, and all labels too."""
    return len(set(answers.similar.tolist())) < 2 and labelled_classes < 2


def for_one_side(
    method: Method, kernel: Kernel, prior: float | None, count: int, has_pairs: bool
) -> tuple[Method, Kernel]:
    """The method and kernel for such evidence, which only the unbiased risks can learn from."""
    cause, remedy = "All labels are of one class", "labels of another"
    if has_pairs:
        cause, remedy = "All pairs have the same answer", "pairs with the other answer"
    if count > 2:
        raise ValueError(f"{cause}, which cannot tell {count} classes apart: add {remedy}.")
    if prior is None:
        raise ValueError(f"{cause}: give the share of class +1 with --prior, or add {remedy}.")
    if method != "likelihood":
        return method, kernel
    say(f"{cause}, so the method is 'squared', with all the bags as an unlabelled sample.")
    return "squared", kernel or "rbf"


def random_answers(answers: "AllAnswers", method: Method, has_labels: bool) -> "AllAnswers":
    """The risks are unbiased only on a random sample of pairs."""
    cause = f"--method {method} needs pairs drawn at random, but a model chose"
    if answers.chosen.all() and not has_labels:
        raise ValueError(f"{cause} all of these: use --method likelihood.")
    warnings.warn(
        f"{cause} {counted(int(answers.chosen.sum()), 'pair')}: left out. "
        "--method likelihood learns from them too.",
        stacklevel=2,
    )
    return answers.at_random()


def estimator(method: Method, kernel: Kernel, solver: str | None, count: int) -> Any:
    """The estimator for `count` classes, not yet fitted."""
    import sdopt

    settings: dict[str, Any] = {"kernel": "rbf" if kernel == "rbf" else "poly"} if kernel else {}
    if method == "likelihood":
        return sdopt.PairLikelihoodClassifier(n_classes=count, **settings)
    if method == "instance":
        return sdopt.InstanceBaseline()
    return sdopt.SDBagClassifier(method.replace("-", "_"), solver=solver or "auto", **settings)
