"""Generated guards and rates get a finding exactly when running them would drop in eval mode."""

from itertools import product
from types import SimpleNamespace

from casefile import Case
from hypothesis import given, settings
from hypothesis import strategies as st

seeded = settings(derandomize=True, deadline=None, max_examples=40, database=None)

LAYER = """\
import torch.nn.functional as F
from torch import nn


class Layer(nn.Module):
    def forward(self, x, first=False, second=False):
        {body}
"""
GUARDS = [
    "return F.dropout(x, 0.2) if {test} else x",
    "if {test}:\n            x = F.dropout(x, 0.2)\n        return x",
    "if not {test}:\n            return x\n        return F.dropout(x, 0.2)",
    "wanted = {test}\n        return (wanted or None) and F.dropout(x, 0.2)",
]
tests = st.recursive(
    st.sampled_from(["first", "second", "(first is True)", "(second == False)"]),
    lambda inner: (
        st.builds("(not {})".format, inner)
        | st.builds("({} {} {})".format, inner, st.sampled_from(["and", "or"]), inner)
    ),
    max_leaves=4,
)
factors = st.recursive(
    st.sampled_from(["self.training", "float(self.training)", "(not self.training)", "1"]),
    lambda inner: st.builds("(1 - {})".format, inner) | st.builds("({} * {})".format, inner, inner),
    max_leaves=3,
)


def confidences(root, body):
    case = Case("generated", frozenset({"DET301", "DET302"}))
    case.add_file("net.py", LAYER.format(body=body))
    case.write(root)
    return [finding.confidence for finding in case.lint(root, include_low=True)]


@seeded
@given(guard=st.sampled_from(GUARDS), test=tests)
def test_dropout_is_low_exactly_when_a_caller_must_ask_for_it(tmp_path_factory, guard, test):
    by_default, *on_request = (
        eval(test, {"first": first, "second": second})
        for first, second in product((False, True), repeat=2)
    )
    found = confidences(tmp_path_factory.mktemp("guards"), guard.format(test=test))

    assert found == (["high"] if by_default else ["low"] if any(on_request) else [])


@seeded
@given(factor=factors)
def test_a_rate_is_flagged_exactly_when_it_is_positive_in_eval_mode(tmp_path_factory, factor):
    body = f"return F.scaled_dot_product_attention(x, x, x, dropout_p=self.rate * {factor})"
    is_positive = eval(factor, {"self": SimpleNamespace(training=False)}) > 0

    assert confidences(tmp_path_factory.mktemp("rates"), body) == ["medium"] * is_positive
