"""Which files a run covers, and in which project."""

import shutil
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from detlint.project.config import Configuration
from detlint.project.discovery import discover
from detlint.project.options import Options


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


@pytest.mark.parametrize("line", ["[z-a].py", "a.py\\", "!", "/", "[a.py"])
def test_a_malformed_pattern_matches_nothing(project, line):
    project.write({".gitignore": f"{line}\nb.py\n", "a.py": "", "b.py": ""})
    assert named(project) == {".": ["a.py"]}
