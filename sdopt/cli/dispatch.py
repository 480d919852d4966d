"""Runs one command, and turns its failures and warnings into short messages."""

import importlib
import io
import os
import sys
import warnings

import cyclopts

_INTERRUPTED = 130
_BROKEN_PIPE = 141


def dispatch(name: str, arguments: list[str]) -> int:
    """Parse `arguments` against the command's `run` function, call it and return its status."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a Windows code page has no θ or λ
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            status = _run(name, arguments)
        sys.stdout.flush()
    except KeyboardInterrupt:
        # A writer that was cut short, such as openpyxl's, complains when it is collected.
        sys.unraisablehook = lambda _: None
        return _INTERRUPTED
    except BrokenPipeError:
        # Python flushes standard output again at exit, and would complain then.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _BROKEN_PIPE
    except cyclopts.UnusedCliTokensError as error:
        print(
            f"sdopt {name}: nothing takes {' '.join(error.unused_tokens or ())!r}. Put quotes "
            "around a name with spaces, and commas between several values.",
            file=sys.stderr,
        )
        return 2
    except cyclopts.CycloptsError as error:
        print(f"sdopt {name}: {error} See `sdopt {name} --help`.", file=sys.stderr)
        return 2
    except _refusals() as error:
        print(f"sdopt {name}: {error}", file=sys.stderr)
        return 1
    return status


def _run(name: str, arguments: list[str]) -> int:
    module = importlib.import_module(f"sdopt.cli.{name}_command")
    app = cyclopts.App(
        name=f"sdopt {name}",
        default_command=module.run,
        version_flags=[],
        default_parameter=cyclopts.Parameter(negative=()),
    )
    command, bound, _ = app.parse_args(arguments, print_error=False, exit_on_error=False)
    return int(command(*bound.args, **bound.kwargs) or 0)


def _refusals() -> tuple[type[Exception], ...]:
    """The errors whose messages are written for users. CVXPY's can arise only once it is loaded."""
    cvxpy = sys.modules.get("cvxpy")
    return (ValueError, OSError, MemoryError, ImportError, *([cvxpy.SolverError] if cvxpy else []))


def _show_warning(message: Warning | str, *_: object, **__: object) -> None:
    print(f"warning: {message}", file=sys.stderr)
