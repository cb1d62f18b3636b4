"""`git apply` takes what `--diff` prints, and gives what `--fix` gives."""

import shutil
import subprocess
import sys

import pytest
from snippets import BAD, GOOD, notebook

from detlint.pipeline.workspace import Workspace
from detlint.report.diff import Patch
from detlint.report.text import Palette

pytestmark = pytest.mark.skipif(not shutil.which("git"), reason="needs Git")

SAVED_AS = {
    "plain.py": str.encode,
    "escaped.py": lambda text: f"{text}# ##[group] \x1b[0m \u202e \u2028 \x85\n".encode(),
    "crlf.py": lambda text: text.replace("\n", "\r\n").encode(),
    "cr.py": lambda text: text.replace("\n", "\r").encode(),
    "unended.py": lambda text: text.rstrip().encode(),
    "marked.py": lambda text: text.replace("\n\n\n", "\n").encode("utf-8-sig"),
    "latin.py": lambda text: f"# coding: latin-1\n{text}# é\n".encode("latin-1"),
    "wide.py": lambda text: text.encode("utf-16"),
    "paged.py": lambda text: text.replace("class", "\fclass").encode() + b"\f\n",
    "cells.ipynb": lambda text: notebook("md:é", text).encode(),
    "my net.py": str.encode,
    "größe 模型.py": str.encode,
}
if sys.platform != "win32":
    SAVED_AS |= dict.fromkeys(['say "it\'s".py', "back\\slash.py", "tab\t.py"], str.encode)


def git(*arguments, **options):
    subprocess.run(["git", *arguments], check=True, **options)


def test_every_kind_of_file(project, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    git("init", "-q")
    before = {name: save(BAD) for name, save in SAVED_AS.items()}
    project.write(before)
    result = project.run("--diff")
    assert result.exit_code == 1
    assert {name: project.read(name) for name in before} == before

    git("apply", "--whitespace=nowarn", input=result.stdout_bytes)
    patched = {name: project.read(name) for name in before}
    assert patched == {name: save(GOOD) for name, save in SAVED_AS.items()}
    result = project.run("--diff")
    assert (result.exit_code, result.stdout) == (0, "")

    project.write(before)
    project.run("--fix")
    assert {name: project.read(name) for name in before} == patched


@pytest.mark.parametrize("is_repository", [True, False])
def test_files_outside_the_working_folder(project, monkeypatch, is_repository):
    if is_repository:
        git("init", "-q")
    project.write({"a.py": BAD, "src/b.py": BAD, "scripts/notes.txt": ""})
    monkeypatch.chdir("scripts")
    result = project.run("--diff", "..")
    assert "the patch names its files from .." in result.stderr
    git("apply", input=result.stdout_bytes, cwd=project.root)
    assert project.read("a.py") == project.read("src/b.py") == GOOD.encode()


@pytest.mark.parametrize("applied_in", [".", "src"])
def test_a_patch_made_in_a_subfolder(project, monkeypatch, applied_in):
    git("init", "-q")
    project.write({"src/b.py": BAD})
    monkeypatch.chdir("src")
    git("apply", input=project.run("--diff").stdout_bytes, cwd=project.root / applied_in)
    assert project.read("src/b.py") == GOOD.encode()


@pytest.mark.skipif(sys.platform == "win32", reason="needs symbolic links")
def test_a_link_stays_and_its_target_is_patched(folder):
    git("init", "-q")
    folder.write({"app/pyproject.toml": "", "shared/net.py": BAD})
    (folder.root / "app/net.py").symlink_to("../shared/net.py")
    git("apply", input=folder.run("--diff", "app").stdout_bytes)
    assert (folder.root / "app/net.py").is_symlink()
    assert folder.read("shared/net.py") == GOOD.encode()


def test_a_terminal_gets_decoded_and_escaped_text(project):
    project.write({"a.py": "# é \x1b[2J\nold\n".encode("utf-16")})
    workspace = Workspace(project.root)
    workspace.replace("a.py", "# é \x1b[2J\nnew\n".encode("utf-16"))
    shown = Patch(workspace).as_text(Palette(enabled=False))
    assert shown.endswith("a.py\n@@ -1,2 +1,2 @@\n # é \\x1b[2J\n-old\n+new\n")
