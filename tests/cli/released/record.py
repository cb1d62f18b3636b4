"""Stores what a release writes for the project. From tests/cli, with the release unpacked:

PYTHONPATH=RELEASE:../support python -m released.record
"""

import json
import os
import tempfile
from pathlib import Path

from released import surface
from released.project import FILES

HERE = Path(__file__).resolve().parent
JSON_COMMANDS = (
    "--output-format json",
    "--output-format json --baseline baseline.json",
    "--output-format json --statistics",
    "--output-format json --summary",
    "--output-format json --list-rules",
    "--output-format sarif",
    "--output-format gitlab",
)


def fingerprints(project):
    """For each format, the findings' fingerprints with their rules and files."""

    def report(name):
        return json.loads(project.run("--output-format", name).stdout)

    def uri(result):
        return result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"]

    return {
        "json": [f"{f['fingerprint']} {f['code']} {f['path']}" for f in report("json")["findings"]],
        "sarif": [
            f"{r['partialFingerprints']['detlint/v1']} {r['ruleId']} {uri(r)}"
            for r in report("sarif")["runs"][0]["results"]
        ],
        "gitlab": [
            f"{i['fingerprint']} {i['check_name']} {i['location']['path']}"
            for i in report("gitlab")
        ],
    }


def names(project):
    lists = {"flags": surface.flags(), "api": surface.api(), "catalog": surface.catalog_keys()}
    for command in JSON_COMMANDS:
        lists[command] = surface.json_fields(json.loads(project.run(*command.split()).stdout))
    # The message for an unknown key, with none near it, lists them all.
    project.write({"unknown.toml": "zzzz = 1"})
    listing = project.error("--config", "unknown.toml").partition("the keys are ")[2]
    lists["configuration"] = listing.strip().split(", ")
    lists["rules"] = (
        " ".join(line.split()[:3]) for line in project.run("--list-rules").stdout.splitlines()
    )
    return {kind: sorted(set(found)) for kind, found in lists.items()}


if __name__ == "__main__":
    from conftest import Project

    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        project = Project(Path(folder))
        project.write(FILES)
        project.run("--write-baseline", "baseline.json")
        (HERE / "baseline.json").write_bytes(project.read("baseline.json"))
        for describe in (fingerprints, names):
            text = json.dumps(describe(project), indent=1)
            (HERE / f"{describe.__name__}.json").write_text(text + "\n")
