"""How long `sdopt --help` and reading a large CSV take, against a bare Python and pandas.

Each figure is the best of several fresh processes, and the contenders take turns.

Run with: python benchmarks/reading.py
"""

import argparse
import json
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from rich.console import Console
from rich.progress import track

# Imports come before the clock and the first look at memory. The peak is read from Linux's /proc,
# since the one that getrusage reports would include this script's own.
MEASURE = """
import json, pathlib, re, sys, time
import pandas, sdopt
sdopt.read_bags

def megabytes(field):
    status = pathlib.Path("/proc/self/status")
    if not status.exists():
        return float("nan")
    return int(re.search(field + r":\\s+(\\d+)", status.read_text())[1]) * 1024 / 1e6

path, before, start = sys.argv[1], megabytes("VmRSS"), time.perf_counter()
result = {statement}
print(json.dumps([time.perf_counter() - start, megabytes("VmHWM") - before]))
"""
READERS = {"pandas": "pandas.read_csv(path)", "sdopt": "sdopt.read_bags(path).bags"}


def write_bags(path: Path, instances: int, features: int) -> None:
    """Bags of ten instances with text ids, a label, and features of six digits."""
    rng = np.random.default_rng(0)
    bag = np.arange(instances) // 10
    table = pd.DataFrame(rng.normal(size=(instances, features)).round(5)).add_prefix("f")
    table.insert(0, "label", np.where(bag % 3 == 0, 1, -1))
    table.insert(0, "bag", np.char.add("m", bag.astype(str)))
    table.to_csv(path, index=False)


def seconds(command: list[str]) -> float:
    start = time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


def measure(statement: str, path: Path) -> list[float]:
    """Seconds, and the megabytes by which the peak of resident memory rose."""
    command = [sys.executable, "-c", MEASURE.format(statement=statement), str(path)]
    return json.loads(subprocess.run(command, check=True, capture_output=True).stdout)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--instances", type=int, default=1_000_000)
    parser.add_argument("--features", type=int, default=20)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    console = Console(stderr=True)

    sdopt = shutil.which("sdopt", path=sysconfig.get_path("scripts")) or "sdopt"
    commands = [sys.executable, "-c", "pass"], [sdopt, "--help"]
    bare, helped = np.min([list(map(seconds, commands)) for _ in range(20)], axis=0)
    print(f"sdopt --help: {helped:.3f} s, {helped / bare:.1f} times a bare Python's {bare:.3f} s")

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "bags.csv")
        with console.status("Writing the file"):
            write_bags(path, options.instances, options.features)
        runs = [
            [measure(statement, path) for statement in READERS.values()]
            for _ in track(range(options.repeats), "Reading", console=console, transient=True)
        ]
    (peer_time, peer_memory), (own_time, own_memory) = np.min(runs, axis=0)
    array = 8 * options.instances * options.features / 1e6
    print(
        f"read_bags, {options.instances:,} × {options.features}: {own_time:.2f} s, "
        f"{own_time / peer_time:.2f} times pandas.read_csv's {peer_time:.2f} s"
    )
    print(
        f"peak memory: {own_memory:.0f} MB, {own_memory / array:.1f} times the array's "
        f"{array:.0f} MB (pandas: {peer_memory / array:.1f} times)"
    )


if __name__ == "__main__":
    main()
