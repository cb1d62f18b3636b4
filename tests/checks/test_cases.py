"""Every project in tests/cases gives the findings that its markers ask for, and no others.

The code in their help parses, and a project that runs still does after its fixes.
"""

import re
from collections import Counter

import pytest
from casefile import Case, Site, all_cases
from help_code import bad_code_in

from detlint.base.finding import Finding, Place

CASES = all_cases()


def each(cases):
    ids = [re.sub(r"\W+", "-", case.title).strip("-").lower() for case in cases]
    return pytest.mark.parametrize("case", cases, ids=ids)


def touches(finding, path):
    return path in {finding.place.path, *(related.place.path for related in finding.related)}


@each(CASES)
def test_case(case, tmp_path, fix_trial):
    case.write(tmp_path)
    findings = case.lint(tmp_path)
    problems = case.problems(findings)
    if case.low:
        found = case.lint(tmp_path, include_low=True)
        low = {Site.of(finding) for finding in found if finding.confidence == "low"}
        problems += [f"missed at low: {case.show(site)}" for site in sorted(case.low - low)]
        if [finding for finding in found if finding.confidence != "low"] != findings:
            problems.append("asking for low findings changed the others")
    problems += [f"help is no code: {code}" for one in findings for code in bad_code_in(one.help)]
    problems += fix_trial.harm_done(case.files, [one.fix for one in findings if one.fix])
    if problems:
        pytest.fail("\n".join([case.title, *problems]), pytrace=False)
    assert all(finding.message and finding.help for finding in findings)


@each([case for case in CASES if len(case.sources) > 1])
def test_a_file_named_alone_gets_the_same_findings(case, tmp_path):
    case.write(tmp_path)
    everything = case.lint(tmp_path)
    for path in case.sources:
        alone = [found for found in case.lint(tmp_path, named=[path]) if touches(found, path)]
        assert alone == [found for found in everything if touches(found, path)], path


def test_titles_are_unique():
    assert [title for title, n in Counter(case.title for case in CASES).items() if n > 1] == []


def test_the_harness_notices_every_kind_of_difference():
    case = Case("sample", frozenset({"DET201"}))
    markers = ["expect: DET201", "expect: DET201 high", "low: DET201", "allow: DET201"]
    case.add_file("a.py", "".join(f"f()  # {marker}\n" for marker in markers))
    places = [Place("a.py", line, 1, line, 4) for line in (2, 3, 4, 4)]
    findings = [Finding("DET201", "medium", place, "why", "how") for place in places]

    assert case.files == {"a.py": "f()\n" * 4}
    assert case.problems(findings) == [
        "missed DET201 at a.py:1 `f()`",
        "wrongly medium: DET201 at a.py:2 `f()`",
        "surplus DET201 at a.py:3 `f()`: why",
        "a finding is reported twice",
    ]


@pytest.mark.parametrize("marker", ["expect: DET20", "expect: DET201 sure", "expect: DET301"])
def test_a_bad_marker_is_refused(marker):
    with pytest.raises(ValueError, match="mark"):
        Case("sample", frozenset({"DET201"})).add_file("a.py", f"f()  # {marker}\n")
