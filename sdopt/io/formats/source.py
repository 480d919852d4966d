"""A file's bytes and text, whatever its compression and encoding."""

import codecs
import errno
import io
import lzma
import os
import re
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import IO, TypeAlias
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile

import chardet

from sdopt._base.compression import decompressor
from sdopt._base.memory import TooLargeError, fits, format_bytes, require_memory

PathLike: TypeAlias = str | os.PathLike[str]

_HEAD_BYTES = 2**20
_BLOCK_BYTES = 2**16
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_TO_FIRST_ACCENTED_LINE = re.compile(rb"[\0-\x7f]*[^\r\n]*[\r\n\0]*")


@dataclass(frozen=True)
class Source:
    """Something that can be read more than once: a plain file, or bytes in memory."""

    name: str
    content: Path | bytes
    encoding: str | None = None

    @classmethod
    def of(cls, path: PathLike, encoding: str | None = None) -> "Source":
        """The file at `path`, decompressed; ``-`` is standard input."""
        name = os.fspath(path)
        try:
            "".encode(encoding or "ascii")
        except LookupError:
            raise ValueError(
                f"There is no encoding {encoding!r}: give a name such as cp1251 or shift_jis."
            ) from None
        if name == "-":
            return cls("standard input", sys.stdin.buffer.read(), encoding)._decompressed()
        file = Path(name).expanduser()
        if not file.exists():
            raise FileNotFoundError(f"{name} does not exist: check its name and folder.")
        return cls(name, file if file.is_file() else file.read_bytes(), encoding)._decompressed()

    def binary(self) -> IO[bytes]:
        """A new stream of the bytes."""
        if isinstance(self.content, bytes):
            return io.BytesIO(self.content)
        return self.content.open("rb")

    def text(self) -> IO[str]:
        """A new stream of the text, with every kind of line end made a newline."""
        return io.TextIOWrapper(self.binary(), encoding=self.codec)

    def blocks(self, start: int = 0) -> Iterator[bytes]:
        """The bytes from `start` on, a few at a time."""
        with self.binary() as stream:
            stream.seek(start)
            yield from iter(partial(stream.read, _BLOCK_BYTES), b"")

    def estimated_lines(self) -> float:
        """The number of lines, from samples of the whole file: its tail may be unlike its head."""
        samples = []
        with self.binary() as stream:
            for start in range(0, self.size, max(_BLOCK_BYTES // 4, self.size // 64)):
                stream.seek(start)
                samples.append(stream.read(_BLOCK_BYTES // 4))
        sample = b"".join(samples)
        return max(sample.count(b"\n"), sample.count(b"\r"), 1) * self.size / len(sample)

    @cached_property
    def head(self) -> bytes:
        """The first megabyte."""
        with self.binary() as stream:
            return stream.read(_HEAD_BYTES)

    @property
    def size(self) -> int:
        """The number of bytes."""
        return len(self.content) if isinstance(self.content, bytes) else self.content.stat().st_size

    @cached_property
    def codec(self) -> str:
        """The encoding given or detected, by Python's name for it."""
        encoding = self.encoding or chardet.detect(
            self._sample(), include_encodings=_ENCODINGS, prefer_superset=False
        ).get("encoding")
        name = codecs.lookup(encoding or "utf-8").name
        return "utf-8-sig" if name in ("ascii", "utf-8") else name  # with or without a mark

    def _sample(self) -> bytes:
        """The bytes that lead up to the end of the first line that is not ASCII.

        That line may be far down. Ending there makes a file of two encodings fail to decode,
        where as a whole it would pass for Windows-1252.
        """
        accented = (index for index, block in enumerate(self.blocks()) if not block.isascii())
        with self.binary() as stream:
            stream.seek(next(accented, 0) * _BLOCK_BYTES)
            sample: bytes = _TO_FIRST_ACCENTED_LINE.findall(stream.read(2 * _BLOCK_BYTES))[0]
        return sample

    def _decompressed(self) -> "Source":
        if (decompress := decompressor(self.head)) is None:
            return self
        with refusing_broken_archive(self.name), self.binary() as raw, decompress(raw) as stream:
            return Source(self.name, self._unpacked(stream, raw), self.encoding)

    def _unpacked(self, stream: IO[bytes], raw: IO[bytes]) -> bytes:
        """The head gives an estimate, but the tail may unpack to far more, so it is watched."""
        content = io.BytesIO()
        content.write(stream.read(4 * _HEAD_BYTES))
        estimate = content.tell() * self.size / raw.tell()
        require_memory(2 * estimate, f"Unpacking {self.name}", "Split the file.")
        while block := stream.read(16 * _HEAD_BYTES):
            if not fits(content.tell() + 2 * len(block)):
                raise TooLargeError(
                    f"{self.name} unpacks to more than {format_bytes(content.tell())}, and reading "
                    "that needs more memory than is available. Split the file."
                )
            content.write(block)
        return content.getvalue()


@contextmanager
def refusing_broken_archive(name: str) -> Iterator[None]:
    """Turn the errors of a broken archive into one clear error."""
    try:
        yield
    except (EOFError, BadZipFile, OSError, zlib.error, lzma.LZMAError, ParseError) as error:
        if getattr(error, "errno", None) not in (None, errno.EINVAL):  # the system's own refusal
            raise
        raise ValueError(
            f"{name} is damaged or cut short ({error}): copy or export it again."
        ) from None


@contextmanager
def refusing_exhaustion(name: str) -> Iterator[None]:
    """Where an estimate fell short, say what ran out: Python's own error is often empty."""
    try:
        yield
    except MemoryError:
        raise TooLargeError(
            f"Reading {name} needs more memory than is available. Split the file."
        ) from None
