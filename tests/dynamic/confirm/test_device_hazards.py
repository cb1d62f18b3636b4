"""What goes wrong on a GPU, as far as a CPU has the same mechanism. All from one run.

The meta device stands for a device that is named by `device=`, and a dispatch mode for a recording
that a test must stay out of. tests/gpu has the cases that need CUDA itself.
"""

import json
import subprocess

import pytest
import torch
from flagged import PYTHON, Project, flag

from detlint.dynamic.observer.confirming.copies import Copier

MAIN = """
    import _thread
    import contextlib
    import gc
    import json
    import sys
    import threading
    import weakref

    import torch
    import torch.nn.functional as F
    from torch import nn
    from torch.utils._python_dispatch import TorchDispatchMode

    seen = {}
    torch.cuda.manual_seed_all(0)
    with contextlib.suppress(AssertionError, RuntimeError):
        «cuda_seed|torch.rand(1, device="cuda")»
    for device in ("cuda", "cpu"):
        with contextlib.suppress(AssertionError, RuntimeError):
            «cuda_seed_only|torch.rand(1, device=device)»
    torch.manual_seed(0)
    torch.set_num_threads(1)
    x = torch.randn(64, 16)


    class Masks(nn.Module):
        def forward(self):
            «named|torch.rand(4, device="meta")»
            with torch.device("meta"):
                «default|torch.rand(4)»
            with contextlib.suppress(AssertionError, RuntimeError):
                «unstarted|torch.rand(4, device="cuda")»
            «plain|torch.rand(4)»


    Masks().eval()()


    class Doubling(nn.Module):
        def forward(self, x):
            return x * (1 + self.training)


    class Wide(Doubling):
        def __init__(self, last):
            super().__init__()
            self.many = nn.ParameterList([*torch.ones(1001, 1), last])

        def forward(self, x):
            return [super().forward(x)] * 1001


    class Freed(Doubling):
        def __init__(self):
            super().__init__()
            self.gathered = torch.ones(1 << 16)[8:]
            self.gathered.untyped_storage().resize_(0)


    class Regrouped(nn.Linear):
        def forward(self, x):
            if self.training:
                return super().forward(x).float()
            halves = zip(x.chunk(2, 1), self.weight.chunk(2, 1))
            return (sum(F.linear(*half) for half in halves) + self.bias).float()


    class Narrow(Regrouped):
        def forward(self, x):
            return super().forward(x.bfloat16())


    class Scaled(nn.Module):
        def forward(self, x):
            return x * (1.02 if self.training else 1.0), torch.tensor(1e6)


    settled = nn.BatchNorm1d(16, momentum=1.0).bfloat16()
    settled(x.bfloat16())
    with torch.no_grad():
        «many_outputs|Wide(torch.ones(1))(x)»
        «many_parameters|Wide(torch.ones(1, device="meta"))(x)»
        «freed|Freed()(x)»
        «small_effect|settled(x.bfloat16())»
        «beside_large|Scaled()(x)»
        «bfloat16|Regrouped(16, 16).bfloat16()(x.bfloat16())»
        «undecided|Narrow(16, 16).bfloat16()(x)»
        with torch.autocast("cpu"):
            «autocast|Regrouped(16, 16)(x)»


    class Recurrent(nn.Module):
        def __init__(self):
            super().__init__()
            self.rnn = «rnn|nn.LSTM(16, 4, num_layers=2, dropout=0.5)»

        def forward(self, x):
            return self.rnn(x)[0]


    class Spy(torch.overrides.TorchFunctionMode):
        calls = []

        def __torch_function__(self, func, types, args=(), kwargs=None):
            if func is torch.gru:
                self.calls.append(torch.backends.cudnn.enabled)
            return func(*args, **(kwargs or {}))


    with torch.no_grad():
        with Spy():
            «recurrent|nn.GRU(16, 4, num_layers=2, dropout=0.5)(x)»
        seen["rnn"] = Recurrent()(x).tolist()


    class Recording(TorchDispatchMode):
        ops = []

        def __torch_dispatch__(self, func, types, args=(), kwargs=None):
            self.ops.append(str(func))
            return func(*args, **(kwargs or {}))


    before = «read_inside|torch.empty(4)»
    written = «written_before|torch.empty(4)».zero_()
    unused = «unused|torch.empty(4)»
    with Recording():
        before + written
        «made_inside|torch.empty(4)».zero_()
    seen["recorded"] = Recording.ops
    torch.vmap(torch.sin)(x)
    torch.vmap(torch.sin)(«mapped|torch.empty(4, 2)»)
    with contextlib.suppress(RuntimeError):
        F.binary_cross_entropy(«checked|torch.empty(4)», torch.ones(4))


    class Cyclic(Doubling):
        weights = []

        def __init__(self, fits):
            super().__init__()
            self.weight, self.fits, self.again = nn.Parameter(torch.ones(1)), fits, self.forward

        def forward(self, x):
            self.weights.append(weakref.ref(self.weight))
            if self not in models and not self.fits:
                torch.empty(1 << 60, dtype=torch.uint8)
            return super().forward(x)


    gc.disable()
    models = [Cyclic(True), Cyclic(False)]
    with torch.no_grad():
        «cyclic|models[0](x)»
        «full|models[1](x)»
    seen["alive"] = sum(weight() is not None for weight in Cyclic.weights)


    class Hook(nn.Module):
        has_run = threading.Event()

        def forward(self):
            self.has_run.set()


    # As in a GPU's autograd thread, no Python frame lies below the call.
    _thread.start_new_thread(Hook(), ())
    seen["hook"] = Hook.has_run.wait(30)
    seen["next draw"] = torch.rand(1).item()
    with open(sys.argv[1], "w") as file:
        json.dump({"same": seen, "cudnn": Spy.calls}, file)
"""

