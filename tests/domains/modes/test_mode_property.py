"""DET201 agrees with real torch on generated programs that switch, copy, wrap and call models.

Each program runs once for every value of its flags. A call must be reported if, and only if, some
run reaches it with a Dropout layer in train mode. No program shows an intent to sample: each call
gets a new input, and no step switches a Dropout layer by itself.
"""

import itertools
import sys
import tempfile
import traceback
from pathlib import Path
from unittest import mock

import pytest
from casefile import Case
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

torch = pytest.importorskip("torch")

FILE = "generated.py"
OPTIONS = ("--fast", "--wide")
PRELUDE = """\
import copy
import sys
from contextlib import contextmanager

import torch
from torch import nn


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(2, 2), nn.Dropout(0.5))
        self.neck = nn.Sequential(nn.Dropout(0.2), nn.Tanh())
        self.head = nn.Linear(2, 2)

    def forward(self, x):
        return self.head(self.neck(self.body(x)))


class Wrapper(nn.Module):
    def __init__(self, inner):
        super().__init__()
        self.inner = inner

    def forward(self, x):
        return self.inner(x)


def switch(module, training):
    module.train(training)


def ready(module):
    module.eval()
    return module


def output_of(module):
    with torch.no_grad():
        return module(torch.rand(1, 2))


@contextmanager
def evaluating(module):
    before = module.training
    module.eval()
    try:
        yield
    finally:
        module.train(before)


fast = "--fast" in sys.argv
wide = "--wide" in sys.argv
first = Net()
second = Net().eval()
outer = Wrapper(second)
"""


def line(template, *parts):
    return st.builds(lambda *values: template.format(*values).split("\n"), *parts)


def indented(lines):
    return ["    " + text for text in lines]


def block_of(steps, min_size, max_size):
    blocks = st.lists(steps, min_size=min_size, max_size=max_size)
    return blocks.map(lambda block: list(itertools.chain.from_iterable(block)))


nets = st.sampled_from(["first", "second"])
models = st.sampled_from(["first", "second", "outer"])
children = st.builds("{}.{}".format, nets, st.sampled_from(["body", "neck", "head"]))
conditions = st.sampled_from(["fast", "not fast", "wide", "not wide", "True", "False"])

switches = st.one_of(
    line("{}.eval()", models),
    line("{}.train()", models),
    line("{}.train({})", models, conditions),
    line("{}.{}()", children, st.sampled_from(["eval", "train"])),
    line("switch({}, {})", models, conditions),
)
bindings = st.one_of(
    line("{} = {}", nets, nets),
    line("{} = copy.deepcopy({})", nets, nets),
    line("{} = ready({})", nets, nets),
    line("outer = Wrapper({})", nets),
    line("outer = nn.Sequential({}, {})", nets, nets),
)
calls = st.one_of(
    line("with torch.no_grad():\n    print({}(torch.rand(1, 2)))", st.one_of(models, children)),
    line("print(output_of({}))", models),
)


def steps(depth):
    # Mapping keeps `one_of` from flattening the groups, so that each has an equal share.
    groups = [switches.map(list), bindings.map(list), calls.map(list)]
    if depth == 0:
        return st.one_of(groups)
    body = block_of(steps(depth - 1), 1, 3).map(indented)
    header = st.one_of(
        line("if {}:", conditions),
        line("for _ in range({}):", st.integers(1, 3)),
        line("with evaluating({}):", models),
    )
    nested = st.builds(lambda head, lines: head + lines, header, body)
    two_armed = st.builds(
        lambda test, yes, no: [f"if {test}:", *yes, "else:", *no], conditions, body, body
    )
    return st.one_of(*groups, nested, two_armed)


programs = st.builds(
    lambda body, last: PRELUDE + "\n".join(body + last) + "\n", block_of(steps(2), 2, 8), calls
)


def lines_that_run_with_dropout(source):
    lines = set()

    def note_active_dropout(module, inputs):
        if isinstance(module, torch.nn.Dropout) and module.training:
            lines.add(
                next(
                    number
                    for frame, number in traceback.walk_stack(sys._getframe())
                    if frame.f_code.co_filename == FILE and frame.f_code.co_name != "forward"
                )
            )

    code = compile(source, FILE, "exec")
    with torch.nn.modules.module.register_module_forward_pre_hook(note_active_dropout):
        for chosen in itertools.product([False, True], repeat=len(OPTIONS)):
            with mock.patch.object(sys, "argv", [FILE, *itertools.compress(OPTIONS, chosen)]):
                exec(code, {"__name__": "__main__", "print": lambda output: None})
    return lines


def lines_reported(source):
    case = Case("generated", frozenset({"DET201"}), files={FILE: source})
    with tempfile.TemporaryDirectory() as root:
        case.write(Path(root))
        return {finding.place.line for finding in case.lint(Path(root))}


def test_the_oracle_sees_a_call_that_only_one_flag_exposes():
    call = "with torch.no_grad():\n    print(first(torch.rand(1, 2)))\n"
    source = f"{PRELUDE}first.train(wide)\n{call}first.eval()\n{call}"
    assert lines_that_run_with_dropout(source) == {PRELUDE.count("\n") + 3}


@settings(
    max_examples=400,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
@given(programs)
def test_det201_marks_exactly_the_calls_that_run_with_dropout(source):
    assert lines_reported(source) == lines_that_run_with_dropout(source), source[len(PRELUDE) :]
