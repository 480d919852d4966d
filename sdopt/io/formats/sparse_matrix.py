"""Files of one matrix, which may be a graph or a table: Matrix Market and SciPy's sparse npz."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from io import BytesIO
from typing import Any
from zipfile import ZipFile

from sdopt._base.memory import TooLargeError, require_memory
from sdopt.io.formats.npy import require_loadable
from sdopt.io.formats.source import Source

_BYTES_PER_ENTRY = 100
_BYTES_PER_ROW = 200  # with its id


@dataclass(frozen=True)
class StoredMatrix:
    """A SciPy sparse array in CSR form, with its file's name and format."""

    source: str
    format: str
    matrix: Any


def stored_matrix(source: str, format: str, matrix: Any) -> StoredMatrix:
    """A checked copy of any matrix, sparse or dense."""
    import scipy.sparse as sp

    if matrix.ndim != 2 or matrix.dtype.kind not in "biuf" or 0 in matrix.shape:
        raise ValueError(f"{source} ({format}) must hold a matrix of real numbers.")
    _require_room(source, matrix.shape, matrix.size)
    if hasattr(matrix, "check_format"):  # SciPy's own routines trust the indices
        with _refusing_damage(source, format):
            matrix.check_format()
    return StoredMatrix(source, format, sp.csr_array(matrix, dtype=float))


def read_sparse_npz(source: Source) -> StoredMatrix:
    """As `scipy.sparse.save_npz` writes it."""
    import scipy.sparse as sp

    with source.binary() as stream, _refusing_damage(source.name, "sparse npz"):
        require_loadable(ZipFile(stream), source.name)
        stream.seek(0)
        matrix = sp.load_npz(stream)
    return stored_matrix(source.name, "sparse npz", matrix)


def read_matrix_market(source: Source) -> StoredMatrix:
    """Coordinates or an array; general, symmetric or a pattern."""
    import scipy.io

    require_memory(10 * source.size, f"Reading {source.name}", "Split the file.")
    with source.text() as stream:
        banner, _, rest = stream.read().strip().partition("\n")
    # Some collections write the banner with a single %.
    content = f"%%MatrixMarket {banner.split(maxsplit=1)[-1]}\n{rest}\n".encode()
    with _refusing_damage(source.name, "Matrix Market"):
        rows, columns, entries, *_ = scipy.io.mminfo(BytesIO(content))
        if entries > 2 * len(content):
            raise ValueError(f"it claims {entries:,} entries, but has {len(content):,} bytes")
        _require_room(source.name, (rows, columns), entries)
        matrix = scipy.io.mmread(BytesIO(content), spmatrix=False)
    return stored_matrix(source.name, "Matrix Market", matrix)


def _require_room(source: str, shape: tuple[int, ...], entries: int) -> None:
    require_memory(
        _BYTES_PER_ROW * shape[0] + _BYTES_PER_ENTRY * entries,
        f"Reading {source} (a matrix of {shape[0]:,} by {shape[1]:,})",
        "Check that size, or split the file.",
    )


@contextmanager
def _refusing_damage(source: str, format: str) -> Iterator[None]:
    try:
        yield
    except TooLargeError:
        raise
    except (ValueError, LookupError, TypeError, OverflowError, NotImplementedError) as error:
        raise ValueError(
            f"{source} is a damaged {format} file ({str(error).rstrip('.')}): export it again."
        ) from None
