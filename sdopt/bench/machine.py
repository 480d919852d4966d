"""The hardware and the versions with which a row was measured."""

import contextlib
import importlib.metadata
import platform
import re
import shutil
import subprocess
from pathlib import Path
from typing import Any

import psutil
import threadpoolctl

from sdopt.solving.backends.executables import EXECUTABLES

_PACKAGES = ("sdopt", "cvxpy", "numpy", "scipy", "scikit-learn")


def describe_machine() -> dict[str, Any]:
    """One entry of machines.json."""
    libraries = {
        f"{pool['internal_api']} {pool['version']}"
        for pool in threadpoolctl.threadpool_info()
        if pool["user_api"] == "blas"
    }
    return {
        "machine": platform.node(),
        "processor": _processor(),
        "cores": psutil.cpu_count(),
        "memory": psutil.virtual_memory().total,
        "system": f"{platform.system()} {platform.machine()}",
        "versions": {"python": platform.python_version()}
        | {package: importlib.metadata.version(package) for package in _PACKAGES},
        "blas": {"python": ", ".join(sorted(libraries))}
        | {name: blas for name, kind in EXECUTABLES.items() if (blas := _blas_of(kind.command))},
    }


def _processor() -> str:
    with contextlib.suppress(OSError):
        if match := re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text()):
            return match[1]
    return platform.processor()


def _blas_of(command: str) -> str | None:
    """The BLAS that a program loads. With the reference BLAS it is many times slower."""
    program, ldd = shutil.which(command), shutil.which("ldd")
    if program is None or ldd is None:
        return None
    listing = subprocess.run([ldd, program], capture_output=True, text=True, check=False).stdout
    files = (Path(path).resolve() for path in re.findall(r"(?:blas|mkl)\S* => (/\S+)", listing))
    return ", ".join(sorted({f"{file.parent.name}/{file.name}" for file in files}))
