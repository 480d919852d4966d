"""The options that the scripts of experiments share."""

import argparse
from pathlib import Path


def parser_for(description, experiments, sets):
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--data", type=Path, required=True, help="the folder of data sets")
    add("--out", type=Path, default=Path("build/valizadegan"), help="for all output")
    add("--experiments", nargs="+", choices=experiments, default=list(experiments))
    add("--sets", nargs="+", choices=sets, default=sets, metavar="SET")
    return parser
