import os
import subprocess
import sys

import pytest

from torchspot.errors import InputError
from torchspot.io.atomic import atomic_path, check_output


def test_output_gets_its_folders_and_normal_permissions(tmp_path):
    (tmp_path / "plain").touch()
    out = tmp_path / "new" / "out.csv"
    with atomic_path(out) as temporary:
        temporary.write_text("new")
    assert list(out.parent.iterdir()) == [out]
    assert out.stat().st_mode == (tmp_path / "plain").stat().st_mode


def test_interrupt_keeps_the_earlier_file_and_leaves_no_litter(tmp_path):
    out = tmp_path / "out.csv"
    out.write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic_path(out) as temporary:
        temporary.write_text("half")
        raise KeyboardInterrupt
    assert list(tmp_path.iterdir()) == [out]
    assert out.read_text() == "old"


def test_link_and_permissions_survive(tmp_path):
    target, link = tmp_path / "target", tmp_path / "link"
    target.touch(0o640)
    link.symlink_to(target)
    with atomic_path(link) as temporary:
        temporary.write_text("new")
    assert link.is_symlink()
    assert (target.read_text(), target.stat().st_mode & 0o777) == ("new", 0o640)


def test_pipe_stays_a_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)) as reader:
        with atomic_path(pipe) as temporary:
            temporary.write_text("new")
        assert reader.read() == "new"
    assert pipe.is_fifo()


def test_redirected_standard_output_is_appended_to(tmp_path):
    log = tmp_path / "log"
    log.write_text("old ")
    code = (
        "from torchspot.io.atomic import atomic_path\n"
        "with atomic_path('/dev/stdout') as path: path.write_text('new')"
    )
    with log.open("a") as stdout:
        subprocess.run([sys.executable, "-c", code], stdout=stdout, check=True)
    assert log.read_text() == "old new"


@pytest.mark.parametrize(
    ("name", "cause"),
    [("in", "also an input"), ("link", "also an input"), (".", "folder"), ("in/x", "writable")],
)
def test_bad_outputs_are_refused(tmp_path, name, cause):
    (tmp_path / "in").touch()
    (tmp_path / "link").symlink_to("in")
    with pytest.raises(InputError, match=cause):
        check_output(tmp_path / name, ["-", tmp_path / "in"])
