import subprocess
import sys

import psutil
import pytest

from sdopt._base import memory


@pytest.mark.parametrize(
    ("own", "folder", "files"),
    [
        ("0::/job/step", "job", ("memory.max", "memory.current", "inactive_file")),
        (
            "4:memory:/job",
            "memory/job",
            ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
        ),
    ],
)
def test_a_container_limit_is_respected(tmp_path, monkeypatch, own, folder, files):
    limit, usage, cache = files
    group = tmp_path / folder
    group.mkdir(parents=True)
    (group / limit).write_text("5000\n")
    (group / usage).write_text("3000\n")
    (group / "memory.stat").write_text(f"anon 1\n{cache} 500\n")
    (tmp_path / "own").write_text(own + "\n")
    monkeypatch.setattr(memory, "_CGROUP_ROOT", tmp_path)
    monkeypatch.setattr(memory, "_OWN_CGROUPS", tmp_path / "own")
    assert memory.available_bytes() == 2500


@pytest.mark.skipif(not hasattr(psutil, "RLIMIT_AS"), reason="no address-space limits here")
def test_a_ulimit_is_respected():
    script = (
        "import resource; from sdopt._base.memory import available_bytes;"
        "resource.setrlimit(resource.RLIMIT_AS, (10**9, 10**9)); print(available_bytes())"
    )
    assert 0 < int(subprocess.check_output([sys.executable, "-c", script])) < 10**9
