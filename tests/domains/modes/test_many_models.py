"""`.training` keeps its meaning when a model may be one of many."""

import random

import pytest
from casefile import Case

# Around the numbers at which alternatives are blended, and at which collections are cut.
COUNTS = [2, 10, 11, 12, 19, 20, 21, 30, 64, 65, 70, 140]
HEAD = """\
import torch
from torch import nn


def build():
    return nn.Sequential(nn.Linear(4, 4), nn.Dropout(0.5))


name = input()
"""
GUARDED = """\
if model.training:
    model.eval()
with torch.no_grad():
    print(model(torch.ones(4)))
"""


def choice_among(builders):
    arms = [f"elif name == '{i}':\n    model = {one}\n" for i, one in enumerate(builders[1:])]
    return "".join(arms).removeprefix("el") + f"else:\n    model = {builders[0]}\n"


def problems(code, root):
    case = Case("many", frozenset({"DET201", "DET202"}))
    case.add_file("main.py", HEAD + code)
    case.write(root)
    return case.problems(case.lint(root))


@pytest.mark.parametrize("count", COUNTS)
def test_a_guarded_switch_reaches_every_model(count, tmp_path):
    assert problems(choice_among(["build()"] * count) + GUARDED, tmp_path) == []


@pytest.mark.parametrize("seed", range(12))
def test_a_guarded_switch_suits_models_in_any_modes(seed, tmp_path):
    stream = random.Random(seed)
    builders = stream.choices(["build()", "build().eval()"], k=stream.choice(COUNTS))
    assert problems(choice_among(builders) + GUARDED, tmp_path) == []


@pytest.mark.parametrize("count", COUNTS)
def test_the_flag_is_true_if_every_model_is_in_train_mode(count, tmp_path):
    code = choice_among(["build()"] * count) + (
        "other, third = build(), build()\n"
        "if model.training:\n"
        "    other.eval()\n"
        "else:\n"
        "    third.eval()\n"
        "with torch.no_grad():\n"
        "    print(other(torch.ones(4)))\n"
        "    print(third(torch.ones(4)))  # expect: DET201\n"
    )
    assert problems(code, tmp_path) == []


@pytest.mark.parametrize("count", COUNTS)
def test_a_loop_over_many_models_switches_the_last_too(count, tmp_path):
    names = ", ".join(f"net{i}" for i in range(count))
    code = "".join(f"net{i} = build()\n" for i in range(count))
    code += (
        f"for net in [{names}]:\n"
        "    net.eval()\n"
        "with torch.no_grad():\n"
        f"    print(net{count - 1}(torch.ones(4)))\n"
    )
    assert problems(code, tmp_path) == []
