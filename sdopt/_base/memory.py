"""How much memory this process may still use, so that large work is refused before it starts."""

from collections.abc import Iterator
from pathlib import Path

import psutil

_NEGLIGIBLE_BYTES = 2**25
_CGROUP_ROOT = Path("/sys/fs/cgroup")
_OWN_CGROUPS = Path("/proc/self/cgroup")
# (folder, limit, usage, reclaimable cache) for control groups version 2, then version 1.
_CGROUP_FILES = (
    ("", "memory.max", "memory.current", "inactive_file"),
    ("memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
)


class TooLargeError(ValueError):
    """The work asked for needs more memory than this process can have."""


def require_memory(needed: float, what: str, remedy: str) -> None:
    """Raise `TooLargeError` unless `needed` more bytes fit."""
    if not fits(needed):
        raise TooLargeError(
            f"{what} needs about {format_bytes(needed)} of memory, and "
            f"{format_bytes(available_bytes())} is available. {remedy}"
        )


def fits(needed: float) -> bool:
    """Whether `needed` more bytes fit. Small requests skip the look at the system."""
    return needed < _NEGLIGIBLE_BYTES or needed <= available_bytes()


def available_bytes() -> int:
    """Free memory, less where a container or `ulimit` allows less."""
    free: int = psutil.virtual_memory().available
    return max(0, min([free, *_container_headroom(), *_ulimit_headroom()]))


def format_bytes(size: float) -> str:
    """A size for people, such as ``1.3 GB``."""
    for unit, factor in (("TB", 1e12), ("GB", 1e9)):
        if size >= factor:
            return f"{size / factor:,.1f} {unit}"
    return f"{size / 1e6:.0f} MB"


def _ulimit_headroom() -> Iterator[int]:
    if not hasattr(psutil, "RLIMIT_AS"):
        return
    process = psutil.Process()
    usage = process.memory_info()
    for resource, used in ((psutil.RLIMIT_AS, usage.vms), (psutil.RLIMIT_DATA, usage.data)):
        limit = process.rlimit(resource)[0]
        if limit != psutil.RLIM_INFINITY:
            yield limit - used


def _container_headroom() -> Iterator[int]:
    if not _OWN_CGROUPS.exists():
        return
    own = [
        Path(line.split(":", 2)[2].lstrip("/")) for line in _OWN_CGROUPS.read_text().splitlines()
    ]
    for group in {ancestor for path in own for ancestor in (path, *path.parents)}:
        for controller, limit, usage, cache in _CGROUP_FILES:
            folder = _CGROUP_ROOT / controller / group
            try:
                room = int((folder / limit).read_text()) - int((folder / usage).read_text())
                stats = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
            except (OSError, ValueError):  # no such group, or its limit is "max"
                continue
            yield room + int(stats.get(cache, 0))
