"""Verdicts that only a CUDA device can give, and CUDA state that a test must leave alone.

Each test runs on the CPU too, which keeps its program working while there is no GPU.
"""

import json
import subprocess
import sys

import pytest
from flagged import PYTHON, Project, dropout, flag, put

torch = pytest.importorskip("torch")

MAIN = """\
import hashlib
import sys

import torch
import torch.nn.functional as F
from torch import nn

device = sys.argv[1]
torch.manual_seed(0)


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.drop = nn.Dropout()

    def forward(self, x):
        return F.dropout(self.drop(x))  # DET301


def hazards(image, index, values):
    F.interpolate(image, scale_factor=2, mode="bicubic").sum().backward()  # DET101
    values.new_zeros(8).index_add_(0, index, values)  # DET102


image = torch.randn(2, 3, 16, 16, device=device, requires_grad=True)
hazards(image, torch.randint(8, (2**20,), device=device), torch.randn(2**20, device=device))
model = Net().to(device)
with torch.no_grad():
    first = model(image)  # DET201
    model.eval()
    second = model(image)
drawn = torch.cat([first, second, torch.rand_like(first)]).cpu()
print("digest", hashlib.sha1(drawn.numpy().tobytes()).hexdigest())
"""

ON_CUDA = [pytest.mark.gpu, pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")]


@pytest.mark.parametrize(
    ("device", "kernel_verdict"),
    [("cpu", "needs-gpu"), pytest.param("cuda", "confirmed", marks=ON_CUDA)],
)
def test_verdicts_and_untouched_generators(tmp_path, device, kernel_verdict):
    (tmp_path / "main.py").write_text(MAIN)
    program = [sys.executable, "main.py", device]
    options = ["--confirm", "--device", device, "--output-format", "json", "--no-cache"]
    (tmp_path / "detlint.toml").write_text('torch-version = "2.13"')
    observed, plain = (
        subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
        for command in ([sys.executable, "-m", "detlint", *options, ".", "--", *program], program)
    )
    assert plain.stdout.startswith("digest") and plain.stdout in observed.stderr
    verdicts = {each["code"]: each["verdict"] for each in json.loads(observed.stdout)["findings"]}
    wanted = {
        "DET101": kernel_verdict,
        "DET102": kernel_verdict,
        "DET201": "confirmed",
        "DET301": "confirmed",
    }
    assert {code: verdicts[code]["status"] for code in wanted} == wanted
    assert {verdicts[code]["device"] for code in wanted} == {device}


# Each part has its own seed and catches its errors, so that one failure hides no other.
PARTS = """
    import contextlib
    import hashlib
    import json
    import multiprocessing
    import os
    import sys
    import traceback

    os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"

    # It is the first to import torch, so the observer starts in the middle of it.
    import kernels
    import torch
    import torch.nn.functional as F
    from torch import nn
    from torch.utils.checkpoint import checkpoint

    device, is_cuda = sys.argv[1], sys.argv[1] == "cuda"
    last = f"cuda:{torch.cuda.device_count() - 1}" if is_cuda else device
    results = {}
    torch.set_num_threads(1)


    def part(function):
        torch.manual_seed(0)
        try:
            tensors = [*function(), torch.rand(4, device=device), torch.rand(4, device=last)]
            data = repr([tensor.tolist() for tensor in tensors]).encode()
            results[function.__name__] = hashlib.sha1(data).hexdigest()
        except Exception:
            results[function.__name__] = traceback.format_exc()
        with open(sys.argv[2], "w") as file:
            json.dump(results, file)


    class Calling(nn.Module):
        def __init__(self, function):
            super().__init__()
            self.function = function

        def forward(self, *args):
            return self.function(self.training, *args)


    def train_in_child():
        torch.ones(1, requires_grad=True).sum().backward()


    «before_fork|torch.ones(4, requires_grad=True)[torch.tensor([0, 0])]»
    trainer = multiprocessing.get_context("fork").Process(target=train_in_child)
    trainer.start()
    trainer.join()


    @part
    def start():
        with torch.no_grad():
            «before_start|nn.Dropout()(torch.ones(64))»
            has_started = torch.cuda.is_initialized()
            model = Calling(lambda training: torch.rand(64, device=device) * (1 + training))
            return [torch.tensor(has_started), *[«starting|model()» for _ in range(2)]]


    @part
    def forked_trainer():
        assert trainer.exitcode == 0
        return []


    @part
    def named_devices():
        def masks(training):
            drawn = [«named|torch.rand(64, device=device)», «indexed|torch.rand(64, device=last)»]
            with torch.device(device):
                return [*drawn, «default|torch.rand(64)»]

        return Calling(masks).eval()()


    @part
    @torch.no_grad()
    def many_tensors():
        model = nn.Sequential(*(nn.BatchNorm1d(4) for _ in range(201)), nn.Dropout()).to(device)
        return [«many|model(torch.randn(8, 4, device=device))»]


    class Recurrent(nn.Module):
        def __init__(self):
            super().__init__()
            self.rnn = «rnn|nn.LSTM(8, 8, num_layers=2, dropout=0.5)»

        def forward(self, x):
            return self.rnn(x)[0]


    @part
    def recurrent():
        model, x = Recurrent().to(device), torch.randn(6, 4, 8, device=device)
        drop = Calling(lambda training, x: «beside_rnn|F.dropout(x)»).eval()
        outputs = [model(x), drop(x), model(x)]
        with torch.no_grad():
            outputs.append(«rnn_model|model(x)»)
        outputs.append(model(x))
        outputs[-1].sum().backward()
        return outputs


    class Regrouped(nn.Conv2d):
        def forward(self, x):
            if self.training:
                return super().forward(x).float()
            return F.conv2d(x * 3, self.weight / 3, self.bias).float()


    @part
    @torch.no_grad()
    def rounding():
        x = torch.randn(8, 64, 8, 8, device=device)
        norm = nn.BatchNorm1d(16, momentum=1.0).to(device, torch.bfloat16)
        rows = torch.randn(64, 16, device=device).bfloat16()
        outputs = [norm(rows), «small_effect|norm(rows)»]
        model = Regrouped(64, 64, 3).to(device)
        outputs.append(«tf32|model(x)»)
        with torch.autocast(device, torch.bfloat16):
            return [*outputs, «autocast|model(x)»]


    class Rows(torch.utils.data.Dataset):
        def __len__(self):
            return 4

        def __getitem__(self, index):
            return «worker|torch.rand(4).put_(torch.tensor([index]), torch.ones(1))»


    @part
    def forked_workers():
        loader = torch.utils.data.DataLoader(
            Rows(), num_workers=2, pin_memory=is_cuda, multiprocessing_context="fork"
        )
        return [batch.to(device, non_blocking=True) for batch in loader]


    @part
    def autograd_threads():
        x = torch.randn(64, device=device, requires_grad=True)
        # While memory is unwritten every call is watched, also a hook with no Python frame.
        spare = «spare|torch.empty(4, device=device)»
        x.register_hook(torch.nan_to_num)
        drop = Calling(lambda training, x: «recomputed|F.dropout(x, 0.0)» * F.dropout(x)).eval()
        y = checkpoint(drop, «foreign|kernels.double(x)», use_reentrant=False)
        y.sum().backward()
        return [y, x.grad, spare.zero_()]


    @part
    def probabilities():
        target = torch.ones(4, device=device)
        unwritten = «probability|torch.empty(4, device=device)»
        if sys.argv[2] == "plain.json":
            # Leftover memory might be no probability. The observer's marker is one.
            unwritten.zero_()
        F.binary_cross_entropy(unwritten, target)
        return [target + 1]


    @part
    @torch.no_grad()
    def full_device():
        size = 1 << 28 if is_cuda else 1
        model = Calling(lambda training, x: x * (1 + training))
        model.register_buffer("ballast", torch.zeros(size, dtype=torch.uint8, device=device))
        x = torch.ones(4, device=device)
        with contextlib.ExitStack() as limit:
            if is_cuda:
                torch.cuda.empty_cache()
                room = torch.cuda.memory_reserved() + size // 2
                total = torch.cuda.get_device_properties(0).total_memory
                torch.cuda.set_per_process_memory_fraction(room / total)
                limit.callback(torch.cuda.set_per_process_memory_fraction, 1.0)
            return [«full|model(x)»]


    @part
    @torch.no_grad()
    def graph_capture():
        x, drop = torch.ones(64, device=device), nn.Dropout()
        before = «read_in_capture|torch.empty(64, device=device)»
        written = «written_before|torch.empty(64, device=device)».fill_(2)
        graph = torch.cuda.CUDAGraph() if is_cuda else None
        # No kernel should be loaded during the capture.
        drop(x + x), x * x, x.clone()
        with torch.cuda.graph(graph) if is_cuda else contextlib.nullcontext():
            before + x
            inside = «made_in_capture|torch.empty(64, device=device)».copy_(written)
            output = «captured|drop(inside)»
        outputs = []
        for _ in range(2):
            if is_cuda:
                graph.replay()
            outputs += [output.clone(), «between_replays|drop(x)»]
        return outputs
"""

KERNELS = """
    import torch


    class Double(torch.autograd.Function):
        @staticmethod
        def forward(context, x):
            return x * 2

        @staticmethod
        def backward(context, gradient):
            return gradient + gradient


    def double(x):
        return Double.apply(x)
"""

DEVICES = ["cpu", pytest.param("cuda", marks=ON_CUDA)]
EMPTY = flag("DET105", "torch.empty", "empty")
LOOKUP = flag("DET102", "torch.Tensor.__getitem__", "getitem.backward.cpu")
RNN = flag("DET103", "torch.nn.LSTM", "cudnn_rnn")
FOREIGN = flag("DET103", "kernels.double")
# The part, its site, the finding, and the verdicts on a CPU and on CUDA.
SITES = [
    ("forked_trainer", "before_fork", LOOKUP, "not-reproduced", "inconclusive"),
    ("start", "before_start", flag("DET201"), "confirmed", "confirmed"),
    ("start", "starting", flag("DET201"), "confirmed", "confirmed"),
    ("named_devices", "named", flag("DET304", "torch.rand"), "confirmed", "confirmed"),
    ("named_devices", "indexed", flag("DET304", "torch.rand"), "confirmed", "confirmed"),
    ("named_devices", "default", flag("DET304", "torch.rand"), "confirmed", "confirmed"),
    ("many_tensors", "many", flag("DET201"), "confirmed", "confirmed"),
    ("recurrent", "rnn", RNN, "needs-gpu", "not-reproduced"),
    ("recurrent", "beside_rnn", dropout(), "confirmed", "confirmed"),
    ("recurrent", "rnn_model", flag("DET201"), "confirmed", "confirmed"),
    ("rounding", "small_effect", flag("DET201"), "confirmed", "confirmed"),
    ("rounding", "tf32", flag("DET201"), "not-reproduced", "not-reproduced"),
    ("rounding", "autocast", flag("DET201"), "not-reproduced", "not-reproduced"),
    ("forked_workers", "worker", put(), "confirmed", "confirmed"),
    ("autograd_threads", "spare", EMPTY, "not-reproduced", "not-reproduced"),
    ("autograd_threads", "recomputed", dropout(), "not-reproduced", "not-reproduced"),
    ("autograd_threads", "foreign", FOREIGN, "needs-gpu", "not-reproduced"),
    ("probabilities", "probability", EMPTY, "confirmed", "confirmed"),
    ("full_device", "full", flag("DET201"), "confirmed", "inconclusive"),
    ("graph_capture", "read_in_capture", EMPTY, "confirmed", "inconclusive"),
    ("graph_capture", "written_before", EMPTY, "not-reproduced", "not-reproduced"),
    ("graph_capture", "made_in_capture", EMPTY, "not-reproduced", "inconclusive"),
    ("graph_capture", "captured", flag("DET201"), "confirmed", "inconclusive"),
    ("graph_capture", "between_replays", flag("DET201"), "confirmed", "confirmed"),
]
REASONS = {"full": "memory for a copy", "before_fork": "beside a GPU"}
SITES_OFF_THE_GPU = ("before_fork", "before_start", "worker")


@pytest.fixture(scope="module", params=DEVICES)
def device(request):
    return request.param


@pytest.fixture(scope="module")
def runs(tmp_path_factory, device):
    """The verdicts, and each part's digest in the observed run and in a plain one."""
    root = tmp_path_factory.mktemp("parts")
    findings = {name: finding for _, name, finding, *_ in SITES}
    project = Project(root, {"main.py": PARTS, "kernels.py": KERNELS}, **findings)
    subprocess.run([PYTHON, "main.py", device, "plain.json"], cwd=root, check=True, timeout=150)
    run = project.confirm("python", "main.py", device, "seen.json", device=device, timeout=150)
    return run, *(json.loads((root / name).read_text()) for name in ("seen.json", "plain.json"))


@pytest.mark.parametrize("part", dict.fromkeys(site[0] for site in SITES))
def test_the_program_computes_the_same_bits(runs, part):
    _, observed, plain = runs
    assert "Traceback" not in plain[part], plain[part]
    assert observed[part] == plain[part], observed[part]


@pytest.mark.parametrize(
    ("name", "on_cpu", "on_cuda"), [pytest.param(site[1], *site[3:], id=site[1]) for site in SITES]
)
def test_the_verdict(runs, device, name, on_cpu, on_cuda):
    run, status = runs[0], on_cuda if device == "cuda" else on_cpu
    if status == "inconclusive":
        run.expect(name, status, REASONS.get(name, "being captured"))
    else:
        run.expect(name, status)
        assert run.verdicts[name].device == ("cpu" if name in SITES_OFF_THE_GPU else device)


LIBRARY = """
    import torch
    import torch.nn.functional as F
    from torch import nn


    class Segments(nn.Module):
        def __init__(self):
            super().__init__()
            self.table = nn.Embedding(2, 16)

        def forward(self, x):
            return «small_table|F.dropout(self.table(x))»


    def pick(x, index):
        # The first guesses are too short for the shifted index.
        return «shifted|F.dropout(x[index + 8 - len(x) // 2])»


    def checked(x):
        # No rehearsal sees this assert.
        torch._assert_async(torch.tensor(x.is_cpu, device=x.device))
        return «asserts|F.dropout(x + x.sum().item())»


    def later(x):
        return «later|F.dropout(x)»


    def mixed(x):
        return «mixed|F.dropout(x + torch.ones(x.shape))»
"""


def test_a_bad_guess_costs_no_verdict(tmp_path, device):
    scopes = {
        "small_table": "Segments.forward",
        "shifted": "pick",
        "asserts": "checked",
        "later": "later",
        "mixed": "mixed",
    }
    findings = {name: dropout(scope) for name, scope in scopes.items()}
    run = Project(tmp_path, {"layers.py": LIBRARY}, **findings).confirm(device=device)
    found = {name: (verdict.status, verdict.device) for name, verdict in run.verdicts.items()}
    assert found == {
        name: ("confirmed", "cpu" if name in ("asserts", "mixed") else device) for name in scopes
    }, run.verdicts
