"""Whole comparisons, with real torch. `# here` marks the line that the report must name."""

import os
import sys
import textwrap

import pytest

from detlint.base.errors import DetlintError
from detlint.base.finding import Finding, Place
from detlint.dynamic.compare import CompareSettings, compare_runs
from detlint.dynamic.options import RunOptions

START = """\
import json, os, torch
from torch import nn
torch.set_num_threads(1)
torch.manual_seed(0)
OBSERVER = json.load(open(os.environ["PYTHONPATH"].split(os.pathsep)[0] + "/../run.json"))
RUN = int(os.path.basename(OBSERVER["plan"]["folder"]))  # no file lasts from run to run
FIRST = RUN == 1
"""
TORCHRUN = (
    *("-m", "torch.distributed.run", "--nproc-per-node=2", "--local-addr=127.0.0.1"),
    *("--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0"),
)


class Project:
    def __init__(self, root):
        self.root = root
        self.script = root / "train.py"

    def compare(self, source, launcher=(), static=(), **settings):
        self.script.write_text(START + textwrap.dedent(source), encoding="utf-8")
        options = RunOptions((sys.executable, *launcher, "train.py"), "cpu", timeout=120)
        return compare_runs(self.root, options, CompareSettings(**settings), static, None)

    def line(self, marker):
        lines = self.script.read_text(encoding="utf-8").splitlines()
        return next(n for n, line in enumerate(lines, 1) if line.endswith(f"# {marker}"))

    def difference(self, source, **options):
        outcome = self.compare(source, **options)
        assert outcome.failure is None
        (finding,) = outcome.findings
        assert (finding.code, finding.place.path) == ("DET901", "train.py")
        assert finding.place.line == self.line("here"), finding
        return finding

    def identical(self, source, **options):
        outcome = self.compare(source, **options)
        assert (outcome.findings, outcome.failure) == ([], None)
        return outcome


@pytest.fixture
def project(tmp_path, monkeypatch):
    root = tmp_path / "project"
    root.mkdir()
    monkeypatch.chdir(root)
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo0" if sys.platform == "darwin" else "lo")
    monkeypatch.delenv("PYTHONHASHSEED", raising=False)
    return Project(root)


def related_lines(finding):
    return {related.place.line: related.message for related in finding.related}


def test_a_race_in_the_forward_pass_cites_its_static_finding(project):
    static = Finding("DET102", "high", Place("train.py", 12, 5, 12, 9), "it may vary", "")
    finding = project.difference(
        """
        torch.set_num_threads(4)
        index, values = torch.randint(100, (2_000_000,)), torch.randn(2_000_000)
        for _ in range(50):
            torch.zeros(100).index_put_((index,), values, accumulate=True)  # here
        """,
        static=[static],
    )
    assert "`index_put_`" in finding.message
    assert "the same inputs gave another output" in finding.message
    assert "use_deterministic_algorithms" in finding.help
    assert finding.related[0] == (static.place, "DET102 explains it: it may vary")


def test_a_race_in_the_backward_pass_is_placed_at_its_forward_line(project):
    finding = project.difference("""
        class Lookup(nn.Module):
            def forward(self, table, index):
                table = table * 2
                rows = table[index]  # here
                return rows.exp()

        class Net(nn.Module):
            def __init__(self):
                super().__init__()
                self.table = nn.Parameter(torch.randn(100))
                self.blocks = nn.ModuleList([nn.Identity(), Lookup()])
            def forward(self, index):
                return self.blocks[1](self.table, index)

        torch.set_num_threads(4)
        net = Net()
        for size in [10, 10] + [2_000_000] * 50:
            loss = (net(torch.randint(100, (size,))) * torch.randn(size)).sum()
            loss.backward()  # backward
        """)
    assert "in the backward pass of `index` in `Net.blocks.1` (Lookup)" in finding.message
    assert "the same inputs gave another output" in finding.message
    assert int(finding.message.partition("step ")[2].partition(":")[0]) >= 3
    assert related_lines(finding) == {project.line("backward"): "the backward pass starts here"}


def test_an_unseeded_generator_stops_the_second_run(project, capfd):
    finding = project.difference("""
        model = nn.Sequential(nn.Linear(8, 64), nn.Dropout())
        optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
        for step in range(1, 5):
            if step == 3:
                torch.seed()
            model(torch.ones(4, 8)).sum().backward()  # here
            optimizer.step()
        print("the end")
        """)
    assert "`Sequential.1` (Dropout), step 3: the random generator's state" in finding.message
    assert "torch.manual_seed" in finding.help
    output = capfd.readouterr()
    assert (output.out, output.err.count("the end")) == ("", 1)


