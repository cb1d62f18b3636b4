"""Options, rule selection and suppression comments."""

import pytest
from snippets import BAD, DOUBTFUL, GOOD, HEAD, TWO_FILES, WARNING, notebook

import detlint
from detlint.base.registry import all_rules
from detlint.cli import main
from detlint.project.options import KEYS


def codes(project, *args):
    return [code for _, _, code in project.sites(*args)]


@pytest.mark.parametrize(
    ("stored", "args", "expected"),
    [
        ("", [], ["DET301", "DET102"]),
        ("", ["--select", "DET3"], ["DET301"]),
        ("", ["--select", "det2, nondeterministic-op"], ["DET102"]),
        ("", ["--select", "DET102", "--ignore", "DET1"], ["DET102"]),
        ("", ["--select", "ALL", "--ignore", "DET102"], ["DET301"]),
        ("", ["--select", "DET301", "--ignore", "DET301"], []),
        ('select = ["DET1"]', ["--extend-select", "DET3"], ["DET301", "DET102"]),
        ('ignore = ["DET301"]', [], ["DET102"]),
        ('ignore = ["DET301"]', ["--select", "DET3"], ["DET301"]),
        ('per-file-ignores = {"tests/*" = ["DET1"]}', [], ["DET301"]),
        ('per-file-ignores = {"!tests" = ["ALL"]}', [], ["DET102"]),
        ('exclude = ["tests"]', ["--exclude", "a.py"], []),
    ],
)
def test_selection(project, stored, args, expected):
    project.write({"a.py": BAD, "tests/unit/b.py": WARNING, "detlint.toml": stored})
    assert codes(project, *args) == expected


def test_min_confidence(project):
    project.write({"a.py": DOUBTFUL})
    assert codes(project) == []
    assert [f["confidence"] for f in project.findings("--min-confidence", "low")] == ["low"]


def test_configuration_is_found_from_a_subfolder(project, monkeypatch):
    project.write({"src/a.py": BAD, "src/b.py": BAD})
    project.write({"pyproject.toml": '[tool.detlint]\nexclude = ["src/b.py"]'})
    monkeypatch.chdir("src")
    assert project.sites() == [("a.py", 7, "DET301")]


def test_a_named_file_replaces_the_projects_own(project):
    project.write({"a.py": BAD, "b.py": WARNING, "detlint.toml": 'select = ["DET3"]'})
    project.write({"ci/strict.toml": 'ignore = ["DET3"]'})
    assert codes(project, "--config", "ci/strict.toml") == ["DET102"]
    assert "missing.toml" in project.error("--config", "missing.toml")


def test_each_project_keeps_its_own_settings(project):
    project.write({"a.py": BAD, "inner/b.py": BAD, "inner/c.py": WARNING})
    project.write({"inner/detlint.toml": 'ignore = ["DET3"]', "template/pyproject.toml": "{{ x }}"})
    assert project.sites() == [("a.py", 7, "DET301"), ("inner/c.py", 5, "DET102")]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("min_confidence = 'low'", "min_confidence: unknown key; did you mean `min-confidence`?"),
        ("select = ['missing-evl']", "did you mean `missing-eval`?"),
        ("select = [1]", "select: expected a list of strings"),
        ("fail-on = 'always'", "fail-on: expected warning, error, confirmed or never"),
        ("torch-version = 2.10", "put the version in quotes"),
        ("jobs = true", "jobs: expected a whole number"),
        ("timeout = nan", "timeout: expected a number of seconds"),
        ("per-file-ignores = ['a.py']", "per-file-ignores: expected a table"),
        ("confirm = true", "confirm: this can only be given on the command line"),
        ("fix = true", "fix: this can only be given on the command line"),
        ("select = [", "pyproject.toml is not valid TOML"),
        ("catalog = {nonsense = 1}", "nonsense"),
    ],
)
def test_bad_configuration(project, line, message):
    project.write({"a.py": BAD, "pyproject.toml": f"[tool.detlint]\n{line}\n"})
    assert message in project.error()


