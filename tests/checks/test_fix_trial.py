"""The trial that every fixed case goes through notices a harmful fix."""

import os
import socket

import pytest

from detlint.base.finding import Fix, Place

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")

MODEL = "model = torch.nn.Dropout()"
AFTER_THE_MODEL = Place("main.py", 2, 9, 2, len(MODEL) + 1)


@pytest.mark.parametrize(
    ("statement", "harm"),
    [
        ("model.train()", []),
        ("model.eval()", ["after the fix, main.py trains in eval mode"]),
        ("raise KeyError", ["after the fix, main.py fails with KeyError()"]),
    ],
)
def test_harm_is_noticed(fix_trial, statement, harm):
    script = f"import torch\n{MODEL}\nmodel(torch.ones(2, requires_grad=True)).sum().backward()\n"
    fix = Fix("insert-after", AFTER_THE_MODEL, statement)
    assert fix_trial.harm_done({"main.py": script}, [fix]) == harm


def test_scripts_have_no_network(fix_trial):
    with socket.create_server(("127.0.0.1", 0)) as server:
        script = f"import socket\nsocket.socket().connect({server.getsockname()})\n"
        assert "without a network" in fix_trial.run({"main.py": script}, "main.py")["error"]
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