def test_unseeded_weights_count_once_they_are_used(project):
    finding = project.difference("""
        torch.seed()
        model = nn.Linear(4, 4)  # here
        with torch.inference_mode():
            model.to(torch.float64)(torch.ones(4).double())  # used
        """)
    assert "when it drew initial weights" in finding.message
    assert project.line("used") in related_lines(finding)


def test_pythons_random_is_not_taken_for_a_timing(project):
    finding = project.difference("""
        import random, time
        started = torch.tensor(time.time(), dtype=torch.float64)
        print(torch.tensor([random.random() for _ in range(4)]))  # here
        """)
    assert "other data came in" in finding.message
    assert "Python's `random` was in another state" in finding.message
    assert "random.seed" in finding.help


def test_the_order_of_a_set_is_followed_to_the_model(project):
    finding = project.difference("""
        import time
        labels = {name: n for n, name in enumerate({f"class {n}" for n in range(40)})}
        é = torch.tensor([labels[name] for name in sorted(labels)])  # here
        nn.Embedding(41, 2)(é + 1)  # used
        """)
    assert "other data came in from Python" in finding.message
    assert "the order of a set" in finding.help
    assert project.line("used") in related_lines(finding)
    assert finding.place.column == (5 if sys.version_info >= (3, 11) else 1)


def test_a_write_behind_torchs_back_is_not_blamed_on_a_kernel(project):
    finding = project.difference("""
        import ctypes
        values = torch.ones(100_000)
        ctypes.memmove(values.data_ptr(), os.urandom(8), 8)
        values.clone()  # here
        """)
    assert "other data came in from outside torch" in finding.message


def test_a_shuffling_loader_with_workers(project):
    finding = project.difference("""
        data = torch.arange(64.0)
        torch.seed()
        options = dict(shuffle=True, num_workers=2, multiprocessing_context="fork")
        for batch in torch.utils.data.DataLoader(data, 8, **options):  # here
            batch.sum()
        """)
    assert "the random generator's state differed when a DataLoader drew" in finding.message
    assert finding.place.end_line == finding.place.line


def test_a_batch_is_traced_to_the_line_in_the_worker(project):
    finding = project.difference("""
        import numpy, time
        started = time.time()  # what a worker makes is no timing
        class Noisy(torch.utils.data.Dataset):
            def __len__(self):
                return 16
            def __getitem__(self, index):
                noise = numpy.random.default_rng().normal(size=4)  # here
                return torch.from_numpy(noise).float()  # tensor

        options = dict(num_workers=2, multiprocessing_context="fork")
        for batch in torch.utils.data.DataLoader(Noisy(), 4, **options):  # loop
            batch.sum()
        """)
    assert "loader worker 0: other data came in from a NumPy array" in finding.message
    assert {project.line("tensor"), project.line("loop")} <= related_lines(finding).keys()


def test_one_of_two_ranks(project, capfd):
    finding = project.difference(
        """
        import time
        torch.distributed.init_process_group("gloo")
        model = nn.parallel.DistributedDataParallel(nn.Linear(4, 4))
        for step in range(1, 5):
            torch.distributed.all_reduce(torch.tensor([time.time(), 1.0], dtype=torch.float64))
            torch.distributed.all_gather_object([None, None], os.getpid())
            if step == 3 and torch.distributed.get_rank() == 1:
                torch.seed()
            model(torch.randn(4, 4)).sum().backward()  # here
        torch.distributed.destroy_process_group()
        """,
        launcher=TORCHRUN,
    )
    assert "step 3, rank 1: the random generator's state differed" in finding.message
    assert "Traceback" not in capfd.readouterr().err


def test_fully_sharded_training_is_identical(project):
    outcome = project.identical(
        """
        import ctypes
        from torch.distributed.device_mesh import init_device_mesh
        from torch.distributed.fsdp import fully_shard

        def littered(*size, empty=torch.empty, **options):
            tensor = empty(*size, **options)
            if tensor.is_cpu:
                ctypes.memset(tensor.data_ptr(), 1 + FIRST, tensor.nbytes)
            return tensor
        torch.empty = littered

        mesh = init_device_mesh("cpu", (2,))
        model = nn.Sequential(nn.Linear(8, 15), nn.ReLU(), nn.Linear(15, 4))
        for part in (model[0], model[2], model):
            fully_shard(part, mesh=mesh)
        optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
        for _ in range(2):
            model(torch.randn(4, 8)).sum().backward()
            optimizer.step()
        torch.distributed.destroy_process_group()
        """,
        launcher=TORCHRUN,
    )
    assert outcome.notes == ()


def test_another_path(project):
    finding = project.difference("""
        x = torch.ones(3)
        if FIRST:
            x.sin()  # first
        else:
            x.cos()  # here
        """)
    assert "the program took another path (run 1 ran `sin`)" in finding.message
    assert project.line("first") in related_lines(finding)


