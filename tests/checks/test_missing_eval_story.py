"""The places that a DET201 finding points to."""

from projects import lint

SCRIPT = """\
import torch

def report(model, x):
    model.train()
    with torch.no_grad():
        print(model(x))
"""


def test_a_switch_is_not_called_the_place_where_a_model_was_built(tmp_path):
    (finding,) = lint(tmp_path, {"report.py": SCRIPT})
    labels = [one.message for one in finding.related if one.place.line == 4]
    assert labels == ["put in train mode here"]
