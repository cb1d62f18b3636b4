"""Verdicts on ops, and discovered ops, all from one run."""

import subprocess

import pytest
from flagged import PYTHON, Project, flag, put

MAIN = """
    import copy
    import sys
    import threading

    import torch
    import torch.nn.functional as F
    from torch import nn
    from torch.utils.checkpoint import checkpoint

    sys.path.insert(0, "env/site-packages")
    import kernels

    «seed|torch.manual_seed(0)»
    torch.set_num_threads(4)
    one, few, unit = torch.tensor([0]), torch.ones(4), torch.ones(1)
    index, values = torch.randint(100, (2_000_000,)), torch.randn(2_000_000)


    def never():
        «unreached|few.put_(one, unit)»


    é = "é"; «first|few.put_(one, unit)»; «second|few.index_add_(0, one, unit)»
    (
        «chain|few.clone()
        .mul(2)
        .put_(one, unit)»
    )
    for size in [10] * 200 + [len(index)] * 20:
        «race|torch.zeros(100).index_put_((index[:size],), values[:size], accumulate=True)»
    «small|torch.zeros(100).index_put_((index[:10],), values[:10], accumulate=True)»
    table = torch.randn(100, requires_grad=True)
    for _ in range(20):
        «backward|table[index]»
    assert table.grad is None
    «assign|few[one] = unit + 1»
    with torch.no_grad():
        «no_gradient|table[index]»


    class Decoder(nn.Module):
        def __init__(self):
            super().__init__()
            self.idle = «idle|nn.MaxUnpool1d(2)»
            self.unpool = «layer|nn.MaxUnpool1d(2)»
            self.up = nn.Sequential(«up|nn.Upsample(scale_factor=2, mode="linear")»)
            self.conv = nn.Conv1d(1, 1, 1)

        def forward(self, x):
            return self.up(self.conv(self.unpool(x, torch.tensor([[[0, 2]]]))))


    copy.deepcopy(Decoder())(torch.ones(1, 1, 2))
    thread = threading.Thread(target=lambda: «thread|few.put_(one, unit)»)
    thread.start()
    thread.join()
    block = lambda x: «checkpoint|x.clone().put_(one, unit)».sin()
    checkpoint(block, table, use_reentrant=False).sum().backward()
    with torch.inference_mode():
        «inference|torch.ones(4).put_(one, unit)»
    torch.vmap(lambda x: «vmap|x.index_add(0, one, x[:1])»)(torch.ones(2, 3))
    try:
        «invalid|few.put_(one.float(), unit)»
    except RuntimeError as error:
        assert "deterministic" not in str(error)
    «foreign|kernels.jitter(few)»
    for _ in range(3):
        «found|kernels.overwrite(few)»
    F.pad(few, (1, 1))
    assert torch.get_deterministic_debug_mode() == 0

    torch.set_deterministic_debug_mode(1)
    «mode_on|torch.zeros(100).index_put_((index,), values, accumulate=True)»
    assert torch.get_deterministic_debug_mode() == 1
    «keras|len»(«rule|"x"»)
"""

KERNELS = """
    import itertools

    import torch

    calls = itertools.count()


    def jitter(x):
        return x + next(calls)


    def overwrite(x):
        return x.clone().put_(torch.tensor([0]), torch.ones(1))
"""


def accumulate():
    return flag("DET102", "torch.Tensor.index_put_", "index_put.accumulate.cpu")


def lookup():
    return flag("DET102", "torch.Tensor.__getitem__", "getitem.backward.cpu")


def unpool():
    return flag("DET101", "torch.nn.MaxUnpool1d", "max_unpool1d_2d.unique")


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return Project(
        tmp_path_factory.mktemp("ops"),
        {
            "main.py": MAIN,
            "other.py": "«other_program|torch.manual_seed(0)»",
            "env/site-packages/kernels.py": KERNELS,
        },
        **{name: put() for name in ("unreached", "first", "chain", "thread", "checkpoint")},
        **{name: put() for name in ("inference", "invalid")},
        **{name: accumulate() for name in ("race", "small", "mode_on")},
        second=flag("DET102", "torch.Tensor.index_add_", "index_add"),
        vmap=flag("DET102", "torch.Tensor.index_add", "index_add"),
        backward=lookup(),
        no_gradient=lookup(),
        assign=flag("DET102", "torch.Tensor.__setitem__", "index_put.overwrite"),
        idle=unpool(),
        layer=unpool(),
        up=flag("DET101", "torch.nn.Upsample", "interpolate.linear"),
        foreign=flag("DET103", "kernels.jitter"),
        seed=flag("DET104", "torch.nn.Conv1d", "conv.backward"),
        other_program=flag("DET104", "torch.nn.Conv1d", "conv.backward"),
        keras=flag("DET301", "keras.layers.Dropout"),
        rule=flag("DET999"),
    )


@pytest.fixture(scope="module")
def run(project):
    result = project.confirm("python", "main.py")
    assert result.failure is None
    return result


@pytest.mark.parametrize("name", ["first", "chain", "thread", "checkpoint", "inference", "layer"])
def test_every_raising_call_is_confirmed_in_one_run(run, name):
    run.expect(name, "confirmed", "forward pass raises in debug mode 2", "float32[")


def test_a_verdict_names_the_device_and_the_version(run):
    version = subprocess.check_output(
        [PYTHON, "-c", "import importlib.metadata as m; print(m.version('torch'))"], text=True
    )
    assert run.verdicts["first"].device == "cpu"
    assert run.verdicts["first"].torch.startswith(version.strip())


def test_a_race_is_found_after_many_calls_too_small_to_race(run):
    run.expect("race", "confirmed", "forward pass's output varies by up to", "int64[2000000]")


def test_a_backward_race_is_found_without_the_programs_backward_pass(run):
    run.expect("backward", "confirmed", "backward pass's gradient varies by up to")


def test_a_stable_cpu_hazard_is_not_reproduced(run):
    run.expect("small", "not-reproduced", "same bits")
    run.expect("no_gradient", "not-reproduced", "no gradient flows")


def test_the_programs_own_mode_counts(run):
    run.expect("mode_on", "not-reproduced", "the program's debug mode 1")


@pytest.mark.parametrize("name", ["second", "assign", "up", "seed"])
def test_a_cpu_run_never_clears_a_cuda_hazard(run, name):
    run.expect(name, "needs-gpu")


@pytest.mark.parametrize("name", ["unreached", "idle", "other_program"])
def test_what_never_ran_is_not_reached(run, name):
    run.expect(name, "not-reached")


def test_another_librarys_function_is_replayed_whole(run):
    run.expect("foreign", "confirmed", "`jitter`", "varies")


def test_what_cannot_be_tested_says_why(run):
    run.expect("vmap", "inconclusive", "vmap")
    run.expect("invalid", "inconclusive", "RuntimeError")
    run.expect("keras", "inconclusive", "keras")
    run.expect("rule", "inconclusive", "no test for DET999")


def test_a_dependencys_raising_call_is_reported_once_at_the_users_line(project, run):
    [found] = run.discovered
    assert (found.code, found.place) == ("DET101", project.places["found"])
    assert "`put_` in kernels" in found.message
    assert found.verdict.status == "confirmed"
