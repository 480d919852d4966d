"""Writing a file so that it is either whole or as it was."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO


def require_writable(path: str | os.PathLike[str]) -> None:
    """Refuse a path that cannot be written, before any work is spent on its content."""
    target = Path(path).expanduser()
    if target.is_dir():
        raise IsADirectoryError(f"{path} is a folder: give the name of a file to write.")
    if not target.parent.is_dir():
        raise FileNotFoundError(f"{path} cannot be written: create the folder {target.parent}.")
    if not os.access(target if target.exists() else target.parent, os.W_OK):
        raise PermissionError(f"{path} cannot be written: choose a place where you may write.")


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """A stream whose content replaces `path` when the block ends without an error."""
    require_writable(path)
    target = Path(path).expanduser()
    if target.exists() and not target.is_file():  # a pipe or a device cannot be replaced
        with target.open("wb") as stream:
            yield stream
        return
    target = target.resolve()
    draft = target.with_name(f".{target.name[:100]}.{uuid.uuid4().hex[:8]}.tmp")
    try:
        with draft.open("xb") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
