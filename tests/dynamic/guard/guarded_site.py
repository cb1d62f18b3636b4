"""A user's folders, and what this machine's kernel lets the tests try."""

import os
import shutil
import subprocess
import sys
import textwrap
from functools import cache
from pathlib import Path

import pytest

import detlint
from detlint.dynamic.guard import landlock

CHECKOUT = Path(detlint.__file__).parents[1]
RUNNER = Path(__file__).with_name("run_guarded.py")
# Ids that nobody has, for when the tests run as root.
USER, GROUP, LAB_GROUP = 54321, 54322, 54323


@cache
def has_namespaces():
    probe = ["unshare", "-Urmnpf", "--mount-proc", "true"]
    return bool(shutil.which("unshare")) and not subprocess.run(probe, check=False).returncode


@cache
def landlock_version():
    try:
        return landlock.version() if sys.platform == "linux" else 0
    except OSError:
        return 0


needs_namespaces = pytest.mark.skipif(not has_namespaces(), reason="needs user namespaces")
needs_landlock = pytest.mark.skipif(not landlock_version(), reason="needs Landlock")
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to make other users' files")
needs_compiler = pytest.mark.skipif(not shutil.which("gcc"), reason="needs gcc")
KERNEL_LEVELS = [
    pytest.param("namespace", marks=needs_namespaces),
    pytest.param("landlock", marks=needs_landlock),
]
LEVELS = [*KERNEL_LEVELS, "python"]


def snapshot(*folders):
    return {
        path: (path.is_file() and path.read_bytes(), path.stat().st_mode, path.stat().st_mtime_ns)
        for folder in folders
        for path in [folder, *folder.rglob("*")]
    }


class Site:
    """A project, a home, a data folder and a TMPDIR. The project's name would break a mount."""

    def __init__(self, top):
        self.top = top
        self.project = top / "lab/my project,v:2"
        self.home, self.data, self.tmp = top / "home", top / "data/me", top / "tmp"
        for folder in (self.project / "out", self.home / ".cache", self.data, self.tmp):
            folder.mkdir(parents=True)
            (folder / "old.txt").write_text("old")
        (self.project / "log.txt").write_text("old")
        self.python, self.runner, self.identity = sys.executable, RUNNER, {}
        self.environment = {
            **os.environ,
            "HOME": str(self.home),
            "TMPDIR": str(self.tmp),
            "PYTHONPATH": str(CHECKOUT),
        }

    def hand_to_ordinary_user(self):
        """The folders above the user's own stay root's, as /home and /data are."""
        if os.geteuid() != 0:
            return
        self.identity = {"user": USER, "group": GROUP, "extra_groups": [LAB_GROUP]}
        self.python = "/usr/bin/python3"
        probe = [self.python, "-c", "import sys; sys.exit(sys.version_info < (3, 10))"]
        if not os.path.exists(self.python) or subprocess.run(probe, check=False).returncode:
            pytest.skip("needs a system Python that another user can run")
        for folder in (self.project, self.home, self.data, self.tmp):
            for path in (folder, *folder.rglob("*")):
                os.chown(path, USER, GROUP)
        # The checkout may lie in root's home.
        for layer in ("base", "source", "dynamic"):
            shutil.copytree(CHECKOUT / "detlint" / layer, self.top / "tool/detlint" / layer)
        self.runner = shutil.copy(RUNNER, self.top / "tool")
        self.environment.update(PYTHONPATH="", PATH=os.defpath)

    def run(self, source, level="", *, network="offline", inside=(), fails=False):
        """Runs Python code under the guard, and checks that every file is as it was.

        Returns the lines of the output. `inside` is a command that starts detlint.
        """
        folders = (self.project, self.home, self.data)
        before = snapshot(*folders), snapshot(self.tmp / "old.txt")
        program = [self.python, "-c", "import os, sys, subprocess\n" + textwrap.dedent(source)]
        result = subprocess.run(
            [*inside, self.python, self.runner, network, *program],
            cwd=self.project,
            env={**self.environment, "DETLINT_GUARD": level},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=300,
            **self.identity,
        )
        assert bool(result.returncode) == fails, result.stderr
        assert (snapshot(*folders), snapshot(self.tmp / "old.txt")) == before
        assert os.listdir(self.tmp) == ["old.txt"]
        self.notice, *lines = result.stderr.splitlines()
        assert not level or fails or f"guard: {level}" in self.notice, self.notice
        return lines


def after_shell(commands):
    """Changes the mounts or limits of a namespace of the test's own, and starts detlint in it."""
    return ("unshare", "-Urm", "sh", "-ec", f'{commands}; exec "$@"', "sh")
