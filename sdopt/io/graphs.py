"""Reading a graph: an edge list, a sparse matrix or a square table."""

import warnings
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from sdopt._base.memory import TooLargeError
from sdopt.io.columns.edges import Edges, read_edges
from sdopt.io.columns.roles import listed_columns
from sdopt.io.columns.square import read_square
from sdopt.io.dataset import RowNumbers
from sdopt.io.formats.detection import as_sheet, open_source, read_content
from sdopt.io.formats.edge_text import distances_for_weights
from sdopt.io.formats.sheet import Sheet
from sdopt.io.formats.source import PathLike, Source
from sdopt.io.formats.sparse_matrix import StoredMatrix
from sdopt.io.options import ReadOptions
from sdopt.io.text.messages import counted
from sdopt.kernels.distances import holds_distances
from sdopt.kernels.symmetric import ROUNDING


@dataclass(frozen=True, eq=False, repr=False)
class Graph:
    """An undirected graph.

    Attributes
    ----------
    affinity
        The symmetric (n, n) matrix of weights, as a SciPy CSR array.
    ids
        Each node's name as typed; numbers from 1 where a matrix has none.
    source, format, notes
        The file's name and format, and what was found, skipped or assumed.
    """

    affinity: sp.csr_array
    ids: list[str]
    source: str
    format: str
    notes: tuple[str, ...]

    @property
    def n_edges(self) -> int:
        """The number of pairs of different nodes that are joined."""
        return int(self.affinity.nnz - np.count_nonzero(self.affinity.diagonal())) // 2

    @property
    def counts(self) -> str:
        """The numbers of nodes and edges, in words."""
        return f"{counted(len(self.ids), 'node')}, {counted(self.n_edges, 'edge')}"

    def __repr__(self) -> str:
        return f"{self.source}: {self.counts}"


def read_graph(path: PathLike, **options: Any) -> Graph:
    r"""Read a graph, for a clusterer with ``kernel="precomputed"``.

    Weights are affinities: larger for nodes that are more alike. Distances are refused, though
    sparse ones show only by their column's name. An edge that is given in both directions gets the
    mean of its two weights, and repeated weights add up.

    Parameters
    ----------
    path
        An edge list (two nodes and perhaps a weight in each row), Matrix Market, SciPy's sparse
        npz, or a square table in any format that `read_table` takes. That may be whole or one
        triangle, with or without names above and beside it.
    **options
        `sheet`, `header`, `decimal` and `encoding`, as for `read_table`. In an edge list,
        `features` names the column of weights. `ignore` leaves columns out.

    Returns
    -------
    Graph
        With the sparse matrix `affinity`, the nodes' `ids`, and `notes` on what was assumed.

    Examples
    --------
    >>> import pathlib, tempfile, sdopt
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "edges.csv")
    ...     _ = path.write_text("source,target,weight\nash,elm,2\nelm,oak,0.5\n")
    ...     graph = sdopt.read_graph(path)
    >>> graph.ids, graph.affinity.toarray().tolist()
    (['ash', 'elm', 'oak'], [[0.0, 2.0, 0.0], [2.0, 0.0, 0.5], [0.0, 0.5, 0.0]])
    """
    settings = ReadOptions(**options)
    source = open_source(path, settings)
    if graph := _from_matrix(source, settings):
        return graph
    sheet = as_sheet(read_content(source, settings, "edges"))
    edges = read_edges(sheet, settings)
    directed = _matrix_of(edges, sheet.source)
    return _graph(directed, edges.nodes, sheet.source, f"edge list, {sheet.format}", edges.notes)


