"""The user's command: its processes, its environment, and the ways in which it can end."""

import os
import signal
import subprocess
import sys
import venv
from pathlib import Path

import pytest
from flagged import PYTHON, Project, dropout, flag, put

from detlint.base.errors import DetlintError

PUT = "torch.ones(2).put_(torch.tensor([0]), torch.ones(1))"

RANKS = f"""
    import os
    import time

    import torch
    import torch.distributed as dist
    from torch import nn

    dist.init_process_group("gloo")
    rank = dist.get_rank()
    open(f"{{os.getpid()}}.pid", "w").close()


    class Gathering(nn.Module):
        def __init__(self):
            super().__init__()
            self.body = nn.Sequential(nn.Linear(4, 4), nn.Dropout())

        def forward(self, x):
            total = torch.ones(1)
            dist.all_reduce(total)
            assert total.item() == 2
            return self.body(x)


    model = nn.parallel.DistributedDataParallel(Gathering())
    with torch.no_grad():
        if rank == 0:
            «model|model(torch.ones(8, 4))»
        else:
            model(torch.ones(8, 4))
    model(torch.ones(8, 4)).sum().backward()
    if rank == 0:
        «zero|{PUT}»
    dist.barrier()
    if rank == 1:
        «one|{PUT}»
    time.sleep(600)
"""

WORKERS = f"""
    import torch
    from torch.utils.data import DataLoader


    class Data:
        def __init__(self, method):
            self.method = method

        def __len__(self):
            return 2

        def __getitem__(self, index):
            if self.method == "fork":
                return «fork|{PUT}»
            return «spawn|{PUT}»


    if __name__ == "__main__":
        for method in ("fork", "spawn"):
            list(DataLoader(Data(method), num_workers=1, multiprocessing_context=method))
"""

TESTS = f"""
    import torch


    def test_put():
        assert («in_assert|{PUT}»).sum() == 2


    def test_model():
        model = torch.nn.Dropout()
        with torch.no_grad():
            assert len(
                «model|model(torch.ones(64))»
            )
"""

STUBBORN = f"""
    import os
    import signal
    import subprocess
    import sys
    import time

    import torch

    «before|{PUT}»
    child = "import time; print(flush=True); time.sleep(600)"
    children = [
        subprocess.Popen([sys.executable, "-c", child], start_new_session=True, stdout=-1),
        subprocess.Popen(["sleep", "600"]),
    ]
    children[0].stdout.readline()
    for pid in [os.getpid(), *(each.pid for each in children)]:
        open(f"{{pid}}.pid", "w").close()
    if sys.argv[1] == "crash":
        raise ValueError("the program's own error")
    if sys.argv[1] == "hang":
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
    else:
        os.kill(os.getppid(), getattr(signal, sys.argv[1]))
    time.sleep(600)
    «after|{PUT}»
"""


def survivors(folder, expected):
    pids = [path.stem for path in folder.glob("*.pid")]
    assert len(pids) == expected
    listing = subprocess.run(
        ["ps", "-o", "stat=", "-p", ",".join(pids)], capture_output=True, text=True, check=False
    )
    return [state for state in listing.stdout.split() if not state.startswith("Z")]


def test_two_ranks_are_merged_and_stopped_early(tmp_path):
    project = Project(tmp_path, {"train.py": RANKS}, zero=put(), one=put(), model=flag("DET201"))
    torchrun = ["python", "-m", "torch.distributed.run", "--nproc-per-node", "2"]
    loopback = ["--rdzv-backend", "c10d", "--rdzv-endpoint", "127.0.0.1:0"]
    steps = []
    run = project.confirm(
        *torchrun,
        *loopback,
        *("--local-addr", "127.0.0.1", "train.py"),
        stop_early=True,
        timeout=300,
        progress=lambda *step: steps.append(step),
    )
    assert run.failure is None
    run.expect("zero", "confirmed", "(rank 0)")
    run.expect("one", "confirmed", "(rank 1)")
    run.expect("model", "confirmed", "Sequential")
    assert (steps[0], steps[-1]) == (("confirming", 0, 3), ("confirming", 3, 3))
    assert not survivors(tmp_path, 2)


def test_loader_workers_are_observed(tmp_path):
    run = Project(tmp_path, {"main.py": WORKERS}, fork=put(), spawn=put()).confirm(
        "python", "main.py"
    )
    assert (run.status("fork"), run.status("spawn"), run.failure) == (
        "confirmed",
        "confirmed",
        None,
    )


def test_pytest_with_its_rewritten_asserts(tmp_path, monkeypatch):
    # The warnings of plugins that happen to be installed are not detlint's.
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    project = Project(tmp_path, {"test_it.py": TESTS}, in_assert=put(), model=flag("DET201"))
    run = project.confirm("python", "-m", "pytest", "-q", "-W", "error::UserWarning")
    assert run.failure is None
    run.expect("in_assert", "confirmed")
    run.expect("model", "confirmed")


