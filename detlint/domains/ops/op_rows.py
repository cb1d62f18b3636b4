"""Matches calls and layers against the catalog's op rows, in the state that they run in."""

from __future__ import annotations

from collections.abc import Iterator

from detlint.catalog.lookups import switch_kinds
from detlint.catalog.schema import Op
from detlint.domains.common import conditions, guesses
from detlint.domains.common.dead_stores import is_detached
from detlint.domains.common.journal import OpUse, journal
from detlint.domains.common.traits import GRADIENTS, device_of, device_of_all, gradients_are_off
from detlint.domains.switches import switch_state
from detlint.facts.ops import GpuUse, ModelWithOp, OpCall, RequestAdvice
from detlint.facts.store import Fact
from detlint.facts.switches import SwitchValue
from detlint.interp.domain import Domain, only_for
from detlint.interp.library_call import LibraryCall
from detlint.interp.run import Run
from detlint.state.objects import Frame, Instance
from detlint.state.sites import Site
from detlint.state.values import (
    NONE,
    TRUE,
    Arguments,
    Need,
    Unknown,
    Value,
    contents,
    greatest_need,
)


class Ops(Domain):
    _returns_nothing = False

    @only_for(Op)
    def perform(self, call: LibraryCall) -> Value | None:
        note_call(self.run, call)
        return None

    def finished(self, result: Value) -> None:
        self._returns_nothing = result is NONE

    def concluding(self) -> None:
        _judge_uncalled_layers(self.run)

    def only_predicts(self) -> bool:
        """Whether a function runs models without gradients, and leaves nothing to train on."""
        notes = journal(self.run)
        may_train = notes.backward_passes or notes.ran_a_model_with_gradients
        return bool(notes.model_calls) and self._returns_nothing and not may_train

    def facts(self) -> Iterator[Fact]:
        run, notes = self.run, journal(self.run)
        yield from (_as_fact(run, use) for use in notes.op_uses)
        yield from (ModelWithOp(row, site.span) for row, site in notes.built_models)
        if notes.gpu_use is not None:
            yield GpuUse(notes.gpu_use.span)
            for name, library in run.catalog.libraries.items():
                yield RequestAdvice(name, library.request)


def _as_fact(run: Run, use: OpUse) -> OpCall:
    row, states = use.row, use.switch_values.items()
    return OpCall(
        row,
        use.spelling,
        use.site.span,
        use.applies,
        use.applies_by_default,
        use.varies,
        tuple(SwitchValue(value, site and site.span) for value, site in states),
        use.is_fixed,
        use.is_aware,
        use.caller_may_settle,
        use.rests_on_input,
        is_preparation=row.phase == "backward" and row.report == "call" and _prepares(run, use),
        depth=len(use.stack),
        switch_kind=switch_kinds(run.catalog).get(row.switch),
    )


def _prepares(run: Run, use: OpUse) -> bool:
    """Whether it works on data or weights, as a checkpoint's conversion does."""
    stack = use.stack
    if "module" in run.catalog.roles(use.spelling):
        is_loose = not any(frame.module for frame in stack)
        return is_loose and guesses.named(run, "without-gradients", use.site.file.path)
    if is_detached(stack[-1], use.site):
        return True
    if any(frame.is_forward for frame in stack):
        return False
    if any(frame.short_name == "__init__" for frame in stack) or run.domain(Ops).only_predicts():
        return True
    files = [] if any(frame.module for frame in stack) else [use.site.file.path]
    return guesses.within(run, "without-gradients", stack) or guesses.named(
        run, "without-gradients", *files
    )


def note_call(run: Run, call: LibraryCall) -> None:
    rows = [row for row in run.catalog.find(Op, call.name) if not row.deferred]
    if rows and call.fits:
        judge(run, rows, call, call.bound, tuple(run.stack))


def note_operator(run: Run, method: str, operands: list[Value], site: Site) -> None:
    note_call(run, LibraryCall(run.catalog, f"torch.Tensor.{method}", Arguments(operands), site))


def note_layer_built(run: Run, layer: Instance, call: LibraryCall) -> None:
    if run.catalog.find(Op, call.name):
        journal(run).built_layers[layer] = (call, tuple(run.stack))


