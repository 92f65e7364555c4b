import stat

import pytest

from alphafuse.common.files import open_atomically, write_file_atomically
from alphafuse.common.permissions import open_private


def test_failed_write_keeps_the_old_file_and_leaves_no_temporary_file(tmp_path):
    path = tmp_path / "file"
    write_file_atomically(path, b"old")
    with pytest.raises(KeyboardInterrupt), open_atomically(path) as file:
        file.write(b"new")
        raise KeyboardInterrupt
    assert path.read_bytes() == b"old"
    assert list(tmp_path.iterdir()) == [path]


def test_overlapping_writes_to_one_path_do_not_mix(tmp_path):
    path = tmp_path / ("x" * 255)
    with open_atomically(path) as file:
        file.write(b"outer")
        write_file_atomically(path, b"inner content")
        assert path.read_bytes() == b"inner content"
    assert path.read_bytes() == b"outer"


def test_file_mode_follows_the_directory_or_the_opener(tmp_path):
    tmp_path.chmod(0o700)
    write_file_atomically(tmp_path / "inherited", b"")
    tmp_path.chmod(0o755)
    with open_atomically(tmp_path / "private", open_private):
        pass
    assert [stat.S_IMODE(path.stat().st_mode) for path in tmp_path.iterdir()] == [0o600, 0o600]
