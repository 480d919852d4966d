"""`sdopt solvers`."""


def run() -> None:
    """List the back ends, and why any cannot be used.

    Example: `sdopt solvers`
    """
    import sdopt

    for name, obstacle in sdopt.solvers().items():
        print(f"{name:<12}{obstacle or 'usable'}")