def _from_matrix(source: Source | Path, options: ReadOptions) -> Graph | None:
    """The graph in a sparse matrix or a square table; None if the file may be an edge list."""
    if isinstance(source, Source) and _is_tall_text(source.head):
        return None
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about the rows of what may be no table
        try:
            content = read_content(source, options, "table")
        except TooLargeError:
            raise
        except ValueError:  # if it is no edge list either, reading it as one will say why
            return None
    if isinstance(content, StoredMatrix):
        rows, columns = content.matrix.shape
        if rows != columns:
            raise ValueError(
                f"{content.source} is no graph: its matrix is {rows:,} by {columns:,}, not square. "
                "For a table of points, leave out --graph."
            )
        return _graph(content.matrix, None, content.source, content.format, ())
    if (square := read_square(_without_extras(content, options))) is None:
        return None
    matrix, ids = square
    empty, notes = np.isnan(matrix), content.notes
    if empty.any():
        matrix[empty], notes = 0.0, (*notes, f"Read {counted(empty.sum(), 'empty cell')} as 0.")
    format = f"square table, {content.format}"
    return _graph(sp.csr_array(matrix), ids, content.source, format, notes)


def _without_extras(sheet: Sheet, options: ReadOptions) -> Sheet:
    """The table without its labels, and without what the user leaves out."""
    extras = {column for column, role in sheet.roles.items() if role != "id"}
    with suppress(ValueError):  # an edge list's names are found later
        extras.update(listed_columns(sheet, options.ignore, "--ignore"))
    if options.label not in (None, "none"):
        extras.add(sheet.find(options.label, "--label"))
    kept = [column for column in range(len(sheet.columns)) if column not in extras]
    names = sheet.names and [sheet.names[column] for column in kept]
    return replace(sheet, columns=[sheet.columns[column] for column in kept], names=names)


def _is_tall_text(head: bytes) -> bool:
    """A square table has at least as many bytes in a line as it has lines."""
    is_table = b"\0" not in head and b"matrixmarket" not in head[:50].lower()
    return is_table and head.count(b"\n") ** 2 > max(len(head), 400)


def _matrix_of(edges: Edges, source: str) -> sp.csr_array:
    n, count = len(edges.nodes), len(edges.ends)
    weights = np.ones(count) if edges.weights is None else edges.weights
    matrix = sp.csr_array((weights, tuple(edges.ends.T)), shape=(n, n))
    if matrix.nnz < count:
        if edges.weights is None:
            matrix.data[:] = 1.0
        outcome = "each edge counts once" if edges.weights is None else "their weights are added"
        repeats = counted(count - matrix.nnz, "row")
        warnings.warn(f"{source} repeats an edge in {repeats}: {outcome}.", stacklevel=3)
    return matrix


def _graph(
    directed: sp.csr_array, ids: list[str] | None, source: str, format: str, notes: tuple[str, ...]
) -> Graph:
    ids = ids or RowNumbers.up_to(directed.shape[0])
    if not np.isfinite(directed.data).all():
        node = ids[directed.tocoo().row[np.argmin(np.isfinite(directed.data))]]
        raise ValueError(f"{source}: a weight of node {node!r} is NaN or infinite. Correct it.")
    directed.eliminate_zeros()
    given = (directed != 0).astype(float)
    affinity = sp.csr_array((directed + directed.T).multiply((given + given.T).power(-1)))
    graph = Graph(affinity, ids, source, format, notes)
    if graph.n_edges == 0:
        raise ValueError(f"{source} has no edge between two nodes: check that it is the graph.")
    if holds_distances(affinity, whole=True):
        raise distances_for_weights(source)
    if abs(directed - affinity.multiply(given)).max() > ROUNDING * abs(affinity).max():
        warnings.warn(
            f"{source} gives some edges another weight in each direction: the mean is used.",
            stacklevel=3,
        )
    count, parts = connected_components(affinity, directed=False)
    if count > 1:
        alone = int(np.sum(np.bincount(parts) == 1))
        detail = f", counting {counted(alone, 'node')} without an edge" if alone else ""
        notes += (f"The graph has {count:,} unconnected parts{detail}.",)
    return replace(graph, notes=notes)
