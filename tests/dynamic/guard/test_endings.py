"""However detlint ends, it leaves no process and no folder. No program here gets to torch."""

import fcntl
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest
from guarded_site import CHECKOUT, KERNEL_LEVELS

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="looks at /proc")

# A guarded program cannot leave a file, so it says by its name that it has come this far.
WAIT = "open('/proc/self/comm', 'w').write('waiting'); __import__('time').sleep(600)"
SCRIPT = f"""
import os, signal, subprocess, sys

if __name__ == "__main__":
    if "stubborn" in sys.argv:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
    # A daemon with a session of its own, which has lost its parent and is not observed.
    if os.fork() == 0:
        os.setsid()
        if os.fork() == 0:
            os.closerange(3, 1024)
            signal.signal(signal.SIGINT, lambda *_: os.write(2, b"not in the foreground"))
            signal.pause()
        os._exit(0)
    os.wait()
    {WAIT}
    import torch

    model = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.Dropout())
    with torch.no_grad():
        print(model(torch.ones(4, 8)).argmax(1))
"""
STALL = f"""
import os, sys

def stall(event, arguments):
    is_probe = event == "import" and arguments[0] == "torch"
    is_worker = event == "open" and os.getpid() != first and str(arguments[0]).endswith("/job.py")
    if is_probe or is_worker:
        {WAIT}

first = os.getpid()
sys.addaudithook(stall)
"""
COMMAND = ("--", sys.executable, "job.py")
MODES = {
    "lint": (["--jobs", "2"], ""),
    "command": (["--confirm", *COMMAND], "not-reached"),
    "modules": (["--confirm"], "not-reached"),
    "compare": (["--compare-runs", *COMMAND], ""),
    "audit": (["--audit-catalog"], "the audit was stopped"),
}


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


class Session:
    """One start of detlint. Its processes are known by a variable that they all inherit."""

    def __init__(self, folder):
        self.folder = folder
        self.project, self.tmp = folder / "project", folder / "tmp"
        for each in (self.project, self.tmp, folder / "hooks"):
            each.mkdir()
        (self.project / "detlint.toml").touch()
        (self.project / "job.py").write_text(SCRIPT)
        (folder / "hooks/sitecustomize.py").write_text(STALL)

    def start(self, mode, *more, level=""):
        hooks = [self.folder / "hooks"] if mode in ("lint", "audit") else []
        environment = {
            **os.environ,
            "ENDINGS_TEST": str(self.folder),
            "TMPDIR": str(self.tmp),
            "PYTHONPATH": os.pathsep.join(map(str, [CHECKOUT, *hooks])),
            "DETLINT_GUARD": level,
        }
        options = ["--no-cache", "--python", sys.executable, *MODES[mode][0], *more]
        with (self.folder / "out").open("w") as out, (self.folder / "err").open("w") as err:
            self.detlint = subprocess.Popen(
                [sys.executable, "-m", "detlint", *options],
                cwd=self.project,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                start_new_session=True,
                # A shell starts its background jobs with Ctrl-C ignored.
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )
        wait_for(lambda: "waiting" in self.processes().values() or self.detlint.poll() is not None)
        assert self.detlint.poll() is None, self.read("err")

    def processes(self):
        names = {}
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if f"ENDINGS_TEST={self.folder}\0".encode() in (process / "environ").read_bytes():
                    names[int(process.name)] = (process / "comm").read_text().strip()
        return names

    def press_ctrl_c(self):
        os.killpg(self.detlint.pid, signal.SIGINT)

    def read(self, name):
        return (self.folder / name).read_text()


@pytest.fixture
def session(tmp_path):
    session = Session(tmp_path)
    yield session
    for process in session.processes():
        with suppress(ProcessLookupError):
            os.kill(process, signal.SIGKILL)
    session.detlint.wait()


@pytest.mark.parametrize("mode", MODES)
def test_ctrl_c_is_status_130_with_the_report_so_far(session, mode):
    session.start(mode)
    session.press_ctrl_c()
    assert session.detlint.wait(120) == 130
    assert MODES[mode][1] in session.read("out")
    assert "identical" not in session.read("out")
    assert "interrupted" in session.read("err") and "Traceback" not in session.read("err")
    assert "not in the foreground" not in session.read("err")
    assert (session.processes(), os.listdir(session.tmp)) == ({}, [])


def test_ctrl_c_writes_no_baseline(session):
    session.start("modules", "--write-baseline", "known.json")
    session.press_ctrl_c()
    assert session.detlint.wait(120) == 130
    assert not (session.project / "known.json").exists()


def test_ctrl_c_ends_a_program_that_ignores_it(session):
    session.start("command", "stubborn")
    wait_for(lambda: session.press_ctrl_c() or "waiting" not in session.processes().values())
    assert session.detlint.wait(120) in (130, -signal.SIGINT)  # a shell shows both as 130
    wait_for(lambda: not session.processes())


@pytest.mark.parametrize(
    ("mode", "level"),
    [
        *((mode, "") for mode in MODES),
        pytest.param("modules", "landlock", marks=KERNEL_LEVELS[1].marks),
    ],
)
def test_killing_detlint_leaves_nothing(session, mode, level):
    session.start(mode, level=level)
    session.detlint.kill()
    session.detlint.wait()
    wait_for(lambda: not session.processes())
    assert os.listdir(session.tmp) == []
    assert "Traceback" not in session.read("err")


def test_where_orphans_cannot_be_adopted_a_rank_is_found_by_its_record(tmp_path):
    """As on macOS. The family reaps every child, so it needs a process of its own."""
    rank = f"""if True:
        import time
        from detlint.dynamic.observer.records import Recorder
        recorder = Recorder({str(tmp_path)!r})
        print(flush=True)
        time.sleep(600)
    """
    keeper = f"""if True:
        import pathlib, signal, subprocess, sys, time
        from detlint.dynamic.processes import Family
        leader = subprocess.Popen(["sleep", "600"], start_new_session=True)
        rank = subprocess.Popen([sys.executable, "-c", {rank!r}], start_new_session=True, stdout=-1)
        rank.stdout.readline()
        family = Family(leader.pid, pathlib.Path({str(tmp_path)!r}), adopts_orphans=False)
        family.end(signal.SIGTERM, 60, time.sleep)
        print(family.status)
    """
    result = subprocess.run([sys.executable, "-c", keeper], cwd=CHECKOUT, capture_output=True)
    assert result.stdout == b"-15\n", result.stderr
    (record,) = tmp_path.iterdir()
    with record.open("rb") as file:
        fcntl.lockf(file, fcntl.LOCK_SH | fcntl.LOCK_NB)


def test_ctrl_c_while_detlint_is_still_importing(tmp_path):
    (tmp_path / "click.py").write_text("import signal\n\nsignal.raise_signal(signal.SIGINT)\n")
    start = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    command = [sys.executable, "-c", f"{start}; from detlint.cli import main"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert (run.returncode, run.stderr) == (130, "")
