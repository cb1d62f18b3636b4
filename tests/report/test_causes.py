NET = """\
import torch


def pool(totals, index, values):
    totals.index_add_(0, index, values.float())
    totals.index_add_(1, index, values.float())
    totals.scatter_add_(0, index, values.float())
"""
TRAIN = """\
import numpy as np
import torch
from net import pool

torch.manual_seed(0)
model = torch.nn.Sequential(torch.nn.Dropout(), torch.nn.Linear(2, 2)).cuda()
pool(torch.zeros(2, 2).cuda(), torch.load("index.pt"), torch.load("values.pt").cuda())
np.save("split.npy", np.random.permutation(9))
torch.backends.cudnn.determinstic = True
with torch.no_grad():
    print(model(torch.ones(2)))
"""
FILES = {"net.py": NET, "train.py": TRAIN}


def test_one_switch_is_one_item_at_the_seed(project):
    project.write(FILES)
    text = project.run().stdout
    assert text.count("[DET102]") == 1
    item = text[text.index("warning[DET102]") :]
    assert "3 operations in 1 file can vary between runs without torch's deterministic" in item
    assert "--> train.py:5:1" in item
    assert "--show-ops lists them: index_add_ (2), scatter_add_ (1)" in item
    assert project.run().stdout == text, "the cached run differs"


def test_every_other_view_keeps_each_op(project):
    project.write(FILES)
    assert project.run("--show-ops").stdout.count("[DET102]") == 3
    assert project.run("--output-format", "concise").stdout.count(" DET102 ") == 3
    assert [site[1] for site in project.sites("--select", "DET102")] == [5, 6, 7]


def test_a_suppressed_op_leaves_too_few_to_merge(project):
    project.write({**FILES, "net.py": NET.rstrip() + "  # noqa: DET102\n"})
    assert project.run().stdout.count("[DET102]") == 2


def test_a_library_has_no_place_for_the_switch(project):
    project.write({"net.py": NET})
    text = project.run().stdout
    assert (text.count("[DET102]"), text.count("--> net.py:5:5")) == (1, 1)


def test_a_wrong_metric_is_to_be_fixed_before_the_last_bits(project):
    project.write(FILES)
    advice = project.run().stdout.partition("Fix these first:\n")[2].splitlines()
    assert [line.split()[1] for line in advice[:3]] == ["DET201", "DET501", "DET402"]
    assert advice[3].startswith("`detlint --explain DET201`")


def test_three_items_need_no_ranking(project):
    project.write(FILES)
    assert "Fix these first" not in project.run("--ignore", "DET402").stdout
