"""Tells whether a switch can be added to a program without harm to what it does later."""

from __future__ import annotations

from collections.abc import Iterable

from detlint.catalog.schema import Model
from detlint.domains.common.journal import journal
from detlint.domains.common.surroundings import walk
from detlint.domains.modes import mode_trial, switching
from detlint.domains.modes.records import IdleSwitch, ModelCall, ModeRead, records, spelling_at
from detlint.domains.modes.sight import Sight
from detlint.interp import definitions
from detlint.interp.run import Run
from detlint.state.objects import Class, Function, Instance
from detlint.state.sites import Site
from detlint.state.values import External, Holder, leaves
from detlint.syntax import ir


def place_for_eval(run: Run, model: Holder) -> Site | None:
    """What a program assigns a model to as it builds it, if it neither trains nor switches it."""
    built = model.site
    if built is None or built.file.path != run.entry.path or _trains(run):
        return None
    assigned = [
        one
        for one in run.custody.bindings
        if one.stack[-1].file is built.file and _is_built_by(one.node.value, built)
    ]
    name = spelling_at(built, assigned[0].node.targets[0]) if assigned else None
    values = [leaf for one in assigned for leaf in leaves(one.value)]
    # The statement may run several times, and the new one with it.
    models = [one for one in values if isinstance(one, Holder) and one.site == built]
    if name is None or model not in models or len(models) < len(values):
        return None
    parts = {part for one in models for part in switching.submodules(run, one)}
    reads = [read for read in records(run).mode_reads if read.module in parts]
    stack = [frame for one in assigned for frame in one.stack]
    is_safe = (
        parts.isdisjoint(records(run).switched)
        and all(one.is_module for one in models)
        and _can_switch(run, parts, reads)
        and Sight(run, models, stack, counts_weights=True).is_complete()
    )
    return name if is_safe else None


def can_call(run: Run, switch: IdleSwitch) -> bool:
    """Whether what runs after `model.eval` or `model.train`, until the next switch, wants it."""
    model, site = switch.model, switch.site
    if not run.entry.is_program or not model.is_module:
        return False
    # What a `forward` does with its own parts is not recorded.
    if any(frame.is_forward for frame in switch.stack):
        return False
    reads = [read for read in records(run).mode_reads if site in read.after_idle]
    calls = [call for call in records(run).calls if site in call.after_idle]
    if not _can_switch(run, set(switching.submodules(run, model)), reads):
        return False
    if not Sight(run, [model], switch.stack, counts_weights=False).is_complete():
        return False
    # A method other than `forward` that reads the mode is in no recorded call.
    loose = [read for read in reads if not any(frame.is_forward for frame in read.stack)]
    if switch.node.name == "train":
        is_safe = not loose and all(_suits_train_mode(call, model) for call in calls)
    elif _trains(run) or not Sight(run, [model], switch.stack, counts_weights=True).is_complete():
        is_safe = not any(read.gradients for read in loose)
        is_safe &= not any(_may_train(run, call) for call in calls)
    else:
        is_safe = True
    return is_safe


def _trains(run: Run) -> bool:
    return bool(journal(run).backward_passes or records(run).optimized)


def _may_train(run: Run, call: ModelCall) -> bool:
    if not any(exposure.gradients for exposure in call.exposures):
        return False
    is_lost = call.escapes or call.shown_at is None or journal(run).has_untraced_backward
    return is_lost or bool(call.trained_when)


def _suits_train_mode(call: ModelCall, model: Holder) -> bool:
    """It is in train mode anyway, or trains a model of which no part was frozen on its own."""
    return all(
        exposure.mode.kind == "train"
        or (call.trained_when and exposure.gradients and exposure.mode.target is model)
        for exposure in call.exposures
    )


def _is_built_by(value: ir.Expr | None, built: Site) -> bool:
    """Whether `value` is the call at `built`, perhaps followed by calls such as `.to(device)`."""
    while isinstance(value, ir.Call):
        if (value.start, value.end) == (built.start, built.end):
            return True
        value = value.function.value if isinstance(value.function, ir.Attribute) else None
    return False


def _can_switch(run: Run, parts: set[Holder], reads: Iterable[ModeRead]) -> bool:
    """Whether a switch runs, and leaves the form of every result as it is."""
    if not all(_is_ordinary(run, part, parts) for part in parts):
        return False
    frames = {(read.stack[-1].file, read.stack[-1].name): read.stack[-1] for read in reads}
    return all(mode_trial.returns_alike(run, frame) for frame in frames.values())


def _is_ordinary(run: Run, part: Holder, parts: set[Holder]) -> bool:
    catalog = run.catalog
    if "output-follows-mode" in catalog.roles(part.maker):
        return False
    if not isinstance(part, Instance):
        return part.owner in parts or bool(catalog.find(Model, part.maker))
    if "train" in part.cells or "eval" in part.cells:
        return False
    cls = part.cls
    if cls is None:
        return True
    bases = (base for one in cls.order for base in one.bases if not isinstance(base, Class))
    if cls.has_unknown_base and not all(
        isinstance(base, External) and "module" in catalog.roles(base.name) for base in bases
    ):
        return False
    if any("output-follows-mode" in catalog.roles(base) for base in cls.library_bases):
        return False
    return _keeps_signature(run, cls, "eval", []) and _keeps_signature(run, cls, "train", [True])


def _keeps_signature(run: Run, cls: Class, name: str, defaults: list[bool]) -> bool:
    """False for a `train(self, loader)`, which `eval()` would call as torch's `train(False)`."""
    member = definitions.find_member(run, cls, name)
    if member is None:
        return True
    node = definitions.definition_of(member) if isinstance(member, Function) else None
    if node is None:
        return False
    given = [getattr(parameter.default, "value", None) for parameter in node.parameters[1:]]
    calls_base = any(isinstance(one, ir.Attribute) and one.name == name for one in walk(node.body))
    return given == defaults and calls_base
