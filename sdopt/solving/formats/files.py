"""Problem files on disk: their formats by name, their text, and the refusal of a damaged one."""

import lzma
import os
import re
import weakref
import zlib
from pathlib import Path
from typing import Literal, NamedTuple, TypeAlias

from sdopt._base.compression import decompressor
from sdopt._base.memory import require_memory

Format: TypeAlias = Literal["sdpa", "mps"]

_NAME = re.compile(r"(.+)\.(dat-s|mps|qps)(?:\.(?:gz|bz2|xz))?", re.IGNORECASE | re.DOTALL)
_BLOCK = 2**20
_BYTES_PER_CHARACTER = 20


class DamagedFileError(ValueError):
    """What is wrong at a line of a file."""

    def __init__(self, line: int, fault: str) -> None:
        super().__init__(line, fault)
        self.line, self.fault = line, fault


class Stamp(NamedTuple):
    """A file, and what tells whether it has changed."""

    path: Path
    size: int
    modified: int

    @classmethod
    def of(cls, path: Path) -> "Stamp":
        return cls(path.absolute(), (status := path.stat()).st_size, status.st_mtime_ns)


sources: weakref.WeakKeyDictionary[object, Stamp] = weakref.WeakKeyDictionary()
"""Where each problem was read from. By identity, so that no copy or sum passes for the file."""


def problem_format(path: str | os.PathLike[str]) -> Format | None:
    """The format that a file's name announces, or None. QPS is MPS with one more section."""
    if (match := _NAME.fullmatch(Path(path).name)) is None:
        return None
    return "sdpa" if match[2].lower() == "dat-s" else "mps"


def problem_stem(path: str | os.PathLike[str]) -> str:
    """A file's name without the suffixes of its format and its compression."""
    return match[1] if (match := _NAME.fullmatch(Path(path).name)) else Path(path).stem


def problem_files(folder: Path) -> list[Path]:
    """The problem files in a folder and below it, in order, without hidden ones."""
    found = sorted(
        path
        for path in folder.rglob("*")
        if problem_format(path) and path.is_file() and not path.name.startswith(".")
    )
    if not found:
        raise ValueError(f"{folder} holds no file that ends in .dat-s, .mps or .qps.")
    return found


def original_sdpa(problem: object) -> str | None:
    """The unpacked text of the SDPA file that this very problem was read from, if it still stands.

    The file's variables are the entries of the problem's x, and its blocks are the constraints.
    """
    if (source := sources.get(problem)) is None or problem_format(source.path) != "sdpa":
        return None
    is_unchanged = source.path.is_file() and Stamp.of(source.path) == source
    return text_of(source.path) if is_unchanged else None


def text_of(path: Path) -> str:
    """The file's text, unpacked, with every kind of line end made a newline."""
    with path.open("rb") as raw:
        opener = decompressor(raw.read(16)) or open
    blocks: list[str] = []
    with opener(path, "rt", encoding="utf-8-sig", errors="backslashreplace") as stream:
        try:
            while block := stream.read(_BLOCK):
                blocks.append(block)
                needed = _BYTES_PER_CHARACTER * _BLOCK * len(blocks)
                require_memory(needed, f"Reading {path}", "Use a machine with more.")
        except (EOFError, OSError, zlib.error, lzma.LZMAError) as error:
            raise ValueError(
                f"{path} cannot be unpacked ({error}): copy or download it again."
            ) from None
    text = "".join(blocks)
    if (place := text.find("\0")) >= 0:
        raise DamagedFileError(
            text.count("\n", 0, place) + 1,
            "this is binary data or UTF-16. Save the file as ASCII or UTF-8.",
        )
    return text
