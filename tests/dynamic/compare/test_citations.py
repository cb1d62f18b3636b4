"""Which static finding is cited for a difference."""

import pytest

from detlint.base.finding import Finding, Place
from detlint.dynamic.compare.citations import citations


def at(line):
    return Place("train.py", line, 1, line, 9)


STATIC = [
    Finding("DET101", "high", at(1), "layer", "", subject="torch.nn.Upsample"),
    Finding("DET104", "high", at(2), "mode", ""),
    Finding("DET501", "high", at(3), "python", "", subject="random.shuffle"),
    Finding("DET501", "high", at(4), "numpy", "", subject="numpy.random.rand"),
    Finding("DET503", "high", at(5), "set", ""),
    Finding("DET301", "high", at(6), "dropout", ""),
]
KERNEL = {"cause": "kernel", "op": "convolution_backward", "module_class": None, "device": "cpu"}


@pytest.mark.parametrize(
    ("difference", "line", "expected"),
    [
        ({"cause": "seed"}, 6, ["DET301 explains it: dropout"]),
        ({"cause": "seed"}, 9, []),
        (KERNEL, 6, []),
        ({**KERNEL, "device": "cuda"}, 9, ["DET104 may explain it: mode"]),
        ({**KERNEL, "module_class": "Upsample"}, 9, ["DET101 may explain it: layer"]),
        ({"cause": "data", "generators": ["numpy"]}, 9, ["DET501 may explain it: numpy"]),
        ({"cause": "data", "generators": []}, 9, ["DET503 may explain it: set"]),
        ({"cause": "memory"}, 9, []),
    ],
)
def test_a_citation_fits_the_cause(difference, line, expected):
    assert [cited.message for cited in citations(difference, [at(line)], STATIC)] == expected
