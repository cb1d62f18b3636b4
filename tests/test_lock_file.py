"""requirements-dev.lock keeps up with pyproject.toml."""

from packaging.requirements import Requirement
from snippets import CHECKOUT

from detlint.project.config import parse_toml


def test_every_development_tool_is_locked_at_a_version_that_is_allowed():
    project = parse_toml((CHECKOUT / "pyproject.toml").read_text())["project"]
    lines = (CHECKOUT / "requirements-dev.lock").read_text().splitlines()[1:]
    locked = {one.name: next(iter(one.specifier)).version for one in map(Requirement, lines)}
    for needed in map(
        Requirement, project["dependencies"] + project["optional-dependencies"]["dev"]
    ):
        # The lock is made on Python 3.11.
        if not needed.marker or needed.marker.evaluate({"python_version": "3.11"}):
            assert locked[needed.name] in needed.specifier, "run scripts/lock.py"
