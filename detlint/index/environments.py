"""Works out which of the catalog's variables each program is launched with."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from functools import cache, partial
from posixpath import dirname, join, normpath

from detlint.base.errors import UnreadableSourceError
from detlint.catalog.environment_values import HOLE, variables_in
from detlint.configs.launchers import Exported, launches_in
from detlint.index.layout import in_test_location
from detlint.index.setting import Setting
from detlint.index.survey import Survey
from detlint.source.context import is_launcher
from detlint.syntax.text import Text

# The key for code that is analysed apart from any program.
EVERY_PROGRAM = ""


def context_text(setting: Setting, path: str) -> str:
    """Empty for a file that cannot be read."""
    try:
        return Text(path, setting.read(path)).code
    except UnreadableSourceError:
        return ""


def environments(
    setting: Setting, context: Iterable[str], survey: Survey
) -> dict[str, list[Exported]]:
    """A variable counts if any launcher of a program sets it: that may be the one in use."""
    launchers, names = list(filter(is_launcher, context)), variables_in(survey.catalog)

    text_of = cache(partial(context_text, setting))

    def find(launcher: str, written: str) -> tuple[str, str] | None:
        return next(((one, text_of(one)) for one in _meant(written, launcher, launchers)), None)

    if not any(name in text_of(path) for path in launchers for name in names):
        return {}
    found: dict[str, dict[str, Exported]] = {one: {} for one in (EVERY_PROGRAM, *survey.programs)}
    launches = [(p, one) for p in launchers for one in launches_in(p, text_of(p), find)]
    sourced = {
        variable.path
        for path, launch in launches
        for variable in launch.variables.values()
        if launch.script and variable.path != path
    }
    # What is set for one script comes last, and so overrides what is set for all.
    for path, (script, variables) in sorted(launches, key=lambda pair: bool(pair[1].script)):
        programs = _meant(script, path, found) if script else [] if path in sourced else list(found)
        for program in programs:
            found[program] |= {name: one for name, one in variables.items() if name in names}
    scripts = [found[path] for path in survey.programs if not in_test_location(path)]
    for name, variable in scripts[0].items() if scripts else ():
        if all(name in other and other[name].text == variable.text for other in scripts):
            found[EVERY_PROGRAM].setdefault(name, variable)
    return {path: list(variables.values()) for path, variables in found.items() if variables}


def _meant(written: str, launcher: str, paths: Collection[str]) -> list[str]:
    """A launcher runs in a folder above it, or changes to one that its text does not show."""
    tail = written.rpartition(HOLE)[2].lstrip("/")
    folder = launcher
    while folder:
        folder = dirname(folder)
        for form in (tail, tail.removesuffix(".py") + "/__main__.py"):
            if (path := normpath(join(folder, form))) in paths:
                return [path]
    tail = f"/{normpath(tail).lstrip('./')}"
    return [
        path for path in paths if path and (f"/{path}".endswith(tail) or tail.endswith(f"/{path}"))
    ]
