"""Which of Inductor's rows a compiled model matches, even at low confidence."""

import pytest
from casefile import Case

REQUEST = "torch.use_deterministic_algorithms(True)"
DEBUG_MODE = "torch.set_deterministic_debug_mode(2)"
COMPILE = "model = torch.compile(model)"
RUN = "model(torch.ones(2)).sum().backward()"


@pytest.mark.parametrize(
    ("lines", "rows"),
    [
        ([COMPILE, RUN], ["inductor.autotune"]),
        ([REQUEST, COMPILE, RUN], []),
        ([COMPILE, REQUEST, RUN], []),
        ([COMPILE, RUN, REQUEST], ["inductor.autotune"]),
        ([DEBUG_MODE, COMPILE, RUN], ["inductor.autotune"]),
        (["@torch.compile", "def model(x): return x", REQUEST, RUN], []),
        (["model = torch.compile(dynamic=True)(model)", RUN], ["inductor.autotune"]),
        (["model.compile(backend='eager')", RUN], []),
        (["model = torch.compile(model, disable=True)", RUN], []),
    ],
)
def test_rows(tmp_path, lines, rows):
    case = Case("compiled", frozenset({"DET101", "DET102", "DET103"}))
    case.add_file("main.py", "\n".join(["import torch", "model = torch.nn.Linear(2, 2)", *lines]))
    case.write(tmp_path)
    assert [finding.row for finding in case.lint(tmp_path, include_low=True)] == rows
