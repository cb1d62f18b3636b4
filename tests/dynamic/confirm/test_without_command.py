"""Code that detlint starts by itself: scripts, notebooks, and libraries on synthesised inputs."""

import json
import socket

import pytest
from flagged import Project, dropout, flag, put

from detlint.base.finding import Place
from detlint.dynamic.plan import Sources
from detlint.dynamic.targets import examine

LAYERS = """
    import torch
    import torch.nn.functional as F
    from torch import nn

    from .names import KIND


    class Attention(nn.Module):
        def __init__(self, dim, num_heads, attn_drop=0.0, fused=False):
            super().__init__()
            self.qkv = nn.Linear(dim, 3 * dim)
            self.drop = nn.Dropout(attn_drop)
            self.fused = fused

        def forward(self, x, mask=None):
            q, k, v = self.qkv(x).chunk(3, -1)
            if self.fused:
                return «attention|F.scaled_dot_product_attention(q, k, v, dropout_p=self.drop.p)»
            return v


    class Configured(nn.Module):
        def __init__(self, config):
            super().__init__()
            self.conv = nn.Conv2d(config.num_channels, config.hidden_size, 3)
            self.dropout = config.hidden_dropout
            self.up = «up|nn.Upsample(scale_factor=2, mode="bicubic")»

        def forward(self, x):
            return «configured|F.dropout(self.up(self.conv(x)), self.dropout)»


    class Guarded(nn.Module):
        def forward(self, x):
            return «guarded|F.dropout(x, 0.5, self.training)»


    class Unbuildable(nn.Module):
        def __init__(self):
            raise OSError("no weights here")

        def forward(self, x):
            return «unbuildable|F.dropout(x)»


    class Service:
        def __init__(self):
            self.model = nn.Sequential(nn.Linear(32, 4), nn.Dropout())

        def predict(self, x):
            return «service|self.model(x)»


    class Segments(nn.Module):
        def __init__(self):
            super().__init__()
            self.table = nn.Embedding(2, 16)

        def forward(self, x):
            return «small_table|F.dropout(self.table(x))»


    def residual(x, update, p=0.0):
        return x + «function|F.dropout(update, p)»


    def overwrite(x, index):
        return «raises|x.clone().put_(index, x)»


    def total(values, index):
        return «races|torch.zeros(8).index_put_((index,), values, accumulate=True)»


    def assign(x, index, values):
        «unknown|x[index] = values»


    def evaluate(model, x):
        return «callers_model|model(x)»


    torch.set_num_threads(4)
"""

BROKEN = """
    import os

    import absent
    import torch


    def f(x):
        return «broken|absent.dropout(x)»


    def g(x):
        return «spared|torch.nn.functional.dropout(x)»


    def h(x):
        os._exit(3)
        return «fatal|torch.nn.functional.dropout(x)»


    def i(x):
        return «after_fatal|torch.nn.functional.dropout(x)»
"""

SCRIPT = """
    import os
    import socket
    import time

    import torch
    import torch.nn.functional as F
    from engine import predict
    from torch import nn


    class Net(nn.Module):
        def forward(self, x):
            return «train_only|F.dropout(x)»


    torch.save(torch.zeros(1), "best.pt")
    assert torch.load("best.pt").item() == 0
    os.remove("notes.txt")
    for reach_out in (lambda: os.system("touch ran"), lambda: socket.create_connection(SERVER)):
        try:
            reach_out()
        except OSError:
            pass
    Net()(torch.ones(4))
    predict(«engine+|nn.Dropout()», torch.ones(64))
    raise SystemExit("no data set here")
"""

ENGINE = """
    import torch


    @torch.no_grad()
    def predict(model, x):
        return «engine|model(x)»
"""


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    files = {
        "src/pack/__init__.py": "",
        "src/pack/names.py": "KIND = 1",
        "src/pack/layers.py": LAYERS,
        "src/pack/broken.py": BROKEN,
    }
    attention = "torch.nn.functional.scaled_dot_product_attention"
    setitem = "torch.Tensor.__setitem__"
    return Project(
        tmp_path_factory.mktemp("library"),
        files,
        attention=flag("DET302", attention, scope="Attention.forward"),
        up=flag("DET101", "torch.nn.Upsample", "interpolate.bicubic", "Configured.__init__"),
        configured=dropout("Configured.forward"),
        guarded=dropout("Guarded.forward"),
        unbuildable=dropout("Unbuildable.forward"),
        service=flag("DET201", scope="Service.predict"),
        function=dropout("residual"),
        raises=put("overwrite"),
        races=flag("DET102", "torch.Tensor.index_put_", "index_put.accumulate.cpu", "total"),
        unknown=flag("DET102", setitem, "index_put.overwrite", "assign", "low"),
        callers_model=flag("DET201", scope="evaluate"),
        broken=dropout("f"),
        spared=dropout("g"),
        fatal=dropout("h"),
        after_fatal=dropout("i"),
        small_table=dropout("Segments.forward"),
    ).confirm()


