"""Triggers may only save time: they hide no finding, and pass over what is plainly right."""

import re
from dataclasses import replace

import pytest
from casefile import CODES, Site, all_cases
from rewriters import REWRITES, rewritten

from detlint.base.request import Request
from detlint.catalog import load_catalog
from detlint.driver.engine import find_faults
from detlint.index.indexing import index_file
from detlint.triggers.interest import Interest
from detlint.triggers.selection import Triggers

CASES = {re.sub(r"\W+", "-", case.title).strip("-").lower(): case for case in all_cases()}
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


@pytest.mark.parametrize("name", CASES)
def test_every_function_gives_the_same_findings(name, tmp_path):
    case = replace(CASES[name], codes=frozenset(CODES))
    case.write(tmp_path)

    def sites(every_function):
        findings = case.lint(tmp_path, include_low=True, every_function=every_function)
        return {(Site.of(one), one.confidence, one.fix) for one in findings}

    chosen, everything = sites(False), sites(True)
    assert everything - chosen == set()
    # A low finding is a doubt, which callers that no trigger asked for may clear.
    assert {confidence for _, confidence, _ in chosen - everything} <= {"low"}


def test_every_function_mode_does_not_ask_the_triggers(tmp_path, monkeypatch):
    source = f"{IMPORTS}def blur(x):\n    return F.interpolate(x, 8, mode='bilinear')\n"
    (tmp_path / "a.py").write_text(source)
    monkeypatch.setattr(Triggers, "seeds_in", lambda *_: {})
    named, codes = frozenset({"a.py"}), frozenset(CODES)
    request = Request(tmp_path, ("a.py",), named, codes, cache_dir=tmp_path / "cache", jobs=0)

    assert find_faults(request) == []
    assert [one.code for one in find_faults(replace(request, every_function=True))] == ["DET102"]
    assert find_faults(request) == []


def test_the_same_chunks_are_chosen_however_a_case_is_spelt():
    triggers = Triggers(load_catalog())

    def choices(path, text):
        index = index_file(path, text.encode(), triggers)
        chunks = [
            (name, index.seeds.get(c.start), c.start in index.effects) for name, c in index.units()
        ]
        return chunks, index.has_main_guard, index.does_work, index.search_paths

    differing = [
        f"{name}: {path}"
        for name, case in list(CASES.items())[::3]
        for path, text in rewritten(case.files, *REWRITES).items()
        if text != case.files[path] and choices(path, text) != choices(path, case.files[path])
    ]
    assert differing == []
