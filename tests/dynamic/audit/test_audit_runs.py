"""The catalog audit, with real torch on the CPU."""

import os
import subprocess
import sys
import venv

import pytest

from detlint.base.errors import DetlintError
from detlint.catalog import load_catalog
from detlint.dynamic.audit import audit_catalog
from detlint.dynamic.audit.runs import run_probes, torch_rows
from detlint.dynamic.observer.audit.probes import PROBES
from detlint.dynamic.options import RunOptions

ROWS = {row.id: row for row in torch_rows(load_catalog())}
ON_CPU = RunOptions(device="cpu", python=sys.executable)


def table_of(report):
    lines = (line.strip("| ").split(" | ") for line in report.splitlines() if line[:3] == "| `")
    return {cells[0].strip("`"): cells[1:] for cells in lines}


def test_every_torch_row_has_a_probe():
    assert set(PROBES) == set(ROWS)


def test_every_probe_runs_and_the_cpu_rows_hold(monkeypatch):
    # Inductor needs about a minute for its first C++ kernel, so its one CPU probe is left out.
    monkeypatch.setenv("CXX", "no-such-compiler")
    report, agreed = audit_catalog(ON_CPU)
    assert agreed, report
    assert report.startswith("# Catalog audit on CPU, torch 2.")
    table = table_of(report)
    assert list(table) == list(ROWS)
    assert table.pop("inductor.atomics")[-1] == "skipped: needs a C++ compiler"
    for name, cells in table.items():
        if ROWS[name].device == "cuda":
            assert cells[-1] == "needs a GPU", name
        else:
            assert cells[-1].startswith(("agrees", "not contradicted")), name
    assert table["put.overwrite"][-2] == "raised put_"
    assert table["max_unpool3d.unique"][2:] == [
        "steady",
        "raised max_unpooling3d_forward_out",
        "agrees",
    ]


def test_the_audit_goes_on_after_a_probe_fails_or_crashes(tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(
        "import os, torch\n"
        "torch.histc = lambda *arguments: os._exit(7)\n"
        "torch.bincount = lambda *arguments, **options: 1 / 0\n"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    rows = [ROWS[name] for name in ("histc.float", "bincount.weights", "put.overwrite")]
    seen = run_probes(rows, ON_CPU).seen
    assert seen["histc.float"].error == "the process ended with status 7"
    assert seen["bincount.weights"].error == "ZeroDivisionError: division by zero"
    assert seen["put.overwrite"].alert == "put_"


def test_a_time_out_fails_the_rows_that_were_not_run():
    report, agreed = audit_catalog(RunOptions(python=sys.executable, timeout=0.01))
    assert not agreed
    assert {cells[-1] for cells in table_of(report).values()} == {"**failed**: the audit timed out"}


def test_a_python_without_torch_gets_the_remedy(tmp_path):
    venv.create(tmp_path, symlinks=os.name != "nt")
    python = tmp_path / ("Scripts" if os.name == "nt" else "bin") / "python"
    with pytest.raises(DetlintError, match=r"cannot import torch.*--python"):
        audit_catalog(RunOptions(python=str(python)))


def test_detlints_own_process_does_not_import_torch():
    program = "import sys, detlint.dynamic.audit; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0
