"""Parquet, through pyarrow, which is an extra: it takes 190 MB."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from sdopt._base.memory import require_memory
from sdopt.io.formats.sheet import Cells, Sheet, Words, require_room
from sdopt.io.formats.source import Source


def read_parquet(source: Source) -> Sheet:
    """Columns keep their types, and a data frame's index is the id."""
    try:
        import pyarrow as pa
        import pyarrow.parquet as pq
    except ImportError:
        raise ValueError(
            f"{source.name} is a Parquet file, which needs pyarrow: "
            "pip install 'sdopt[parquet]', or save the table as CSV."
        ) from None
    with source.binary() as stream:
        try:
            file = pq.ParquetFile(stream)
            _require_room(source.name, file.metadata)
            table = file.read(use_threads=False)
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
            raise EOFError(str(error).rstrip(".")) from None
    if table.num_rows == 0 or table.num_columns == 0:
        raise ValueError(f"{source.name} has no rows of data: export it again.")
    names, arrays = zip(*_flattened(table), strict=True)
    columns = list(map(_cells, arrays))
    index = (table.schema.pandas_metadata or {}).get("index_columns", ())
    return Sheet(
        source=source.name,
        format="Parquet",
        columns=columns,
        names=[name.strip("_") if name in index else name for name in names],
        lines=np.arange(1, table.num_rows + 1),
        unit="row",
        roles={
            column: "id"
            for column, name in enumerate(names)
            if name in index and len(arrays[column].unique()) == table.num_rows
        },
        nominal={
            column: list(filter(None, cells.values))
            for column, cells in enumerate(columns)
            if isinstance(cells, Words) and pa.types.is_dictionary(arrays[column].type)
        },
        unusable={
            column: "dates or times" if pa.types.is_temporal(array.type) else "nested values"
            for column, array in enumerate(arrays)
            if pa.types.is_temporal(array.type) or pa.types.is_nested(array.type)
        },
        decimal=".",
    )


def _require_room(source: str, metadata: Any) -> None:
    groups = list(map(metadata.row_group, range(metadata.num_row_groups)))
    cells = sum(group.column(at).num_values for group in groups for at in range(group.num_columns))
    require_room(source, metadata.num_rows, cells // max(metadata.num_rows, 1))
    unpacked = sum(group.total_byte_size for group in groups)
    require_memory(3 * unpacked, f"Reading {source}", "Split the file, or leave out columns.")


def _flattened(table: Any) -> Iterator[tuple[str, Any]]:
    """Each column with its name. Lists of one length, such as embeddings, make several."""
    import pyarrow as pa
    import pyarrow.compute as pc

    for name, array in zip(table.column_names, table.columns, strict=True):
        is_list = isinstance(array.type, pa.ListType | pa.LargeListType | pa.FixedSizeListType)
        lengths = pc.list_value_length(array).unique().to_pylist() if is_list else []
        if len(lengths) == 1 and lengths[0]:
            yield from ((f"{name}[{at}]", pc.list_element(array, at)) for at in range(lengths[0]))
        else:
            yield name, array


def _cells(array: Any) -> Cells:
    import pyarrow as pa

    if pa.types.is_integer(array.type) and not array.null_count:
        return np.asarray(array.to_numpy())  # a long id would lose digits as a float
    if any(
        test(array.type)
        for test in (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal)
    ):
        return np.asarray(array.cast(pa.float64(), safe=False).to_numpy())
    if pa.types.is_nested(array.type):
        return Words.of([""] * len(array))
    return Words.of(array.to_pylist())
