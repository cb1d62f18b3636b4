"""Users add to the catalog in configuration; the documented example is the one that is tested."""

import re
import sys
from pathlib import Path

import pytest

from detlint.base.errors import DetlintError
from detlint.base.request import Request
from detlint.catalog import load_catalog
from detlint.driver.engine import find_faults

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

PAGE = (Path(__file__).parents[2] / "docs" / "libraries.md").read_text()
EXAMPLE = tomllib.loads(re.search(r"```toml\n(.*?)```", PAGE, re.DOTALL)[1])
CATALOG = EXAMPLE["tool"]["detlint"]["catalog"]
CODES = frozenset({"DET001", "DET103", "DET201", "DET302", "DET501"})

MAIN = """\
import random
import torch
import mylib
from mylib import layers, ops, serve

class Net(torch.nn.Module):
    def __init__(self, sigma):
        super().__init__()
        self.noise = layers.Noise(sigma)

    def forward(self, x):
        return self.noise(ops.attend(x, x, x, drop=0.1))

torch.manual_seed(0)
mylib.seed_all(0)
x = torch.rand(4, device="cuda") * random.random()
ops.splat(x, x)
ops.splat(x, x, exact=True)
noisy, quiet, served = Net(0.3), Net(0), Net(0.3)
served.train()
serve.prepare(served)
with torch.no_grad():
    print(noisy(x))
    print(quiet(x), served(x))
"""
OWN_LIBRARY = {
    "mylib/__init__.py": "def seed_all(seed): ...\n",
    "mylib/layers.py": "import torch\nclass Noise(torch.nn.Module): ...\n",
    "mylib/ops.py": "def splat(input, index, exact=False): ...\ndef attend(q, k, v, drop): ...\n",
    "mylib/serve.py": "def prepare(model): ...\n",
}


def lint(root, files, extensions):
    for name, text in files.items():
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_text(text)
    request = Request(root, tuple(files), frozenset(files), CODES, extensions=extensions)
    return {(finding.code, finding.place.line) for finding in find_faults(request)}


@pytest.mark.parametrize("library", [{}, OWN_LIBRARY], ids=["installed", "in-the-project"])
def test_the_documented_entries_take_effect(tmp_path, library):
    found = lint(tmp_path, {"main.py": MAIN, **library}, CATALOG)
    assert found == {("DET302", 12), ("DET103", 17), ("DET201", 23)}


def test_without_them_the_library_is_unknown(tmp_path):
    found = lint(tmp_path, {"main.py": MAIN, **OWN_LIBRARY}, {})
    assert found == {("DET501", 16)}


@pytest.mark.parametrize(
    ("extensions", "message"),
    [
        ({"layers": []}, "`catalog.layers`: unknown key `layers`; did you mean `layer`?"),
        ({"layer": [{}]}, "`catalog.layer[0].calls`: is required"),
        ({"layer": [{"calls": "a.B"}]}, "`catalog.layer[0].calls`: expected an array"),
        ({"layer": [{"calls": []}]}, "`catalog.layer[0].calls`: needs at least one"),
        ({"layer": {"calls": ["a.B"]}}, "`catalog.layer`: expected an array"),
        ({"layer": [{"calls": ["a.B"], "efect": "random"}]}, "did you mean `effect`?"),
        ({"mode_switch": [{"calls": ["a.b"], "mode": "evel"}]}, "did you mean `eval`?"),
        ({"layer": [{"calls": ["a.B"], "when": "open('x')"}]}, "`catalog.layer[0].when`"),
        ({"layer": [{"calls": ["a.B"], "when": "p[0]"}]}, "which a condition cannot"),
        ({"signatures": {"a.b": "x=f()"}}, "`catalog.signatures.a.b`"),
        ({"dropout": [{"calls": ["a.b"], "rate": "p"}]}, "`catalog.dropout[0].rate`"),
        (
            {"signatures": {"a.B": "rate=0"}, "layer": [{"calls": ["a.B"], "when": "rat > 0"}]},
            "did you mean `rate`?",
        ),
    ],
)
def test_a_bad_entry_is_named(extensions, message):
    with pytest.raises(DetlintError, match=re.escape(message)):
        load_catalog(extensions)


def test_entries_do_not_leak_into_later_runs():
    assert load_catalog(CATALOG).knows("mylib.ops.splat")
    assert not load_catalog().knows("mylib.ops.splat")
