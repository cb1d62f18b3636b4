"""Small sources with known findings, for the tests of everything around the analysis."""

import json
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]

HEAD = """\
import torch.nn.functional as F
from torch import nn


class Net(nn.Module):
    def forward(self, x):
"""
# DET301, an error, at line 7, column 16.
BAD = HEAD + "        return F.dropout(x, 0.5)\n"
GOOD = HEAD + "        return F.dropout(x, 0.5, training=self.training)\n"
# DET102, a warning, at line 5.
WARNING = """\
import torch


def pool(index, values):
    return torch.zeros(8, device="cuda").index_add_(0, index, values)
"""
# DET101 at low confidence, at line 5: the rank of the input is unknown.
DOUBTFUL = """\
import torch.nn.functional as F


def loss(logits, labels):
    return F.cross_entropy(logits, labels)
"""
# DET201 at line 6 of engine.py, for a cause in train.py.
TWO_FILES = {
    "engine.py": """\
import torch


@torch.no_grad()
def evaluate(model, x):
    return model(x)
""",
    "train.py": """\
import torch
from engine import evaluate
from torch import nn

model = nn.Sequential(nn.Linear(4, 4), nn.Dropout(0.5))
model.train()
print(evaluate(model, torch.ones(4)))
""",
}


def notebook(*cells, **metadata):
    """As Jupyter saves it. A cell that starts with `md:` is Markdown."""

    def cell(text):
        if text.startswith("md:"):
            return {"cell_type": "markdown", "metadata": {}, "source": [text[3:]]}
        source = text.splitlines(keepends=True)
        return {"cell_type": "code", "metadata": {}, "outputs": [], "source": source}

    document = {"cells": list(map(cell, cells)), "metadata": metadata, "nbformat": 4}
    return json.dumps(document, indent=1, ensure_ascii=False) + "\n"