def test_every_rule_page_has_the_form_that_the_registry_reads():
    for rule in all_rules().values():
        heading = f"# {rule.code} {rule.name}\n\nSeverity: {rule.severity}\n\n"
        assert rule.page.startswith(heading)
        assert rule.summary[0] != "#"


@pytest.mark.parametrize(
    "comment",
    [
        "# detlint: ignore[DET301]",
        "# detlint: ignore[DET301] every answer is a sample",
        "#detlint:ignore[ dropout-forced-on ]",
        "# detlint: ignore[DET3]",
        "# detlint: ignore",
        "# detlint: ignore-file[DET301]",
        "# noqa: DET301",
        "# type: ignore  # NOQA:E501,DET301 why",
    ],
)
@pytest.mark.parametrize("line", range(3))
def test_a_suppression_on_any_line_of_the_expression(project, comment, line):
    lines = ["        return F.dropout(", "            x, 0.5", "        )"]
    lines[line] += f"  {comment}"
    project.write({"a.py": HEAD + "\n".join(lines)})
    assert codes(project) == []


@pytest.mark.parametrize("tail", ["  # noqa", "  # noqa: E501", ', "# noqa: DET301"'])
def test_what_is_no_suppression(project, tail):
    project.write({"a.py": BAD.rstrip() + tail})
    assert codes(project) == ["DET301"]


def test_a_whole_file_suppression_covers_a_notebooks_other_cells(project):
    project.write({"a.ipynb": notebook(BAD, "# detlint: ignore-file[DET301]")})
    assert codes(project) == []


def test_unused_suppressions(project):
    project.write({"a.py": BAD.rstrip() + "  # detlint: ignore[DET301, DET102, DET3O1]\n"})
    found = project.findings()
    assert [(f["code"], f["line"], f["column"]) for f in found] == [("DET002", 7, 35)] * 2
    assert "unknown rule `DET3O1`" in found[0]["message"]
    assert "DET301" in found[0]["help"]
    assert "DET102" in found[1]["message"]


def test_a_suppression_is_judged_only_where_its_rule_ran(project):
    unused = GOOD.rstrip() + "  # noqa: DET301\n"
    project.write({"a.py": unused, "broken.py": unused + "def (:\n"})
    assert project.sites() == [("a.py", 7, "DET002"), ("broken.py", 8, "DET001")]
    assert codes(project, "--ignore", "DET301,DET001") == []


def test_a_blanket_suppression_can_be_unused(project):
    project.write({"a.py": "x = 1  # detlint: ignore\n", "b.py": "x = 1  # noqa: DET301, DET002\n"})
    assert project.sites() == [("a.py", 1, "DET002")]


def test_a_suppression_of_a_low_finding_is_in_use(project):
    project.write({"a.py": DOUBTFUL.rstrip() + "  # detlint: ignore[DET1]\n"})
    assert codes(project) == []


def test_a_suppression_holds_when_only_the_related_file_is_named(project):
    project.write(TWO_FILES)
    assert project.sites("train.py") == [("engine.py", 6, "DET201")]
    project.write({"engine.py": TWO_FILES["engine.py"].rstrip() + "  # noqa: DET201\n"})
    assert project.sites("train.py") == []


def test_only_what_was_given_overrides_the_file(project):
    project.write({"a.py": DOUBTFUL, "detlint.toml": 'min-confidence = "low"'})
    assert codes(project, "--fail-on", "error") == ["DET101"]
    # The default's own value counts too, once it is given.
    assert codes(project, "--min-confidence", "medium") == []
    assert detlint.lint_paths(options={"select": []}) == []


def test_each_key_but_the_tables_has_a_flag():
    flags = {option.opts[0].removeprefix("--") for option in main.params}
    assert KEYS - flags == {"catalog", "per-file-ignores"}
