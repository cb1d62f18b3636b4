"""A loop's second pass is run when the first read something that it then changed."""

import random
from textwrap import indent

import pytest
from projects import lint

from detlint.domains.modes import model_calls
from detlint.interp import carry_over

HEAD = """\
import sys
import torch
from torch import nn

class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1d(4))
        self.drop = nn.Dropout(0.5)

    def forward(self, x):
        return self.drop(self.body(x))

class Progress:
    def __init__(self):
        self.is_warm = False

    def has_begun(self):
        return hasattr(self, "step")

def fit(model, x):
    optimizer.zero_grad()
    model(x).sum().backward()
    optimizer.step()

def score(model, x):
    with torch.no_grad():
        print(model(x))

def counter():
    seen = None
    def note(value):
        return seen
    seen = 1
    return note

net, progress, is_first = Net(), Progress(), True
optimizer = torch.optim.SGD(net.parameters(), lr=0.1)
batches = torch.load("batches.pt")
x = batches[0]
"""
STATEMENTS = [
    *["net.train()", "net.eval()", "fit(net, x)", "score(net, x)"] * 3,
    "net.body.eval()",
    "net.drop.train()",
    "net.train(is_first)",
    "is_first = False",
    "is_first = True",
    "progress.is_warm = True",
    "progress.step = 1",
    "counter()",
    "net(x).mean().backward()\noptimizer.step()",
    "with torch.no_grad():\n    print(net(x))",
    "was_training = net.training\nnet.eval()\nscore(net, x)\nnet.train(was_training)",
]
HEADERS = [
    "for x in batches:",
    "if sys.argv[1]:",
    "if not sys.argv[1]:",
    "if is_first:",
    "if not is_first:",
    "if progress.is_warm:",
    "if progress.has_begun():",
    "if net.training:",
]


def random_block(choices, depth):
    lines = []
    for _ in range(choices.randint(2, 4)):
        if depth and choices.random() < 0.4:
            lines += [choices.choice(HEADERS), indent(random_block(choices, depth - 1), "    ")]
        else:
            lines.append(choices.choice(STATEMENTS))
    return "\n".join(lines)


def program(body):
    return {"train.py": f"{HEAD}for epoch in range(100):\n{indent(body, '    ')}\n"}


def has_changed(step, found):
    return carry_over._outline(step.old) != carry_over._outline(step.cells[step.key])


def verdicts(findings):
    return [(finding.place, finding.code, finding.confidence) for finding in findings]


@pytest.mark.parametrize("seed", range(120))
def test_findings_are_those_of_a_run_that_repeats_after_any_change(tmp_path, monkeypatch, seed):
    files = program(random_block(random.Random(seed), 2))
    sparing = lint(tmp_path, files, jobs=0)
    monkeypatch.setattr(carry_over, "_is_news", has_changed)
    assert verdicts(lint(tmp_path, jobs=0)) == verdicts(sparing), files["train.py"][len(HEAD) :]


def codes_in_fit(root, body):
    return [finding.code for finding in lint(root, program(body), jobs=0) if finding.scope == "fit"]


@pytest.fixture
def passes(monkeypatch):
    """The calls of the model in `fit`, as the program makes them."""
    calls, run_forward = [], model_calls.run_forward

    def counting(run, module, arguments, site, depth=0):
        if run.entry.is_program and site.scope == "fit":
            calls.append(site)
        return run_forward(run, module, arguments, site, depth)

    monkeypatch.setattr(model_calls, "run_forward", counting)
    return calls


@pytest.mark.parametrize(
    "body",
    [
        "net.train()\nfit(net, x)\nnet.eval()\nscore(net, x)",
        "fit(net, x)\nis_first = False",
        "is_first = False\nif not is_first:\n    fit(net, x)",
        "fit(net, x)\nprogress.is_warm = True",
        "fit(net, x)\ncounter()",
        "fit(net, x)\nunseen(net)",
    ],
)
def test_a_pass_that_reads_nothing_which_it_changes_runs_once(tmp_path, passes, body):
    assert codes_in_fit(tmp_path, body) == []
    assert len(passes) == 1


@pytest.mark.parametrize(
    ("body", "change"),
    [
        ("fit(net, x)", ""),
        ("if is_first:\n    net.train()\nfit(net, x)", "is_first = False"),
        ("if not progress.is_warm:\n    net.train()\nfit(net, x)", "progress.is_warm = True"),
        ("if not progress.has_begun():\n    net.train()\nfit(net, x)", "progress.step = 1"),
    ],
)
def test_a_fault_of_the_second_epoch_is_found(tmp_path, passes, body, change):
    assert codes_in_fit(tmp_path, f"{body}\nnet.eval()\nscore(net, x)\n{change}") == ["DET202"]
    assert len(passes) == 2
