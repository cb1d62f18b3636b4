"""After an edit only the entries that read the edited code run again, with the same findings."""

import random
from dataclasses import replace

import pytest
from casefile import CODES, all_cases
from editors import edited
from projects import EVALUATE, FILES, MODEL, TRAIN, lint, sites

from detlint.base.request import Request
from detlint.driver import worker
from detlint.driver.engine import examine

CASES = all_cases()
SPARE = "\n\ndef spare(x):\n    return x + 1\n"
ALL = {("train.py", ""), ("evaluate.py", "evaluate"), ("model.py", "Net.forward")}


@pytest.fixture
def reruns(tmp_path, monkeypatch):
    """Gives the entries that an edit makes run again, and holds the findings to a cold run's."""
    entries, analyse = [], worker._analyse

    def counted(project, entry):
        entries.append((entry.path, entry.name))
        return analyse(project, entry)

    def after(edits):
        entries.clear()
        warm = lint(tmp_path, edits, cache_dir=tmp_path / "cache", jobs=0)
        rerun = set(entries)
        assert warm == lint(tmp_path, jobs=0)
        return rerun

    monkeypatch.setattr(worker, "_analyse", counted)
    assert after(FILES | {"model.py": MODEL + SPARE}) == ALL
    return after


def test_comments_and_blank_lines_rerun_nothing(tmp_path, reruns):
    def commented(text):
        return "# top\n" + text.replace(":\n", ":  # why\n\n")

    assert reruns({name: commented(text) for name, text in FILES.items()}) == set()
    findings = lint(tmp_path, cache_dir=tmp_path / "cache")
    assert sites(findings) == [("evaluate.py", 9, "DET201"), ("model.py", 15, "DET301")]
    assert reruns(FILES) == set()


def test_a_function_that_nothing_read_reruns_nothing(reruns):
    assert reruns({"model.py": MODEL + SPARE.replace("x + 1", "max(x)")}) == set()
    assert reruns({"model.py": MODEL.replace("\n\nclass", f"{SPARE}\n\nclass")}) == set()


def test_an_edited_function_reruns_its_readers(reruns):
    edit = {"evaluate.py": EVALUATE.replace("model(x)", "model(x) * 2")}
    assert reruns(edit) == {("train.py", ""), ("evaluate.py", "evaluate")}
    assert reruns({"train.py": TRAIN.replace("(2)", "(3)")}) == {("train.py", "")}


def test_a_name_that_was_looked_for_in_vain_is_read_too(reruns):
    assert reruns({"model.py": f"{MODEL}\n\ndef super():\n    pass\n"}) >= {("train.py", "")}


def test_a_new_file_reruns_only_what_could_import_it(tmp_path, reruns):
    assert reruns({"notes.py": "TITLE = 'notes'\n"}) == set()
    reruns(
        {"train.py": TRAIN.replace("    net.train()", "    import prepare\n    prepare.it(net)")}
    )
    assert reruns({"prepare.py": "def it(net):\n    net.cpu()\n"}) == {("train.py", "")}
    (tmp_path / "prepare.py").unlink()
    assert reruns({}) == {("train.py", "")}


def test_a_comment_is_not_quoted(tmp_path):
    call = EVALUATE.replace("model(x)", "model.get(  # first\n            '#')(x)")
    files = FILES | {"evaluate.py": call, "train.py": TRAIN.replace("(net,", "({'#': net},")}
    assert "`model.get( '#')`" in lint(tmp_path, files)[0].message


@pytest.mark.parametrize("seed", range(40))
def test_any_sequence_of_edits_gives_what_a_cold_run_does(tmp_path, seed):
    chance = random.Random(seed)
    case = chance.choice([one for one in CASES if len(one.files) > 1] if seed % 2 else CASES)
    files = case.files
    for _ in range(8):
        for path in case.files.keys() - files.keys():
            (tmp_path / path).unlink(missing_ok=True)
        now = replace(case, files=files)
        now.write(tmp_path)
        context = tuple(sorted(files.keys() - set(now.sources)))
        cold = Request(tmp_path, now.sources, frozenset(files), frozenset(CODES), context, jobs=0)
        cold = replace(cold, include_low=chance.random() < 0.5)
        assert examine(replace(cold, cache_dir=tmp_path / ".cache")) == examine(cold), files
        files = edited(files, case.files, chance)


def test_a_star_import_is_followed_only_to_where_the_name_is(reruns):
    starred = TRAIN.replace("from model import Net", "from parts import *")
    parts = "from model import *\nfrom extras import *\n"
    reruns({"train.py": starred, "parts.py": parts, "extras.py": SPARE})
    assert reruns({"extras.py": f"{SPARE}\nOTHER = 1\n"}) == set()
    assert ("train.py", "") in reruns({"extras.py": "def Net():\n    return print\n"})
