"""The suites: instances, with the tolerances and limits at which they are meant to be run."""

import os
from dataclasses import dataclass

from sdopt._base.validation import require_choice


@dataclass(frozen=True)
class Suite:
    """Sizes by name, in which ``{}`` stands for the size. `public` needs a folder of data."""

    built_in: dict[str, tuple[int, ...]]
    public: dict[str, tuple[int, ...]]
    tolerances: tuple[float, ...] = (1e-3, 1e-6, 1e-8)
    forms: tuple[str, ...] = ("best", "literal")
    repeats: int = 3
    time_limit: float = 60.0


AD_HOC = Suite({}, {})
SUITES = {
    "quick": Suite(
        {
            "squared-digits-{}": (50,),
            "hinge-digits-{}": (50,),
            "hinge-gauss-{}-raw": (50,),
            "mmc-digits-{}": (12, 24),
            "gmmc-digits-{}": (15, 30),
            "laplacian-cancer-{}-narrow": (20,),
            "learning-moons-{}": (20,),
        },
        {"hinge-musk1-{}": (50,), "gmmc-ionosphere-{}": (30,)},
        repeats=1,
        time_limit=2.0,
    ),
    "standard": Suite(
        {
            "squared-digits-{}": (100, 1000),
            "squared-gauss-{}-raw": (100,),
            "hinge-digits-{}": (100, 300, 1000),
            "hinge-digits-{}-weak": (100,),
            "hinge-gauss-{}-raw": (100,),
            "mmc-digits-{}": (20, 60, 150),
            "balanced-moons-{}": (20, 60),
            "gmmc-digits-{}": (30, 100, 300),
            "gmmc-cancer-{}-wide": (30,),
            "laplacian-digits-{}": (30, 100, 300),
            "laplacian-cancer-{}-narrow": (30,),
            "learning-digits-{}": (30, 100),
        },
        {"hinge-musk1-{}": (600,), "hinge-musk1-{}-raw": (600,), "gmmc-ionosphere-{}": (351,)},
        time_limit=5.0,
    ),
    "scaling": Suite(
        {
            "squared-gauss-{}": (300, 1000, 3000, 10_000, 30_000, 100_000),
            "hinge-gauss-{}": (300, 1000, 3000, 10_000, 30_000, 100_000),
            "mmc-digits-{}": (25, 50, 100, 200, 400, 800, 1600),
            "gmmc-digits-{}": (25, 50, 100, 200, 400, 800, 1600),
            "laplacian-digits-{}": (25, 50, 100, 200, 400, 800, 1600),
            "learning-digits-{}": (25, 50, 100, 200, 400, 800, 1600),
            "graph-blobs20-{}": (100, 300, 1000, 3000, 10_000),
        },
        {"hinge-musk1x10-{}": (150, 600, 2400), "gmmc-ionosphere-{}": (44, 88, 176, 351)},
        tolerances=(1e-6,),
        forms=("best",),
    ),
}


def suite(name: str, *, data: str | os.PathLike[str] | None = None) -> list[str]:
    """The names of the instances in the suite ``quick``, ``standard`` or ``scaling``.

    The first two run at tolerances of 1e-3, 1e-6 and 1e-8 on the best and the literal forms, and
    reach 1,000 pairs and 300 points. ``scaling`` runs at 1e-6 on the best forms, up to 100,000
    pairs and 10,000 points. ``quick`` solves each once, and the others three times. Their time
    limits are 2, 5 and 60 seconds.

    With `data`, instances are added on two sets of the UCI repository in that folder: Musk1
    (Dietterich, Lathrop and Lozano-Pérez) and ionosphere (Sigillito).

    Examples
    --------
    >>> suite("quick")[:2]
    ['squared-digits-50', 'hinge-digits-50']
    """
    require_choice(name, "suite", SUITES)
    sizes = SUITES[name].built_in | ({} if data is None else SUITES[name].public)
    return [pattern.format(size) for pattern in sizes for size in sizes[pattern]]
