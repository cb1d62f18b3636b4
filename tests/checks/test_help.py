"""Help names the model with code that can be written as it stands."""

import pytest
from casefile import Case
from help_code import bad_code_in

from detlint.catalog import load_catalog

HEAD = """\
import timm
import torch
from torch import nn


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.drop = nn.Dropout(0.5)

    def forward(self, x):
        return self.drop(x)

    def encode(self, x):
        return self.drop(x)

    @torch.no_grad()
    def predict(self, x):
        return self(x)


x, net, model = torch.ones(2), Net(), timm.create_model("resnet18")
models, i = [Net(), Net()], len(x)
"""
LONG = "the_model_that_was_built_for_the_experiment_on_the_larger_data_set"


def helps(tmp_path, code, *lines):
    case = Case("help", frozenset({code}))
    case.add_file("main.py", HEAD + "with torch.no_grad():\n    " + "\n    ".join(lines))
    case.write(tmp_path)
    return {finding.help for finding in case.lint(tmp_path)}


@pytest.mark.parametrize(
    ("lines", "call"),
    [
        (["print(model.generate(x))", "print(model.generate(x))"], "`model.eval()`"),
        (["print(model.forward(x), model.__call__(x))"], "`model.eval()`"),
        (["print(net.forward(x))"], "`net.eval()`"),
        (["print(net.encode(x))"], "`net.eval()`"),
        (["print(net.predict(x))"], "`self.eval()`"),
        (["print(models[i](x))"], "`models[i].eval()`"),
        (["torch.jit.trace(net.forward, x)"], "`net.eval()`"),
        ([f"{LONG} = net", f"print({LONG}(x))"], f"`{LONG}.eval()`"),
        (["get_model = lambda: net", "print(get_model()(x))"], "the model's `eval()`"),
        (["run = net.forward", "print(run(x))"], "the model's `eval()`"),
        (["print(list(map(net, [x])))"], "the model's `eval()`"),
    ],
)
def test_missing_eval(tmp_path, lines, call):
    assert helps(tmp_path, "DET201", *lines) == {f"call {call} first"}


@pytest.mark.parametrize(
    ("code", "line", "advice"),
    [
        ("DET203", f"{LONG}.eval", f"write `{LONG}.eval()`"),
        ("DET203", "Net().eval", "add `()`"),
        ("DET203", f"{LONG}.training = False", f"call `{LONG}.eval()`"),
        ("DET402", f"torch.manual_seed = int({LONG})", "call it: `torch.manual_seed(...)`"),
        ("DET402", "torch.manual_seed = 7", "call it: `torch.manual_seed(7)`"),
    ],
)
def test_long_code_is_not_cut(tmp_path, code, line, advice):
    assert helps(tmp_path, code, f"{LONG} = net", line) == {advice}


def test_the_code_in_each_op_remedy_parses():
    remedies = [one.remedy or "" for row in load_catalog().ops for one in (row, *row.older)]
    assert [code for remedy in remedies for code in bad_code_in(remedy)] == []


@pytest.mark.parametrize("code", ["get_model(a, b...", "models[.eval()", "long_na....eval()"])
def test_the_harness_notices_code_that_was_cut(code):
    assert bad_code_in(f"call `{code}` or `model.eval()`") == [code]
