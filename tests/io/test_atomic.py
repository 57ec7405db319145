import os

import pytest

from sre import SreError
from sre.io.atomic import atomic_path, require_writable, scratch_folder


@pytest.mark.parametrize("failure", [OSError(28, "No space left"), KeyboardInterrupt()])
def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path, failure):
    (path := tmp_path / "scores").write_text("old")
    with pytest.raises((SreError, KeyboardInterrupt)), atomic_path(path) as temporary:
        temporary.write_text("half")
        raise failure
    assert [it.read_text() for it in tmp_path.iterdir()] == ["old"]


def test_a_replaced_file_keeps_its_mode_and_its_link(tmp_path):
    (private := tmp_path / "private").touch(0o600)
    (link := tmp_path / "link").symlink_to(private)
    with atomic_path(link) as temporary:
        temporary.write_text("new")
    assert link.is_symlink() and private.read_text() == "new"
    assert private.stat().st_mode & 0o777 == 0o600


def test_standard_output_keeps_what_it_has(capfd):
    print("before", flush=True)
    with atomic_path("/dev/stdout") as temporary:
        temporary.write_text("after\n")
    assert capfd.readouterr().out == "before\nafter\n"


def test_outputs_that_cannot_be_written_are_refused_beforehand(tmp_path):
    (file := tmp_path / "file").touch()
    require_writable(tmp_path / "new/folder/out")
    for path, message in (tmp_path, "is a folder"), (file / "x", "not a folder"):
        with pytest.raises(SreError, match=message):
            require_writable(path)


def test_a_scratch_folder_is_private_and_goes_even_if_interrupted_as_it_is_made(
    tmp_path, monkeypatch
):
    with scratch_folder(tmp_path) as folder:
        assert folder.stat().st_mode & 0o777 == 0o700

    def interrupted(*given, make=os.mkdir):
        make(*given)
        raise KeyboardInterrupt

    monkeypatch.setattr(os, "mkdir", interrupted)
    with pytest.raises(KeyboardInterrupt), scratch_folder(tmp_path):
        pass
    assert not list(tmp_path.iterdir())
