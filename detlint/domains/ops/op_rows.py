"""Matches calls and layers against the catalog's op rows, in the state that they run in."""

from __future__ import annotations

from collections.abc import Hashable

from detlint.catalog.schema import Op
from detlint.domains.common import conditions
from detlint.domains.common.journal import DeferredOp, OpUse
from detlint.domains.ops import tensors
from detlint.domains.switches import switch_state
from detlint.interp.library_call import LibraryCall
from detlint.interp.run import GRADIENTS, Frame, Run
from detlint.state.values import (
    TRUE,
    Arguments,
    Function,
    Instance,
    Site,
    Unknown,
    Value,
    contents,
    leaves,
)


def note_call(run: Run, call: LibraryCall) -> None:
    rows = [row for row in run.catalog.find(Op, call.name) if not row.deferred]
    if rows and call.fits:
        _judge(run, rows, call, call.bound, tuple(run.stack))


def is_deferred(run: Run, name: str) -> bool:
    return any(row.deferred for row in run.catalog.find(Op, name))


def defer(run: Run, call: LibraryCall, target: Value) -> None:
    """Keeps a call such as `torch.compile` until its target runs, since the switches then count."""
    deferred = DeferredOp(call, tuple(run.stack), is_evidence=not run.is_quiet)
    for leaf in leaves(target):
        run.deferred_ops.setdefault(_key_of(leaf), []).append(deferred)


def note_running(run: Run, target: Value) -> None:
    """A model or a function is about to run."""
    for deferred in run.deferred_ops.get(_key_of(target), ()) if run.deferred_ops else ():
        if not run.is_quiet:
            _judge_deferred(run, deferred)


def _key_of(target: Value) -> Hashable:
    # A function is copied whenever it is bound or decorated.
    return (target.chunk, target.qualified_name) if isinstance(target, Function) else target


def _judge_deferred(run: Run, deferred: DeferredOp) -> None:
    call = deferred.call
    run.facts.called_layers.add(call.site)
    rows = [row for row in run.catalog.find(Op, call.name) if row.deferred]
    _judge(run, rows, call, call.bound | {"input": Unknown()}, deferred.stack)


def note_operator(run: Run, method: str, operands: list[Value], site: Site) -> None:
    note_call(run, LibraryCall(run.catalog, f"torch.Tensor.{method}", Arguments(operands), site))


def note_layer_built(run: Run, layer: Instance, call: LibraryCall) -> None:
    if run.catalog.find(Op, call.name):
        run.facts.built_layers[layer] = (call, tuple(run.stack))


def note_model_built(run: Run, row_ids: tuple[str, ...], call: LibraryCall) -> None:
    rows = [row for row in run.catalog.ops if row.id in row_ids] if row_ids else []
    run.facts.built_models += [(row, call.site) for row in rows]


def note_layer_called(run: Run, layer: Instance, arguments: Arguments) -> None:
    built = run.facts.built_layers.get(layer)
    if built is None:
        return
    call, stack = built
    run.facts.called_layers.add(call.site)
    inputs = dict(zip(("input", "target"), arguments.positional, strict=False))
    forward = LibraryCall(run.catalog, f"{call.name}.forward", arguments, call.site)
    bound = call.bound | forward.bound | {"input": Unknown()} | inputs
    _judge(run, run.catalog.find(Op, call.name), call, bound, stack)


def judge_uncalled_layers(run: Run) -> None:
    """A layer that is built is taken to be used, with the switches as the entry leaves them."""
    facts = run.facts
    for deferred in [one for some in run.deferred_ops.values() for one in some]:
        if deferred.is_evidence and deferred.call.site not in facts.called_layers:
            _judge_deferred(run, deferred)
    only_predicts = bool(facts.model_calls) and not facts.backward_passes
    # A program that was followed into its model has shown which layers it runs.
    if run.entry.is_program and only_predicts:
        return
    run.write(run.switches, GRADIENTS, TRUE)
    for call, stack in facts.built_layers.values():
        if call.site not in facts.called_layers:
            facts.called_layers.add(call.site)
            defaults = LibraryCall(
                run.catalog, f"{call.name}.forward", Arguments(), call.site
            ).bound
            bound = call.bound | defaults | {"input": Unknown(), "target": Unknown()}
            _judge(run, run.catalog.find(Op, call.name), call, bound, stack)


def _judge(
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
        )
        if applies is None and not use.applies_by_default:
            # Only an option, never a tensor's shape, is likely to be settled by a caller.
            use.caller_may_settle = conditions.has_open_option(when, bound)
        run.facts.op_uses.append(use)


def _switch_values(run: Run, row: Op) -> dict[object, Site | None]:
    values = switch_state.possible_values(run, row.switch)
    if row.also_needs and row.under_mode == "switches":
        if 0 in (further := switch_state.possible_values(run, row.also_needs)):
            return {0: None} | (values if len(further) > 1 else {})
    return values


def _runs_here(run: Run, row: Op, bound: dict[str, Value]) -> bool:
    """An unknown device counts as CUDA, and an unknown input may need gradients."""
    values = list(bound.values())
    device = tensors.device_of(bound.get("input", Unknown())) or tensors.device_of_all(values)
    if device not in ("cpu", "cuda", None) or row.device not in ("both", device or "cuda"):
        return False
    if row.phase == "forward":
        return True
    if tensors.gradients_are_off(run):
        return False
    inputs = [bound[name] for name in row.gradient if name in bound]
    return not inputs or any(
        isinstance(value, Unknown) and value.needs_gradient is not False
        for value in contents(inputs)
    )
