"""CUDA and Triton under each level of the guard that the kernel enforces."""

import os
import sys

import pytest
import torch

from detlint.dynamic.options import RunOptions
from detlint.dynamic.supervisor import Guard, Launch, supervise
from detlint.dynamic.trial import Trial

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device"),
]

PROGRAM = """
import importlib.util
import torch

options = dict(batch_size=4, num_workers=1, pin_memory=True, multiprocessing_context="fork")
(batch,) = torch.utils.data.DataLoader(torch.ones(4), **options)
values = batch.cuda()
torch.save(values, "values.pt")
assert torch.load("values.pt").sum().item() == 4

if importlib.util.find_spec("triton"):
    import triton
    import triton.language as tl

    @triton.jit
    def double(pointer):
        places = pointer + tl.arange(0, 4)
        tl.store(places, tl.load(places) * 2)

    double[(1,)](values)
    assert values.sum().item() == 8
"""


@pytest.mark.parametrize("level", ["namespace", "landlock"])
def test_the_gpu_is_usable_and_triton_builds_with_a_cold_cache(tmp_path, level):
    (tmp_path / "main.py").write_text(PROGRAM)
    guard = Guard(tmp_path, is_offline=True, levels=(level, "python"))
    launch = Launch(
        RunOptions((sys.executable, "main.py"), timeout=200),
        "confirming",
        Trial([], tmp_path, None).plan(),
        guard=guard,
        quiet=True,
        cwd=tmp_path,
        environment={"TRITON_CACHE_DIR": str(tmp_path / "cache")},
    )
    result = supervise(launch, lambda record: None)
    (notice,) = guard.shown
    if f"guard: {level}" not in notice:
        pytest.skip(notice)
    assert result.failure is None, result.output
    assert os.listdir(tmp_path) == ["main.py"]
