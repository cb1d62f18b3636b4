"""Calls of a model: runs its `forward`, and records the modes that its layers may be in."""

from __future__ import annotations

from collections.abc import Iterator

from detlint.catalog.schema import Role
from detlint.domains.common import conditions, guesses
from detlint.domains.common.journal import ModeLayer, journal
from detlint.domains.common.traits import GRADIENTS, device_of_all, gradients_are_off
from detlint.domains.gradients import outputs
from detlint.domains.modes import focus, layers, switching
from detlint.domains.modes.records import Exposure, Mention, ModelCall, records, spelling_at
from detlint.domains.ops import memory, op_rows, tensors
from detlint.domains.ops.deferred import DeferredOps
from detlint.facts.entry import LeftInEval
from detlint.facts.store import Fact
from detlint.interp import calls, containers, definitions, functions, instances, names
from detlint.interp.domain import Domain, only_for
from detlint.interp.library_call import LibraryCall
from detlint.interp.primitives import call_unseen, child_of
from detlint.interp.run import Run
from detlint.state.formulas import Assumed, Formula, consequences, decide
from detlint.state.objects import Frame, Function, Instance
from detlint.state.sites import Site
from detlint.state.values import (
    ENTRY_MODE,
    ITEMS,
    NONE,
    OWNER,
    Arguments,
    Const,
    Holder,
    Unknown,
    Value,
    cases,
    contents,
    derived,
    leaves,
    sources_of,
)
from detlint.syntax import ir

_LOAD = "torch.load"


class ModelCalls(Domain):
    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self._leaves_eval = False

    @only_for("gpu", "optimizer", "export")
    def perform(self, call: LibraryCall) -> Value | None:
        roles = {entry.role for entry in conditions.matching(self.run, Role, call)}
        if "gpu" in roles:
            notes = journal(self.run)
            notes.gpu_use = notes.gpu_use or call.site
        if "optimizer" in roles:
            values = contents(call.arguments.values())
            owners = (getattr(value, "cells", {}).get(OWNER) for value in values)
            records(self.run).optimized += [owner for owner in owners if owner is not None]
        if "export" in roles:
            _note_export(self.run, call)
        return None

    @only_for("builtins.print")
    def calling(self, call: LibraryCall) -> None:
        if call.name == "builtins.print":
            for source in sources_of(call.arguments.positional):
                if isinstance(source, ModelCall):
                    source.is_printed_whole |= source.result in call.arguments.positional

    def call_object(self, callee: Value, arguments: Arguments, site: Site) -> Value | None:
        for source in callee.sources if isinstance(callee, Unknown) else ():
            if isinstance(source, ModelCall) and source.result is callee:
                source.is_construction = True
        if isinstance(callee, Unknown) and callee.returned_by == _LOAD and arguments.values():
            # What is loaded whole and then called is no table of weights.
            callee.is_module, callee.kind = True, None
        if isinstance(callee, Unknown) and not callee.is_module:
            if not guesses.named(self.run, "forward", callee.label):
                # It may be a method, which has its object.
                self.run.custody.hand_over([callee])
        model = self._model_called(callee, arguments)
        return None if model is None else call_model(self.run, model, arguments, site)

    def _model_called(self, callee: Value, arguments: Arguments) -> Holder | None:
        run = self.run
        if isinstance(callee, Function):
            owner = callee.receiver
            if callee.name == "forward" and isinstance(owner, Instance) and owner.is_module:
                return None if _is_part_of_a_call(run, owner, callee) else owner
        elif isinstance(callee, Instance) and callee.is_module:
            own = callee.cls and definitions.find_member(run, callee.cls, "__call__")
            return (
                callee if not isinstance(own, Function) or own is _forward_of(run, callee) else None
            )
        elif isinstance(callee, Unknown) and switching.may_be_model(run, callee):
            return callee if arguments.values() else None
        return None

    def call_part(
        self, receiver: Unknown, name: str, arguments: Arguments, site: Site
    ) -> Value | None:
        run = self.run
        if not switching.may_be_model(run, receiver):
            return None
        if guesses.named(run, "forward", name) and arguments.values():
            part = receiver.cells.get(name)
            if part is None:
                child_of(run, receiver, name)
            if part is None or name == "forward":
                return call_model(run, receiver, arguments, site, name)
            return call_model(run, part, arguments, site, "")
        is_fed = not all(isinstance(value, Const) for value in arguments.values())
        if receiver.is_of_unknown_class and is_fed and name not in receiver.cells:
            return self._call_own_method(receiver, name, arguments, site)
        return None

    def _call_own_method(
        self, model: Unknown, name: str, arguments: Arguments, site: Site
    ) -> Value:
        """The project defines the model's class, so its methods' names can be checked later."""
        run, node = self.run, arguments.node
        mention = _mention(run, model, site, node.function, name) if node else None
        call = _record(run, model, site, node, mention) if _is_judged(run) else None
        result = call_unseen(run, name, arguments, site)
        if call is None:
            return result
        call.method, call.result = name, outputs.mark(run, result, call)
        return call.result

    def entering(self, frame: Frame, arguments: Arguments) -> Value | None:
        frame.is_forward |= frame.short_name == "forward" and frame.module is not None
        return None

    def bound(self, frame: Frame, value: Unknown, position: int) -> None:
        if frame.module and frame.short_name == "forward" and position == 1:
            value.kind = "tensor"

    def finished(self, result: Value) -> None:
        self._leaves_eval = _leaves_a_given_model_in_eval(self.run)

    def facts(self) -> Iterator[Fact]:
        if self._leaves_eval:
            yield LeftInEval()


