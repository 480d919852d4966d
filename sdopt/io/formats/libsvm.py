"""LIBSVM and SVMlight text: a label, then ``index:value`` features."""

import re
from dataclasses import replace
from io import BytesIO

from sdopt.io.formats.arrays import sheet_of_instances
from sdopt.io.formats.sheet import Sheet, require_room
from sdopt.io.formats.source import Source

_FEATURES = re.compile(r"([^\s:;]+\s+)?((qid|\d+):[^\s:,;]+(\s+|$))+(#.*)?")


def is_libsvm(lines: list[str]) -> bool:
    """Whether a file begins with these lines. A row of zeros is only its label."""
    filled = [line for line in lines if not re.fullmatch(r"[+-]?[\d.]+", line)]
    # Times of day, such as 12:30, come one to a line.
    several = any(line.count(":") > 1 or re.search(r"\s\d:", line) for line in filled[:2])
    return several and all(map(_FEATURES.fullmatch, filled[:2]))


def read_libsvm(source: Source) -> Sheet:
    """Features count from 1, or from 0 if any line has that index; an absent one is zero."""
    from sklearn.datasets import load_svmlight_file

    require_room(source.name, source.size / 4, 1)
    with source.text() as stream:
        content = BytesIO(stream.read().encode())
    try:
        X, labels = load_svmlight_file(content, zero_based=True)
    except (ValueError, OverflowError) as error:
        raise ValueError(
            f"{source.name} is LIBSVM text that cannot be read ({str(error).rstrip('.')}). Begin "
            "each line with one number as its label, then write index:value in rising order."
        ) from None
    first = int(X.indices.min(initial=1))
    require_room(source.name, *X.shape)
    sheet = sheet_of_instances(source.name, "LIBSVM text", X.toarray()[:, first:], None, labels)
    return replace(sheet, sparse=True, first_feature=first)
