import os
import signal
import subprocess
import sys
import time
from collections import Counter
from itertools import combinations

import openpyxl
import pytest

from sdopt import read_bags, read_pairs
from tests.cli.file_commands import MOLECULES, NEW_MOLECULES, RINGS, sdopt

ODD_IDS = ["=1+1", "<b>", "007", "mol é", "@a", "-x", "-1"]


@pytest.fixture
def odd_bags(tmp_path):
    rows = [f"{name},{number % 2},{number}\n" for number, name in enumerate(ODD_IDS)]
    (tmp_path / "odd.csv").write_text("".join(["bag,label,x\n", *rows]), encoding="utf-8")
    return tmp_path / "odd.csv"


def test_labelled_bags_get_answers_and_others_blanks():
    data = read_bags(NEW_MOLECULES)
    label = dict(zip(data.ids, data.labels, strict=True))
    rows = sdopt("pairs", NEW_MOLECULES, "-n", 300).rows
    assert len({frozenset((row["bag_a"], row["bag_b"])) for row in rows}) == 300
    for row in rows:
        assert row["similar"] == ("yes" if label[row["bag_a"]] == label[row["bag_b"]] else "no")
    for arguments in ([MOLECULES], [NEW_MOLECULES, "--blank"]):
        assert {row["similar"] for row in sdopt("pairs", *arguments).rows} == {""}


def test_asking_for_too_many_gives_every_pair_once(odd_bags):
    outcome = sdopt("pairs", odd_bags, "-n", 50, "--json")
    drawn = [sorted((row["bag_a"], row["bag_b"])) for row in outcome.json["pairs"]]
    assert sorted(drawn) == sorted(map(sorted, combinations(ODD_IDS, 2)))


def test_the_draw_is_even_and_seeded():
    first, again, other = (sdopt("pairs", RINGS, "-n", 5000, "--seed", s) for s in (1, 1, 2))
    assert first.out == again.out != other.out
    for side in ("bag_a", "bag_b"):
        halves = Counter(int(row[side]) <= 100 for row in first.rows)
        assert abs(halves[True] - 2500) < 150


@pytest.mark.parametrize("name", ["pairs.csv", "pairs.tsv", "pairs.csv.gz", "pairs.xlsx"])
def test_what_is_written_reads_back(odd_bags, tmp_path, name):
    assert sdopt("pairs", odd_bags, "-n", 21, "--out", tmp_path / name).out == ""
    answers = read_pairs(tmp_path / name, ODD_IDS)
    assert len(answers.pairs) == 21
    assert answers.similar.tolist() == [(a - b) % 2 == 0 for a, b in answers.pairs]


def test_no_id_becomes_a_formula(odd_bags, tmp_path):
    rows = sdopt("pairs", odd_bags, "-n", 21).rows
    written = {row[side] for row in rows for side in ("bag_a", "bag_b")}
    assert written == {"'=1+1", "<b>", "007", "mol é", "'@a", "'-x", "-1"}
    sdopt("pairs", odd_bags, "-n", 21, "--out", tmp_path / "pairs.xlsx")
    page = openpyxl.load_workbook(tmp_path / "pairs.xlsx").active
    cells = {(cell.value, cell.data_type) for row in page["A2:B22"] for cell in row}
    assert cells == {(name, "s") for name in ODD_IDS}


def test_a_bad_output_is_refused_first(odd_bags, tmp_path):
    before = odd_bags.read_bytes()
    assert "one of the input files" in sdopt("pairs", odd_bags, "--out", odd_bags).refusal
    assert "create the folder" in sdopt("pairs", odd_bags, "-o", tmp_path / "no/p.csv").refusal
    assert odd_bags.read_bytes() == before


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX pipes and signals")
class TestEndingEarly:
    def start(self, *arguments):
        command = [sys.executable, "-m", "sdopt", "pairs", *map(str, arguments)]
        return subprocess.Popen(
            command,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            # A test run in the background ignores Ctrl-C, and its children would inherit that.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )

    def test_a_closed_pipe_is_quiet(self):
        with self.start(RINGS, "-n", 19_000) as process:
            assert process.stdout.readline() == "bag_a,bag_b,similar\n"
            process.stdout.close()
            errors = process.stderr.read()
        assert process.returncode == 141
        assert "Error" not in errors and "Traceback" not in errors

    def test_ctrl_c_while_writing_is_quiet_and_keeps_the_earlier_file(self, tmp_path):
        out = tmp_path / "pairs.xlsx"
        out.write_text("earlier")
        with self.start(RINGS, "-n", 19_000, "--out", out) as process:
            while len(list(tmp_path.iterdir())) == 1 and process.poll() is None:
                time.sleep(0.01)
            time.sleep(0.3)
            process.send_signal(signal.SIGINT)
            errors = process.stderr.read()
        assert process.returncode == 130
        assert "Error" not in errors and "Traceback" not in errors
        assert (out.read_text(), list(tmp_path.iterdir())) == ("earlier", [out])


def unordered(rows):
    return {frozenset((row["bag_a"], row["bag_b"])) for row in rows}


def test_answered_pairs_are_not_drawn_again(odd_bags, tmp_path):
    first = sdopt("pairs", odd_bags, "-n", 8).rows
    sdopt("pairs", odd_bags, "-n", 8, "--out", answered := tmp_path / "first.csv")
    rest = sdopt("pairs", odd_bags, "-n", 50, "--pairs", answered).rows
    assert len(rest) == 13 and len(unordered(first) | unordered(rest)) == 21
