"""Reading plain tables."""

from typing import Any

from sdopt.io.dataset import Dataset
from sdopt.io.model_file import schema_of
from sdopt.io.options import ReadOptions
from sdopt.io.reading import read_dataset
from sdopt.io.source import PathLike


def read_table(
    path: PathLike, *, like: Dataset | PathLike | None = None, **options: Any
) -> Dataset:
    r"""Read a table in which each row is one point.

    The formats and parameters are those of `read_bags`. A bag column is no feature, and groups
    nothing here.

    Returns
    -------
    Dataset
        With the matrix `X`, the rows' `ids`, `labels` (-1/+1, or None) and `classes` (as typed),
        `feature_names`, and the role of each of the file's `columns`.

    Examples
    --------
    >>> import pathlib, tempfile, sdopt
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "votes.csv")
    ...     _ = path.write_text("class,budget,age\nleft,y,40\nright,n,?\nleft,y,60\n")
    ...     data = sdopt.read_table(path, impute=True)
    >>> data.X.tolist(), data.labels.tolist()
    ([[1.0, 40.0], [0.0, 50.0], [1.0, 60.0]], [-1, 1, -1])
    """
    return read_dataset(path, ReadOptions(**options), items="rows", like=schema_of(like))
