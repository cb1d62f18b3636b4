"""Which files a run covers, and in which project."""

import shutil
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from detlint.project.config import Configuration
from detlint.project.discovery import discover
from detlint.project.options import Options
from detlint.project.pins import pinned_torch_version


def touch(project, *names):
    project.write(dict.fromkeys(names, ""))


def named(project, *paths, **overrides):
    projects = discover(paths or ["."], Configuration(Options(**overrides))).projects
    return {p.root.relative_to(project.root).as_posix(): sorted(p.named) for p in projects}


def test_generated_folders_are_passed_over(project):
    touch(project, "a.py", "b.ipynb", "c.txt", "._a.py", ".ipynb_checkpoints/b.ipynb")
    touch(project, "build/lib/a.py", "py/pyvenv.cfg", "py/a.py", "conda/conda-meta/x", "conda/a.py")
    touch(project, "env/cart.py", "pkg/dist/__init__.py")
    assert named(project) == {".": ["a.py", "b.ipynb", "env/cart.py", "pkg/dist/__init__.py"]}


def test_a_named_path_is_linted_though_ignored_and_keeps_its_neighbours(project):
    project.write({".git/HEAD": "", ".gitignore": "tmp/\n*_old.py\n"})
    touch(project, "a.py", "a_old.py", "tmp/b.py", "tmp/c.py")
    assert named(project) == {".": ["a.py"]}
    assert named(project, "tmp", "a_old.py") == {".": ["a_old.py", "tmp/b.py", "tmp/c.py"]}
    assert discover(["tmp/b.py"], Configuration(Options())).projects[0].files == (
        "a.py",
        "tmp/b.py",
        "tmp/c.py",
    )


@pytest.mark.parametrize(
    "glob",
    ["old", "src/old", "./src/old/", "src\\old", "**/old/*.py", "b.py", "src/{old,x}", "/src/o*"],
)
def test_exclude_applies_to_named_files_too(project, glob):
    touch(project, "src/a.py", "src/old/b.py")
    assert named(project, exclude=(glob,)) == {".": ["src/a.py"]}
    assert named(project, "src/old/b.py", exclude=(glob,)) == {}


def test_exclude_ignores_folders_above_the_project(project):
    touch(project, "a.py")
    assert named(project, exclude=(project.root.name,)) == {".": ["a.py"]}


def test_links_cause_no_loop_and_no_duplicate(project):
    touch(project, "src/a.py")
    for link, target in {"src/up": "..", "b.py": "src/a.py", "c.py": "c.py", "d.py": "no"}.items():
        (project.root / link).symlink_to(target)
    assert named(project) == named(project, "b.py") == {".": ["src/a.py"]}


def test_a_project_inside_another(project):
    project.write({"pyproject.toml": '[tool.detlint]\nexclude = ["inner/old.py"]'})
    touch(project, "a.py", "inner/pyproject.toml", "inner/b.py", "inner/old.py")
    assert named(project) == {".": ["a.py"], "inner": ["b.py"]}
    assert named(project, "inner/b.py", "inner/old.py") == {"inner": ["b.py"]}


def test_without_a_marker_the_root_is_the_folder_given_or_the_package(folder):
    touch(folder, "a/x.py", "a/sub/y.py", "b/__init__.py", "b/sub/__init__.py")
    assert named(folder, "a/sub/y.py", "a") == {"a": ["sub/y.py", "x.py"]}
    assert named(folder, "b/sub/__init__.py") == {"b": ["sub/__init__.py"]}


def test_named_files_without_a_python_suffix(project):
    project.write({"train": "#!/usr/bin/env python3\n", "README.md": "# Hello\n"})
    assert named(project, "train", "README.md") == {".": ["train"]}
    assert "skipped README.md" in project.run("README.md").stderr


TREE = ["a.py", "b.py", "a/a.py", "a/b.py", "a/b/a.py", "b/a/b.py", "b/ab.py", "b/[a].py"]
PARTS = st.sampled_from(["a", "b", "*", "**", "*.py", "a.py", "?.py", "[!a].py", "\\[a].py", "a*"])
PATTERNS = st.builds(
    lambda start, parts, end: start + "/".join(parts) + end,
    st.sampled_from(["", "", "!", "/", "!/"]),
    st.lists(PARTS, min_size=1, max_size=3),
    st.sampled_from(["", "", "/", "  "]),
)


@pytest.mark.skipif(not shutil.which("git"), reason="needs Git")
def test_gitignore_agrees_with_git(project):
    touch(project, *TREE)
    subprocess.run(["git", "init", "-q"], check=True)

    @settings(derandomize=True, max_examples=150, deadline=None, database=None)
    @given(st.lists(PATTERNS, max_size=4), st.lists(PATTERNS, max_size=2))
    def check(top, inner):
        project.write({".gitignore": "\n".join(top), "a/.gitignore": "\r\n".join(inner)})
        command = ["git", "ls-files", "-z", "--others", "--exclude-per-directory=.gitignore"]
        listed = subprocess.check_output(command, text=True).split("\0")
        assert named(project).get(".", []) == sorted(set(listed) & set(TREE))

    check()


LOCK = '[[package]]\nname = "{}"\nversion = "{}"\n\n'


@pytest.mark.parametrize(
    ("name", "text", "version"),
    [
        ("uv.lock", LOCK.format("torch", "2.2.2") + LOCK.format("torch", "2.10.0+cpu"), (2, 10)),
        ("poetry.lock", LOCK.format("torch-geometric", "2.8.1"), None),
        ("Pipfile.lock", '{"torch": {"hashes": ["a"], "version": "==2.3.1"}}', (2, 3)),
        ("pixi.lock", "- conda: channel/linux-64/pytorch-2.5.1-cpu.conda", (2, 5)),
        ("requirements.txt", "numpy\r\ntorch==2.1.0+cu118\r\n".encode("utf-16"), (2, 1)),
        (
            "requirements.txt",
            "# torch==1.0\ntorch>=2.1\npytorch-lightning==2.2\nk-torch==1.1",
            None,
        ),
        ("requirements.txt", "# Pins\rtorch==2.1.0\r", (2, 1)),
        ("requirements-gpu.txt", "torch ~= 2.4.0", (2, 4)),
        ("requirements/base.txt", "torch~=2.4", None),
        ("pyproject.toml", 'dependencies = ["numpy", "torch[opt]==2.6.*"]', (2, 6)),
        ("pyproject.toml", 'torch = {version = "2.0.1", source = "cpu"}', (2, 0)),
        ("pyproject.toml", 'torch = "^2.0.1"', None),
        ("environment.yml", "dependencies:\n  - pytorch::pytorch=1.13.1\n", (1, 13)),
    ],
)
def test_torch_version(folder, name, text, version):
    folder.write({name: text})
    assert pinned_torch_version(folder.root) == version


def test_a_lock_file_wins_over_a_pin_and_serves_a_whole_workspace(folder):
    folder.write({"uv.lock": LOCK.format("torch", "2.7.0"), "requirements.txt": "torch==2.1.0"})
    touch(folder, ".git/HEAD", "member/pyproject.toml")
    assert pinned_torch_version(folder.root / "member") == (2, 7)
