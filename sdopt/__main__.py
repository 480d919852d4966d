"""`python -m sdopt` is the `sdopt` command."""

from sdopt.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
