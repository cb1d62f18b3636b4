"""Findings depend on what a case does, not on how it is spelt."""

import ast
import re
from dataclasses import replace

import pytest
from casefile import Site, all_cases
from rewriters import (
    REWRITES,
    add_brackets,
    alias_imports,
    mislead,
    rename_variables,
    respace,
    rewritten,
)

CASES = {re.sub(r"\W+", "-", case.title).strip("-").lower(): case for case in all_cases()}

SAMPLE = """\
import os.path
import numpy as np
from torch import nn
size = 3
def build(rows, scale=size):
    total = np.sum(rows[0], axis=-1) * scale  # the sum
    return nn.Linear(total, size), os.path, f"{total}"
def other(total):
    return total
"""


def verdicts(case, root, *rewrites):
    """Where the findings of a default run are, how sure they are, and whether they have a fix."""
    twin = replace(case, files=rewritten(case.files, *rewrites))
    twin.write(root)
    return {(*Site.of(one), one.confidence, one.fix is not None) for one in twin.lint(root)}


@pytest.mark.parametrize("name", CASES)
def test_rewritten_case(name, tmp_path):
    case = CASES[name]
    before = verdicts(case, tmp_path)
    if verdicts(case, tmp_path, *REWRITES) == before:
        return
    lines = [case.title]
    for rewrites in [*((one,) for one in REWRITES), REWRITES]:
        label = rewrites[0].__name__ if len(rewrites) == 1 else "all together"
        after = verdicts(case, tmp_path, *rewrites)
        lines += [f"{label}: {'gained' if v in after else 'lost'} {v}" for v in before ^ after]
    pytest.fail("\n".join(lines), pytrace=False)


def test_only_variables_and_foreign_imports_are_renamed():
    assert rewritten({"a.py": SAMPLE}, alias_imports, rename_variables)["a.py"].splitlines() == [
        "import os.path",
        "import numpy as i_1",
        "from torch import nn as i_2",
        "v_3 = 3",
        "def build(rows, scale=v_3):",
        "    v_7 = i_1.sum(rows[0], axis=-1) * scale  # the sum",
        '    return i_2.Linear(v_7, v_3), os.path, f"{v_7}"',
        "def other(total):",
        "    return total",
    ]


def test_layout_changes_the_text_but_never_the_tree():
    layout = (add_brackets, respace, mislead)
    line = rewritten({"a.py": SAMPLE}, *layout)["a.py"].splitlines()[5]
    assert line.startswith(
        "    total=( np.sum ( ( rows [0] ),axis = ( -1 ) )*scale )  # the sum  #"
    )
    for case in list(CASES.values())[::10]:
        for path, text in rewritten(case.files, *layout).items():
            if text != case.files[path]:
                assert ast.dump(ast.parse(text)) == ast.dump(ast.parse(case.files[path])), path
