"""Tells the observer how to test each finding.

To give a rule a test, add its code to `_PLANNERS`, and its watcher to `observer/confirming`.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from detlint.base.errors import UnreadableSourceError
from detlint.base.finding import Finding, Place
from detlint.catalog import Catalog, load_catalog
from detlint.catalog.schema import Dropout, Op, Role
from detlint.dynamic.facts import read_facts
from detlint.dynamic.notebooks import lines_before, split_cell
from detlint.dynamic.seed_tests import SEED_CODES, choose_seed_test
from detlint.dynamic.switch_tests import SWITCH_CODES, choose_switch_test
from detlint.source.clean import Source, decode_source

OTHER_FRAMEWORKS = ("tensorflow", "keras", "tf_keras", "jax", "flax")
# Torch tells a function mode about the calls in these. Any other function has to be wrapped.
ANNOUNCED = ("torch", "torch.Tensor", "torch.nn", "torch.nn.functional", "torch.sparse")


@dataclass(frozen=True)
class Test:
    """How one finding is tested. `observer.confirming.sites.Site` explains the first fields."""

    __test__ = False

    watcher: str
    is_call: bool = True
    is_layer: bool = False
    functions: Sequence[str] = ()
    device: str = "both"
    phase: str = "forward"
    also_at: Sequence[Place] = ()
    # What the run lacked, if the site was never reached.
    unreached: str = "the run never made this call"
    # For code that detlint calls by itself: the modes to try, and whether a rate of 0 hides it.
    # A finding about a whole program has no modes, since a made-up call says nothing about it.
    modes: Sequence[str] = ("eval",)
    needs_rate: bool = False
    # It raises on a CPU whatever the data, so that any synthesised call confirms it.
    raises_on_cpu: bool = False


class NoTestError(Exception):
    """A run cannot test the finding, for the reason given."""


def choose_test(finding: Finding, sources: Sources) -> Test:
    """Raises `NoTestError`."""
    framework = finding.subject.partition(".")[0]
    if framework in OTHER_FRAMEWORKS:
        raise NoTestError(f"runs observe torch only, and this is {framework}")
    if finding.code not in _PLANNERS:
        raise NoTestError(f"a run has no test for {finding.code}")
    place = finding.place
    source = sources.line(place.path, place.line)[place.column - 1 :].partition("#")[0]
    return _PLANNERS[finding.code](finding, source, load_catalog())


def _op(finding: Finding, source: str, catalog: Catalog) -> Test:
    if finding.subject.endswith(".compile"):
        raise NoTestError("compiled code runs eagerly while it is observed. Try --compare-runs")
    row = next((row for row in catalog.ops if row.id == finding.row), None)
    is_layer = _is_class(finding.subject)
    is_statement = finding.subject.endswith("__setitem__")
    return Test(
        "op",
        is_call=not is_statement,
        is_layer=is_layer,
        functions=[finding.subject, *(row.calls if row else ())],
        device=row.device if row else "both",
        phase=row.phase if row else "forward",
        unreached=(
            "the run never called a layer that was built here"
            if is_layer
            else "the run never did this with a torch tensor"
        ),
        modes=("train", "eval"),
        raises_on_cpu=row is not None and row.under_mode == "raises" and row.device != "cuda",
    )


def _program(finding: Finding, source: str, catalog: Catalog) -> Test:
    rows = [row for row in catalog.ops if row.report == "program"]
    return Test(
        "program",
        functions=[call for row in rows for call in row.calls],
        device="cuda",
        phase="backward",
        unreached="the run made no convolution or attention call with this seed",
        modes=(),
    )


def _uninitialized(finding: Finding, source: str, catalog: Catalog) -> Test:
    return Test(
        "uninitialized",
        functions=[finding.subject],
        unreached="the run was not seen to make this allocation",
    )


def _missing_eval(finding: Finding, source: str, catalog: Catalog) -> Test:
    functions = [call for entry in catalog.all(Dropout) for call in entry.calls]
    functions = [call for call in functions if call.rpartition(".")[0] in ANNOUNCED]
    callee = source.partition("(")[0].strip()
    exports = [call for role in catalog.all(Role) if role.role == "export" for call in role.calls]
    exports = [call for call in exports if f".{call}".endswith(f".{callee}")]
    return Test(
        "missing-eval",
        functions=[*functions, *exports],
        unreached="the run never called a model here",
        needs_rate=True,
    )


def _missing_train(finding: Finding, source: str, catalog: Catalog) -> Test:
    return Test("missing-train", unreached="the run never called a model here", modes=("train",))


def _mode_switch(finding: Finding, source: str, catalog: Catalog) -> Test:
    return Test("mode-switch", is_call=False, unreached="the run never did this with a model")


def _dropout(finding: Finding, source: str, catalog: Catalog) -> Test:
    return Test("dropout", functions=[finding.subject], needs_rate=True)


def _unregistered_layer(finding: Finding, source: str, catalog: Catalog) -> Test:
    return Test(
        "unregistered-layer",
        is_call=False,
        is_layer=True,
        also_at=[related.place for related in finding.related],
        unreached="the run never called a layer that was built here",
        needs_rate=True,
    )


def _switch(finding: Finding, source: str, catalog: Catalog) -> Test:
    chosen = choose_switch_test(finding, source, catalog)
    if isinstance(chosen, str):
        raise NoTestError(chosen)
    return Test(
        chosen.watcher,
        is_call=False,
        functions=chosen.functions,
        unreached=chosen.unreached,
        modes=(),
    )


def _seed(finding: Finding, source: str, catalog: Catalog) -> Test:
    chosen = choose_seed_test(finding, catalog)
    if isinstance(chosen, str):
        raise NoTestError(chosen)
    return Test(
        chosen.watcher,
        functions=chosen.functions,
        unreached=chosen.unreached,
        modes=() if finding.code.startswith("DET5") else ("eval",),
        needs_rate=True,
    )


# Each takes the finding, and the source from its start to the end of that line.
_PLANNERS: dict[str, Callable[[Finding, str, Catalog], Test]] = {
    "DET101": _op,
    "DET102": _op,
    "DET103": _op,
    "DET104": _program,
    "DET105": _uninitialized,
    "DET201": _missing_eval,
    "DET202": _missing_train,
    "DET203": _mode_switch,
    "DET301": _dropout,
    "DET302": _dropout,
    "DET303": _unregistered_layer,
    **dict.fromkeys(SWITCH_CODES, _switch),
    **dict.fromkeys(SEED_CODES, _seed),
}


@dataclass
class Sources:
    """The project's files, as text and as the program will know them."""

    root: Path
    # A notebook is run from a script that stands in for it.
    stand_ins: dict[str, Path] = field(default_factory=dict)
    _sources: dict[str, Source] = field(default_factory=dict)

    def _source(self, path: str) -> Source:
        if path not in self._sources:
            try:
                self._sources[path] = decode_source(path, (self.root / path).read_bytes())
            except (OSError, UnreadableSourceError):
                self._sources[path] = Source("", "")
        return self._sources[path]

    def lines(self, path: str) -> list[str]:
        """Empty for a file that cannot be read."""
        return self._source(path).lines

    def resolve(self, filename: str) -> tuple[str, int]:
        """The file that a frame's code is from, and how many of its lines come before that code."""
        path, cell = split_cell(filename)
        return path, 0 if cell is None else lines_before(self._source(path), cell)

    def line(self, path: str, number: int) -> str:
        return "".join(self.lines(path)[number - 1 : number])

    def real_path(self, path: str) -> str:
        return os.path.realpath(self.stand_ins.get(path, self.root / path))

    def span(self, place: Place) -> tuple[int, int, int, int]:
        """A place as bytecode gives it, with columns in UTF-8 bytes from 0."""
        start = self.line(place.path, place.line)[: place.column - 1]
        end = self.line(place.path, place.end_line)[: place.end_column - 1]
        return place.line, len(start.encode()), place.end_line, len(end.encode())


