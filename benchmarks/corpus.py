"""The pinned corpus: public projects listed in corpus.csv. Run this to bring a copy of it.

    python benchmarks/corpus.py FOLDER [--set tune|fresh] [--clones CLONES]

Each project's code, configurations, launchers and requirements go to FOLDER/SET/OWNER+NAME. They
come from GitHub, or from CLONES, a folder of git repositories named OWNER+NAME. Nothing is run.
"""

from __future__ import annotations

import argparse
import csv
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

LISTING = Path(__file__).with_name("corpus.csv")
SETS = ("tune", "fresh")
WANTED = re.compile(
    r"\.(?:py|ipynb|ya?ml|sh|sbatch)$|Dockerfile$|(?:^|/)requirements[^/]*(?:/[^/]*)?\.txt$"
)


class Project(NamedTuple):
    name: str
    commit: str
    set: str

    @property
    def folder_name(self) -> str:
        return self.name.replace("/", "+")


def listed(chosen_set: str | None = None) -> list[Project]:
    with LISTING.open(newline="", encoding="utf-8") as file:
        projects = [Project(**row) for row in csv.DictReader(file)]
    return [project for project in projects if chosen_set in (None, project.set)]


def add_corpus_arguments(parser: argparse.ArgumentParser, default_set: str | None) -> None:
    parser.add_argument("corpus", type=Path, help="the folder that corpus.py filled")
    parser.add_argument("--set", choices=SETS, default=default_set)
    parser.add_argument("--project", action="append", metavar="OWNER/NAME", help="only this one")


def chosen_folders(arguments: argparse.Namespace) -> dict[str, Path]:
    """The folder of each project that the command line asks for, by name."""
    folders = {
        project.name: (arguments.corpus / project.set / project.folder_name).resolve()
        for project in listed(arguments.set)
        if not arguments.project or project.name in arguments.project
    }
    if unknown := sorted(set(arguments.project or ()) - set(folders)):
        sys.exit(f"not in the chosen set of {LISTING.name}: {', '.join(unknown)}")
    if missing := [folder for folder in folders.values() if not folder.is_dir()]:
        sys.exit(f"{missing[0]} is missing: run benchmarks/corpus.py first")
    return folders


def git(repository: Path, *arguments: str, stdin: bytes | None = None) -> bytes:
    command = ["git", f"--git-dir={repository}", *arguments]
    run = subprocess.run(command, input=stdin, capture_output=True, check=False)
    if run.returncode:
        sys.exit(f"git {' '.join(arguments)}: {run.stderr.decode(errors='replace').strip()}")
    return run.stdout


def find_clone(clones: Path, project: Project) -> Path:
    for inside in (".git", ".", "repo/.git", "repo"):
        if (clones / project.folder_name / inside / "HEAD").is_file():
            return clones / project.folder_name / inside
    sys.exit(f"no clone of {project.name} in {clones}")


def download(project: Project, repository: Path) -> Path:
    git(repository, "init", "--quiet", "--bare")
    address = f"https://github.com/{project.name}"
    git(repository, "fetch", "--quiet", "--depth=1", address, project.commit)
    return repository


def unpack(repository: Path, commit: str, folder: Path) -> list[str]:
    """Writes the wanted files of a commit, and returns those that the repository lacks."""
    blobs = {}
    for entry in git(repository, "ls-tree", "-rz", commit).split(b"\0")[:-1]:
        header, _, raw_path = entry.partition(b"\t")
        path = raw_path.decode(errors="replace")
        if header.startswith(b"100") and WANTED.search(path) and ".." not in Path(path).parts:
            blobs[path] = header.split()[2]
    contents = git(repository, "cat-file", "--batch", stdin=b"\n".join([*blobs.values(), b""]))
    absent, position = [], 0
    for path in blobs:
        start = contents.index(b"\n", position) + 1
        size = contents[position:start].split()[-1]
        if size == b"missing":
            absent.append(path)
            position = start
            continue
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(contents[start : start + int(size)])
        position = start + int(size) + 1
    # It marks the project's root, so that no folder above lends its configuration.
    (folder / "detlint.toml").touch()
    return absent


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--set", choices=SETS)
    parser.add_argument("--clones", type=Path)
    arguments = parser.parse_args()
    for project in listed(arguments.set):
        folder = arguments.folder / project.set / project.folder_name
        if (folder / "detlint.toml").exists():
            continue
        with tempfile.TemporaryDirectory() as scratch:
            if arguments.clones:
                repository = find_clone(arguments.clones, project)
            else:
                repository = download(project, Path(scratch))
            absent = unpack(repository, project.commit, folder)
        print(project.name + (f" (the clone lacks {', '.join(absent)})" if absent else ""))


if __name__ == "__main__":
    main()
