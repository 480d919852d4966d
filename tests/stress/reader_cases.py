"""Seeded files for the readers: a sound one is read exactly, a damaged one is read or refused."""

import gzip
import io
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.io

import sdopt
from tests.stress.solver_cases import Dice


def table(bags, labels):
    sizes = [len(bag) for bag in bags]
    frame = pd.DataFrame(np.vstack(bags)).add_prefix("f")
    frame.insert(0, "label", np.repeat(labels, sizes))
    frame.insert(0, "bag", np.repeat([f"b{i}" for i in range(len(bags))], sizes))
    return frame


def delimited(dice, frame):
    separator, decimal = dice.pick((",", "."), ("\t", "."), (";", ","))
    text = frame.to_csv(
        index=False, sep=separator, decimal=decimal, lineterminator=dice.pick("\n", "\r\n")
    )
    data = text.encode(dice.pick("utf-8", "utf-8-sig", "utf-16", "cp1252"))
    return dice.pick(("csv", data), ("csv", data), ("csv.gz", gzip.compress(data, mtime=0)))


def saved(suffix, save):
    buffer = io.BytesIO()
    save(buffer)
    return suffix, buffer.getvalue()


def arff(bags, labels):
    header = ["@relation r", "@attribute id string", "@attribute bag relational"]
    header += [f"@attribute f{j} numeric" for j in range(bags[0].shape[1])]
    header += ["@end bag", "@attribute class {-1,1}", "@data"]
    rows = ["\\n".join(",".join(map(repr, row)) for row in bag.tolist()) for bag in bags]
    lines = [
        f'b{i},"{row}",{label}' for i, (row, label) in enumerate(zip(rows, labels, strict=True))
    ]
    return "arff", "\n".join([*header, *lines, ""]).encode()


def sparse_text(bags, labels):
    rows = [(i, row) for i, bag in enumerate(bags) for row in bag.tolist()]
    lines = [
        f"{k}:{i}:{labels[i]} " + " ".join(f"{j}:{x!r}" for j, x in enumerate(row, 1))
        for k, (i, row) in enumerate(rows)
    ]
    return "svm", "\n".join([*lines, ""]).encode()


def bag_file(dice, bags, labels):
    frame = table(bags, labels)
    owners = np.repeat(np.arange(1, len(bags) + 1), [len(bag) for bag in bags])
    arrays = {"features": np.vstack(bags), "bag_ids": owners, "labels": frame["label"].to_numpy()}
    return dice.pick(
        lambda: delimited(dice, frame),
        lambda: delimited(dice, frame),
        lambda: saved("xlsx", lambda file: frame.to_excel(file, index=False)),
        lambda: saved("mat", lambda file: scipy.io.savemat(file, arrays)),
        lambda: saved("npz", lambda file: np.savez(file, **arrays)),
        lambda: arff(bags, labels),
        lambda: sparse_text(bags, labels),
    )()


def damaged(dice, data):
    at = dice.integers(len(data))
    junk = dice.pick(b"", b"\0", b'"', b",", b"\n", b"?", b"nan", b"1e999", dice.bytes(3))
    return dice.pick(data[:at], data[:at] + junk + data[at + dice.pick(0, 1, 20) :])


def reader_case(seed):
    """Run one case, and return its kind and outcome. A broken promise raises."""
    dice = Dice(np.random.PCG64(seed))
    count, d, scale = dice.pick(2, 3, 12), dice.pick(1, 2, 9), 10 ** dice.uniform(-8, 8)
    bags = [scale * dice.standard_normal((dice.integers(1, 5), d)) for _ in range(count)]
    labels = np.resize([1, -1], count)
    reader = dice.pick(sdopt.read_bags, sdopt.read_bags, sdopt.read_table, sdopt.read_pairs)
    ids, arguments = np.array([f"b{i}" for i in range(count)]), ()
    if reader is sdopt.read_pairs:
        pairs = np.column_stack([np.arange(count - 1), np.arange(1, count)])
        similar = dice.random(count - 1) < 0.5
        words = dice.pick((1, 0), (1, -1), ("Yes", "No"), ("same", "different"))
        columns = {"first": ids[pairs[:, 0]], "second": ids[pairs[:, 1]]}
        suffix, data = delimited(
            dice, pd.DataFrame(columns | {"answer": np.where(similar, *words)})
        )
        arguments = (ids.tolist(),)
    else:
        suffix, data = bag_file(dice, bags, labels)
    sound = dice.pick(True, False)

    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        path = Path(folder, f"case.{suffix}")
        path.write_bytes(data if sound else damaged(dice, data))
        try:
            read = reader(path, *arguments)
        except ValueError as error:
            assert not sound, error
            assert path.name in str(error), error
            return reader.__name__, "refused"

    if reader is sdopt.read_pairs:
        assert np.isin(read.pairs, np.arange(count)).all()
        assert not sound or (read.pairs.tolist(), [*read.similar]) == (pairs.tolist(), [*similar])
    else:
        assert np.isfinite(read.X).all()
        if sound:
            np.testing.assert_allclose(read.X, np.vstack(bags), rtol=1e-12)
        if sound and reader is sdopt.read_bags:
            assert [len(bag) for bag in read.bags] == [len(bag) for bag in bags]
            np.testing.assert_array_equal(read.labels, labels)
    return reader.__name__, "read exactly" if sound else "read"
