"""`PairLikelihoodClassifier`: the classifier under which the answers are most likely."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit

from sdopt._base.arrays import Array
from sdopt._base.validation import as_count, as_positive
from sdopt.algorithms.budget import Budget
from sdopt.bags.basis import MinimaxBasis
from sdopt.bags.pairs import as_probability
from sdopt.bags.validation import Bags
from sdopt.estimators.bags.base import (
    UNFINISHED,
    UNSELECTED,
    Training,
    in_threads,
    is_fixed,
    lam_candidates,
    votes_against,
)
from sdopt.estimators.bags.features import (
    StatisticClassifier,
    fit_basis,
    model_attributes,
    model_scores,
)
from sdopt.estimators.bags.folds import Folds, agreement, make_folds
from sdopt.estimators.bags.pair_model import (
    LEAST_NOISE,
    Features,
    estimate_noise,
    log_loss,
    maximise,
    positive_share,
    spectral_start,
)
from sdopt.estimators.deadline import SELECTION_SHARE

_LAMS = 1e-6 * 5.0 ** np.arange(5, -1, -1)
_SELECTION_PAIRS = 5000
_NOTABLE_NOISE = 0.02


@dataclass(frozen=True, eq=False)
class _Choice:
    """The settings for the final fit, and the held-out figures behind them."""

    basis: MinimaxBasis
    lam: float
    noise: float
    losses: Array
    agreement: float


class PairLikelihoodClassifier(StatisticClassifier):
    """Classify bags by maximising the likelihood of the pairs' answers.

    The risk of Feng et al. looks at each bag alone, so it grows noisy as the classes approach equal
    size, and is undefined there. This model uses the pairing itself. A bag is positive with
    probability σ(g), a share ε of the answers is wrong, and with m = tanh(g/2) it solves::

        minimise  -1/(2N) Σ log((1 + (1 - 2ε)·z·m·m')/2) + λ/2 ‖a‖²,    g = aᵀψ + b

    where ψ holds the kernel principal components of the bag's minimax statistic, with total
    variance 1. That is not convex: L-BFGS finds a local optimum from a spectral start, and there is
    no certificate. **+1 is the larger class**, unless `prior` or ``fit(..., known=)`` says
    otherwise.

    Parameters
    ----------
    kernel : {"rbf", "poly"}
        "poly" with degree 1 is the linear model, which has `coef_`.
    degree : int
    width : float, optional
        The RBF width; by default the median distance between bags.
    scale : bool, optional
        Whether to scale each feature to [0, 1]. That is needed where units differ, and magnifies
        noise where they do not, so by default the held-out likelihood decides.
    lam : float or sequence of floats, optional
        λ, or the values to choose among by held-out likelihood. With one number nothing is held
        out: `scale` then defaults to True, and `noise` to 0.001.
    noise : float, optional
        ε, below ½. By default it is estimated from held-out bags.
    prior : float, optional
        Below ½, the smaller class is called +1. Only its side of ½ matters.
    cv : int
        The number of folds of bags. At most 5,000 pairs take part in choosing the settings.
    max_centers : int
        A non-linear kernel is centred on at most this many bags.
    time_limit : float, optional
        Seconds for the whole fit. When they run out, cross-validation is given up and the best
        model so far is kept, with a warning.
    n_jobs : int, optional
        Threads for the folds.
    random_state : int, Generator or RandomState, optional
        Seeds the folds and the centres.

    Attributes
    ----------
    prior_ : float
        The estimated share of class +1.
    noise_ : float
        ε. An estimate also counts the answers that the features confidently contradict.
    lam_, scale_ : float, bool
        The settings in use.
    lams_, cv_losses_ : ndarray
        The candidates for λ, and the held-out -log P(answer) of each.
    agreement_ : float
        The share of pairs that held-out predictions answer right; NaN if none were made.
    coef_, intercept_ : ndarray, float
        Of a linear model: the score is ``minimax(bags) @ coef_ + intercept_``.
    basis_, weights_ : MinimaxBasis, ndarray
        Of any other: the score is ``basis_.transform(bags) @ weights_ + intercept_``.

    Examples
    --------
    >>> from sdopt.bags import sample_pairs
    >>> rng = np.random.default_rng(0)
    >>> labels = np.repeat([1, -1], 30)  # equal classes: one known bag tells which is +1
    >>> bags = [rng.normal(2 * label, size=(4, 3)) for label in labels]
    >>> pairs, similar = sample_pairs(labels, 100, random_state=0)
    >>> X = [(bags[i], bags[j]) for i, j in pairs]
    >>> model = PairLikelihoodClassifier().fit(X, similar, known=([bags[0]], [1]))
    >>> bool((model.predict(bags) == labels).all())
    True
    """

    def __init__(
        self,
        kernel: str = "rbf",
        *,
        degree: int = 1,
        width: float | None = None,
        scale: bool | None = None,
        lam: Any = None,
        noise: float | None = None,
        prior: float | None = None,
        cv: int = 5,
        max_centers: int = 1000,
        time_limit: float | None = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.kernel = kernel
        self.degree = degree
        self.width = width
        self.scale = scale
        self.lam = lam
        self.noise = noise
        self.prior = prior
        self.cv = cv
        self.max_centers = max_centers
        self.time_limit = time_limit
        self.n_jobs = n_jobs
        self.random_state = random_state

    def predict_proba(self, bags: Bags) -> Array:
        """For each bag, the probabilities of the classes -1 and +1."""
        return np.asarray(expit(np.outer(self.decision_function(bags), [-1, 1])))

    def _fit(self, data: Training) -> tuple[dict[str, Any], Array]:
        rare = self.prior is not None and as_probability(self.prior, "prior") < 0.5
        lams = lam_candidates(self.lam, _LAMS.copy())
        choice = self._choose(data, lams)
        features = Features.of(choice.basis, data.table.statistics)
        start = spectral_start(features, data.pairs, data.z)
        budget = data.deadline.budget()
        a = maximise(features, data.pairs, data.z, choice.lam, choice.noise, start, budget)
        data.deadline.cut_short(budget, UNFINISHED)

        if (positive_share(features.scores(a), data.pairs, data.z, choice.noise) < 0.5) != rare:
            a = -a
        if data.known is not None:
            known, labels = data.known
            model = model_attributes(choice.basis, *features.on_basis(a))
            g = model_scores(model, known.statistics)
            if votes_against(labels, g, -g):
                a = -a
        scores = features.scores(a)
        return {
            **model_attributes(choice.basis, *features.on_basis(a)),
            "prior_": positive_share(scores, data.pairs, data.z, choice.noise),
            "noise_": choice.noise,
            "lam_": choice.lam,
            "scale_": bool(choice.basis.scale),
            "lams_": lams,
            "cv_losses_": choice.losses,
            "agreement_": choice.agreement,
        }, scores

    def _choose(self, data: Training, lams: Array) -> _Choice:
        """Choose the scaling and λ by held-out likelihood, and then, if answers err, λ again."""
        noise, cv = self._given_noise(), as_count(self.cv, "cv", least=2)
        rng, S = np.random.default_rng(self.random_state), data.table.statistics
        kernel = {"kernel": self.kernel, "degree": self.degree, "width": self.width}
        folds = None
        if not is_fixed(self.lam):
            folds = make_folds(data.pairs, data.z, cv, rng, _SELECTION_PAIRS)
        # A width is a distance in one scale, and a power of unscaled features can overflow.
        try_both = folds is not None and self.width is None and self.degree == 1
        scalings = [self.scale] if self.scale is not None else [True, False][: 1 + try_both]
        bases = [fit_basis(S, None, rng, self.max_centers, scale=s, **kernel) for s in scalings]
        unknown = np.full(len(lams), np.nan)
        middle = _Choice(bases[0], float(lams[len(lams) // 2]), noise, unknown, np.nan)
        if folds is None:
            return middle
        budget = data.deadline.budget(SELECTION_SHARE)

        def cross_validate(basis: MinimaxBasis) -> tuple[MinimaxBasis, Array, Array]:
            features = Features.of(basis, S[folds.bags])
            scores = self._held_out_scores(features, folds, lams, noise, budget)
            losses = np.array([log_loss(g, folds.pairs, folds.z, noise) for g in scores])
            return basis, losses, scores[np.argmin(losses)]

        basis, losses, scores = min(map(cross_validate, bases), key=lambda found: found[1].min())
        if self.noise is None:
            noise = estimate_noise(scores, folds.pairs, folds.z)
            if noise > _NOTABLE_NOISE:
                basis, losses, scores = cross_validate(basis)
                noise = estimate_noise(scores, folds.pairs, folds.z)
        if data.deadline.cut_short(budget, UNSELECTED):
            return middle
        lam = float(lams[np.argmin(losses)] * folds.share)
        return _Choice(basis, lam, noise, losses, agreement(scores, folds.pairs, folds.z))

    def _held_out_scores(
        self, features: Features, folds: Folds, lams: Array, noise: float, budget: Budget
    ) -> Array:
        """A row of held-out scores for each λ."""

        def fit_fold(mask: Any) -> list[Array]:
            if budget.spent:
                return [np.zeros(len(folds.bags))] * len(lams)
            pairs, z = folds.pairs[mask], folds.z[mask]
            # Each λ starts afresh: a warm start would inherit the flat optimum of a large λ.
            start = spectral_start(features, pairs, z)
            return [
                features.scores(maximise(features, pairs, z, lam, noise, start, budget))
                for lam in lams
            ]

        by_lam = in_threads(fit_fold, folds.training_masks(), self.n_jobs).swapaxes(0, 1)
        return np.array([folds.own_scores(_with_one_sign(scores)) for scores in by_lam])

    def _given_noise(self) -> float:
        noise = 0.0 if self.noise is None else as_positive(self.noise, "noise", zero=True)
        if noise >= 0.5:
            raise ValueError(
                f"noise is the share of wrong answers and must be below ½, but is {noise:g}. "
                "Leave it out to have it estimated."
            )
        return max(noise, LEAST_NOISE)


def _with_one_sign(scores: Array) -> Array:
    """Turn the folds' models (rows), each of which has an arbitrary sign, to agree."""
    m = np.tanh(scores / 2)
    consensus = np.linalg.eigh(m @ m.T)[1][:, -1]
    return np.asarray(np.where(consensus < 0, -1, 1)[:, None] * scores)