def call_model(
    run: Run, model: Holder, arguments: Arguments, site: Site, method: str = "forward"
) -> Value:
    node = arguments.node if arguments.node and arguments.node.start == site.start else None
    call = None
    journal(run).ran_a_model_with_gradients |= not gradients_are_off(run)
    if _is_judged(run):
        _note_feed(run, model, arguments)
        mention = _mention(run, model, site, node.function, method) if node else None
        call = _record(run, model, site, node, mention)
    switches_before = len(records(run).switched)
    result = run_forward(run, model, arguments, site)
    if call and (switched := set(records(run).switched[switches_before:])):
        # Its `forward` sets modes itself, so those that it was called in do not tell.
        call.exposures = [e for e in call.exposures if e.layer.module not in switched]
    if call:
        call.is_construction = all(isinstance(value, Const) for value in arguments.values())
        result = call.result = outputs.mark(run, result, call)
    return result


def run_forward(run: Run, module: Value, arguments: Arguments, site: Site, depth: int = 0) -> Value:
    run.domain(DeferredOps).note_running(module)
    if not isinstance(module, Holder) or not switching.may_be_model(run, module) or depth > 20:
        return (
            calls.call(run, module, arguments, site)
            if isinstance(module, Function)
            else _output(arguments)
        )
    if isinstance(module, Unknown):
        records(run).unknown_models[module] = None
    if not isinstance(module, Instance):
        return _output(arguments)
    if module.cls is not None:
        if forward := _forward_of(run, module):
            method = forward.bound_to(module)
            if module.cls.name in run.entry.towards or focus.is_worth_following(
                run, method, arguments, is_forward=True
            ):
                return functions.invoke(run, method, arguments, site, is_forward=True)
            return _output(arguments)
    return run_library_forward(run, module, arguments, site, depth)


def _is_part_of_a_call(run: Run, model: Instance, forward: Function) -> bool:
    """In any other method, `self.forward(x)` calls the model as `self(x)` does."""
    if model is not run.frame.receiver:
        return False
    own = _forward_of(run, model) if model.cls else None
    is_inside = run.frame.short_name == "__call__" or any(f.is_forward for f in run.stack)
    return is_inside or own is None or own.chunk is not forward.chunk