def test_a_crash_keeps_the_verdicts_and_shows_the_error(tmp_path, capfd):
    run = Project(tmp_path, {"main.py": STUBBORN}, before=put(), after=put()).confirm(
        "python", "main.py", "crash"
    )
    assert run.failure == "`python main.py crash` failed with exit status 1"
    run.expect("before", "confirmed")
    run.expect("after", "not-reached", "cut short")
    assert "the program's own error" in capfd.readouterr().err
    assert not survivors(tmp_path, 3)


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
def test_an_interrupt_keeps_the_verdicts(tmp_path, name):
    project = Project(tmp_path, {"main.py": STUBBORN}, before=put(), after=put())
    # A shell starts its background jobs with Ctrl-C ignored.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        run = project.confirm("python", "main.py", name)
    finally:
        signal.signal(signal.SIGINT, before)
    assert run.failure.endswith("was interrupted")
    run.expect("before", "confirmed")
    assert not survivors(tmp_path, 3)


def test_a_time_out_keeps_the_verdicts_and_ends_a_program_that_ignores_it(tmp_path, monkeypatch):
    monkeypatch.setattr("detlint.dynamic.processes.GRACE_SECONDS", 1.0)
    project = Project(tmp_path, {"main.py": STUBBORN}, before=put(), after=put())
    # A loaded machine may need longer to import torch.
    for timeout in (5, 20, 120):
        run = project.confirm("python", "main.py", "hang", timeout=timeout)
        if list(tmp_path.glob("*.pid")):
            break
    assert run.failure.endswith(f"timed out after {timeout} seconds")
    run.expect("before", "confirmed")
    run.expect("after", "not-reached")
    assert not survivors(tmp_path, 3)


@pytest.fixture
def bare_python(tmp_path):
    """A Python with nothing installed, and its site-packages."""
    venv.create(tmp_path / "env", symlinks=True)
    return tmp_path / "env/bin/python", next((tmp_path / "env").glob("lib/*/site-packages"))


def test_an_environment_with_torch_and_neither_detlint_nor_libcst(tmp_path, bare_python):
    torch = pytest.importorskip("torch")
    python, packages = bare_python
    for entry in Path(torch.__file__).parents[1].iterdir():
        if not any(word in entry.name for word in ("detlint", "libcst", ".pth")):
            (packages / entry.name).symlink_to(entry)
    (packages / "sitecustomize.py").write_text("import os; os.environ['OWN'] = 'ran'")
    library = f"import torch\n\n\ndef run():\n    «installed|{PUT}»\n"
    main = """
        import importlib.util
        import os
        import sys

        assert os.environ["OWN"] == "ran" and "torch" not in sys.modules
        assert importlib.util.find_spec("torch")
        assert not importlib.util.find_spec("libcst") and not importlib.util.find_spec("detlint")
        import library

        library.run()
    """
    files = {"main.py": main, "src/library.py": library}
    project = Project(tmp_path / "project", files, installed=put())
    (packages / "library.py").write_bytes((project.root / "src/library.py").read_bytes())
    run = project.confirm("python", "main.py", python=str(python))
    assert run.failure is None
    run.expect("installed", "confirmed")


@pytest.mark.parametrize("command", [("python", "main.py"), ()])
def test_no_torch_is_an_error_with_the_remedy(tmp_path, bare_python, command):
    files = {"main.py": "import torch\nprint(«it|torch.nn.functional.dropout(torch.ones(1))»)"}
    with pytest.raises(DetlintError, match=r"cannot import torch.*--python"):
        Project(tmp_path / "project", files, it=dropout()).confirm(
            *command, python=str(bare_python[0])
        )


@pytest.mark.parametrize(
    ("command", "options", "message"),
    [
        (("python", "-I", "-c", "pass"), {}, "never loaded.*-I"),
        (("env", "PYTHONPATH=.", PYTHON, "-c", "pass"), {}, "never loaded.*PYTHONPATH"),
        (("python", "-c", "pass"), {}, "never imported torch"),
        (("missing.py",), {}, "cannot run `missing.py`.*python missing.py"),
        (("python",), {"python": os.devnull}, "not a program"),
        (("python", "-c", "pass"), {"device": "cuda", "python": sys.executable}, "sees no GPU"),
    ],
)
def test_a_run_that_cannot_be_observed_is_an_error(
    tmp_path, monkeypatch, command, options, message
):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "-1")
    with pytest.raises(DetlintError, match=message):
        Project(tmp_path, {}).confirm(*command, **options)


def test_a_command_that_fails_before_torch_still_gets_its_report(tmp_path):
    run = Project(tmp_path, {"main.py": f"«it|{PUT}»"}, it=put()).confirm("python", "missing.py")
    assert run.failure.endswith("exit status 2 before it imported torch")
    run.expect("it", "not-reached")


def test_a_project_of_another_framework_needs_no_torch(tmp_path):
    project = Project(tmp_path, {"main.py": "«it|print()»"}, it=flag("DET301", "jax.random.key"))
    run = project.confirm("python", "main.py")
    assert run.failure is None
    run.expect("it", "inconclusive", "jax")
