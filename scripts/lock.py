"""Rewrites requirements-dev.lock from the running Python's packages. See CONTRIBUTING.md."""

from __future__ import annotations

from importlib import metadata

from bootstrap import CHECKOUT, LOCK
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from detlint.project.config import parse_toml

OLDEST_MINOR = 10
HEADING = "# The versions that scripts/check.py installs. scripts/lock.py writes this file.\n"


def needed() -> list[Requirement]:
    project = parse_toml((CHECKOUT / "pyproject.toml").read_text("utf-8"))["project"]
    return list(map(Requirement, project["dependencies"] + project["optional-dependencies"]["dev"]))


def installed_for(requirements: list[Requirement]) -> set[str]:
    """The names of the packages that the requirements bring, directly or not."""
    seen: set[tuple[str, str]] = set()
    pending = [(requirement, "") for requirement in requirements]
    for requirement, asking_extra in pending:
        if requirement.marker is None or requirement.marker.evaluate({"extra": asking_extra}):
            name = canonicalize_name(requirement.name)
            for extra in {"", *requirement.extras}:
                if (name, extra) not in seen:
                    seen.add((name, extra))
                    pending += [(Requirement(one), extra) for one in metadata.requires(name) or ()]
    return {name for name, _ in seen}


def line_for(name: str) -> str:
    """A release that needs a newer Python leaves the older ones to pip's choice."""
    pythons = SpecifierSet(metadata.metadata(name).get("Requires-Python", ""))
    first = next(minor for minor in range(OLDEST_MINOR, 99) if f"3.{minor}.99" in pythons)
    marker = f'; python_version >= "3.{first}"' if first > OLDEST_MINOR else ""
    return f"{name}=={Version(metadata.version(name)).public}{marker}\n"


if __name__ == "__main__":
    LOCK.write_text(HEADING + "".join(map(line_for, sorted(installed_for(needed())))), "utf-8")
