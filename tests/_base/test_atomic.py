import os
import stat

import pytest

from sdopt._base.atomic import replacing


def test_an_interrupted_write_leaves_the_earlier_file_and_nothing_else(tmp_path):
    path = tmp_path / "out"
    path.write_text("earlier")
    with pytest.raises(KeyboardInterrupt), replacing(path) as stream:
        stream.write(b"half")
        raise KeyboardInterrupt
    assert (path.read_text(), list(tmp_path.iterdir())) == ("earlier", [path])


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX links and permissions")
def test_a_link_and_the_permissions_are_kept(tmp_path):
    path, link = tmp_path / "out", tmp_path / "link"
    path.write_text("earlier")
    path.chmod(0o600)
    link.symlink_to(path)
    with replacing(link) as stream:
        stream.write(b"later")
    assert (path.read_text(), stat.S_IMODE(path.stat().st_mode)) == ("later", 0o600)
    assert link.is_symlink()
