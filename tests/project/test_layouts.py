"""An import is followed however the repository is laid out, and no further than it leads."""

import shutil
import subprocess

import pytest
from projects import EVALUATE

from detlint.project.config import Configuration
from detlint.project.discovery import discover
from detlint.project.options import Options

NET = "from torch import nn\n\n\ndef build():\n    return nn.Sequential(nn.Dropout(0.5))\n"
needs_git = pytest.mark.skipif(not shutil.which("git"), reason="needs Git")


def script(statement):
    """DET201 at line 5, if the import is followed."""
    return (
        f"import torch\n{statement}\nmodel = build()\nwith torch.no_grad():\n    print(model(1))\n"
    )


def files_of(*paths):
    (project,) = discover(paths, Configuration(Options())).projects
    return [*project.files, *project.context]


@pytest.mark.parametrize("marker", ["pyproject.toml", "run/pyproject.toml", "no marker"])
@pytest.mark.parametrize(
    ("link", "target", "statement"),
    [
        ("models", "../common/nets", "from models.small import build"),
        ("models", "../common/nets", "from models import build"),
        ("tiny.py", "../common/nets/small.py", "from tiny import build"),
        ("top", "..", "from top.common.nets import build"),
    ],
)
def test_through_a_link(folder, marker, link, target, statement):
    folder.write({marker: "", "run/a.py": script(statement), "common/nets/small.py": NET})
    folder.write({"common/nets/__init__.py": "from .small import *"})
    (folder.root / "run" / link).symlink_to(target)
    assert folder.sites("run/a.py") == [("run/a.py", 5, "DET201")]


def test_a_link_that_is_moved_is_followed_anew(project):
    project.write({"a.py": script("from models.small import build"), "x/small.py": NET})
    project.write({"y/small.py": NET.replace("Dropout", "ReLU")})
    for target, count in (("x", 1), ("y", 0)):
        (project.root / "models").unlink(missing_ok=True)
        (project.root / "models").symlink_to(target)
        assert len(project.sites()) == count


WAYS_TO_BELONG = {
    "repository": {".git/HEAD": ""},
    "uv workspace": {"pyproject.toml": '[tool.uv.workspace]\nmembers = ["libs/*", "app"]'},
    "uv source": {"app/pyproject.toml": '[tool.uv.sources]\nnets = {path = "../libs/nets"}'},
    "poetry": {"app/pyproject.toml": '[tool.poetry.dependencies]\nn = {path = "../libs/nets"}'},
    "editable": {"app/requirements.txt": "-e ../libs/nets\n"},
}


@pytest.mark.parametrize("way", WAYS_TO_BELONG)
@pytest.mark.parametrize("module", ["src/nets/__init__", "nets", "src/lab/nets/small"])
def test_from_another_package(folder, way, module):
    dotted = module.removeprefix("src/").removesuffix("/__init__").replace("/", ".")
    folder.write({"app/pyproject.toml": "", "libs/nets/pyproject.toml": "", **WAYS_TO_BELONG[way]})
    folder.write({"app/src/lab/app/a.py": script(f"from {dotted} import build")})
    folder.write({f"libs/nets/{module}.py": NET, "libs/nets/unused.py": ""})
    assert folder.sites("app") == folder.sites() == [("app/src/lab/app/a.py", 5, "DET201")]
    assert files_of("app") == [f"../libs/nets/{module}.py", "src/lab/app/a.py"]


def test_a_finding_in_another_package_has_one_place(folder):
    folder.write({".git/HEAD": "", "app/pyproject.toml": "", "lib/pyproject.toml": ""})
    call = "from scoring import evaluate\nmodel = build()\nprint(evaluate(model, 1))\n"
    folder.write({"lib/scoring.py": EVALUATE, "app/a.py": NET + call})
    assert folder.sites("app") == folder.sites() == [("lib/scoring.py", 6, "DET201")]


def test_a_name_that_two_packages_offer_is_left_alone(folder):
    folder.write({".git/HEAD": "", "app/a.py": script("from nets import build")})
    folder.write({f"{name}/pyproject.toml": "" for name in ("app", "x", "y")})
    folder.write({"x/nets.py": NET, "y/nets.py": NET})
    assert files_of("app") == ["a.py"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("pyproject.toml", '[tool.setuptools.packages.find]\nwhere = ["python"]'),
        ("pyproject.toml", '[tool.setuptools]\npackage-dir = {"" = "python"}'),
        ("pyproject.toml", '[tool.setuptools]\npackage-dir = {lab = "python/lab"}'),
        ("pyproject.toml", '[tool.poetry]\npackages = [{include = "lab", from = "python"}]'),
        ("pyproject.toml", '[tool.hatch.build.targets.wheel]\npackages = ["python/lab"]'),
        ("setup.cfg", "[options]\npackage_dir =\n    = python\n"),
        ("setup.py", 'setup(packages=find_namespace_packages(where="python"))'),
    ],
)
def test_from_a_namespace_package(project, name, text):
    project.write({name: text, "python/lab/nets/__init__.py": NET})
    project.write({"scripts/a.py": script("from lab.nets import build")})
    assert project.sites() == [("scripts/a.py", 5, "DET201")]


@needs_git
def test_what_git_tracks_counts_though_it_is_ignored(project):
    project.write({"models/deep/a.py": "", "b_old.py": ""})
    for command in (["init", "-q"], ["add", "."], ["config", "core.fsmonitor", "touch ran #"]):
        subprocess.run(["git", *command], check=True)
    project.write({".gitignore": "models/\n*_old.py\n", "models/b.py": "", "c_old.py": ""})
    assert files_of(".") == files_of("models/deep/a.py") == ["b_old.py", "models/deep/a.py"]
    assert "models/b.py" in files_of("models")
    assert not (project.root / "ran").exists()


def test_without_git_the_loss_is_mentioned(project, monkeypatch):
    project.write({".git/index": "", ".gitignore": "a.py", "a.py": "", "b.py": ""})
    monkeypatch.setenv("PATH", "")
    assert "Git is not on the PATH" in project.run().stderr


def test_a_loose_file_has_what_it_uses_as_context(folder):
    used = {
        "a.py": "import sys\nsys.path.append('lib')\nimport helper\nfrom pkg import (\n one, # x\n)"
        "\nmain(config_path='conf')",
        "lib/helper.py": "",
        "nets/small.py": "",
        "pkg/__init__.py": "",
        "pkg/one.py": "from . import two\nimport a",
        "pkg/two.py": "",
        "conf/model/small.yaml": "_target_: nets.small.Net",
        "run.sh": "python a.py",
    }
    folder.write({**used, "b.py": "", "pkg/three.py": "", "other/c.py": "", "other/c.yaml": ""})
    assert files_of("a.py") == list(used)


def test_a_loose_buffer_brings_its_own_imports(folder):
    folder.write({"a.py": "", "small.py": NET})
    text = script("from small import build")
    assert folder.sites("--stdin-filename", "a.py", stdin=text) == [("a.py", 5, "DET201")]