MODELS = (
    *("many_outputs", "many_parameters", "freed", "small_effect", "beside_large", "bfloat16"),
    *("undecided", "autocast", "recurrent", "cyclic", "full"),
)
EMPTY = (*("read_inside", "written_before", "unused", "made_inside", "mapped", "checked"),)
MASKS = ("named", "default", "unstarted", "plain")


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return Project(
        tmp_path_factory.mktemp("devices"),
        {"main.py": MAIN},
        **{name: flag("DET201") for name in MODELS},
        **{name: flag("DET105", "torch.empty", "empty") for name in EMPTY},
        **{name: flag("DET304", "torch.rand") for name in MASKS},
        **{name: flag("DET501", "torch.rand") for name in ("cuda_seed", "cuda_seed_only")},
        rnn=flag("DET103", "torch.nn.LSTM", "cudnn_rnn"),
    )


@pytest.fixture(scope="module")
def run(project):
    result = project.confirm("python", "main.py", "observed.json")
    assert result.failure is None
    return result


@pytest.fixture(scope="module")
def observed(project, run):
    return json.loads((project.root / "observed.json").read_text())


def test_results_recordings_and_live_memory_are_those_of_a_plain_run(project, observed):
    command = ["env", "CUDA_VISIBLE_DEVICES=", PYTHON, "main.py", "plain.json"]
    subprocess.run(command, cwd=project.root, check=True)
    assert observed["same"] == json.loads((project.root / "plain.json").read_text())["same"]


def test_a_draw_without_tensors_has_the_device_that_it_names(run):
    run.expect("plain", "confirmed", "draws random numbers")
    run.expect("named", "inconclusive", "meta device")
    run.expect("default", "inconclusive", "meta device")


def test_a_test_never_starts_cuda(run):
    run.expect("unstarted", "inconclusive", "would have started CUDA")


def test_cudas_own_seed_covers_its_draws_only(run):
    run.expect("cuda_seed", "not-reproduced")
    run.expect("cuda_seed_only", "confirmed")
    assert run.verdicts["cuda_seed"].device == "cuda"
    assert run.verdicts["cuda_seed_only"].device == "cpu"


def test_no_tensor_is_one_too_many(run):
    run.expect("many_outputs", "confirmed")
    run.expect("many_parameters", "inconclusive", "meta device")


def test_a_long_list_of_tensors_is_not_shared_with_the_program():
    totals = list(torch.zeros(10_001, 1))
    (copies,), _ = Copier().arguments([totals], {})
    torch._foreach_add_(copies, 1)
    assert not torch.cat(totals).any()


def test_freed_memory_is_not_read(run):
    run.expect("freed", "inconclusive", "freed")


@pytest.mark.parametrize("name", ["small_effect", "beside_large"])
def test_a_small_effect_of_the_mode_is_not_rounding(run, name):
    run.expect(name, "confirmed", "differs from eval mode")


@pytest.mark.parametrize("name", ["bfloat16", "autocast"])
def test_coarse_rounding_in_a_float32_output_is_no_effect_of_the_mode(run, name):
    run.expect(name, "not-reproduced", "apart from rounding")


def test_a_small_gap_of_unknown_cause_settles_nothing(run):
    run.expect("undecided", "inconclusive", "a higher precision did not tell")


def test_only_the_programs_own_rnn_dropout_may_use_cudnn(run, observed):
    run.expect("recurrent", "confirmed")
    run.expect("rnn", "needs-gpu", "same bits")
    assert observed["cudnn"] == [False, False, True]


@pytest.mark.parametrize("name", ["read_inside", "made_inside", "mapped"])
def test_memory_with_an_untested_use_is_not_cleared(run, name):
    run.expect(name, "inconclusive", "could not be tested")


@pytest.mark.parametrize("name", ["written_before", "unused"])
def test_other_memory_is_cleared_all_the_same(run, name):
    run.expect(name, "not-reproduced")


def test_stand_ins_pass_the_checks_that_are_asserts_on_cuda(run):
    run.expect("checked", "confirmed", "binary_cross_entropy")


def test_a_lack_of_memory_is_inconclusive(run):
    run.expect("cyclic", "confirmed")
    run.expect("full", "inconclusive", "not enough memory")
