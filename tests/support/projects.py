"""A small project with one planted fault in each file, and a way to lint variations of it."""

from casefile import CODES

from detlint.base.request import Request
from detlint.driver.engine import find_faults

MODEL = """\
import torch.nn.functional as F
from torch import nn


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.drop = nn.Dropout(0.5)

    def forward(self, x):
        return self.drop(F.dropout(x, 0.1))
"""
EVALUATE = """\
import torch


def evaluate(model, x):
    with torch.no_grad():
        return model(x)
"""
TRAIN = """\
import torch
from evaluate import evaluate
from model import Net

if __name__ == "__main__":
    net = Net()
    net.train()
    print(evaluate(net, torch.ones(2)))
"""
FILES = {"model.py": MODEL, "evaluate.py": EVALUATE, "train.py": TRAIN}
FORCED_DROPOUT = ("model.py", 11, "DET301")
MISSING_EVAL = ("evaluate.py", 6, "DET201")
PLANTED = [MISSING_EVAL, FORCED_DROPOUT]


def write(root, files):
    for name, content in files.items():
        (root / name).write_bytes(content.encode() if isinstance(content, str) else content)


def lint(root, files=None, **options):
    """Writes the files, and lints all that the folder then holds."""
    write(root, files or {})
    paths = tuple(sorted(path.name for path in root.glob("*.py")))
    codes = frozenset(code for code in CODES if code < "DET4")
    return find_faults(Request(root, paths, frozenset(paths), codes, **options))


def sites(findings):
    return [(finding.place.path, finding.place.line, finding.code) for finding in findings]


def with_many_files(count):
    """Enough files that a second worker is started."""
    return FILES | {
        f"net_{number}.py": MODEL.replace("Net", f"Net{number}") for number in range(count)
    }
