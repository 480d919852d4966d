"""The `sdopt` command. Only the chosen command's module is imported, so `--help` is instant."""

import sys

# Command NAME is the function `run` in NAME_command.py.
COMMANDS = {
    "demo": "Solve the five formulations on real data",
    "inspect": "Show what is read from a file, and each column's role",
    "pairs": "Draw pairs of bags to be answered, at random or by a model",
    "fit": "Learn a bag classifier from pairs, labels or both",
    "predict": "Label bags with a fitted model",
    "cluster": "Cluster the rows or bags of a table, or the nodes of a graph",
    "verify": "Check the derivations behind the programmes",
    "solvers": "List the back ends, and why any cannot be used",
    "solve": "Solve instances, scripts, or SDPA, MPS and QPS files",
    "export": "Write instances as SDPA and MPS files",
    "bench": "Compare solvers on a suite of instances",
    "report": "Summarise a benchmark run as a table and a web page",
}


def main(arguments: list[str] | None = None) -> int:
    """Run a command and return its exit status."""
    name, *rest = (sys.argv[1:] if arguments is None else arguments) or ["--help"]
    if name in ("-h", "--help"):
        print(_usage())
        return 0
    if name == "--version":
        from importlib.metadata import version

        print(version("sdopt"))
        return 0
    if name not in COMMANDS:
        print(f"sdopt: no command {name!r}. Choose from {', '.join(COMMANDS)}.", file=sys.stderr)
        return 2

    from sdopt.cli.dispatch import dispatch

    return dispatch(name, rest)


def _usage() -> str:
    commands = "\n".join(f"  {name:<9}{summary}" for name, summary in COMMANDS.items())
    return (
        "Usage: sdopt COMMAND [OPTIONS]\n\n"
        "Learning from similar and dissimilar pairs, and maximum margin clustering.\n\n"
        f"Commands:\n{commands}\n\n"
        "Example:\n  sdopt fit bags.csv --pairs pairs.csv --out model.sdopt\n\n"
        "`sdopt COMMAND --help` shows a command's options, `sdopt --version` the version.\n"
        "The exit status is 0 when done, 1 when refused, 2 for a wrong option, 130 after Ctrl-C\n"
        "and 141 after a closed pipe."
    )