def _forward_of(run: Run, module: Instance) -> Function | None:
    """A class without `forward` may do its work in `__call__` itself."""
    assert module.cls is not None
    if isinstance(forward := definitions.find_member(run, module.cls, "forward"), Function):
        return forward
    call = definitions.find_member(run, module.cls, "__call__")
    return call if isinstance(call, Function) and not call.chunk.mentions("super") else None


def run_library_forward(
    run: Run, module: Instance, arguments: Arguments, site: Site, depth: int = 0
) -> Value:
    instances.materialize(run, module)
    op_rows.note_layer_called(run, module, arguments)
    inner = module.options.get(instances.WRAPPED)
    if inner is not None:
        return run.each(inner, lambda one: run_forward(run, one, arguments, site, depth + 1))
    if ITEMS not in module.cells:
        memory.note_read(arguments.positional, site)
        return tensors.layer_output(run, module, arguments)
    value: Value = arguments.positional[0] if arguments.positional else Unknown()
    for part in containers.items_of(run, module).values:
        run.steps_left -= 1
        given = Arguments([value])
        value = run.each(part, lambda one: run_forward(run, one, given, site, depth + 1))  # noqa: B023
    return value if value not in arguments.positional else _output(arguments)


def _output(arguments: Arguments) -> Unknown:
    return derived(arguments.values(), kind="tensor", device=device_of_all(arguments.values()))


def _mention(run: Run, model: Holder, site: Site, node: ir.Expr, method: str = "") -> Mention:
    """From an expression that gives the model or one of its methods."""
    # `model.generate` and `model.encoder` look alike, and switching their owner suits both.
    may_be_method = (
        isinstance(model, Unknown)
        and not model.is_module
        and model.owner is not None
        and guesses.named(run, "forward", model.label)
        and switching.may_be_model(run, model.owner)
    )
    if isinstance(node, ir.Attribute):
        is_method = may_be_method or node.name in (method, "forward", "__call__")
        spelling = spelling_at(site, node.value if is_method else node)
        return Mention(node.value if node.name == method else node, spelling)
    if isinstance(node, ir.Name) and model not in leaves(names.look_up(run, run.frame, node.id)):
        return Mention(node, None)
    return Mention(node, None if may_be_method else spelling_at(site, node))


def _is_judged(run: Run) -> bool:
    """A module's parts are its own business, unless it runs one as a frozen feature extractor."""
    if not run.entry.follows_modes:
        return False
    forward = next((frame for frame in reversed(run.stack) if frame.is_forward), None)
    return forward is None or forward.gradients_at_call is not run.switches[GRADIENTS]


def _note_feed(run: Run, model: Holder, arguments: Arguments) -> None:
    sources = sources_of(arguments.values())
    feeders = frozenset(source.model for source in sources if isinstance(source, ModelCall))
    records(run).feeds.setdefault(model, set()).add(feeders)


def _record(
    run: Run,
    model: Holder,
    site: Site,
    node: ir.Call | None,
    mention: Mention | None,
    is_export: bool = False,
) -> ModelCall | None:
    exposures = _exposures(run, model, is_export)
    if not exposures:
        return None
    stack = tuple(run.stack)
    is_nested = any(frame.is_forward for frame in stack)
    loop, after_idle = _innermost_loop(run.frame), switching.idle_switches_on(run, model)
    call = ModelCall(
        site, model, stack, node, mention, exposures, is_export, is_nested, loop, after_idle
    )
    outer = next((i for i, frame in enumerate(stack) if frame.module and frame.call), None)
    if outer is not None and not is_nested:
        _blame_the_method_call(run, call, outer)
    records(run).calls.append(call)
    journal(run).model_calls.append(call)
    return call


def _innermost_loop(frame: Frame) -> list[str] | None:
    return frame.loops[-1] if frame.loops else None


