"""What the server does that no editor can see."""

import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from snippets import BAD, GOOD

from detlint.server.linting import Linter
from detlint.server.messages import Document, OpenFile, Snapshot
from detlint.server.positions import offset_of, position_at


@settings(derandomize=True, max_examples=100, database=None)
@given(st.lists(st.sampled_from(["a", "é", "😀", "\f", "\u2028", "\n", "\r\n", "\ra"])), st.data())
def test_positions_and_offsets_agree(pieces, data):
    offset = len("".join(pieces[: data.draw(st.integers(0, len(pieces)))]))
    text = "".join(pieces)
    for encoding in ("utf-8", "utf-16", "utf-32"):
        assert offset_of(text, position_at(text, offset, encoding), encoding) == offset


def snapshot(project, text):
    file = OpenFile(project.root / "a.py", (Document("a", text, 0),))
    return Snapshot((file,), {"jobs": 1}, None, "utf-16")


def test_stale_work_is_given_up_once_the_cache_is_filled(project):
    def give_up(*progress):
        raise InterruptedError

    linter = Linter(give_up)
    assert linter.lint(snapshot(project, GOOD)).items == []
    with pytest.raises(InterruptedError):
        linter.lint(snapshot(project, BAD))


def test_the_command_line_finds_the_servers_results_in_the_cache(project, monkeypatch):
    project.write({"a.py": BAD})
    Linter(print).lint(snapshot(project, BAD))
    monkeypatch.setitem(sys.modules, "detlint.driver.analysis", None)
    assert project.sites() == [("a.py", 7, "DET301")]


def test_without_the_extra_the_remedy_is_named(project, monkeypatch):
    monkeypatch.setitem(sys.modules, "pygls", None)
    assert 'pip install ".[server]"' in project.error("--server")


def test_it_takes_no_paths_and_no_other_task(project):
    assert "takes no paths" in project.error("--server", ".")
    assert "cannot be used together" in project.error("--server", "--fix")
