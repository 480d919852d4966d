"""Every code block in the README and the manual runs, and the API page lists what is public."""

import os
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import sdopt

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
# These set up the environment that the tests run in, and .ci/run runs them.
SETUP = re.compile(r"^(make|pip) .*", re.MULTILINE)


def blocks(page):
    return BLOCK.findall(page.read_text(encoding="utf-8"))


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if any(language != "text" for language, _ in blocks(page))],
    ids=lambda page: page.stem,
)
def test_code_blocks_run(page, tmp_path, monkeypatch):
    for folder in ("examples", "problems"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    namespace = {"__name__": "__main__"}
    for language, code in blocks(page):
        assert language in ("python", "sh", "text")
        if language == "python":
            exec(compile(code, page.name, "exec"), namespace)
        elif language == "sh":
            command = ["bash", "-ec", SETUP.sub("", code)]
            run = subprocess.run(command, capture_output=True, text=True)
            assert run.returncode == 0, f"{code}\n{run.stderr}"


def test_the_example_solver_is_certified():
    result = runpy.run_path(str(ROOT / "examples/new_solver.py"), run_name="__main__")["result"]
    assert (result.solver, result.status, result.certified) == ("gradient descent", "optimal", True)


def test_the_api_page_lists_exactly_the_public_names():
    listed = re.findall(r"^::: sdopt\.(\w+)", (ROOT / "docs/api.md").read_text(), re.MULTILINE)
    assert sorted(listed) == sorted(sdopt.__all__)
    assert all(hasattr(sdopt, name) for name in listed)
