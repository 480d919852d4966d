"""What `sdopt fit` says about the model: its figures, its classes, and any doubts."""

import math
import warnings
from typing import Any

import numpy as np

from sdopt.cli.evidence import AllAnswers
from sdopt.cli.known_classes import Known
from sdopt.cli.messages import say
from sdopt.io.dataset import Dataset


def figures(model: Any, names: list[Any]) -> dict[str, Any]:
    """The fitted quantities. Among many classes, each has a share in place of the one prior."""
    shares = {"prior": model.prior_}
    if len(names) > 2:
        shares = {f"share_{name}": p for name, p in zip(names, model.prior_, strict=True)}
    found = {
        **shares,
        "lam": model.lam_,
        "held_out_agreement": model.agreement_,
        "noise": getattr(model, "noise_", math.nan),
    }
    return {key: None if math.isnan(x) else float(f"{x:.4g}") for key, x in found.items()}


def say_classes(model: Any, names: list[Any], is_named: bool, prior: float | None) -> None:
    """Which class is which, and how large."""
    if len(names) > 2:
        shares = (f"{name!r} {p:.0%}" for name, p in zip(names, model.prior_, strict=True))
        say(f"The classes, with their shares of the bags: {', '.join(shares)}.")
        if not is_named:
            say("They are numbered by size: pairs cannot name them, but --labels or --known can.")
        return
    share = f"about {model.prior_:.0%} of the bags"
    if is_named:
        say(f"+1 is {str(names[1])!r}, {share}; -1 is {str(names[0])!r}.")
    elif prior is None:
        say(
            f"+1 is the larger class, {share}: pairs cannot tell which class is which. If yours "
            "is the rarer one, give its share with --prior, or an example with --known ID=CLASS."
        )
    else:
        say(f"+1 is the {'smaller' if prior < 0.5 else 'larger'} class, {share}.")
    if prior is not None and abs(abs(model.prior_ - 0.5) - abs(prior - 0.5)) > 0.15:
        _warn(f"--prior {prior:g} only names the classes here: the answers suggest {share}.")
    if not is_named and abs(model.prior_ - 0.5) < 0.05:
        _warn("The classes are about equal in size, so only --known can tell which is +1.")


def warn_of_estimated_prior(answers: AllAnswers) -> None:
    """The estimate rests on a sample, which may be no random one."""
    source, drawn = ("pairs", "pairs") if answers else ("labels", "bags")
    _warn(f"The prior is estimated from the {source}: that needs {drawn} chosen at random.")


def warn_of_misplaced_bags(model: Any, data: Dataset, known: Known) -> None:
    """A bag that only names a class should at least be put in it."""
    predicted = model.predict([data.bags[bag] for bag in known.bags])
    other = "the other" if len(known.classes) == 2 else "another"
    for bag, label, own in zip(known.bags, known.labels, predicted, strict=True):
        if label != own:
            _warn(f"The model puts the known bag {data.ids[bag]!r} in {other} class.")


def warn_of_weak_model(model: Any, answers: AllAnswers) -> None:
    """Held-out predictions should beat a constant answer, if both answers occur at random."""
    share = np.mean(answers.similar) if answers else 0
    if 0 < share < 1 and not answers.chosen.any() and model.agreement_ <= max(share, 1 - share):
        _warn(
            f"On held-out bags the model agrees with {model.agreement_:.0%} of the answers, no "
            "better than always giving the commoner answer. Add pairs, or more telling features."
        )


def _warn(message: str) -> None:
    warnings.warn(message, stacklevel=2)