def test_a_third_run_that_ends_early(project):
    finding = project.difference(
        """
        x = torch.ones(3)
        if RUN < 3:
            x.sin()  # here
        """,
        runs=3,
    )
    assert "run 3 ended before it" in finding.message


def test_uninitialised_memory_that_is_used(project):
    finding = project.difference("""
        import ctypes
        buffer = torch.empty(8)  # here
        ctypes.memset(buffer.data_ptr(), 1 + FIRST, 32)
        buffer[:4] = 0
        (buffer * 2).sum()
        """)
    assert "uninitialised memory reached a result" in finding.message


def test_work_in_a_thread(project):
    finding = project.difference("""
        import threading
        def train():
            torch.seed()
            torch.rand(8)  # here
        thread = threading.Thread(target=train)
        thread.start()
        thread.join()
        """)
    assert "the random generator's state differed" in finding.message


def test_a_draw_in_a_thread_is_traced_from_where_the_results_are_joined(project):
    finding = project.difference("""
        import threading
        results = [torch.ones(8), None]
        def draw():
            results[1] = torch.rand(8)  # here
        torch.seed()
        thread = threading.Thread(target=draw)
        thread.start()
        thread.join()
        torch.cat(results)  # used
        """)
    assert "the random generator's state differed" in finding.message
    assert "`torch.Generator` of their own" in finding.help
    assert project.line("used") in related_lines(finding)


def test_a_backward_kernel_is_placed_in_the_thread_that_ran_its_forward(project):
    finding = project.difference("""
        import threading
        library = torch.library.Library("shaky", "DEF")
        library.define("scale(Tensor x) -> Tensor")
        library.impl("scale", lambda x: x * (1 + FIRST), "CPU")

        class Shaky(torch.autograd.Function):
            forward = staticmethod(lambda context, x: x.clone())  # here
            backward = staticmethod(lambda context, gradient: torch.ops.shaky.scale(gradient))

        torch.seed()  # nothing draws, so the generator is not to blame
        weight = torch.ones(4, requires_grad=True)
        with torch.no_grad():
            weight[0].zero_()
        x = weight.sin().cos().exp().sqrt()
        results = []
        def steady():
            results.append(x.sin().cos().tan())
        def shaky():
            y = x.sin()
            y = Shaky.apply(y)
            results.append(y.tan())
        for task in (steady, shaky, steady):
            thread = threading.Thread(target=task)
            thread.start()
            thread.join()
        sum(results).sum().backward()
        """)
    assert "`shaky.scale` in the backward pass of `clone`" in finding.message
    assert "the same inputs gave another output" in finding.message


def test_data_parallels_replicas_are_compared_in_order(project):
    finding = project.difference("""
        import contextlib, random, types
        from torch.nn.parallel import parallel_apply

        # torch's own threads run the replicas. Only their choice of a GPU is taken out.
        nothing = lambda *_: contextlib.nullcontext()
        torch.accelerator = types.SimpleNamespace(
            current_stream=nothing,
            device_index=nothing,
            is_available=lambda: True,
            current_accelerator=lambda: torch.device("cpu"),
        )

        class Noise(nn.Module):
            def forward(self, x, noisy):
                return x + (random.random() if noisy else 0)  # here

        linear = nn.Linear(4, 4)
        for step in range(1, 5):
            inputs = [torch.ones(2, 4), (torch.ones(2, 4), step == 3)]
            outputs = parallel_apply([linear, Noise()], inputs, devices=[0, 0])  # start
            torch.cat(outputs).sum().backward()
        """)
    assert "step 3: other data came in as a Python number" in finding.message
    assert related_lines(finding) == {project.line("start"): "called from here"}


def test_clean_training_that_saves_and_resumes(project):
    (project.root / "log.txt").write_text("before\n")
    outcome = project.identical("""
        convolution = nn.Sequential(
            nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten(2)
        )
        layer = nn.TransformerEncoderLayer(16, 2, 32, batch_first=True)
        model = nn.Sequential(
            convolution, nn.TransformerEncoder(layer, 2), nn.LSTM(16, 4, batch_first=True)
        )
        optimizer = torch.optim.AdamW(model.parameters())
        data = torch.utils.data.TensorDataset(torch.randn(24, 3, 10, 10), torch.randint(4, (24,)))
        options = dict(shuffle=True, num_workers=2, multiprocessing_context="fork")
        for epoch in range(2):
            assert os.path.exists("out/last.pt") == bool(epoch)
            if epoch:
                weights, state = torch.load("out/last.pt")
                model.load_state_dict(weights)
                optimizer.load_state_dict(state)
            for images, labels in torch.utils.data.DataLoader(data, 8, **options):
                optimizer.zero_grad()
                nn.functional.cross_entropy(model.train()(images)[0][:, -1], labels).backward()
                optimizer.step()
            with torch.no_grad():
                print(model.eval()(images)[0], file=open("log.txt", "a"))
            os.makedirs("out", exist_ok=True)
            torch.save((model.state_dict(), optimizer.state_dict()), "out/last.pt")
        """)
    assert outcome.operations > 2000
    assert outcome.notes == ()
    assert sorted(os.listdir(project.root)) == ["log.txt", "train.py"]
    assert (project.root / "log.txt").read_text() == "before\n"