def observer_plan(tests: Mapping[int, tuple[Finding, Test]], sources: Sources) -> dict[str, Any]:
    """The plan that `observer.confirming.arm` takes."""
    return {
        "root": os.path.realpath(sources.root),
        "sites": [_site(number, *pair, sources) for number, pair in tests.items()],
        "alerting": _names(call for row in alerting_rows() for call in row.calls),
        "varying": {
            device: _names(
                call
                for row in varying_rows()
                for call in row.calls
                if row.device in ("both", device) and call.startswith("torch.")
            )
            for device in ("cpu", "cuda")
        },
    }


def alerting_rows() -> list[Op]:
    """The ops that raise in mode 2, in any release of torch."""
    return [
        row
        for row in load_catalog().ops
        if row.report != "workspace"
        and "raises" in (row.under_mode, *(older.under_mode for older in row.older))
    ]


def varying_rows() -> list[Op]:
    """The ops that are known to vary without raising, and that are reported call by call."""
    return [
        row
        for row in load_catalog().ops
        if (row.report, row.varies, row.deferred) == ("call", "yes", False)
        and row.under_mode in ("switches", "silent")
    ]


def functions_that_assert() -> list[str]:
    """The plain names of the functions for which a bad value is a device-side assert on CUDA."""
    return list(read_facts("confirm")["assert-on-cuda"])


def _site(number: int, finding: Finding, test: Test, sources: Sources) -> dict[str, Any]:
    places = [finding.place, *test.also_at]
    return {
        "id": number,
        "test": test.watcher,
        "places": [(sources.real_path(place.path), sources.span(place)) for place in places],
        "is_call": test.is_call,
        "is_layer": test.is_layer,
        "names": _names(test.functions),
        "wrap": [
            function
            for function in dict.fromkeys(test.functions)
            if function.rpartition(".")[0] not in ANNOUNCED and not _is_class(function)
        ],
        "subject": finding.subject,
        "device": test.device,
        "phase": test.phase,
    }


def _names(spellings: Iterable[str]) -> list[str]:
    """What the functions may call themselves: `torch.sparse.mm` is `_sparse_mm`."""
    names = set()
    for spelling in spellings:
        *owners, name = spelling.split(".")
        if not _is_class(spelling):
            names |= {name, f"sparse_{name}"} if owners[-1:] == ["sparse"] else {name}
    return sorted(names - {""})


def _is_class(spelling: str) -> bool:
    return spelling.rpartition(".")[2][:1].isupper()
