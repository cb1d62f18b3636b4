"""Whatever the cache stores comes back as it was."""

import dataclasses
import math
from enum import Enum
from typing import Any

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from snippets import BAD

from detlint.base.finding import Finding
from detlint.base.serial import decode, encode
from detlint.catalog import load_catalog
from detlint.driver.results import EntryResult
from detlint.index.file_index import FileIndex
from detlint.index.indexing import index_file
from detlint.syntax import ir
from detlint.triggers.selection import Triggers


class Side(Enum):
    LEFT = "left"


@pytest.mark.parametrize(
    ("form", "value"),
    [
        (list[str], ["caf\udce9.py"]),
        (ir.Expr, ir.Logical(0, 9, ["or"], [ir.Constant(0, 5, math.inf), ir.Name(8, 9, "a")])),
        (dict[int, frozenset[str]], {3: frozenset("ab")}),
        (tuple[Side, tuple[int, ...] | None], (Side.LEFT, (1, 2))),
    ],
)
def test_what_plain_json_would_change(form, value):
    assert decode(form, encode(value)) == value


def test_any_result_comes_back():
    # With every field filled, so that a new one of a type that cannot be read fails here.
    results = st.builds(
        EntryResult, **{field.name: ... for field in dataclasses.fields(EntryResult)}
    )

    @settings(derandomize=True, max_examples=25, deadline=None, phases=[Phase.generate])
    @given(results, st.from_type(Finding))
    def check(result, finding):
        # Unlike `==`, this tells a named tuple from a plain one, and an enum from its number.
        assert repr(decode(EntryResult, encode(result))) == repr(result)
        assert repr(decode(Finding, encode(finding))) == repr(finding)

    check()


def test_an_index_comes_back():
    index = index_file("a.py", BAD.encode(), Triggers(load_catalog()))
    assert index.seeds
    assert dataclasses.asdict(decode(FileIndex, encode(index))) == dataclasses.asdict(index)


@pytest.mark.parametrize("name", ["dataclass", "Evaluate"])
def test_stored_text_can_build_only_the_declared_types(name):
    with pytest.raises(TypeError):
        decode(ir.Expr, f'[0, 1, null, "{name}"]')


@pytest.mark.parametrize("form", [Any, bytes, dict[float, str], tuple[int] | list[int]])
def test_a_type_that_would_come_back_changed_is_refused(form):
    with pytest.raises(TypeError):
        decode(form, "[]")
