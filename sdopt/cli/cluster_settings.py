"""The options of `sdopt cluster` that choose the estimator, and tune it."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal, TypeAlias

from cyclopts import Parameter, validators

Method: TypeAlias = Literal["kernel-learning", "generalized", "max-margin"]

ESTIMATORS = {
    "kernel-learning": "KernelLearningClustering",
    "generalized": "GeneralizedMMC",
    "max-margin": "MaxMarginClustering",
}
TERMS = {
    "n_clusters=": "--clusters ",
    "n_clusters": "--clusters",
    "X has": "the file has",
    "n_neighbors": "--neighbors",
    "pair_strength": "--pair-strength",
    "min_cluster_size=": "--min-size ",
    "min_cluster_size": "--min-size",
    "time_limit=": "--time-limit ",
} | {f"{estimator}()": f"--method {method}" for method, estimator in ESTIMATORS.items()}
"""The estimators' words in a message, and the command's."""


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The estimator's main options. Each that is left out keeps the estimator's default.

    Parameters
    ----------
    scale
        Whether to rescale the features, so that none is drowned out by another's unit. That is
        the default; give --no-scale if they share a unit.
    neighbors
        How many neighbours each point is tied to: few for thin shapes, many for overlapping
        clouds. The default method takes several, such as 5,10,20, and learns their mixture.
    pair_strength
        The weight of an answer, over that of a point's ties to all its neighbours.
        Below 1 the neighbours can outvote a wrong answer; at 10 the answers all but bind.
    min_size
        The fewest items that may be parted from the rest as a cluster.
    """

    scale: Annotated[bool | None, Parameter(negative="--no-scale")] = None
    neighbors: Annotated[str | None, Parameter(alias="--neighbours")] = None
    pair_strength: Annotated[float | None, Parameter(validator=validators.Number(gt=0))] = None
    min_size: Annotated[int | None, Parameter(validator=validators.Number(gt=0))] = None

    def for_estimator(self, method: Method, graph: bool) -> dict[str, Any]:
        """The estimator's arguments. An option that would do nothing is refused."""
        if graph and (self.scale is not None or self.neighbors is not None):
            raise ValueError("A graph has its ties already: leave out --scale and --neighbors.")
        if method == "max-margin" and (graph or self.neighbors is not None):
            option = "--graph" if graph else "--neighbors"
            raise ValueError(f"--method max-margin uses no graph: with {option}, choose another.")
        given = {
            "kernel": "precomputed" if graph else None,
            "scale": self.scale,
            "n_neighbors": self._counts(method),
            "pair_strength": self.pair_strength,
            "min_cluster_size": self.min_size,
        }
        return {name: value for name, value in given.items() if value is not None}

    def _counts(self, method: Method) -> int | list[int] | None:
        if self.neighbors is None:
            return None
        words = self.neighbors.replace(",", " ").split()
        if not (words and all(map(str.isdecimal, words))):
            raise ValueError(f"--neighbors takes counts such as 5,10,20, not {self.neighbors!r}.")
        if method == "generalized" and len(words) > 1:
            raise ValueError("--method generalized uses one graph: give --neighbors one count.")
        return int(words[0]) if method == "generalized" else list(map(int, words))
