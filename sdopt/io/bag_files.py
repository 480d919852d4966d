"""Reading bags."""

from typing import Any

from sdopt.io.dataset import Dataset
from sdopt.io.model_file import schema_of
from sdopt.io.options import ReadOptions
from sdopt.io.reading import read_dataset
from sdopt.io.source import PathLike


def read_bags(path: PathLike, *, like: Dataset | PathLike | None = None, **options: Any) -> Dataset:
    r"""Read a file of instances, grouped into bags.

    Parameters
    ----------
    path
        CSV and its kin, xlsx, ARFF, KEEL, MATLAB, npz or ``inst:bag:label`` text, compressed or
        not. The format is told from the content.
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
        each of the file's `columns`.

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
