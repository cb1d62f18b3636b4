"""Findings speak the language of the framework that they are about."""

import pytest
from casefile import CASES, read_cases

BY_TITLE = {
    case.title.partition(": ")[2]: case
    for name in ("frameworks-dropout.md", "frameworks-ops.md")
    for case in read_cases(CASES / name)
}


@pytest.mark.parametrize(
    ("title", "message", "advice"),
    [
        ("A layer is forced on in call", "`Dropout` stays on at inference", "leave `training` out"),
        ("The default of call is true", "leaves `training` out", "default to False"),
        ("A dropout function in call", "has no mode argument", "`keras.layers.Dropout`"),
        ("Linen's setup forces a layer on", "`deterministic` is always False", "=not train`"),
        ("Linen's attention function is on by default", "defaults to False", "=not train`"),
        ("NNX is forced on in the call", "`deterministic` is always False", "`eval()`"),
        ("A seeded Keras script trains convolutions", "convolutions", "enable_op_determinism()"),
        ("A Flax script trains convolutions", "convolutions", "XLA_FLAGS"),
        ("An indexed add", "repeated index", "XLA_FLAGS"),
    ],
)
def test_advice_suits_the_framework(title, message, advice, tmp_path):
    case = BY_TITLE[title]
    case.write(tmp_path)
    (finding,) = case.lint(tmp_path)
    assert message in finding.message
    assert advice in finding.help
    assert not any(word in finding.message + finding.help for word in ("self.training", "torch"))
    assert finding.fix is None
