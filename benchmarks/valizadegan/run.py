"""Run the experiments of Valizadegan and Jin (NIPS 2006).

    python benchmarks/valizadegan/run.py --data FOLDER

FOLDER holds clustering/vote.csv and so on; tables.py says where they can be had.
Each finished trial is kept under OUT/trials, so a run that is stopped resumes where it was.
"""

import sys
import warnings
from itertools import product

import numpy as np
from joblib import Memory
from methods import METHODS
from options import parser_for
from protocol import FILES, SLIDES, draw, error, is_generated, path_of
from report import draw_sensitivity, table

LEARNING = ("learning, as printed", "learning, scaled", "self-tuning")
EXPERIMENTS = {"best-width": ("NC", "MMC", "GMMC"), "learning": LEARNING}


def trial(folder, name, method, repeat):
    """A method's error at each of its settings, on one draw of a set."""
    X, labels = draw(folder, name, repeat)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the grids include widths that mean nothing
        found = METHODS[method](X, len(np.unique(labels[labels >= 0])))
        return [error(labels, each) for each in found]


def run(experiment, arguments):
    """errors[set, method], an array with a row for each repeat."""
    remembered = Memory(arguments.out / "trials", verbose=0).cache(trial, ignore=["folder"])
    cells = product([name for name in SLIDES if name in arguments.sets], EXPERIMENTS[experiment])
    # The slides run MMC on their synthetic sets only.
    cells = [(name, method) for name, method in cells if method != "MMC" or is_generated(name)]
    errors = {}
    for number, (name, method) in enumerate(cells, 1):
        print(f"[{experiment} {number}/{len(cells)}] {name}: {method}", file=sys.stderr)
        errors[name, method] = np.array(
            [remembered(arguments.data, name, method, r) for r in range(arguments.repeats)]
        )
    return errors


def parse():
    parser = parser_for(__doc__, EXPERIMENTS, SLIDES)
    parser.add_argument("--repeats", type=int, default=10, help="draws or shuffles of each set")
    arguments = parser.parse_args()
    if arguments.repeats < 1:
        parser.error("at least one repeat is needed")
    for name in FILES:
        if name in arguments.sets and not (path := path_of(arguments.data, name)).exists():
            parser.error(f"{path} is missing: see tables.py for it, or pass --sets")
    return arguments


def main():
    arguments = parse()
    for experiment in arguments.experiments:
        if errors := run(experiment, arguments):
            text = table(errors)
            (arguments.out / f"{experiment}.md").write_text(text + "\n", encoding="utf-8")
            print(f"\n{experiment}: errors in percent, with any of the slides' in brackets\n{text}")
            if experiment == "best-width":
                draw_sensitivity(errors, arguments.out / "width-sensitivity.png")


if __name__ == "__main__":
    main()
