"""The solvers that are programs of their own, and read SDPA files."""

from sdopt.solving.backends.executables.csdp import Csdp
from sdopt.solving.backends.executables.dsdp import Dsdp

EXECUTABLES: dict[str, type[Csdp | Dsdp]] = {"CSDP": Csdp, "DSDP": Dsdp}
