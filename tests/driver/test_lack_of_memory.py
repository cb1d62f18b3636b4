"""A run that is short of memory says so, and leaves nothing of that in the cache."""

import errno
import os
import signal
import sys
from pathlib import Path

import pytest
from snippets import BAD, notebook

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="workers must inherit the fault")


def run_out(*arguments):
    raise MemoryError


def run_out_in_a_library(*arguments):
    raise SystemError from MemoryError()


def be_killed(*arguments):
    os.kill(os.getpid(), signal.SIGKILL)


@pytest.mark.parametrize(
    ("place", "fault"),
    [
        ("detlint.driver.worker.index_file", run_out),
        ("detlint.driver.worker.index_file", be_killed),
        ("detlint.index.source_file.lower_chunk", run_out),
        ("detlint.index.source_file.lower_chunk", run_out_in_a_library),
        ("detlint.index.source_file.lower_chunk", be_killed),
    ],
)
def test_the_next_run_starts_afresh(project, monkeypatch, place, fault):
    project.write({"a.py": BAD})
    with monkeypatch.context() as patch:
        patch.setattr(place, fault)
        (failure,) = project.findings()
    assert failure["code"] == "DET001"
    assert "lack of memory" in failure["message"]
    assert project.sites() == [("a.py", 7, "DET301")]


def test_the_system_has_no_memory_to_read_a_file(project, monkeypatch):
    parent, read = os.getpid(), Path.read_bytes

    def read_in_the_parent_only(path):
        if os.getpid() != parent and path.name == "a.py":
            raise OSError(errno.ENOMEM, os.strerror(errno.ENOMEM))
        return read(path)

    project.write({"a.py": BAD})
    with monkeypatch.context() as patch:
        patch.setattr(Path, "read_bytes", read_in_the_parent_only)
        assert project.sites() == [("a.py", 1, "DET001")]
    assert project.sites() == [("a.py", 7, "DET301")]


def test_a_magic_is_not_skipped_for_lack_of_memory(monkeypatch):
    from detlint.source import magics
    from detlint.source.clean import decode_source

    data = notebook("%time model(x)").encode()
    with monkeypatch.context() as patch, pytest.raises(MemoryError):
        patch.setattr(magics.ast, "parse", run_out)
        decode_source("a.ipynb", data)
