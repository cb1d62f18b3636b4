"""The options that the command line, configuration files and the API share, and their checks."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Mapping
from typing import Any

from detlint.base.errors import DetlintError
from detlint.base.registry import check_selector, suggest

CONFIDENCES = ("high", "medium", "low")
OUTPUT_FORMATS = ("full", "concise", "json", "sarif", "github", "gitlab")
FAILING_LEVELS = ("warning", "error", "confirmed", "never")
DEVICES = ("cuda", "cpu")

# These run code or write files, so a checked-out repository must not be able to ask for them.
_COMMAND_LINE_ONLY = frozenset({
    "audit-catalog", "compare-runs", "config", "confirm", "diff", "explain", "fix", "list-rules",
    "stdin-filename", "summary", "write-baseline",
})  # fmt: skip

Options = Mapping[str, Any]
_Check = Callable[[Any], Any]


def check_options(options: Options, label: str) -> dict[str, Any]:
    """Check and convert `options`. `label` goes before a key in an error message."""
    checked = {}
    for key, value in options.items():
        if key in _COMMAND_LINE_ONLY:
            raise DetlintError(f"{label}{key}: this can only be given on the command line")
        if key not in _CHECKS:
            advice = suggest(key.lower(), _CHECKS) or f"; the keys are {', '.join(_CHECKS)}"
            raise DetlintError(f"{label}{key}: unknown key{advice}")
        try:
            checked[key] = _CHECKS[key](value)
        except DetlintError as error:
            raise DetlintError(f"{label}{key}: {error}") from None
    return checked


def _expected(what: str, value: Any) -> DetlintError:
    return DetlintError(f"expected {what}, not {value!r}")


def _words(value: Any) -> tuple[str, ...]:
    items = [value] if isinstance(value, str) else value
    if not isinstance(items, list | tuple) or not all(isinstance(item, str) for item in items):
        raise _expected("a list of strings", value)
    # A comma inside braces belongs to a glob.
    words = (word.strip() for item in items for word in re.split(r",(?![^{}]*\})", item))
    return tuple(filter(None, words))


def _selectors(value: Any) -> tuple[str, ...]:
    return tuple(map(check_selector, _words(value)))


def _table(value: Any) -> Options:
    if not isinstance(value, Mapping):
        raise _expected("a table", value)
    return value


def _selectors_by_glob(value: Any) -> dict[str, tuple[str, ...]]:
    return {glob: _selectors(selectors) for glob, selectors in _table(value).items()}


def _choice(choices: tuple[str, ...]) -> _Check:
    def check(value: Any) -> str:
        if not isinstance(value, str) or value.lower() not in choices:
            raise _expected(f"{', '.join(choices[:-1])} or {choices[-1]}", value)
        return value.lower()

    return check


def _count_from(least: int) -> _Check:
    def check(value: Any) -> int:
        if type(value) is not int or value < least:
            raise _expected(f"a whole number of at least {least}", value)
        return value

    return check


def _flag(value: Any) -> bool:
    if not isinstance(value, bool):
        raise _expected("true or false", value)
    return value


def _path(value: Any) -> str:
    if not isinstance(value, str) or not value or "\0" in value:
        raise _expected("a path", value)
    return value


def _seconds(value: Any) -> float:
    if type(value) not in (int, float) or not 0 < value < math.inf:
        raise _expected("a number of seconds above 0", value)
    return float(value)


def _version(value: Any) -> tuple[int, int]:
    if isinstance(value, float):
        raise DetlintError("put the version in quotes: as numbers, 2.1 and 2.10 are the same")
    version = re.fullmatch(r"v?(\d{1,3})\.(\d{1,3})(?:[.+a-z]\S*)?", str(value).strip())
    if not version:
        raise _expected("a version such as 2.5", value)
    return int(version[1]), int(version[2])


_CHECKS: dict[str, _Check] = {
    "select": _selectors,
    "extend-select": _selectors,
    "ignore": _selectors,
    "per-file-ignores": _selectors_by_glob,
    "exclude": _words,
    "min-confidence": _choice(CONFIDENCES),
    "torch-version": _version,
    "catalog": _table,
    "output-format": _choice(OUTPUT_FORMATS),
    "fail-on": _choice(FAILING_LEVELS),
    "statistics": _flag,
    "baseline": _path,
    "no-cache": _flag,
    "jobs": _count_from(1),
    "device": _choice(DEVICES),
    "python": _path,
    "timeout": _seconds,
    "stop-early": _flag,
    "runs": _count_from(2),
    "only-ops": _words,
    "skip-ops": _words,
    "max-ops": _count_from(1),
}
