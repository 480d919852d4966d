"""results.csv and machines.json. Later formats may add columns; these must always be read."""

import csv
import io
import json
import os
import threading
from pathlib import Path
from typing import Any

import pandas as pd

from sdopt._base.atomic import replacing
from sdopt.bench.job import Row
from sdopt.bench.labels import is_whole

FORMAT_VERSION = 1
RESULTS, MACHINES = "results.csv", "machines.json"
KEY = ("instance", "solver", "form", "tolerance", "repeat")
STAGES = ("startup", "data", "build", "compile", "file", "solve", "certificate")
NO_OPTIMUM = ("infeasible", "unbounded")
OWN_TOLERANCE = "It stopped at a tolerance of its own, since it was not given the benchmark's."
"""The message of a row whose claim of "optimal" is therefore not held against the solver."""
COLUMNS: dict[str, type] = {
    "format_version": int,
    "instance": str,
    "solver": str,
    "form": str,
    "tolerance": float,
    "repeat": int,
    "status": str,
    "claim": str,
    "time": float,
    **dict.fromkeys(("gap", "value", "lower", "upper"), float),
    "certified": bool,
    "method": str,
    "iterations": int,
    **{f"{stage}_time": float for stage in (*STAGES, "wall")},
    "base_memory": int,
    "peak_memory": int,
    "message": str,
    "kind": str,
    "series": str,
    "size": int,
    "threads": int,
    "time_limit": float,
    "memory_limit": int,
    **dict.fromkeys(("machine", "worker", "solver_name", "solver_version", "finished"), str),
    "labels": str,
}
# A spreadsheet would run text that starts with one of the first four. The apostrophe prevents it.
_NEED_APOSTROPHE = ("=", "+", "-", "@", "'")


def read_results(folder: str | os.PathLike[str]) -> pd.DataFrame:
    """The rows of a run's results.csv, one for each solve, in any format version so far.

    The columns of format 1 are these. Times are in seconds, and memory is in bytes.

    - `format_version`, and the key: `instance`, `solver`, `form`, `tolerance` and `repeat`.
    - `status`, with its reason in `message`; and `claim`, the status that the solver itself gave.
    - `gap`, `value`, `lower`, `upper`, `certified`, `method` and `iterations`, as in `Result`.
    - `time`, which is compared; ``STAGE_time`` for each stage; `wall_time`, the process's life.
    - `base_memory`, after start-up, and `peak_memory`.
    - `kind` (bags, clustering, script, sdpa or mps), `series` (the name without its size), `size`.
    - `threads`, `time_limit` and `memory_limit`.
    - `machine`, as in machines.json; the Dask `worker`; and when it `finished`, in UTC.
    - `solver_name` and `solver_version`, as the solver gives them.
    - `labels`: a count, "x", and the predicted labels as bits in hexadecimal; above 2,048, an even
      sample of them.

    The statuses are these.

    - ``solved``, ``infeasible``, ``unbounded``: proved, within the limits.
    - ``inaccurate``: it answered, with a larger gap or none.
    - ``timeout``, ``memory``: it passed a limit.
    - ``abandoned``: not run, since a smaller size or looser tolerance passed a limit; a failure.
    - ``error``, ``crash``: it raised an exception, or its process ended.
    - ``skipped``: unusable or inapplicable; not counted, and tried again on resuming.
    - ``unchecked``: no fault was found, but no bound could be proved; not counted.

    The file is UTF-8. Text that a spreadsheet would run, or that starts with an apostrophe, has an
    apostrophe in front, which is removed here. Of two rows with one key, the later counts. Beside
    it, machines.json describes each machine, and curves.jsonl has a line for each curve, with the
    `iteration`, `time` and `gap` of its `points`.

    Examples
    --------
    >>> import tempfile, pathlib
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = pathlib.Path(folder, "results.csv").write_text(
    ...         "format_version,instance,solver,form,tolerance,repeat,status,time\\n"
    ...         "1,gmmc-digits-30,scs,best,1e-06,1,solved,0.25\\n"
    ...     )
    ...     read_results(folder)[["solver", "status", "time"]].to_numpy().tolist()
    [['scs', 'solved', 0.25]]
    """
    path = Path(folder).expanduser() / RESULTS
    if not path.is_file():
        raise FileNotFoundError(f"There is no {path}: give the --out folder of `sdopt bench`.")
    table = pd.DataFrame(list(_read(path).values()), columns=list(COLUMNS))
    return table.astype({name: float for name, kind in COLUMNS.items() if kind is float})


