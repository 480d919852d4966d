"""Compressed files, told by their first bytes."""

import bz2
import gzip
import lzma
import re
from typing import Any

_OPENERS = {rb"\x1f\x8b": gzip.open, rb"BZh[1-9]1AY": bz2.open, rb"\xfd7zXZ": lzma.open}


def decompressor(head: bytes) -> Any:
    """The `open` of gzip, bz2 or lzma for a file that begins so; None if it is not compressed."""
    return next((opener for magic, opener in _OPENERS.items() if re.match(magic, head)), None)
