"""NumPy's arrays, loaded only once their headers are known to be true."""

import math
from typing import IO, Any
from zipfile import ZipFile

import numpy as np
from numpy.lib import format as npy

from sdopt._base.memory import require_memory


def require_true_header(stream: IO[bytes], size: int) -> None:
    """Refuse an array that claims more than its `size` bytes: NumPy would allocate it first."""
    first = npy.read_magic(stream) == (1, 0)
    shape, _, dtype = (npy.read_array_header_1_0 if first else npy.read_array_header_2_0)(stream)
    if not dtype.hasobject and math.prod(shape) * max(dtype.itemsize, 1) > size:
        raise EOFError(f"an array claims the shape {shape}, but has only {size:,} bytes")
    stream.seek(0)


def load_array(stream: IO[bytes], size: int) -> Any:
    """The array in these `size` bytes. Nothing is unpickled."""
    require_true_header(stream, size)
    return np.load(stream, allow_pickle=False)


def require_loadable(archive: ZipFile, name: str) -> None:
    """Refuse an npz archive whose arrays are too large, or claim more than they hold."""
    size = sum(member.file_size for member in archive.infolist())
    require_memory(3 * size, f"Reading {name}", "Split the file.")
    for member in archive.infolist():
        with archive.open(member) as stream:
            require_true_header(stream, member.file_size)
