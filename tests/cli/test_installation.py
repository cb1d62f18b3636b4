"""Installed outside the checkout, in each documented way, detlint finds a planted bug."""

import asyncio
import json
import os
import shutil
import subprocess
import sys
import venv

import pytest
import yaml
from language_client import Editor, start_client
from snippets import BAD, CHECKOUT, GOOD, notebook

pytestmark = [
    pytest.mark.install,
    pytest.mark.skipif(not shutil.which("git") or os.name != "posix", reason="needs Git and POSIX"),
]

GIT = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
PRE_COMMIT = [sys.executable, "-m", "pre_commit"]
SHIPPED = ["detlint", "rules", "scripts", "pyproject.toml", "README.md", ".pre-commit-hooks.yaml"]


def run(*command, status=0, **options):
    result = subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=600, **options
    )
    assert result.returncode == status, result.stdout
    return result.stdout


@pytest.fixture(autouse=True)
def isolated(monkeypatch, tmp_path_factory):
    for name in [name for name in os.environ if name.startswith("GIT_")] + ["PYTHONPATH"]:
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("PRE_COMMIT_HOME", str(tmp_path_factory.mktemp("pre-commit")))
    # To pip, 0 means "do not compile", which halves the time of an installation.
    monkeypatch.setenv("PIP_NO_COMPILE", "0")


@pytest.fixture
def origin(tmp_path_factory):
    """A repository with the working tree's files, committed or not."""
    folder = tmp_path_factory.mktemp("origin")
    for name in SHIPPED:
        if (CHECKOUT / name).is_dir():
            shutil.copytree(
                CHECKOUT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__")
            )
        else:
            shutil.copy(CHECKOUT / name, folder)
    for step in (["init", "-q"], ["add", "."], ["commit", "-qm", "Release"]):
        run(*GIT, *step, cwd=folder)
    return folder


async def served(detlint, root):
    client = await start_client([str(detlint), "--server"])
    editor = Editor(client, root)
    editor.open("a.py")
    found = await editor.sites("a.py")
    await client.shutdown_session()
    await client.stop()
    return found


@pytest.mark.parametrize("way", ["wheel", "git"])
def test_pip(project, origin, tmp_path_factory, way):
    requirement = f"detlint[server] @ git+file://localhost{origin}"
    if way == "wheel":
        # This makes the wheel from the source distribution, and so tests both.
        run(sys.executable, "-m", "build", "--no-isolation", origin)
        (requirement,) = origin.glob("dist/*.whl")
        requirement = f"{requirement}[server]"
    environment = tmp_path_factory.mktemp("environment")
    venv.create(environment, symlinks=True)
    run(sys.executable, "-m", "pip", "--python", environment, "install", requirement)
    project.write({"a.py": BAD})
    assert "error[DET301]" in run(environment / "bin/detlint", status=1)
    assert not list(environment.glob("lib/*/site-packages/torch"))
    assert not list(environment.glob("lib/*/site-packages/rules"))
    assert asyncio.run(served(environment / "bin/detlint", project.root)) == [(7, "DET301")]


def test_pre_commit_try_repo(project, origin):
    project.write({"a.py": BAD})
    run(*GIT, "init", "-q")
    run(*GIT, "add", ".")
    assert "error[DET301]" in run(*PRE_COMMIT, "try-repo", origin, "detlint", status=1)


def test_the_hooks_refuse_a_bad_commit_and_accept_the_fixed_one(project, origin):
    revision = run(*GIT, "rev-parse", "HEAD", cwd=origin).strip()
    hooks = [{"id": "detlint"}, {"id": "detlint-fix", "stages": ["manual"]}]
    config = {"repos": [{"repo": str(origin), "rev": revision, "hooks": hooks}]}
    project.write(
        {".pre-commit-config.yaml": json.dumps(config), "a.py": BAD, "b.ipynb": notebook(BAD)}
    )
    run(*GIT, "init", "-q")
    run(*PRE_COMMIT, "install")
    run(*GIT, "add", ".")
    refusal = run(*GIT, "commit", "-m", "Add a model", status=1)
    assert "a.py:7:16" in refusal
    assert "b.ipynb:cell 1:7:16" in refusal

    run(*PRE_COMMIT, "run", "--hook-stage", "manual", "detlint-fix", status=1)
    assert project.read("a.py") == GOOD.encode()
    run(*GIT, "commit", "-am", "Add a model")
    assert run(*GIT, "status", "--porcelain") == "", "the cache must not show up in Git"


def test_the_actions_step(project, origin, tmp_path_factory):
    step = yaml.safe_load((CHECKOUT / "action.yml").read_text())["runs"]["steps"][-1]
    inputs = {
        "ACTION_PYTHON": sys.executable,
        "INPUT_PATHS": "my models\n",
        "INPUT_ARGS": "--exclude 'old one.py'",
        "INPUT_OUTPUT_FORMAT": "sarif",
        "INPUT_OUTPUT_FILE": "out.sarif",
    }
    assert inputs.keys() == step["env"].keys()
    runner = {"GITHUB_ACTION_PATH": origin, "RUNNER_TEMP": tmp_path_factory.mktemp("runner")}
    project.write({"my models/a.py": BAD, "my models/old one.py": BAD, "b.py": BAD})
    run("bash", "-c", step["run"], env={**os.environ, **inputs, **runner}, status=1)
    (result,) = json.loads(project.read("out.sarif"))["runs"][0]["results"]
    assert (
        result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] == "my%20models/a.py"
    )


def test_the_action_finds_a_python_and_its_library(project, tmp_path_factory):
    look, _, lint = yaml.safe_load((CHECKOUT / "action.yml").read_text())["runs"]["steps"]
    output = project.root / "output"
    path = f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}"
    run("bash", "-ec", look["run"], env={"PATH": path, "GITHUB_OUTPUT": output})
    assert os.path.samefile(output.read_text().strip().removeprefix("python-path="), sys.executable)

    # A build that starts only if its `lib` is on the loader's path.
    cache = tmp_path_factory.mktemp("cache")
    python = cache / "bin/python"
    python.parent.mkdir()
    python.write_text(f'#!/bin/sh\n[ "$LD_LIBRARY_PATH" = "/own:{cache}/lib" ] && echo started\n')
    python.chmod(0o755)
    variables = {"PATH": path, "ACTION_PYTHON": python, "LD_LIBRARY_PATH": "/own"}
    assert run("bash", "-ec", lint["run"], env=variables) == "started\n"
