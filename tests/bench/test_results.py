import csv
import re

import pandas as pd
import pytest

from sdopt import bench
from sdopt.bench.results import Journal
from tests.bench.support import FORMAT_1, old_run

ROW = {"instance": "a", "solver": "s", "form": "best", "tolerance": 1e-6, "repeat": 1}


def test_format_1_opens():
    rows = bench.read_results(FORMAT_1).set_index(["instance", "solver", "form", "tolerance"])
    assert len(rows) == 36
    dsdp = rows.loc["gmmc-digits-30", "dsdp", "best", 1e-6]
    assert (dsdp["status"], dsdp["size"], dsdp["solver_version"]) == ("solved", 30, "5.8")
    assert dsdp["lower"] < dsdp["upper"] < dsdp["lower"] * (1 + 1e-6)
    assert pd.isna(rows.loc["gmmc-digits-30", "mosek", "best", 1e-6]["time"])


def test_a_row_cut_off_anywhere_is_dropped_and_the_run_goes_on(tmp_path):
    path = old_run(tmp_path) / "results.csv"
    header, first, second = path.read_bytes().splitlines(keepends=True)[:3]
    for cut in (1, 30, len(second) // 2, *range(len(second) - 8, len(second) - 1)):
        path.write_bytes(header + first + second[:cut])
        Journal(path.parent).add(ROW | {"status": "solved"}, {})
        assert bench.read_results(path.parent)["solver"].tolist() == ["structured", "s"]


@pytest.mark.parametrize("semicolons", [False, True])
def test_a_file_saved_by_a_spreadsheet_reads_like_the_clean_one(tmp_path, semicolons):
    with (FORMAT_1 / "results.csv").open(newline="") as stream:
        lines = list(csv.reader(stream))
    if semicolons:
        number = re.compile(r"-?\d+\.\d{2,}(e.+)?")
        lines = [[c.replace(".", ",") if number.fullmatch(c) else c for c in l] for l in lines]
    with (tmp_path / "results.csv").open("w", newline="", encoding="utf-8-sig") as stream:
        csv.writer(stream, delimiter=";" if semicolons else ",").writerows([*lines, [""] * 5])
    pd.testing.assert_frame_equal(bench.read_results(tmp_path), bench.read_results(FORMAT_1))


@pytest.mark.parametrize("text", ["=1+1", "+x", "-x", "@x", " =x", "'x", "007", "NA", 'é,"<b>'])
def test_users_text_stays_text(tmp_path, text):
    Journal(tmp_path).add(ROW | {"instance": text, "status": "solved", "value": -1.5}, {})
    (row,) = bench.read_results(tmp_path).itertuples()
    assert (row.instance, row.value) == (text, -1.5)
    with (tmp_path / "results.csv").open(encoding="utf-8") as stream:
        (cells,) = csv.DictReader(stream)
    assert cells["instance"].strip()[0] not in "=+-@"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("\n1,", "\n2,", "upgrade sdopt"),
        (",0.001,", ",fine,", "line 2: tolerance is 'fine'"),
        ("format_version", "id", "not written by"),
        (",labels\n", ",labels,notes\n", "cannot be resumed"),
    ],
)
def test_a_file_that_cannot_be_continued_is_refused_and_kept(tmp_path, old, new, message):
    path = old_run(tmp_path) / "results.csv"
    path.write_text(changed := path.read_text().replace(old, new))
    with pytest.raises(ValueError, match=message):
        Journal(path.parent)
    assert path.read_text() == changed
