"""The examples on the rule pages are true, and the table in docs/rules.md is current.

Each python block under Bad or Good is a project of its own. A toml block configures the python
blocks that follow it in its section. Run this file to rewrite the table.
"""

import json
import re
from pathlib import Path
from typing import NamedTuple

import pytest
from casefile import Case
from click.testing import CliRunner

ROOT = Path(__file__).parents[2]
OVERVIEW = ROOT / "docs" / "rules.md"
HEAD = re.compile(r"# (DET\d{3}) ([a-z-]+)\n\nSeverity: (error|warning)\n\n(.+?)\n\n## ", re.DOTALL)
BLOCK = re.compile(r"^```(\w+)[^\n]*\n(.*?)^```$", re.MULTILINE | re.DOTALL)
TABLE = re.compile(r"^\| Code \|.*\n(?:\|.*\n)+", re.MULTILINE)
SECTIONS = ["Why it matters", "Bad", "Good", "When to suppress", "Sources"]
# Only a comparison of runs reports these.
NOT_LINTED = {"DET901", "DET902"}
# An unused suppression is one of an enabled rule, so the examples' rule must be enabled too.
ALSO_SELECTED = {"DET002": ["DET301"]}

PAGES = sorted((ROOT / "rules").glob("DET*.md"))


class Example(NamedTuple):
    source: str
    configuration: str


def sections(page):
    parts = re.split(r"^## (.+)\n", page.read_text(encoding="utf-8"), flags=re.MULTILINE)
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def examples(page, heading):
    configuration = ""
    for language, text in BLOCK.findall(sections(page).get(heading, "")):
        if language == "toml":
            configuration = text
        elif language == "python":
            yield Example(text, configuration)


def each_example(heading):
    return pytest.mark.parametrize(
        ("code", "example"),
        [
            pytest.param(page.name[:6], example, id=f"{page.stem}-{number}")
            for page in PAGES
            if page.name[:6] not in NOT_LINTED
            for number, example in enumerate(examples(page, heading), 1)
        ],
    )


def table():
    rows = ["| Code | Name | Severity | Reports |", "|---|---|---|---|"]
    for page in PAGES:
        code, name, severity, summary = HEAD.match(page.read_text(encoding="utf-8")).groups()
        opening = re.split(r"(?<=\.) (?=[A-Z`])", " ".join(summary.split()))[0].replace("|", r"\|")
        rows.append(f"| [{code}](../rules/{page.name}) | {name} | {severity} | {opening} |")
    return "\n".join(rows) + "\n"


@pytest.fixture
def lint(tmp_path, monkeypatch):
    from detlint.cli import main

    def run(code, example):
        in_pyproject = "[tool." in example.configuration or "[project" in example.configuration
        settings = tmp_path / ("pyproject.toml" if in_pyproject else "detlint.toml")
        settings.write_text(example.configuration, encoding="utf-8")
        (tmp_path / "example.py").write_text(example.source, encoding="utf-8")
        monkeypatch.chdir(tmp_path)
        # With DET001, an example that does not parse cannot pass for a good one.
        selected = ",".join([code, "DET001", *ALSO_SELECTED.get(code, [])])
        arguments = ["--no-cache", "--output-format", "json", "--select", selected]
        result = CliRunner().invoke(main, arguments, catch_exceptions=False)
        assert result.exit_code in (0, 1), result.output
        return result.exit_code, {found["code"] for found in json.loads(result.stdout)["findings"]}

    return run


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_page_has_every_part(page):
    head = HEAD.match(page.read_text(encoding="utf-8"))
    assert head, "a page opens with its code and name, its severity and a summary"
    assert page.stem == f"{head[1]}-{head[2]}"
    assert [heading for heading in sections(page) if heading in SECTIONS] == SECTIONS
    if head[1] not in NOT_LINTED:
        assert list(examples(page, "Bad"))
        assert list(examples(page, "Good"))


@each_example("Bad")
def test_a_bad_example_gives_its_rule(lint, code, example):
    assert lint(code, example) == (1, {code})


@pytest.mark.parametrize("code", ["DET201", "DET203", "DET301", "DET302", "DET402", "DET503"])
def test_fixes_keep_the_bad_examples_working(code, tmp_path, fix_trial):
    (page,) = (page for page in PAGES if page.name.startswith(code))
    for example in examples(page, "Bad"):
        case = Case(code, frozenset({code}), files={"example.py": example.source})
        case.write(tmp_path)
        fixes = [finding.fix for finding in case.lint(tmp_path) if finding.fix]
        assert fix_trial.harm_done(case.files, fixes) == []


@each_example("Good")
def test_a_good_example_gives_nothing(lint, code, example):
    assert lint(code, example) == (0, set())


def test_the_table_of_rules_is_current():
    written = TABLE.search(OVERVIEW.read_text(encoding="utf-8"))[0]
    assert written == table(), (
        "run `PYTHONPATH=tests/support python tests/checks/test_rule_pages.py` to rewrite it"
    )


if __name__ == "__main__":
    overview = OVERVIEW.read_text(encoding="utf-8")
    OVERVIEW.write_text(TABLE.sub(lambda _: table(), overview, count=1), encoding="utf-8")
