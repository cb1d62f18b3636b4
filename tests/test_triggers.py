"""Code that can give no finding must not be chosen for analysis: that is where the time goes."""

import pytest

from detlint.catalog import load_catalog
from detlint.index.indexing import index_file
from detlint.triggers.interest import Interest
from detlint.triggers.selection import Triggers

IMPORTS = "import torch\nimport torch.nn.functional as F\n"


def index_of(header, *body):
    lines = "".join(f"        {line}\n" for line in body)
    source = f"{IMPORTS}class Net(torch.nn.Module):\n    {header}\n{lines}"
    return index_file("net.py", source.encode(), Triggers(load_catalog()))


def is_chosen(header, *body):
    return any(
        interest & Interest.BY_DEFAULT for interest in index_of(header, *body).seeds.values()
    )


@pytest.mark.parametrize(
    ("harmless", "suspect"),
    [
        ("F.dropout(x, 0.1, self.training)", "F.dropout(x, 0.1, True)"),
        ("F.dropout(f(x, 1), training=self.training)", "F.dropout(f(x, training=self.training))"),
        ("F.scaled_dot_product_attention(x, x, x)", "F.scaled_dot_product_attention(*x)"),
        ("x.repeat_interleave(self.groups, dim=1)", "x.repeat_interleave(x.sum(0), dim=1)"),
        ("F.dropout(x, \\\n 0.0)", "F.scaled_dot_product_attention(x, x, x, \\\n dropout_p=0.1)"),
        ("F.dropout(x, 0) + F.dropout(x, 0)", "F.dropout(x, 0) + F.dropout (x)"),
        ("torch.empty(3).zero_()", "torch.empty(3).abs_()"),
    ],
)
def test_a_plainly_harmless_call_is_passed_over(harmless, suspect):
    assert not is_chosen("def forward(self, x):", f"return {harmless}")
    assert is_chosen("def forward(self, x):", f"return {suspect}")


def test_an_option_named_like_a_function_is_no_alias():
    index = index_of(
        "def __init__(self, config):", "self.rate = config.dropout", "self.drop = F.dropout"
    )
    assert index.aliases == ["drop"]
