"""A file's bytes and text, whatever its compression and encoding."""

import bz2
import codecs
import gzip
import io
import lzma
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO, Any, TypeAlias

PathLike: TypeAlias = str | os.PathLike[str]

_HEAD_BYTES = 2**20
_DECOMPRESSORS: dict[bytes, Any] = {
    b"\x1f\x8b": gzip.open,
    b"BZh91AY": bz2.open,
    b"\xfd7zXZ": lzma.open,
}
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


@dataclass(frozen=True)
class Source:
    """Something that can be read more than once: a file, or the content of a pipe."""

    name: str
    content: Path | bytes
    encoding: str | None = None

    @classmethod
    def of(cls, path: PathLike, encoding: str | None = None) -> "Source":
        """The file at `path`; ``-`` is standard input."""
        name = os.fspath(path)
        if encoding:
            try:
                "".encode(encoding)
            except LookupError:
                raise ValueError(
                    f"There is no encoding {encoding!r}: give a name such as cp1251 or shift_jis."
                ) from None
        if name == "-":
            return cls("standard input", sys.stdin.buffer.read(), encoding)
        file = Path(name).expanduser()
        if not file.exists():
            raise FileNotFoundError(f"{name} does not exist: check its name and folder.")
        return cls(name, file if file.is_file() else file.read_bytes(), encoding)

    @contextmanager
    def binary(self) -> Iterator[IO[bytes]]:
        """The decompressed bytes."""
        with self._stored() as stored, self._decompressed(stored) as stream:
            yield stream

    @contextmanager
    def text(self) -> Iterator[IO[str]]:
        """The decoded text, with every kind of line end made a newline."""
        with self.binary() as stream:
            yield io.TextIOWrapper(stream, encoding=self.codec)

    @cached_property
    def head(self) -> bytes:
        """The first megabyte, decompressed."""
        with self.binary() as stream:
            return stream.read(_HEAD_BYTES)

    @cached_property
    def size(self) -> int:
        """The decompressed size in bytes; for a large compressed file, an estimate."""
        stored_size = (
            len(self.content) if isinstance(self.content, bytes) else self.content.stat().st_size
        )
        with self._stored() as stored, self._decompressed(stored) as stream:
            read = len(stream.read(4 * _HEAD_BYTES))
            return read * stored_size // max(stored.tell(), 1)

    @property
    def codec(self) -> str:
        """The encoding given, else the one that the first bytes show, else UTF-8."""
        if self.encoding:
            return "utf-8-sig" if codecs.lookup(self.encoding).name == "utf-8" else self.encoding
        for mark, codec in _BYTE_ORDER_MARKS.items():
            if self.head.startswith(mark):
                return codec
        # Without a mark, UTF-16 shows in the zero half of each Latin letter.
        even, odd = self.head[:200:2].count(0), self.head[1:200:2].count(0)
        if max(even, odd) > len(self.head[:200]) / 3 and min(even, odd) == 0:
            return "utf-16-be" if even else "utf-16-le"
        return "utf-8-sig"

    @property
    def is_plain(self) -> bool:
        """Whether this is an uncompressed UTF-8 file, whose lines end in newlines."""
        with self._stored() as stored:
            if isinstance(self.content, bytes) or stored.read(8) != self.head[:8]:
                return False
        return self.codec == "utf-8-sig" and not re.search(rb"\r[^\n]", self.head)

    def _stored(self) -> IO[bytes]:
        if isinstance(self.content, bytes):
            return io.BytesIO(self.content)
        return self.content.open("rb")

    @contextmanager
    def _decompressed(self, stored: IO[bytes]) -> Iterator[IO[bytes]]:
        start = stored.read(8)
        stored.seek(0)
        for magic, decompress in _DECOMPRESSORS.items():
            if start.startswith(magic):
                with decompress(stored) as stream:
                    yield stream
                return
        yield stored