def note_model_built(run: Run, row_ids: tuple[str, ...], call: LibraryCall) -> None:
    rows = [row for row in run.catalog.ops if row.id in row_ids] if row_ids else []
    journal(run).built_models += [(row, call.site) for row in rows]


def note_layer_called(run: Run, layer: Instance, arguments: Arguments) -> None:
    built = journal(run).built_layers.get(layer)
    if built is None:
        return
    call, stack = built
    journal(run).called_layers.add(call.site)
    inputs = dict(zip(("input", "target"), arguments.positional, strict=False))
    forward = LibraryCall(run.catalog, f"{call.name}.forward", arguments, call.site)
    bound = call.bound | forward.bound | {"input": Unknown()} | inputs
    judge(run, run.catalog.find(Op, call.name), call, bound, stack)


def _judge_uncalled_layers(run: Run) -> None:
    """A layer that is built is taken to be used, with the switches as the entry leaves them."""
    notes = journal(run)
    only_predicts = bool(notes.model_calls) and not notes.backward_passes
    # A program that was followed into its model has shown which layers it runs.
    if run.entry.is_program and only_predicts:
        return
    run.write(run.switches, GRADIENTS, TRUE)
    for call, stack in notes.built_layers.values():
        if call.site not in notes.called_layers:
            notes.called_layers.add(call.site)
            defaults = LibraryCall(
                run.catalog, f"{call.name}.forward", Arguments(), call.site
            ).bound
            bound = call.bound | defaults | {"input": Unknown(), "target": Unknown()}
            judge(run, run.catalog.find(Op, call.name), call, bound, stack)


def judge(
    run: Run, rows: list[Op], call: LibraryCall, bound: dict[str, Value], stack: tuple[Frame, ...]
) -> None:
    for newest in rows:
        row = newest.in_version(run.project.torch_version)
        if row.report not in ("call", "program", "workspace") or row.under_mode == "harmless":
            continue
        when = row.condition_for(call.name)
        applies = conditions.holds(run, when, bound, call.name)
        if applies is False or not _runs_here(run, row, bound):
            continue
        varies = conditions.holds(run, row.varies_when, bound, call.name)
        if row.varies != "yes" and varies is not False:
            varies = False if row.varies == "no" else None
        open_parts = [when] * (applies is None) + [row.varies_when] * (varies is None)
        use = OpUse(
            row=row,
            spelling=call.name,
            site=call.site,
            stack=stack,
            applies=applies,
            applies_by_default=conditions.may_hold(run, when, bound, call.name),
            varies=varies,
            switch_values=_switch_values(run, row),
            is_fixed=any(
                any(v != 0 for v in switch_state.possible_values(run, s)) for s in row.fixed_by
            ),
            is_aware=run.formulas.atom(row.switch, row.switch) in run.assumed,
            caller_may_settle=any(conditions.depends_on_caller(part, bound) for part in open_parts),
            rests_on_input=row.phase == "backward" and _need_of(row, bound) == "given",
        )
        if applies is None and not use.applies_by_default:
            # Only an option, never a tensor's shape, is likely to be settled by a caller.
            use.caller_may_settle = conditions.has_open_option(when, bound)
        journal(run).op_uses.append(use)


def _switch_values(run: Run, row: Op) -> dict[object, Site | None]:
    values = switch_state.possible_values(run, row.switch)
    if row.also_needs and row.under_mode == "switches":
        if 0 in (further := switch_state.possible_values(run, row.also_needs)):
            return {0: None} | (values if len(further) > 1 else {})
    return values


def _runs_here(run: Run, row: Op, bound: dict[str, Value]) -> bool:
    """An unknown device counts as CUDA, and an unknown input may need gradients."""
    values = list(bound.values())
    device = device_of(bound.get("input", Unknown())) or device_of_all(values)
    if device not in ("cpu", "cuda", None) or row.device not in ("both", device or "cuda"):
        return False
    if row.phase == "forward":
        return True
    return not gradients_are_off(run) and _need_of(row, bound) is not False


def _need_of(row: Op, bound: dict[str, Value]) -> Need:
    inputs = [bound[name] for name in row.gradient if name in bound]
    return (
        greatest_need([v for v in contents(inputs) if isinstance(v, Unknown)]) if inputs else None
    )
