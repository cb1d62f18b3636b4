"""The overlay must behave like a real file system, and leave the real one alone."""

import os
import stat
import tempfile
from pathlib import Path

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from detlint.dynamic.observer.guard.overlay import Overlay
from detlint.dynamic.observer.guard.system_calls import SystemCalls

PATHS = st.sampled_from(["f", "d", "d/f", "d/e", "d/e/f", "n", "n/f", "d/n", "link/f", "link"])
STEPS = st.one_of(
    st.tuples(st.sampled_from(["write", "append", "create", "mkdir", "rmdir", "unlink"]), PATHS),
    st.tuples(st.sampled_from(["rename", "symlink"]), PATHS, PATHS),
)
FLAGS = {"write": os.O_TRUNC, "append": os.O_APPEND, "create": os.O_EXCL}
REAL = vars(os)


def populate(root):
    (root / "d/e").mkdir(parents=True)
    for name in ("f", "d/f", "d/e/f"):
        (root / name).write_text(name)
    (root / "link").symlink_to("d")
    return root


def succeeds(calls, root, step):
    action, *names = step
    paths = [f"{root}/{name}" for name in names]
    try:
        if action in FLAGS:
            descriptor = calls["open"](paths[0], os.O_WRONLY | os.O_CREAT | FLAGS[action])
            os.write(descriptor, action.encode())
            os.close(descriptor)
        elif action == "symlink":
            calls[action](names[0].rpartition("/")[2], paths[1])
        else:
            calls[action](*paths)
    except OSError:
        return False
    return True


def contents(calls, path):
    mode = calls["lstat"](path).st_mode
    if stat.S_ISLNK(mode):
        return ("link", calls["readlink"](path))
    if stat.S_ISDIR(mode):
        return {name: contents(calls, f"{path}/{name}") for name in calls["listdir"](path)}
    with open(path, "rb", opener=calls["open"]) as file:
        return file.read()


@settings(
    derandomize=True, deadline=None, max_examples=300, suppress_health_check=list(HealthCheck)
)
@given(st.lists(STEPS, min_size=3, max_size=12))
def test_any_sequence_of_changes_matches_a_real_file_system(steps):
    with tempfile.TemporaryDirectory() as folder:
        real, guarded = populate(Path(folder, "real")), populate(Path(folder, "guarded"))
        before = contents(REAL, guarded)
        calls = SystemCalls(Overlay(f"{folder}/scratch", [])).by_name()
        for step in steps:
            assert succeeds(calls, guarded, step) == succeeds(REAL, real, step), step
        assert contents(calls, guarded) == contents(REAL, real)
        assert contents(REAL, guarded) == before