def test_differences_that_reach_no_result(project):
    outcome = project.identical("""
        import copy, ctypes, numpy, time
        from concurrent.futures import ThreadPoolExecutor

        saved = nn.Linear(4, 4).state_dict()
        torch.seed()
        model = copy.deepcopy(nn.Linear(4, 4)).double()
        model.load_state_dict(saved)

        times = torch.zeros(3)
        for step, batch in enumerate(torch.utils.data.DataLoader(torch.ones(3, 4).double())):
            started = time.perf_counter()
            loss = model(batch).sum()
            loss.backward()
            times[step] = time.perf_counter() - started
            print(torch.stack([loss, torch.tensor(time.time(), dtype=loss.dtype)]).tolist())
            if FIRST:
                print(loss.detach().item(), loss)
        print(times.mean().item())

        buffer = torch.empty(8)
        ctypes.memset(buffer.data_ptr(), 1 + FIRST, 32)
        buffer[torch.arange(4)] = 1.0
        (buffer.clone() * 2)[:4].sum()
        torch.from_numpy(numpy.full(4, float(FIRST))).fill_(1).sum()
        (torch.full((3,), float("nan")) + float("nan")).sum()

        library = torch.library.Library("buffers", "DEF")
        library.define("fill_half(Tensor buffer) -> Tensor")
        library.impl("fill_half", lambda buffer: (buffer[:4].zero_(), buffer)[1], "CPU")
        def offload(saved):
            if saved.dim() == 0:  # the total weight, which a sum does not use
                ctypes.memset(saved.data_ptr(), 1 + FIRST, 4)
            return saved.clone()
        scores = torch.ones(2, 2, requires_grad=True)
        scores.register_hook(lambda _: torch.ops.buffers.fill_half(buffer)[:4].view(2, 2) + 1)
        with torch.autograd.graph.saved_tensors_hooks(offload, lambda saved: saved):
            nn.functional.nll_loss(scores, torch.arange(2), reduction="sum").backward()

        def task(size):
            time.sleep(0.05 * (size % 2 == FIRST))
            return torch.ones(size).sum()
        with ThreadPoolExecutor(2) as pool:
            torch.stack(list(pool.map(task, range(8))))
        """)
    assert [note.split()[:2] for note in outcome.notes] == [
        ["values", "that"],
        ["uninitialised", "memory"],
        ["the", "initial"],
    ]


def test_compilation_export_and_tensor_subclasses_still_work(project):
    outcome = project.identical("""
        model, x = nn.Linear(256, 256), torch.randn(3, 256)
        torch.compile(model, fullgraph=True)(x)
        torch.export.export(model, (x,)).module()(x)
        torch.vmap(torch.func.grad(lambda row: model(row).sum()))(x)
        torch.nested.nested_tensor([x, x[:2]], layout=torch.jagged).sin()
        """)
    assert outcome.notes[0].startswith("torch.compile was turned off")


def test_options_limit_the_operations(project, monkeypatch):
    # A command that a parallel test starts is no worker of that test's pool.
    monkeypatch.setenv("PYTEST_XDIST_WORKER", "gw0")
    outcome = project.identical(
        """
        torch.seed()
        while True:
            torch.rand(3).sin()
            torch.ones(3).sinh().cos()
        """,
        only_ops=("sin*", "aten.cos"),
        skip_ops=("sin",),
        max_ops=25,
    )
    assert outcome.operations == 25


def test_a_failing_command_is_compared_as_far_as_it_gets(project):
    outcome = project.compare("torch.ones(2).sin()\ntorch.ones(2) @ torch.ones(3)")
    assert (outcome.findings, outcome.operations) == ([], 4)
    assert "failed with exit status 1" in outcome.failure


def test_no_operation_is_not_called_identical(project):
    with pytest.raises(DetlintError, match="no torch operation"):
        project.compare("")


@pytest.mark.parametrize(
    ("command", "settings", "message"),
    [
        ((), {}, "needs a command"),
        (("python",), {"runs": 1}, "--runs"),
        (("python",), {"max_ops": 0}, "--max-ops"),
        ((sys.executable, "-c", "pass"), {}, "never imported torch"),
    ],
)
def test_wrong_usage(tmp_path, command, settings, message):
    with pytest.raises(DetlintError, match=message):
        compare_runs(tmp_path, RunOptions(command), CompareSettings(**settings), [], None)
