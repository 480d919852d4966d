"""The model file's container: a zip archive of ``model.json`` and NumPy arrays.

In the JSON, ``{"array": "arrays/0.npy"}`` stands for an array, ``{"objects": [1, "a"]}`` for one of
Python objects that are not all text, and ``{"float": "inf"}`` for a number that JSON lacks.
Zip's checksums show damage.
"""

import io
import json
import math
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from zipfile import BadZipFile, ZipFile, ZipInfo

import numpy as np

from sdopt._base.atomic import replacing
from sdopt._base.memory import require_memory
from sdopt.io.formats.npy import load_array
from sdopt.io.formats.source import PathLike, Source

VERSION = 1
_FORMAT = "sdopt model"
_INDEX = "model.json"
_DAMAGE = (
    *(BadZipFile, zlib.error, EOFError, OSError, RuntimeError, OverflowError),
    *(LookupError, TypeError, ValueError, AttributeError),
)


def write_archive(content: dict[str, Any], path: PathLike) -> None:
    """Write JSON values and arrays, atomically. The same content gives the same bytes."""
    arrays: dict[str, Any] = {}

    def as_json(value: Any) -> Any:
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, np.ndarray):
            if value.dtype == object and not all(isinstance(each, str) for each in value.flat):
                return {"objects": as_json(value.tolist())}
            name = f"arrays/{len(arrays)}.npy"
            arrays[name] = value.astype(str) if value.dtype == object else value
            return {"array": name}
        if isinstance(value, dict):
            return {key: as_json(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [as_json(item) for item in value]
        if isinstance(value, float) and not math.isfinite(value):
            return {"float": str(value)}
        if not (value is None or isinstance(value, str | int | float)):
            raise ValueError(
                f"A model file holds only text and numbers, not {value!r}: name the classes so."
            )
        return value

    index = json.dumps(as_json({"format": _FORMAT, "version": VERSION, **content}), indent=1)
    with replacing(path) as stream, ZipFile(stream, "w") as archive:
        archive.writestr(ZipInfo(_INDEX), index)
        for name, array in arrays.items():
            with archive.open(ZipInfo(name), "w", force_zip64=array.nbytes > 2**30) as member:
                np.save(member, array, allow_pickle=False)


def read_archive(path: PathLike) -> dict[str, Any]:
    """The content of a model file of this or an earlier version."""
    source = Source.of(path)
    if not source.head.startswith(b"PK"):
        raise _not_a_model(source.name)
    with source.binary() as stream:
        with refusing_damage(source.name):
            archive = ZipFile(stream)
        if _INDEX not in archive.namelist():
            raise _not_a_model(source.name)
        size = sum(member.file_size for member in archive.infolist())
        require_memory(2 * size, f"Loading {source.name}", "Use a machine with more memory.")
        with refusing_damage(source.name):
            index = json.loads(archive.read(_INDEX))
            ours, newer = index["format"] == _FORMAT, index["version"] > VERSION
        if not ours:
            raise _not_a_model(source.name)
        if newer:
            raise ValueError(
                f"{source.name} is a model file of version {index['version']}, and this sdopt "
                f"reads up to version {VERSION}: upgrade to a newer sdopt."
            )
        with refusing_damage(source.name):
            return dict(_from_json(index, archive))


@contextmanager
def refusing_damage(name: str) -> Iterator[None]:
    """Turn whatever a malformed model file causes into one clear error."""
    try:
        yield
    except _DAMAGE as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise ValueError(f"{name} is damaged ({cause}): copy or fit the model again.") from None


def _from_json(value: Any, archive: ZipFile) -> Any:
    if isinstance(value, list):
        return [_from_json(item, archive) for item in value]
    if not isinstance(value, dict):
        return value
    if value.keys() == {"float"}:
        return float(value["float"])
    if value.keys() == {"objects"}:
        return np.array(_from_json(value["objects"], archive), dtype=object)
    if value.keys() == {"array"}:
        # Reading the member whole is what makes zipfile verify its checksum.
        content = archive.read(value["array"])
        array = load_array(io.BytesIO(content), len(content))
        return array.astype(object) if array.dtype.kind == "U" else array
    return {key: _from_json(item, archive) for key, item in value.items()}


def _not_a_model(name: str) -> ValueError:
    return ValueError(
        f"{name} is not an sdopt model file: give one written by `sdopt fit` or `sdopt.save`."
    )
