"""What can be said of a device without having one. tests/gpu has the rest."""

import sys

import pytest
import torch

from detlint.base.resources import rules_folder
from detlint.dynamic.observer.tracing import devices
from detlint.dynamic.observer.tracing.operations import Operation

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

FACTS = tomllib.loads((rules_folder() / "compare-runs.toml").read_text(encoding="utf-8"))
LISTS = ("allocate", "ignore", "relocate", "overwrite", "fill", "shape-only", "move", "results")


def test_a_forked_child_does_not_ask_cuda(monkeypatch):
    monkeypatch.setattr(torch.cuda, "_initialized", True)
    monkeypatch.setattr(torch.cuda, "_is_in_bad_fork", lambda: True)
    monkeypatch.setattr(torch.cuda, "is_current_stream_capturing", pytest.fail)
    assert not devices.capturing_graph()


@pytest.mark.parametrize("name", LISTS)
def test_the_facts_name_torchs_operations(name):
    assert not [op for op in FACTS[name] if "." not in op and not hasattr(torch.ops.aten, op)]


def test_every_attention_kernel_that_returns_its_seed_has_work_space():
    with_seed = {
        schema.name.removeprefix("aten::")
        for schema in torch._C._jit_get_all_schemas()
        if {"philox_seed", "rng_state"} & {result.name for result in schema.returns}
    }
    assert with_seed and with_seed <= set(FACTS["results"])


def test_a_kernel_that_fills_its_argument_is_judged_by_it():
    plan = {"facts": FACTS, "only_ops": (), "skip_ops": ()}
    operation = Operation(torch.ops.aten._flash_attention_forward_no_dropout_inplace.default, plan)
    out, query, log_sum = torch.zeros(1), torch.zeros(2), torch.zeros(3)
    (read,), _ = operation.inputs([out, query], {})
    (result,), (work_space,) = operation.outputs([out, query], {}, log_sum)
    assert read is query and result is out and work_space is log_sum
