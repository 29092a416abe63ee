import errno
import os
import stat

import pytest

from lupi.atomic import atomic_write, check_writable

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs links, pipes and file modes")


@pytest.fixture
def earlier(tmp_path):
    path = tmp_path / "out.csv"
    path.write_text("earlier")
    return path


def write(path, text, then_raise=None):
    with atomic_write(path) as file:
        file.write(text.encode())
        if then_raise:
            raise then_raise


def test_the_file_changes_only_when_the_block_ends(earlier):
    with atomic_write(earlier) as file:
        file.write("né\r\n".encode())
        file.flush()
        assert earlier.read_text() == "earlier"
    assert earlier.read_bytes() == "né\r\n".encode()
    assert list(earlier.parent.iterdir()) == [earlier]


@pytest.mark.parametrize("error", [KeyboardInterrupt, ValueError])
def test_an_interruption_leaves_the_earlier_file_and_no_draft(earlier, error):
    with pytest.raises(error):
        write(earlier, "half", then_raise=error)
    assert earlier.read_text() == "earlier"
    assert list(earlier.parent.iterdir()) == [earlier]


def test_a_full_disk_is_reported_with_the_name_of_the_output(earlier, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"No space left.*out\.csv"):
        write(earlier, "later")
    assert earlier.read_text() == "earlier"
    assert list(earlier.parent.iterdir()) == [earlier]


def test_an_error_about_another_file_keeps_its_name(earlier):
    with pytest.raises(FileNotFoundError, match=r"input\.csv"):
        write(earlier, "", then_raise=FileNotFoundError(errno.ENOENT, "Missing", "input.csv"))


@pytest.mark.parametrize(
    "content", [b"\x08\x09\x12\x04lupi", b"<!DOCTYPE html>", b"$FL2\0", b"%PDF-1"]
)
def test_a_file_of_another_kind_is_not_replaced(earlier, content):
    with pytest.raises(FileExistsError, match="not replace text"), atomic_write(earlier) as file:
        file.write(content)
    assert earlier.read_text() == "earlier"
    earlier.write_bytes(content)
    with pytest.raises(FileExistsError, match="with text or a table"):
        write(earlier, "a,b")
    assert (list(earlier.parent.iterdir()), earlier.read_bytes()) == ([earlier], content)
    earlier.write_bytes(b"")  # As mktemp leaves it.
    write(earlier, "a,b")


def test_impossible_outputs_are_known_in_advance(tmp_path):
    with pytest.raises(IsADirectoryError):
        check_writable(tmp_path)
    with pytest.raises(IsADirectoryError):
        check_writable(f"{tmp_path}/new/")
    with pytest.raises(FileNotFoundError, match="folder that is not there"):
        check_writable(tmp_path / "absent" / "out.csv")
    check_writable(tmp_path / "out.csv")
    assert not list(tmp_path.iterdir())


def test_a_read_only_file_is_not_replaced(earlier, monkeypatch):
    # The superuser may write anywhere, so real permissions would not show this.
    monkeypatch.setattr(os, "access", lambda path, mode: os.path.isdir(path))
    with pytest.raises(PermissionError, match="read-only file"):
        write(earlier, "later")
    assert earlier.read_text() == "earlier"


@posix_only
def test_permissions_and_links_survive(earlier):
    earlier.chmod(0o640)
    link = earlier.with_name("link.csv")
    link.symlink_to(earlier)
    write(link, "later")
    assert link.is_symlink()
    assert earlier.read_text() == "later"
    assert stat.S_IMODE(earlier.stat().st_mode) == 0o640


@posix_only
def test_a_new_file_has_the_usual_permissions(earlier):
    new = earlier.with_name("new.csv")
    write(new, "text")
    assert new.stat().st_mode == earlier.stat().st_mode


@posix_only
def test_a_pipe_is_written_and_not_replaced(tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)) as reader:
        write(pipe, "through")
        assert reader.read() == "through"
    assert pipe.is_fifo()
