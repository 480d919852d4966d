"""The teaching pages keep up with the checks, and their figures can be drawn."""

import re
import runpy
import sys
from pathlib import Path

import pytest

from sdopt.checks.catalogue import GROUPS, select

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize(
    ("page", "checks"), [("checks.md", select()), ("corrections.md", GROUPS["corrections"])]
)
def test_page_names_its_checks(page, checks):
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    assert [check.name for check in checks if f"`{check.name}`" not in text] == []


def test_the_script_draws_every_figure_that_the_pages_show(tmp_path, monkeypatch):
    pages = (ROOT / "docs" / "formulations").glob("*.md")
    text = "".join(page.read_text(encoding="utf-8") for page in pages)
    monkeypatch.setattr(sys, "argv", ["teaching_figures.py", "--out", str(tmp_path)])
    runpy.run_path(str(ROOT / "benchmarks" / "teaching_figures.py"), run_name="__main__")
    assert {path.name for path in tmp_path.iterdir()} == set(
        re.findall(r"figures/(\S+\.png)", text)
    )
