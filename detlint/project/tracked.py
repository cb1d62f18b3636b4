"""Asks Git which files it tracks, since no ignore pattern applies to those."""

from __future__ import annotations

import os

# A repository's own configuration could name a program to watch its files, or to fetch objects.
_LIST_FILES = ["git", "--git-dir=.git", "-c", "core.fsmonitor=", "ls-files", "-z"]
_NO_FETCHING = {"GIT_ALLOW_PROTOCOL": "", "GIT_NO_LAZY_FETCH": "1"}
_SECONDS = 30


def tracked_paths(top: str) -> frozenset[str]:
    """The tracked files of the repository at `top`, and their folders. Raises `OSError`."""
    if os.path.isdir(f"{top}/.git") and not os.path.exists(f"{top}/.git/index"):
        return frozenset()
    import subprocess

    # In a hook, these variables describe the repository of the commit, which may be another.
    kept = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    try:
        listing = subprocess.run(
            _LIST_FILES,
            cwd=top,
            env=kept | _NO_FETCHING,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_SECONDS,
            check=True,
        )
    except subprocess.SubprocessError:
        raise OSError(0, "`git ls-files` failed") from None
    except FileNotFoundError:
        raise OSError(0, "Git is not on the PATH") from None
    found: set[str] = set()
    for path in os.fsdecode(listing.stdout).split("\0"):
        while path and path not in found:
            found.add(path)
            path = path.rpartition("/")[0]
    return frozenset(f"{top.rstrip('/')}/{path}" for path in found)
