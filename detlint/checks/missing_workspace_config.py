"""DET405: deterministic mode on a GPU without the cuBLAS variable, on a torch that needs it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from detlint.checks.check import Fault, Standing, Step, check
from detlint.facts.ops import GpuUse, OpCall
from detlint.facts.spans import Span
from detlint.facts.store import Facts
from detlint.facts.switches import (
    TORCH_MODE,
    SwitchChanged,
    SwitchContext,
    VariableNeeded,
    VariableSet,
    ever_on,
)


@check("DET405")
def missing_workspace_config(facts: Facts) -> Iterator[Fault]:
    changes, entry = facts.of(SwitchChanged), facts.entry
    for variable, named_in in facts.of(VariableNeeded):
        # One that is late, misspelt or wrong has a finding of its own.
        is_set = any(one.variable is variable for one in facts.of(VariableSet))
        if is_set or variable.switch in ever_on(changes):
            continue
        for index, request in enumerate(changes):
            if request.name != TORCH_MODE or not request.value or request.restores:
                continue
            product = _product_under(facts, request, changes[index + 1 :])
            if product is not None or not entry.is_program:
                is_doubtful = product is None or request.span.path in named_in
                is_doubtful |= request.is_in_tests or entry.leaves_to_importers(request.span)
                yield _fault(facts, variable.name, request, product, is_doubtful)
                break


def _product_under(
    facts: Facts, request: SwitchChanged, later: Sequence[SwitchChanged]
) -> Span | None:
    uses_gpu = bool(facts.of(GpuUse))
    if facts.entry.is_program and not uses_gpu:
        return None
    for op in facts.of(OpCall):
        if op.row.report == "workspace" and any(state.span == request.span for state in op.switch):
            return op.span
    # A model whose layers are out of sight is all but sure to have one.
    is_undone = any(
        c.name == TORCH_MODE and c.value == 0 and c.replaces(request.span) for c in later
    )
    return facts.of(SwitchContext)[0].first_model if uses_gpu and not is_undone else None


def _fault(
    facts: Facts, name: str, request: SwitchChanged, product: Span | None, is_doubtful: bool
) -> Fault:
    outcome = "raises" if request.value == 2 else "warns"
    version = ".".join(map(str, facts.entry.torch_version))
    gpu: list[Step] = [(one.span, "the GPU is used here") for one in facts.of(GpuUse)]
    return Fault(
        request.span,
        "low" if is_doubtful else "medium",
        f"on torch {version} a matrix product on a GPU {outcome} in deterministic mode"
        f" unless `{name}` is set, and this program does not set it",
        f'add `os.environ.setdefault("{name}", ":4096:8")` before any work',
        [(product, "a matrix product runs here"), *gpu],
        subject=request.spelling,
        standing=Standing(is_open=True),
    )
