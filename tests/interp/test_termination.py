"""Code on which a naive flow analysis never ends. The fault that follows it must still be found.

Nothing is timed: each shape takes an analysis without limits forever, or past its stack.
"""

import pytest
from projects import EVALUATE, FILES, MODEL, PLANTED, TRAIN, lint, sites

# Each defines `work(m)`. They mention modes, since only such functions are followed, and none
# leaves a model in eval mode.
SHAPES = {
    "recursion": "def work(m):\n    m.train()\n    return work(m) + work(m)\n",
    "mutual recursion": (
        "def work(m):\n    m.train()\n    return other(m)\n"
        "def other(m):\n    m.train()\n    return [work(m), other(m)]\n"
    ),
    "recursive constructor": (
        "class Tree(nn.Module):\n    def __init__(self, m):\n        super().__init__()\n"
        "        self.left, self.right = Tree(m), Tree(m)\n"
        "def work(m):\n    Tree(m).train()\n"
    ),
    "chain of owners under conditions": (
        "def work(m):\n    part = unseen()\n"
        + "".join(
            f"    part = part.model\n    if a{n}:\n        if b{n}:\n            part.train()\n"
            f"    elif c{n}:\n        part.eval()\n"
            for n in range(60)
        )
        + "    with torch.no_grad():\n        part(m)\n    m.train()\n"
    ),
    "module that holds itself": "def work(m):\n    m.me = m\n    m.all = [m, [m]]\n    m.train()\n",
    "list that holds itself": (
        "def work(m):\n    a = [m]\n    a.append(a)\n    for b in a:\n        a.append(b)\n"
        "    nn.ModuleList(a).train()\n"
    ),
    "class that inherits itself": (
        "class A(B):\n    pass\nclass B(A):\n    pass\ndef work(m):\n    A().b.train()\n"
    ),
    "deep call chain": "".join(
        f"def work{i or ''}(m):\n    m.train()\n    work{i + 1}(m)\n" for i in range(300)
    ),
    "branches in a row": "def work(m):\n    x = m\n"
    + "".join(f"    if flags.f{i}:\n        x = [x, {i}]\n        m.train()\n" for i in range(400)),
    "branches that switch modes": "def work(m):\n"
    + "".join(f"    if flags.f{i}:\n        m.{('eval', 'train')[i % 2]}()\n" for i in range(400))
    + "    m.train()\n",
    "early returns": "def work(m):\n"
    + "".join(f"    if flags.a{i} and flags.b{i}:\n        return m.train()\n" for i in range(300)),
    "nested loops": "def work(m):\n"
    + "".join(f"{' ' * (i + 1)}for i{i} in (1, 2, 3):\n" for i in range(19))
    + f"{' ' * 20}m.train()\n",
    "doubling values": "def work(m):\n    a, s, n = [m], 'ab', 9\n"
    + "    a, s, n = a + a, s + s, n * n\n" * 80
    + "    b = [m] * 10**12, 'a' * 10**12, 9**9**9, 1 << 10**12, list(range(10**12))\n"
    + "    m.train()\n",
}


@pytest.mark.parametrize("shape", SHAPES)
def test_the_analysis_ends(tmp_path, shape):
    files = {
        "work.py": f"import flags\nfrom torch import nn\n{SHAPES[shape]}",
        "train.py": "from work import work\n"
        + TRAIN.replace("net.train()", "work(net); net.train()"),
    }
    assert sites(lint(tmp_path, FILES | files)) == PLANTED


def test_an_exponential_call_tree_is_cut_off_and_earlier_findings_stand(tmp_path):
    tree = "".join(
        f"def work{i}(m):\n    m.train()\n" + f"    work{i + 1}(m)\n" * 4 for i in range(30)
    )
    files = {"work.py": tree, "train.py": f"from work import work0\n{TRAIN}    work0(net)\n"}
    assert sites(lint(tmp_path, FILES | files)) == PLANTED


@pytest.mark.parametrize("names", ["*", "missing, {}"])
def test_import_cycles(tmp_path, names):
    files = {
        "model.py": f"{MODEL}from evaluate import {names.format('evaluate')}\n",
        "evaluate.py": f"{EVALUATE}from model import {names.format('Net')}\n",
        "train.py": TRAIN.replace("evaluate import evaluate", "model import evaluate, missing")
        + "    missing(1)\n",
    }
    assert sites(lint(tmp_path, files)) == PLANTED


def test_a_long_chain_of_imports(tmp_path):
    files = {f"link{i}.py": f"from link{i + 1} import Net\n" for i in range(300)}
    files["link300.py"] = "from model import Net\n"
    files["train.py"] = TRAIN.replace("from model", "from link0")
    assert sites(lint(tmp_path, FILES | files)) == PLANTED