def read_machines(folder: Path) -> list[dict[str, Any]]:
    """The entries of machines.json, if it is there."""
    path = folder / MACHINES
    try:
        return list(json.loads(path.read_bytes())["machines"]) if path.exists() else []
    except (ValueError, KeyError, TypeError):
        raise ValueError(f"{path} is damaged: restore it, or delete it.") from None


class Journal:
    """Appends each row as it arrives. `rows` includes those of an earlier, interrupted run."""

    def __init__(self, folder: Path) -> None:
        if folder.exists() and not folder.is_dir():
            raise NotADirectoryError(f"{folder} is a file: give a folder for the results.")
        folder.mkdir(parents=True, exist_ok=True)
        self._folder, self._path, self._lock = folder, folder / RESULTS, threading.Lock()
        self._machines = read_machines(folder)
        content = self._path.read_bytes() if self._path.exists() else b""
        self.rows = _read(self._path) if content else {}
        header = _line(list(COLUMNS))
        if content and content.removeprefix(b"\xef\xbb\xbf").splitlines()[0] != header.rstrip():
            raise ValueError(
                f"The columns of {self._path} were changed, so the run cannot be resumed: "
                "give another --out."
            )
        if not content.endswith(b"\n"):  # new, or cut off in the middle of a row
            with replacing(self._path) as stream:
                stream.writelines([header, *map(_row_line, self.rows.values())])

    def add(self, row: Row, machine: dict[str, Any]) -> None:
        """Write the row through to the disk, and describe its machine if that is new."""
        row = dict.fromkeys(COLUMNS) | row | {"format_version": FORMAT_VERSION}
        with self._lock:
            if machine and machine not in self._machines:
                self._machines.append(machine)
                content = {"format_version": FORMAT_VERSION, "machines": self._machines}
                with replacing(self._folder / MACHINES) as stream:
                    stream.write(json.dumps(content, indent=2).encode() + b"\n")
            with self._path.open("ab") as stream:
                stream.write(_row_line(row))
            self.rows = self.rows | {key_of(row): row}  # a new dictionary: others may be reading


def key_of(row: Row) -> tuple[Any, ...]:
    """What identifies a solve."""
    return tuple(row[name] for name in KEY)


def _row_line(row: Row) -> bytes:
    return _line([_cell(row[name], kind) for name, kind in COLUMNS.items()])


def _line(cells: list[str]) -> bytes:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerow(cells)
    return text.getvalue().encode(errors="replace")


def _cell(value: Any, kind: type) -> str:
    if value is None:
        return ""
    if kind is not str:
        return repr(kind(value))
    text = "".join(letter if letter.isprintable() else " " for letter in str(value))
    return f"'{text}" if text.lstrip().startswith(_NEED_APOSTROPHE) else text


def _read(path: Path) -> dict[tuple[Any, ...], Row]:
    """The rows by key. Of two with one key, the later counts."""
    content = path.read_bytes()
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError:  # as a spreadsheet saves it, or cut off inside a letter
        text = content.decode("cp1252" if content.endswith(b"\n") else "utf-8-sig", "replace")
    separator = ";" if "format_version;" in text[:100] else ","
    reader = csv.DictReader(io.StringIO(text, newline=""), delimiter=separator)
    if not {"format_version", "status", *KEY} <= set(reader.fieldnames or ()):
        raise ValueError(f"{path} was not written by `sdopt bench`: give another folder.")
    lines = [(reader.line_num, cells) for cells in reader if any(cells.values())]
    if lines and not text.endswith("\n") and _is_cut_off(lines[-1][1]):
        lines.pop()
    rows = [_parsed(cells, f"{path}, line {number}") for number, cells in lines]
    return {key_of(row): row for row in rows}


def _is_cut_off(cells: dict[str, str | None]) -> bool:
    """Whether a last line without its line end was torn, not just saved so by an editor."""
    labels = cells.get("labels")
    if not labels:
        return None in cells.values() or (cells["status"] == "solved" and labels == "")
    return not is_whole(labels)


def _parsed(cells: dict[str, str], place: str) -> Row:
    row = {name: _value(cells.get(name) or "", name, place) for name in COLUMNS}
    if (row["format_version"] or 0) > FORMAT_VERSION:
        raise ValueError(f"{place} is in format {row['format_version']}: upgrade sdopt to read it.")
    return row


def _value(cell: str, name: str, place: str) -> Any:
    kind = COLUMNS[name]
    if kind is str:
        return cell.removeprefix("'")
    if kind is bool:
        return cell.lower() == "true"
    try:
        return kind(float(cell.replace(",", "."))) if cell else None
    except (ValueError, OverflowError):
        raise ValueError(f"{place}: {name} is {cell!r}, not a number. Correct it.") from None
