"""What the catalog says of torch's layers and dropout functions is true of real torch."""

import inspect
import operator

import pytest
import torch

from detlint.base.request import Request
from detlint.catalog import load_catalog
from detlint.catalog.schema import Dropout, Layer
from detlint.driver.engine import find_faults

CATALOG = load_catalog()
SPELLINGS = sorted(
    call
    for entry in (*CATALOG.all(Layer), *CATALOG.all(Dropout))
    for call in entry.calls
    if call.startswith("torch.")
)
# A layer, the shape of its input, and how many times it is given.
LAYERS = [
    ("Dropout()", (4, 8), 1),
    ("Dropout(0.0)", (4, 8), 1),
    ("Dropout2d(0.3)", (4, 8, 2, 2), 1),
    ("AlphaDropout()", (4, 8), 1),
    ("RReLU()", (4, 8), 1),
    ("BatchNorm1d(8)", (4, 8), 1),
    ("BatchNorm1d(8, track_running_stats=False)", (4, 8), 1),
    ("LazyBatchNorm1d()", (4, 8), 1),
    ("InstanceNorm1d(8)", (4, 8, 3), 1),
    ("InstanceNorm1d(8, track_running_stats=True)", (4, 8, 3), 1),
    ("LazyInstanceNorm1d()", (4, 8, 3), 1),
    ("LayerNorm(8)", (4, 8), 1),
    ("GroupNorm(2, 8)", (4, 8), 1),
    ("MultiheadAttention(8, 2)", (4, 3, 8), 3),
    ("MultiheadAttention(8, 2, 0.5)", (4, 3, 8), 3),
    ("TransformerEncoderLayer(8, 2)", (4, 3, 8), 1),
    ("TransformerEncoderLayer(8, 2, 16, 0.0)", (4, 3, 8), 1),
    ("TransformerDecoderLayer(8, 2)", (4, 3, 8), 2),
    ("LSTM(8, 8, 2, dropout=0.5)", (4, 3, 8), 1),
    ("GRU(8, 8, 2, True, False, 0.5)", (4, 3, 8), 1),
    ("RNN(8, 8, 2, 'tanh', True, False, 0.5)", (4, 3, 8), 1),
    ("LSTM(8, 8, 1, dropout=0.5)", (4, 3, 8), 1),
    ("LSTM(8, 8, 2)", (4, 3, 8), 1),
]


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_names_exist_with_the_catalogs_parameters(spelling):
    real = operator.attrgetter(spelling.removeprefix("torch."))(torch)
    assert callable(real)
    try:
        parameters = inspect.signature(real).parameters
    except ValueError:
        return
    listed = CATALOG.signature(spelling)
    if "args" in parameters or not CATALOG.knows(spelling) or listed.positional == ("input",):
        return
    assert listed.positional == tuple(parameters)[: len(listed.positional)]
    assert listed.defaults == {name: parameters[name].default for name in listed.defaults}


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_missing_eval_is_reported_for_just_the_layers_that_depend_on_the_mode(tmp_path):
    torch.manual_seed(0)
    lines = ["import torch", "from torch import nn", "x = torch.randn(1)", "with torch.no_grad():"]
    differing = set()
    for source, shape, count in LAYERS:
        lines.append(f"    print(nn.{source}({', '.join('x' * count)}))")
        layer, inputs = eval(f"torch.nn.{source}"), [torch.randn(shape)] * count
        outputs = [layer.train(mode)(*inputs) for mode in (True, False)]
        in_train, in_eval = (out[0] if isinstance(out, tuple) else out for out in outputs)
        if not torch.allclose(in_train, in_eval, atol=1e-5):
            differing.add(len(lines))
    (tmp_path / "main.py").write_text("\n".join(lines) + "\n")

    request = Request(tmp_path, ("main.py",), frozenset({"main.py"}), frozenset({"DET201"}))

    assert 0 < len(differing) < len(LAYERS)
    assert {finding.place.line for finding in find_faults(request)} == differing


def test_a_symbolic_trace_freezes_the_training_flag():
    class Net(torch.nn.Module):
        def forward(self, x):
            return torch.nn.functional.dropout(x, 0.5, self.training)

    assert "traces-symbolically" in load_catalog().roles("torch.fx.symbolic_trace")
    ones = torch.ones(1000)
    assert not torch.equal(torch.fx.symbolic_trace(Net()).eval()(ones), ones)
    assert torch.equal(torch.fx.symbolic_trace(Net().eval())(ones), ones)
