"""The command line: its options, which of them go together, and the invocation that they make."""

from __future__ import annotations

import atexit
import gc
import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, get_args

import click

from detlint import __version__
from detlint.base.errors import DetlintError
from detlint.cli import commands
from detlint.cli.console import Console
from detlint.pipeline.invocation import Buffer, Invocation, Task
from detlint.project.options import (
    CONFIDENCES,
    DEVICES,
    FAILING_LEVELS,
    KEYS,
    OUTPUT_FORMATS,
    read_options,
)

# What click parsed, by each flag's name. It goes no further than this file.
Given = Mapping[str, Any]

# Each of these is a task of its own, but a confirming run can write a baseline, and `--diff`
# holds back the `--fix` of a hook.
_TASKS = (
    "fix", "diff", "write-baseline", "confirm", "compare-runs", "compare-results",
    "audit-catalog", "explain", "list-rules", "summary", "server",
)  # fmt: skip
_COMPARISONS = ("compare-runs", "compare-results")
# These mean nothing without one of the tasks beside them.
_NEEDS: dict[str, tuple[str, ...]] = {
    "stop-early": ("confirm",),
    "stdio": ("server",),
    **dict.fromkeys(("runs", "only-ops", "skip-ops", "max-ops"), ("compare-runs",)),
    **dict.fromkeys(("ignore-lines", "ignore-files"), _COMPARISONS),
}

_HELP = """Find ML code that gives different answers on different runs.

\b
  detlint src/                                  lint; PATHS defaults to "."
  detlint --confirm src/ -- python train.py     then test each finding, and find more, in a run
  detlint --compare-results -- python train.py  say whether two runs print or write other results
  detlint --compare-runs -- python train.py     find where two runs first differ

Exit status: 0 without findings at the failing level, 1 with them, 2 for wrong usage or a run
that could not be made.
"""


def _flag(name: str, help: str) -> click.Option:
    return click.Option([name], is_flag=True, help=help)


def _value(name: str, metavar: str, help: str, **details: Any) -> click.Option:
    return click.Option([name], metavar=metavar, help=help, **details)


def _choice(name: str, choices: Sequence[str], help: str) -> click.Option:
    return click.Option([name], type=click.Choice(choices), help=help)


_PARAMETERS: list[click.Parameter] = [
    click.Argument(["paths"], nargs=-1),
    _value("--select", "RULES", "Run only these codes, prefixes or rule names.", multiple=True),
    _value("--extend-select", "RULES", "Run these as well as the configured ones.", multiple=True),
    _value("--ignore", "RULES", "Do not run these.", multiple=True),
    _value("--exclude", "GLOB", "Pass over these files, even if they are named.", multiple=True),
    _choice("--min-confidence", CONFIDENCES, "Hide less certain findings. [default: medium]"),
    _value("--torch-version", "X.Y", "[default: the project's pin, else the newest known]"),
    _choice("--output-format", OUTPUT_FORMATS, "[default: full]"),
    _choice("--fail-on", FAILING_LEVELS, "What gives exit status 1. [default: warning]"),
    _flag("--show-ops", "List each operation, also where one switch cures many."),
    _flag("--show-blind-spots", "List the places where the analysis lost track."),
    _flag("--statistics", "Count the findings of each rule."),
    _flag("--summary", "For each program, show its seeds, its switches and its findings."),
    _flag("--fix", "Apply the fixes. They change results by design."),
    _flag("--diff", "Show the fixes, and change nothing."),
    _value("--baseline", "FILE", "Report only findings that are not in FILE."),
    _value("--write-baseline", "FILE", "Record today's findings in FILE."),
    _flag("--confirm", "Test each finding in a run of COMMAND, or of the flagged code."),
    _flag("--stop-early", "With --confirm: stop COMMAND once every finding has its verdict."),
    _flag("--compare-runs", "Run COMMAND twice, and find the first operation that differs."),
    _value("--runs", "N", "With --compare-runs: how many runs. [default: 2]", type=int),
    _value("--only-ops", "GLOBS", "With --compare-runs: compare only these.", multiple=True),
    _value("--skip-ops", "GLOBS", "With --compare-runs: do not compare these.", multiple=True),
    _value("--max-ops", "N", "With --compare-runs: compare only the first N.", type=int),
    _flag("--compare-results", "Run COMMAND twice, and compare what it prints and writes."),
    _value("--ignore-lines", "REGEX", "For comparing: leave out these lines.", multiple=True),
    _value("--ignore-files", "GLOB", "For comparing: leave out these files.", multiple=True),
    _flag("--audit-catalog", "Test the catalog's claims about operations on this machine."),
    _choice("--device", DEVICES, "For runs; cpu hides the GPUs. [default: cuda if there is one]"),
    _value("--python", "PATH", "For runs: the Python that has torch. [default: python]"),
    _value("--timeout", "SECONDS", "For runs. [default: none; 120 without COMMAND]", type=float),
    _value("--config", "FILE", "Read options from FILE instead of the project's own."),
    _value("--stdin-filename", "PATH", "Lint standard input as if it were saved at PATH."),
    _flag("--no-cache", "Neither read nor write the cache."),
    _value("--jobs", "N", "The most processes to parse with. [default: one a core]", type=int),
    _flag("--server", "Serve an editor, by the Language Server Protocol on standard input."),
    # Some editors add this to any server's command.
    click.Option(["--stdio"], is_flag=True, hidden=True),
    _value("--explain", "RULE", "Show a rule's page."),
    _flag("--list-rules", "List the rules."),
    _flag("--version", "Show the version."),
]


