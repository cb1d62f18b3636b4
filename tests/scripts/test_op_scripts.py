"""The scripts that keep the op catalog and its page current."""

import platform
import re
import runpy
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
import torch

from detlint.catalog import load_catalog

SCRIPTS = Path(__file__).parents[2] / "scripts"
CHECK = "    if torch.are_deterministic_algorithms_enabled():\n        pass\n"


def torch_changes(*paths):
    command = [sys.executable, SCRIPTS / "torch_changes.py", *paths]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def wheel(path, source):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("torch/nn/functional.py", source)
    return path


def test_the_op_tables_are_current():
    script = runpy.run_path(str(SCRIPTS / "ops_table.py"))
    page = script["PAGE"].read_text(encoding="utf-8")
    assert page == script["current_page"](), "run `python scripts/ops_table.py`"
    assert "torch 2.0 to {}.{}.".format(*load_catalog().newest_torch) in page


def test_a_repeated_check_is_a_change(tmp_path):
    prose = 'def pad():\n    "See are_deterministic_algorithms_enabled."\n'
    old = wheel(tmp_path / "old.whl", "def interpolate():\n" + CHECK)
    new = wheel(tmp_path / "new.whl", "def interpolate():\n" + CHECK * 2 + prose)
    saved = tmp_path / "old.txt"
    saved.write_text(torch_changes(old).stdout)
    fact = "torch/nn/functional.py: interpolate: torch.are_deterministic_algorithms_enabled()"
    assert torch_changes(saved, new).stdout.splitlines() == [f"- {fact}", f"+ {fact} (2 times)"]


def test_a_broken_wheel_gets_a_message(tmp_path):
    (tmp_path / "torch.whl").write_text("not a wheel")
    result = torch_changes(tmp_path / "torch.whl")
    assert result.returncode == 2
    assert "not a zip file" in result.stderr
    assert "Traceback" not in result.stderr


@pytest.mark.skipif(
    (sys.platform, platform.machine()) != ("linux", "x86_64") or not shutil.which("objdump"),
    reason="needs binutils and a Linux x86-64 build of torch",
)
def test_the_catalog_has_every_alert_of_the_cpu_library():
    native_facts = runpy.run_path(str(SCRIPTS / "torch_changes.py"))["native_facts"]
    facts = native_facts(Path(torch.__file__).parent / "lib" / "libtorch_cpu.so")
    alerts = set(re.findall(r'alerts "(.+)"', "\n".join(facts)))
    rows = [row for row in load_catalog().ops if row.switch == "torch.mode"]
    assert alerts == {row.alert for row in rows if row.device != "cuda" and row.alert}
