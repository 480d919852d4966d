import shutil
import time
from pathlib import Path

import psutil

ROGUES = Path(__file__).with_name("rogues.py")
FORMAT_1 = Path(__file__).parents[1] / "releases" / "715a8ab" / "results"
ONCE = {"tolerances": [1e-6], "forms": ["best"], "repeats": 1, "curves": False}


def rogue(name):
    return f"{ROGUES}:{name}"


def old_run(folder):
    """A copy of a run that the first release wrote. The original must never be regenerated."""
    return Path(shutil.copytree(FORMAT_1, folder / "run"))


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def hung_processes_are_gone(folder):
    def gone(pid):
        try:
            return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    return all(gone(int(pid)) for pid in (folder / "hung.txt").read_text().split())