def test_the_evidence_says_what_was_made_up(library):
    phrases = ("fused=True", "synthesised inputs", "attn_drop raised from 0")
    library.expect("attention", "confirmed", *phrases)
    library.expect("configured", "confirmed", "dropout raised from 0")
    library.expect("function", "confirmed", "p raised from 0")


@pytest.mark.parametrize("name", ["service", "raises", "races", "spared"])
def test_plain_classes_and_functions_are_called(library, name):
    library.expect(name, "confirmed", "synthesised inputs")


def test_token_ids_fit_the_table(library):
    library.expect("small_table", "confirmed", "int64[2, 16]")


def test_a_call_that_ends_the_process_costs_only_its_own_verdict(library):
    library.expect("fatal", "inconclusive", "broken.py failed")
    library.expect("after_fatal", "confirmed")


def test_a_layer_gets_a_backward_pass(library):
    library.expect("up", "needs-gpu", "forward and backward")


def test_synthesised_inputs_clear_nothing(library):
    library.expect("guarded", "inconclusive", "drew no random numbers", "clears nothing")


def test_what_cannot_be_called_says_why(library):
    library.expect("unbuildable", "inconclusive", "no weights here")
    library.expect("callers_model", "inconclusive", "`model` comes from the caller")
    library.expect("unknown", "inconclusive", "real data")
    library.expect("broken", "inconclusive", "No module named 'absent'")


def test_a_script_is_announced_and_harms_nothing(tmp_path, capfd):
    with socket.create_server(("127.0.0.1", 0)) as server:
        script = SCRIPT.replace("SERVER", repr(server.getsockname()))
        files = {"main.py": script, "engine.py": ENGINE, "best.pt": "weights", "notes.txt": "keep"}
        project = Project(
            tmp_path,
            files,
            train_only=dropout("Net.forward"),
            engine=flag("DET201", scope="predict"),
        )
        before = {path: path.read_bytes() for path in tmp_path.iterdir()}
        run = project.confirm()
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
    run.expect("engine", "confirmed")
    run.expect("train_only", "confirmed", "synthesised")
    shown = capfd.readouterr().err
    assert shown.index("main.py as a script") < shown.index("main.py failed: no data set here")


def test_an_endless_notebook_is_stopped_once_its_verdicts_are_in(tmp_path, capfd):
    cells = [
        "%matplotlib inline\nimport time, torch",
        "torch.ones(2).put_(torch.tensor([0]), torch.ones(1))",
        "time.sleep(600)",
    ]
    notebook = {"nbformat": 4, "cells": [{"cell_type": "code", "source": each} for each in cells]}
    project = Project(tmp_path, {"try.ipynb": json.dumps(notebook)})
    line = Sources(tmp_path).lines("try.ipynb").index(cells[1]) + 1
    project.places["it"] = Place("try.ipynb", line, 1, line, len(cells[1]) + 1)
    project.findings["it"] = project.placed("it", put())
    project.confirm().expect("it", "confirmed")
    assert "timed out" not in capfd.readouterr().err


@pytest.mark.parametrize(
    ("text", "is_script"),
    [
        ("if __name__ == '__main__':\n    pass", True),
        ("def main(): ...\nmain()", True),
        ("for batch in data:\n    loss.backward()", True),
        ("import logging\nlog = logging.getLogger()\nlogging.basicConfig()", False),
        ("for name in NAMES:\n    register_model(name)", False),
        ("def f(:", False),
    ],
)
def test_scripts_are_told_from_libraries(tmp_path, text, is_script):
    (tmp_path / "it.py").write_text(text)
    assert examine("it.py", Sources(tmp_path)).is_script == is_script