def _blame_the_method_call(run: Run, call: ModelCall, index: int) -> None:
    """For `model.encode(x)`, the place to report is that call, not the layers inside."""
    frame = call.stack[index]
    assert frame.call is not None
    assert frame.module is not None
    decides_itself = frame.gradients_at_call is not run.switches[GRADIENTS]
    if decides_itself or call.model is frame.module or frame.short_name == "__init__":
        return
    # A trainer's call of a hook is no place for the user to act.
    node = frame.arguments.node if frame.arguments else None
    if node is None or not switching.is_part_of(run, call.model, frame.module):
        return
    callee = node.function
    if isinstance(callee, ir.Attribute) and callee.name == frame.short_name:
        call.mention = Mention(callee.value, spelling_at(frame.call, callee.value))
    else:
        call.mention = Mention(callee, None)
    call.site, call.node = frame.call, node
    call.model, call.stack = frame.module, call.stack[:index]
    call.loop = _innermost_loop(call.stack[-1])


def _exposures(run: Run, model: Holder, is_export: bool) -> list[Exposure]:
    found: dict[tuple[object, ...], Exposure] = {}
    seen: set[Value] = set()
    given = _with_births(run, model)
    for layer in _layers_to_judge(run, model, is_export):
        value = switching.current_mode(run, layer.module, given)
        if value in seen:
            continue
        seen.add(value)
        for state, outer in cases(run.switches[GRADIENTS], given):
            is_on = not isinstance(state, Const) or bool(state.value)
            turned_off_at = state.site if isinstance(state, Const) else None
            for raw, assumed in switching.modes_of(run, layer.module, outer):
                mode = switching.as_known(run, raw, assumed)
                key = (mode.kind, mode.site if mode.target else None, mode.undid, is_on)
                if key not in found:
                    found[key] = Exposure(layer, mode, is_on, turned_off_at, dict(assumed))
    return list(found.values())


def _with_births(run: Run, model: Holder) -> Assumed:
    """Adds the conditions under which the objects in use were made, which merges may have lost."""
    objects = [frame.receiver for frame in run.stack if isinstance(frame.receiver, Holder)]
    part: Holder | None = model
    while part is not None and part not in objects:
        objects.append(part)
        part = part.owner
    assumed = dict(run.assumed)
    for one in objects:
        for formula, holds in (one.cells.made_under or {}).items():
            if isinstance(formula, Formula) and not formula.about_training:
                if decide(formula, assumed) is None:
                    assumed.update(consequences(formula, holds, assumed))
    return assumed


def _layers_to_judge(run: Run, model: Holder, is_export: bool) -> list[ModeLayer]:
    # Finding a model's layers means parsing its classes, which a low finding is not worth.
    if isinstance(model, Instance) and model.pending is not None and not is_export:
        is_open = all(mode.kind == "entry" for mode, _ in switching.modes_of(run, model))
        if is_open and not any(guesses.named(run, "evaluation", f.short_name) for f in run.stack):
            return [ModeLayer(model, "", is_certain=False, is_random=True)]
    return layers.mode_layers(run, model)


def _note_export(run: Run, call: LibraryCall) -> None:
    node = call.arguments.node
    first = node.arguments[0].value if node and node.arguments else None

    def note(value: Value) -> Value:
        model = value.receiver if isinstance(value, Function) else value
        if isinstance(model, Holder) and switching.may_be_model(run, model):
            mention = _mention(run, model, call.site, first) if first else None
            _record(run, model, call.site, node, mention, is_export=True)
        return NONE

    if _is_judged(run):
        run.each(call.argument("input"), note)


def _leaves_a_given_model_in_eval(run: Run) -> bool:
    """Whether it ends as a validation pass that does not switch back does."""
    return bool(journal(run).model_calls) and any(
        mode.kind == "eval"
        and mode.target is not None
        and run.formulas.atom(ENTRY_MODE, "training", about_training=True) not in path
        for model in records(run).switched_for_caller
        for mode, path in switching.modes_of(run, model)
    )
