"""The options that the command line, configuration files and the API share, and their checks."""

import math
import re
from collections.abc import Callable, Mapping
from typing import Annotated, Any, Literal, NamedTuple, get_args

from detlint.base.errors import DetlintError
from detlint.base.finding import Confidence
from detlint.base.registry import check_selector, suggest

OutputFormat = Literal["full", "concise", "json", "sarif", "github", "gitlab"]
FailingLevel = Literal["warning", "error", "confirmed", "never"]
Device = Literal["cuda", "cpu"]
Words = tuple[str, ...]

CONFIDENCES: Words = get_args(Confidence)
OUTPUT_FORMATS: Words = get_args(OutputFormat)
FAILING_LEVELS: Words = get_args(FailingLevel)
DEVICES: Words = get_args(Device)

# These run code or write files, so a checked-out repository must not be able to ask for them.
_COMMAND_LINE_ONLY = frozenset({
    "audit-catalog", "compare-results", "compare-runs", "config", "confirm", "diff", "explain",
    "fix", "list-rules", "server", "stdin-filename", "summary", "write-baseline",
})  # fmt: skip


def _expected(what: str, value: object) -> DetlintError:
    return DetlintError(f"expected {what}, not {value!r}")


def _words(value: object) -> Words:
    items = [value] if isinstance(value, str) else value
    if not isinstance(items, list | tuple) or not all(isinstance(item, str) for item in items):
        raise _expected("a list of strings", value)
    # A comma inside braces belongs to a glob.
    words = (word.strip() for item in items for word in re.split(r",(?![^{}]*\})", item))
    return tuple(filter(None, words))


def _patterns(value: object) -> Words:
    items = [value] if isinstance(value, str) else value
    if not isinstance(items, list | tuple) or not all(isinstance(item, str) for item in items):
        raise _expected("a list of regular expressions", value)
    for item in items:
        try:
            re.compile(item)
        except (re.error, OverflowError, RecursionError) as error:
            raise DetlintError(f"`{item}` is no regular expression: {error}") from None
    return tuple(items)


def _selectors(value: object) -> Words:
    return tuple(map(check_selector, _words(value)))


def _table(value: object) -> Mapping[str, object]:
    if not isinstance(value, Mapping):
        raise _expected("a table", value)
    return value


def _selectors_by_glob(value: object) -> tuple[tuple[str, Words], ...]:
    return tuple((glob, _selectors(selectors)) for glob, selectors in _table(value).items())


def _choice(choices: Words) -> Callable[[object], str]:
    def check(value: object) -> str:
        if not isinstance(value, str) or value.lower() not in choices:
            raise _expected(f"{', '.join(choices[:-1])} or {choices[-1]}", value)
        return value.lower()

    return check


def _count_from(least: int) -> Callable[[object], int]:
    def check(value: object) -> int:
        if type(value) is not int or value < least:
            raise _expected(f"a whole number of at least {least}", value)
        return value

    return check


def _flag(value: object) -> bool:
    if not isinstance(value, bool):
        raise _expected("true or false", value)
    return value


def _path(value: object) -> str:
    if not isinstance(value, str) or not value or "\0" in value:
        raise _expected("a path", value)
    return value


def _seconds(value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 < value < math.inf:
        raise _expected("a number of seconds above 0", value)
    return float(value)


def _version(value: object) -> tuple[int, int]:
    if isinstance(value, float):
        raise DetlintError("put the version in quotes: as numbers, 2.1 and 2.10 are the same")
    version = re.fullmatch(r"v?(\d{1,3})\.(\d{1,3})(?:[.+a-z]\S*)?", str(value).strip())
    if not version:
        raise _expected("a version such as 2.5", value)
    return int(version[1]), int(version[2])


class Options(NamedTuple):
    """Each key with its type, its check and its default. docs/configuration.md explains them."""

    select: Annotated[Words, _selectors] = ()
    extend_select: Annotated[Words, _selectors] = ()
    ignore: Annotated[Words, _selectors] = ()
    per_file_ignores: Annotated[tuple[tuple[str, Words], ...], _selectors_by_glob] = ()
    exclude: Annotated[Words, _words] = ()
    min_confidence: Annotated[Confidence, _choice(CONFIDENCES)] = "medium"
    torch_version: Annotated[tuple[int, int] | None, _version] = None
    catalog: Annotated[Mapping[str, object], _table] = {}
    output_format: Annotated[OutputFormat, _choice(OUTPUT_FORMATS)] = "full"
    fail_on: Annotated[FailingLevel, _choice(FAILING_LEVELS)] = "warning"
    show_blind_spots: Annotated[bool, _flag] = False
    show_ops: Annotated[bool, _flag] = False
    statistics: Annotated[bool, _flag] = False
    baseline: Annotated[str | None, _path] = None
    no_cache: Annotated[bool, _flag] = False
    jobs: Annotated[int | None, _count_from(1)] = None
    device: Annotated[Device | None, _choice(DEVICES)] = None
    python: Annotated[str | None, _path] = None
    timeout: Annotated[float | None, _seconds] = None
    stop_early: Annotated[bool, _flag] = False
    runs: Annotated[int, _count_from(2)] = 2
    only_ops: Annotated[Words, _words] = ()
    skip_ops: Annotated[Words, _words] = ()
    max_ops: Annotated[int | None, _count_from(1)] = None
    ignore_lines: Annotated[Words, _patterns] = ()
    ignore_files: Annotated[Words, _words] = ()
    # The fields that the user wrote. A default overrides nothing.
    given: frozenset[str] = frozenset()

    def over(self, weaker: "Options") -> "Options":
        values = {name: getattr(self, name) for name in self.given}
        return weaker._replace(given=weaker.given | self.given, **values)


_CHECKS: dict[str, Callable[[object], Any]] = {
    name.replace("_", "-"): get_args(form)[1]
    for name, form in Options.__annotations__.items()
    if name != "given"
}
KEYS = frozenset(_CHECKS)


def read_options(written: Mapping[str, object], label: str) -> Options:
    """Check and convert what a user wrote. `label` goes before a key in an error message."""
    checked = {}
    for key, value in written.items():
        if key in _COMMAND_LINE_ONLY:
            raise DetlintError(f"{label}{key}: this can only be given on the command line")
        if key not in _CHECKS:
            advice = suggest(key.lower(), _CHECKS) or f"; the keys are {', '.join(_CHECKS)}"
            raise DetlintError(f"{label}{key}: unknown key{advice}")
        try:
            checked[key.replace("-", "_")] = _CHECKS[key](value)
        except DetlintError as error:
            raise DetlintError(f"{label}{key}: {error}") from None
    return Options(given=frozenset(checked), **checked)
