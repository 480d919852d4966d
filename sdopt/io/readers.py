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

    Notes
    -----
    The formats are read as follows.

    - Text: cells between commas, semicolons, tabs, bars or spaces, and R's ``write.table``.
      Numbers may be written as ``1,5``, ``1,234.5``, ``1 234,5``, ``(2)``, ``2-`` or ``50%``, which
      is 0.5. ``<0.1`` and ``5 mg`` are refused, and so is an ambiguous ``1,234`` without `decimal`.
      Empty cells, ``?``, ``NA``, ``NaN``, ``null`` and the like are missing. A first line of sizes
      and pandas' names ``0,1,…`` are not data.
    - xlsx: the only sheet with a table, or `sheet`. A cell merged down holds for each row.
    - ARFF and KEEL: flat, sparse or relational, split as Weka does. Nominal values are exact, so
      ``NA`` is not ``na``. Instance weights are unused, and C4.5's ``.names`` files are refused.
    - npz and npy: ``features`` or ``X``, with ``bag_ids``, ``labels`` and ``feature_names`` as
      needed; a 3-D ``X``; or a matrix for each bag.
    - MATLAB 4 to 7: the same arrays; a PRTools data set; or cells of (instances, label), less a
      last column that repeats the label. Class instances are refused.
    - Sparse: LIBSVM, Matrix Market, SciPy's npz, ``inst:bag:label 1:v``, and MILL's
      ``instance,bag,label,1:v``.
    - MIProblems: the folder of ``data.csv``, ``bagids.csv`` and ``labels.csv``.

    Columns get their roles by name, whatever the letter case and punctuation.

    - The bag is ``bag`` or ``bag_id``; or ``molecule``, ``compound``, ``patient``, ``slide``,
      ``image`` or ``document``, if its values repeat.
    - The label is ``label``, ``class``, ``target``, ``outcome``, ``diagnosis`` or ``species``; a
      two-valued ``y`` or ``output`` without ``x`` or ``z``; or ARFF's last attribute, if nominal.
    - The id is ``id``, ``name``, ``index``, ``sample``, ``rownames`` or ``..._id``; distinct whole
      numbers under a name like ``Case no.``; distinct text; or leading row numbers.
    - Ignored are ``note``, ``comment``, ``smiles``, a second label or id, dates, and text with over
      30 values.

    Without column names, these layouts are taken if bags repeat and share a label:
    ``label,bag,features``, ``bag,label,features``, ``bag,features,label``,
    ``bag,instance,features,label`` and ``instance,bag,label,features``. Otherwise a leading id or
    bag and a class are set aside, with a warning. The class is the last column, or the first if
    that is likelier. Features are named ``f1``, ``f2`` and so on.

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
