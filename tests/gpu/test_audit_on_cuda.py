"""The audit's probes on a real GPU. `scripts/check.py --gpu` audits the whole catalog."""

import sys

import pytest
import torch

from detlint.catalog import load_catalog
from detlint.dynamic.audit.runs import run_probes, torch_rows
from detlint.dynamic.options import RunOptions

ON_CUDA = [
    pytest.mark.gpu,
    pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device"),
]


# The CPU case is the test that `scripts/check.py --gpu-twin` runs.
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=ON_CUDA)])
def test_probes_see_a_race_and_a_refusal_on_cuda_only(device):
    names = ("index_add", "index_reduce.prod_mean")
    rows = [row for row in torch_rows(load_catalog()) if row.id in names]
    audit = run_probes(rows, RunOptions(device=device, python=sys.executable))
    race, refusal = (audit.seen[name] for name in names)
    on_cuda = device == "cuda"
    assert audit.device == (torch.cuda.get_device_name() if on_cuda else "CPU")
    assert (race.error, race.device, race.rehearsal) == ("", device, not on_cuda)
    assert (race.varies, race.varies_in_mode) == (on_cuda, False)
    assert refusal.alert == ("index_reduce_cuda" if on_cuda else "")
