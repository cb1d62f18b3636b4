import json

import pytest

START = "import sys\n\nimport elsewhere\nimport torch\n\ntorch.manual_seed(0)\n"
UNKNOWN_MODEL = START + "model = elsewhere.build()\nmodel.eval()\nmodel(1)\nmodel(2)\n"
READS_SETTINGS = START + "import yaml\nsettings = yaml.safe_load(open('settings.yaml'))\n"
DOUBLING = "".join(f"def f{n}():\n    f{n + 1}()\n    f{n + 1}()\n" for n in range(30))
PROGRAMS = {
    "unknown model": (UNKNOWN_MODEL, "unknown-model", 7),
    "escaped model": (START + "elsewhere.serve(torch.nn.Dropout())\n", "escaped-model", 7),
    "unknown switch": (
        START + "torch.use_deterministic_algorithms(len(sys.argv) > 1)\n",
        "unknown-setting",
        7,
    ),
    "unseen seeding": (START + "elsewhere.seed_everything(0)\n", "unknown-setting", 7),
}


def spots(project, *args):
    result = project.run("--output-format", "json", *args)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)["blind_spots"]


@pytest.mark.parametrize(("source", "kind", "line"), PROGRAMS.values(), ids=PROGRAMS)
def test_each_cause_is_one_spot_and_no_finding(project, source, kind, line):
    project.write({"main.py": source})
    (spot,) = spots(project)
    assert (spot["kind"], spot["path"], spot["line"]) == (kind, "main.py", line)
    assert spot.keys() == {"kind", "path", "cell", "line", "column", "message", "help"}
    assert spots(project) == [spot], "the cached run differs"


def test_a_spent_budget_is_one(project):
    project.write({"main.py": START + DOUBLING + "f0()\n"})
    assert [spot["kind"] for spot in spots(project)] == ["budget"]


def test_what_is_no_model_is_none(project):
    lines = [
        "model = torch.nn.Dropout().eval()",
        "for part in (torch.optim.SGD(model.parameters()), torch.amp.GradScaler()):",
        "    part.load_state_dict(torch.load('state.pt'))",
        "torch.save(model, 'model.pt')",
    ]
    project.write({"main.py": START + "\n".join(lines)})
    assert spots(project) == []


def test_text_counts_them_and_lists_them_on_request(project):
    project.write({"main.py": UNKNOWN_MODEL})
    assert project.run().stdout.endswith("1 blind spot; --show-blind-spots says where.\n")
    assert "--> main.py:7:9" in project.run("--show-blind-spots").stdout
    concise = ("--output-format", "concise")
    assert "blind spot" not in project.run(*concise).stdout
    listed = project.run(*concise, "--show-blind-spots").stdout
    assert listed.startswith("main.py:7:9: blind spot [unknown-model] `elsewhere.build`")


def test_only_those_of_named_files_are_shown(project):
    project.write({"main.py": UNKNOWN_MODEL, "other.py": START})
    assert spots(project, "other.py") == []


def test_a_summary_cannot_tell(project):
    project.write({"main.py": UNKNOWN_MODEL})
    assert "cannot tell" in project.run("--summary").stdout
    (program,) = json.loads(project.run("--summary", "--output-format", "json").stdout)["programs"]
    assert (program["outlook"], program["blind_spots"]) == ("at-risk", spots(project))


@pytest.mark.parametrize(
    ("text", "kind", "reason"),
    [
        ("rate: [\n", "unknown-setting", "settings.yaml:2 was not read"),
        ("# padding\n" * 100_001, "budget", "1,000,000 bytes"),
    ],
    ids=["invalid", "huge"],
)
def test_a_configuration_that_is_not_read_is_one(project, text, kind, reason):
    project.write({"main.py": READS_SETTINGS, "settings.yaml": text})
    (spot,) = spots(project)
    assert (spot["kind"], spot["line"]) == (kind, 8)
    assert reason in spot["message"]


SEEDED_BY_FILE = (
    READS_SETTINGS + "import numpy\nprint(numpy.random.default_rng(settings['seed']))\n"
)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_finding_cites_the_line_of_a_configuration(project, encoding, newline):
    text = f"title: 日本語 😀{newline}seed: null{newline}"
    project.write({"main.py": SEEDED_BY_FILE, "settings.yaml": text.encode(encoding)})
    (finding,) = project.findings()
    cited = [(one["path"], one["line"], one["column"]) for one in finding["related"]]
    assert (finding["code"], cited) == ("DET502", [("settings.yaml", 2, 1)])


def test_an_edit_of_a_configuration_is_seen(project):
    project.write({"main.py": SEEDED_BY_FILE, "settings.yaml": "seed: null\n"})
    assert project.sites() == [("main.py", 10, "DET502")]
    project.write({"settings.yaml": "seed: 4\n"})
    assert project.sites() == []
