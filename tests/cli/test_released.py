"""What release 0.1.0 wrote, and what it accepted, still holds. The stored files are its own."""

import json

import pytest
from released.project import FILES
from released.record import HERE, fingerprints, names


def stored(name):
    return json.loads((HERE / name).read_text())


@pytest.fixture
def adopted(folder):
    folder.write({**FILES, "baseline.json": (HERE / "baseline.json").read_bytes()})
    return folder


def test_the_baseline_has_an_entry_for_each_static_rule():
    static = {rule.split()[0] for rule in stored("names.json")["rules"]} - {"DET901"}
    assert {entry["code"] for entry in stored("baseline.json")["findings"]} == static


def test_the_baseline_and_the_fingerprints_name_the_same_findings(adopted):
    # Rules that came later are new to any baseline.
    entries = stored("baseline.json")["findings"]
    released = {entry["code"] for entry in entries}
    report = json.loads(adopted.run("--output-format=json", "--baseline=baseline.json").stdout)
    assert [f for f in report["findings"] if f["code"] in released] == []
    assert report["baseline"] == {"known": len(entries), "stale": 0}
    assert {
        name: [line for line in lines if line.split()[1] in released]
        for name, lines in fingerprints(adopted).items()
    } == stored("fingerprints.json")


def test_no_flag_key_field_or_name_is_gone(adopted):
    today = names(adopted)
    gone = {kind: set(old) - set(today[kind]) for kind, old in stored("names.json").items()}
    assert {kind: lost for kind, lost in gone.items() if lost} == {}
