"""The promises of docs/architecture.md that the import contracts cannot hold."""

import ast
import dataclasses
import enum
import re
import textwrap
from pathlib import Path

import pytest
from casefile import all_cases

from detlint.catalog import load_catalog
from detlint.driver import judging
from detlint.facts.store import Facts

CHECKOUT = Path(__file__).parent.parent
PACKAGE = CHECKOUT / "detlint"


def nodes_in(*folders):
    for path in (path for folder in folders for path in sorted((PACKAGE / folder).rglob("*.py"))):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            yield path.relative_to(PACKAGE).as_posix(), node


def files_that_mention(pattern, folder):
    paths = sorted((PACKAGE / folder).rglob("*.py"))
    return [path.name for path in paths if re.search(pattern, path.read_text("utf-8"))]


def test_the_top_of_the_package_holds_few_files():
    assert len([path for path in PACKAGE.iterdir() if path.is_file()]) <= 8


def test_the_tests_are_laid_out_as_the_source_is():
    folders = {
        path.relative_to(CHECKOUT).parts[1] for path in CHECKOUT.glob("tests/*/**/test_*.py")
    }
    layers = {path.name for path in PACKAGE.iterdir()}
    assert folders - layers == {"benchmarks", "gpu", "scripts"}


def test_the_interpreter_names_no_library():
    libraries = "|".join(load_catalog().libraries)
    assert files_that_mention(rf"(?i)\b(?:{libraries})\b", "interp") == []


def test_the_driver_names_no_rule():
    assert files_that_mention(r"DET\d", "driver") == []


def test_names_are_evidence_in_one_module_only():
    attributes = nodes_in("interp", "state", "domains", "checks", "driver")
    asking = {path for path, node in attributes if getattr(node, "attr", "") == "suggests"}
    assert asking == {"domains/common/guesses.py"}


def test_nothing_that_makes_facts_reads_source_text():
    """A file's text is for the parser, the triggers and the quoting of code."""
    readers = {
        path
        for path, node in nodes_in("interp", "state", "domains")
        if isinstance(node, ast.Attribute)
        and node.attr in ("text", "masked", "spelt")
        and ast.unparse(node.value).endswith(("file", "chunk"))
    }
    assert readers == set()


def test_every_meaning_of_the_vocabulary_is_used():
    strings = {
        getattr(node, "value", None) for _, node in nodes_in(".") if isinstance(node, ast.Constant)
    }
    assert sorted(load_catalog().meanings - strings) == []


def is_frozen(value):
    if isinstance(value, tuple | frozenset):
        return all(map(is_frozen, value))
    if dataclasses.is_dataclass(value):
        return type(value).__module__.startswith("detlint.catalog.")
    return value is None or isinstance(value, str | int | float | enum.Enum)


@pytest.mark.parametrize("case", all_cases()[::12], ids=lambda case: case.title)
def test_facts_hold_nothing_of_the_interpreter(case, tmp_path, monkeypatch):
    seen = []

    def record(entry, facts):
        seen.extend([entry, *facts])
        return Facts(entry, facts)

    monkeypatch.setattr(judging, "Facts", record)
    case.write(tmp_path)
    findings = case.lint(tmp_path, include_low=True)

    assert seen or not findings
    assert [fact for fact in seen if not is_frozen(fact)] == []
    assert all(type(fact).__module__.startswith("detlint.facts.") for fact in seen)


def test_the_documented_rule_is_the_real_one():
    page = (CHECKOUT / "docs" / "architecture.md").read_text("utf-8")
    (example,) = re.findall(r"```python\n(.*?) *```", page, re.DOTALL)
    assert textwrap.dedent(example) in (PACKAGE / "checks" / "late_switch.py").read_text("utf-8")


def test_the_documented_paths_exist():
    page = (CHECKOUT / "docs" / "architecture.md").read_text("utf-8")
    paths = set(re.findall(r"`(\w+/[\w/.-]*)`", page)) - {"detlint/X/", "tests/X/"}
    homes = (CHECKOUT, PACKAGE, PACKAGE / "dynamic")
    assert [path for path in paths if not any((home / path).exists() for home in homes)] == []
