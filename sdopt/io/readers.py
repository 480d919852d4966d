"""Reading bags and plain tables."""

from typing import Any

from sdopt.io.assembly import read_dataset
from sdopt.io.dataset import Dataset
from sdopt.io.formats.source import PathLike
from sdopt.io.model_file import schema_of
from sdopt.io.options import ReadOptions


def read_bags(path: PathLike, *, like: Dataset | PathLike | None = None, **options: Any) -> Dataset:
    r"""Read a file of instances, grouped into bags.

    Parameters
    ----------
    path
        CSV and its kin, xlsx, ARFF, KEEL, Parquet, MATLAB, npz, Matrix Market, LIBSVM or
        ``inst:bag:label`` text, compressed or not. The format is told from the content.
    like
        Data read earlier, or the path of a model file. Its features are found by name, and
        encoded and imputed as they were there.
    **options
        `bag`, `label`, `id`, `features`, `ignore`, `categorical`, `positive`, `impute`, `sheet`,
        `header`, `decimal` and `encoding`, as the commands take them.

    Returns
    -------
    Dataset
        With `bags`, their `ids` and `labels` (-1/+1, or None), `feature_names`, and the role of
        each of the file's `columns`. `X` has all the instances as one matrix, `classes` the labels
        as typed, and `positive` the class that is +1. A blank label is 0.

    Examples
    --------
    >>> import pathlib, tempfile, sdopt
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "bags.csv")
    ...     _ = path.write_text("Bag;mass;ring\n007;1,5;yes\nNA;2;no\n007;0,25;no\n")
    ...     data = sdopt.read_bags(path)
    >>> data.ids, data.feature_names
    (['007', 'NA'], ['mass', 'ring'])
    >>> data.bags[0].tolist()
    [[1.5, 1.0], [0.25, 0.0]]
    """
    return read_dataset(path, ReadOptions(**options), items="bags", like=schema_of(like))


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
