"""The MaxCut relaxation from an SDPA file: sdopt against DSDP, in CPU seconds on one thread.

    python -m benchmarks.maxcut [NAME or FILE ...]

The named graphs are drawn at random, with the sizes and kinds of SDPLIB's. Each time includes
reading the file, and sdopt's includes its certificate. Both are asked for a gap of 1e-6.
"""

import argparse
import os
import re
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import scipy.sparse as sp
from scipy.spatial import Delaunay
from threadpoolctl import threadpool_limits

import sdopt


def random_graph(rng, n, edges):
    i, j = np.triu_indices(n, 1)
    chosen = rng.choice(len(i), edges, replace=False)
    return sp.coo_array((np.ones(edges), (i[chosen], j[chosen])), (n, n))


def torus(rng, rows, columns):
    nodes = np.arange(n := rows * columns).reshape(rows, columns)
    neighbours = np.append(np.roll(nodes, 1, 0), np.roll(nodes, 1, 1))
    return sp.coo_array((rng.choice([-1.0, 1.0], 2 * n), (np.append(nodes, nodes), neighbours)))


def two_planar_graphs(rng, n):
    triangles = np.vstack([Delaunay(rng.random((n, 2))).simplices for _ in range(2)])
    ends = triangles.ravel(), np.roll(triangles, 1, 1).ravel()
    W = sp.csr_array((np.ones(triangles.size), ends))
    return sp.triu(1.0 * (W + W.T > 0))


GRAPHS = {
    "random-500-625": lambda rng: random_graph(rng, 500, 625),  # as mcp500-1
    "random-500-1223": lambda rng: random_graph(rng, 500, 1223),
    "random-500-2355": lambda rng: random_graph(rng, 500, 2355),
    "random-500-5120": lambda rng: random_graph(rng, 500, 5120),
    "torus-500": lambda rng: torus(rng, 25, 20),
    "torus-800": lambda rng: torus(rng, 100, 8),  # as maxG11
    "planar-1000": lambda rng: two_planar_graphs(rng, 1000),  # as maxG51
    "torus-2000": lambda rng: torus(rng, 100, 20),  # as maxG32
    "complete-500": lambda rng: sp.triu(rng.random((500, 500)), 1),  # unlike any of SDPLIB's
}


def write(W, path):
    n, W = W.shape[0], sp.csr_array(W + W.T)
    F0 = sp.triu(sp.diags_array(W.sum(axis=0)) - W, format="coo") / 4
    lines = [n, 1, n, "1 " * n]
    lines += [f"0 1 {i + 1} {j + 1} {v}" for i, j, v in zip(*F0.coords, F0.data, strict=True) if v]
    lines += [f"{k} 1 {k} {k} 1" for k in range(1, n + 1)]
    path.write_text("".join(f"{line}\n" for line in lines))
    return path


def by_sdopt(path):
    started = time.process_time()
    with threadpool_limits(1):
        result = sdopt.solve(sdopt.read_problem(path))
    assert (result.status, result.method, result.certified) == ("optimal", "low rank", True)
    return time.process_time() - started, result.value


def by_dsdp(path, folder):
    one_thread = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    command, started = ["dsdp5", path, "-gaptol", "1e-6"], sum(os.times()[2:4])
    log = subprocess.check_output(command, cwd=folder, env=one_thread, text=True)
    return sum(os.times()[2:4]) - started, -float(re.search(r"DSDP Solution: +(\S+)", log)[1])


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("names", nargs="*", default=GRAPHS, help=", ".join(GRAPHS))
    names = parser.parse_args().names
    print("| graph | sdopt | DSDP | ratio | values differ by |\n|---|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder, "graph.dat-s")
        by_sdopt(write(torus(np.random.default_rng(0), 5, 5), scratch))  # loads the modules
        for name in names:
            draw = GRAPHS.get(name)
            path = write(draw(np.random.default_rng(0)), scratch) if draw else Path(name).resolve()
            (ours, value), (theirs, other) = by_sdopt(path), by_dsdp(path, folder)
            figures = f"{ours:.3f} | {theirs:.2f} | {theirs / ours:.1f} | {value / other - 1:.0e}"
            print(f"| {name} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
