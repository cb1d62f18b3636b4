"""The op catalog against a real GPU."""

import sys

import pytest
import torch

from detlint.dynamic.audit import audit_catalog
from detlint.dynamic.options import RunOptions

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device"),
]


def test_no_row_disagrees_with_this_gpu():
    report, agreed = audit_catalog(RunOptions(device="cuda", python=sys.executable))
    assert agreed, report
    assert torch.cuda.get_device_name() in report.splitlines()[0]
    assert "| needs a GPU |" not in report
    assert "| `index_add` | cuda | varies, switches | varied | steady | agrees |" in report