class _Command(click.Command):
    """Keeps the words after `--` apart from the paths, which click would not."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        split = args.index("--") if "--" in args else len(args)
        ctx.meta["command"] = tuple(args[split + 1 :])
        return super().parse_args(ctx, args[:split])

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return [*super().collect_usage_pieces(ctx), "[-- COMMAND]"]

    def invoke(self, ctx: click.Context) -> None:
        # Spares Python's last collection, which is a twentieth of a run in which nothing changed.
        atexit.register(gc.freeze)
        given = {
            name.replace("_", "-"): value
            for name, value in ctx.params.items()
            if value is not None and value is not False and value != ()
        }
        ctx.exit(_run(given, ctx.meta["command"]))


main = _Command(
    "detlint",
    params=_PARAMETERS,
    help=_HELP,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _run(given: Given, command: tuple[str, ...]) -> int:
    console = Console()
    try:
        return _dispatch(given, command, console)
    except DetlintError as error:
        console.tell("error", str(error))
    except KeyboardInterrupt:
        console.tell("error", "interrupted")
        return commands.INTERRUPTED
    except Exception as error:
        if os.environ.get("DETLINT_DEBUG"):
            raise
        # Python's own status for a crash is 1, which scripts would take for findings.
        advice = (
            "This is a fault in detlint. Set DETLINT_DEBUG=1 to see where, and please report it."
        )
        console.tell("error", f"{type(error).__name__}: {error}\n{advice}")
    return commands.TROUBLE


def _dispatch(given: Given, command: tuple[str, ...], console: Console) -> int:
    _check_combination(given)
    if "version" in given:
        console.out.write(f"detlint {__version__}\n")
    elif "explain" in given or "list-rules" in given:
        console.out.write(_describe_rules(given, console))
    elif "server" in given:
        return _serve(given, command)
    else:
        return commands.perform(_invocation(given, command), console)
    return commands.CLEAN


def _serve(given: Given, command: tuple[str, ...]) -> int:
    from importlib.util import find_spec

    if command or given.keys() & {"paths", "stdin-filename"}:
        raise DetlintError("--server lints what the editor opens, and takes no paths")
    if find_spec("pygls") is None:
        raise DetlintError(
            "--server needs pygls, which comes with the extra `[server]`: run"
            ' `pip install ".[server]"` in a clone of detlint, or `pip install "pygls>=2,<3"`'
        )
    options = {key: given[key] for key in given if key in KEYS}
    read_options(options, "--")
    from detlint.server.protocol import serve

    config = Path(given["config"]).absolute() if given.get("config") else None
    return commands.CLEAN if serve(options, config) else 1


def _describe_rules(given: Given, console: Console) -> str:
    from detlint.report import rules

    if "explain" in given:
        return rules.explain(given["explain"], console.out.palette)
    if given.get("output-format") == "json":
        return rules.list_rules_json()
    return rules.list_rules(console.out.palette)


def _check_combination(given: Given) -> None:
    tasks = [name for name in _TASKS if name in given]
    if len(tasks) > 1 and tasks not in (["write-baseline", "confirm"], ["fix", "diff"]):
        raise DetlintError(f"--{tasks[0]} and --{tasks[1]} cannot be used together")
    for name, needed in _NEEDS.items():
        if name in given and not any(task in given for task in needed):
            raise DetlintError(f"--{name} needs --{' or --'.join(needed)}")


def _invocation(given: Given, command: tuple[str, ...]) -> Invocation:
    for name in _COMPARISONS:
        if name in given and not command:
            raise DetlintError(f"--{name} needs a command, as in `-- python train.py`")
    runs = any(name in given for name in ("confirm", *_COMPARISONS))
    paths: tuple[str, ...] = given.get("paths", ())
    if not runs:
        # Without a run, `--` has its usual meaning: what follows are paths.
        if command and not os.path.exists(command[0]):
            raise DetlintError(
                f"{command[0]}: no such path; a command needs --confirm, --compare-runs or "
                "--compare-results"
            )
        paths, command = paths + command, ()
    buffer_name = given.get("stdin-filename", "stdin.py" if paths == ("-",) else None)
    if buffer_name is not None:
        if runs:
            raise DetlintError("a run needs files on disk, not standard input")
        if paths not in ((), ("-",), (buffer_name,)):
            raise DetlintError("standard input cannot be linted together with other paths")
    tasks: tuple[Task, ...] = get_args(Task)
    task: Task = next((task for task in tasks if task in given), "lint")
    return Invocation(
        task=task,
        paths=(paths or (".",)) if buffer_name is None else (),
        options=read_options({key: given[key] for key in given if key in KEYS}, "--"),
        config=Path(given["config"]) if given.get("config") else None,
        buffers=()
        if buffer_name is None or task == "audit-catalog"
        else (_read_input(buffer_name),),
        confirm="confirm" in given,
        command=command,
        write_baseline=Path(given["write-baseline"]) if "write-baseline" in given else None,
    )


def _read_input(name: str) -> Buffer:
    path = Path(os.path.realpath(name))
    if path.is_dir() or sys.stdin is None:
        raise DetlintError("--stdin-filename needs a file's name, and its text as the input")
    return Buffer(path, sys.stdin.buffer.read())
