"""The train or eval mode of each module: reading it, switching it, and losing track of it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace

from detlint.domains.common import guesses
from detlint.domains.common.journal import journal
from detlint.domains.common.traits import GRADIENTS
from detlint.domains.modes.records import ModeRead, records
from detlint.interp import calls, definitions, instances
from detlint.interp.domain import Domain
from detlint.interp.run import Run
from detlint.interp.truth import truth_of
from detlint.state.formulas import Assumed, decide
from detlint.state.history import Cells
from detlint.state.joins import join
from detlint.state.objects import Frame, Function, Instance
from detlint.state.sites import Site
from detlint.state.values import (
    ENTRY_MODE,
    FALSE,
    INHERIT,
    ITEMS,
    MODE,
    NONE,
    UNKNOWN_MODE,
    Arguments,
    Const,
    External,
    Gated,
    Holder,
    Mode,
    Unknown,
    Value,
    cases,
    constant,
    contents,
    leaves,
    settled,
)

MODULE_CLASS = "torch.nn.Module"
# The cell for the dict in which a module keeps its children, once the code has asked for it.
PARTS = "<parts>"


class Modes(Domain):
    def __init__(self, run: Run) -> None:
        super().__init__(run)
        # The modes that modules had come to by the time that their `__init__` ran.
        self._since: dict[Instance, Value] = {}
        # By module and statement: whether an uncalled `eval` or `train` is its last switch.
        self.idle = Cells()

    def created(self, instance: Instance) -> None:
        if instance.is_module:
            # As a write, so that a path on which it was never built does not count as train mode.
            self.run.write(instance.cells, MODE, Mode("train", instance.site))
        journal(self.run).instances.append(instance)

    def given(self, value: Holder) -> None:
        value.cells[MODE] = ENTRY_MODE

    def took_part(self, part: Unknown) -> None:
        part.cells[MODE] = INHERIT

    def copied(self, original: Holder, copy: Holder) -> None:
        if MODE in original.cells:
            del copy.cells[MODE]
            self.run.write(copy.cells, MODE, current_mode(self.run, original))

    def initializing_late(self, instance: Instance) -> None:
        if MODE in instance.cells:
            self._since[instance] = instance.cells[MODE]
            instance.cells[MODE] = Mode("train", instance.site)

    def initialized_late(self, instance: Instance) -> None:
        if instance in self._since:
            _adopt_layers(self.run, instance, self._since.pop(instance))
        if instance.is_symbolic and instance.cls is not None:
            methods = instance.cls.methods
            switches = [chunk for chunk in methods if chunk.name in ("train", "eval")]
            for name in list(instance.cells) if switches else ():
                if any(f".{name}=" in chunk.words for chunk in switches):
                    instance.cells[name] = Unknown(label=name, from_caller=True, follows_mode=True)

    def attribute(self, owner: Holder, name: str) -> Value | None:
        if name != "training":
            return None
        has_flag = not owner.sources if isinstance(owner, Unknown) else owner.is_module
        return training_flag(self.run, owner) if has_flag else None

    def store(self, owner: Holder | External, name: str, value: Value, site: Site) -> bool | None:
        if isinstance(owner, External):
            return None
        if name == "training" and owner.is_module:
            assign_training(self.run, owner, value, site)
            return True
        if isinstance(value, Unknown) and guesses.named(self.run, "model", name):
            value.label = name
        return None

    def is_training_flag(self, name: str) -> bool | None:
        return guesses.named(self.run, "training-flag", name)

    def escaping(self, values: list[Value], callee: str, site: Site | None) -> None:
        escape(self.run, values, callee, site)


def _has_a_models_name(run: Run, value: Unknown) -> bool:
    is_named = bool(value.label) and guesses.named(run, "model", value.label)
    return is_named and not guesses.named(run, "not-a-model", value.label)


def may_be_model(run: Run, value: Value) -> bool:
    if not isinstance(value, Unknown):
        return isinstance(value, Instance) and value.is_module
    return value.is_of_unknown_class or is_evidently_a_model(run, value)


def is_evidently_a_model(run: Run, value: Unknown) -> bool:
    if value.is_module or value.candidates or value.was_switched:
        return True
    if value.section or value.settable:
        return False
    return value.kind is None and not value.sources and _has_a_models_name(run, value)


def current_mode(run: Run, module: Holder, assumed: Assumed | None = None) -> Value:
    """On any path. `assumed` is that of the reader, if it knows more than the run does."""
    mode: Value = module.cells.get(MODE, UNKNOWN_MODE)
    if run.loop_depth:
        run.note_read(module.cells, MODE, settled(mode, assumed or run.assumed))
    if mode is not INHERIT and (type(mode) is not Gated or INHERIT not in leaves(mode)):
        return mode
    # Asked once for all cases, or a chain of owners would take exponential time.
    owner = module.owner
    return _inheriting(mode, current_mode(run, owner, assumed) if owner else UNKNOWN_MODE)


def _inheriting(mode: Value, inherited: Value) -> Value:
    if isinstance(mode, Gated):
        yes, no = _inheriting(mode.yes, inherited), _inheriting(mode.no, inherited)
        is_same = yes is mode.yes and no is mode.no
        return mode if is_same else join(mode.condition, yes, no)
    return inherited if mode is INHERIT else mode


def modes_of(
    run: Run, module: Holder, assumed: Assumed | None = None
) -> Iterator[tuple[Mode, Assumed]]:
    """Each mode that a module may be in, with the assumptions that lead to it."""
    for mode, path in cases(current_mode(run, module, assumed), assumed or run.assumed):
        assert isinstance(mode, Mode)
        yield mode, path


def training_flag(run: Run, module: Holder) -> Value:
    """The value of `module.training`."""

    def flag(mode: Value) -> Value:
        if isinstance(mode, Gated):
            return Gated(mode.condition, flag(mode.yes), flag(mode.no), 2 * mode.size)
        assert isinstance(mode, Mode)
        if mode.kind in ("train", "eval"):
            return Const(mode.kind == "train", restores=mode)
        atom = run.formulas.atom(mode, "training", about_training=True)
        return Gated(atom, Const(True, restores=mode), Const(False, restores=mode), 2)

    if run.custody.is_kept and not run.is_quiet:
        gradients = constant(run.switches[GRADIENTS]) is not False
        read = ModeRead(module, tuple(run.stack), gradients, idle_switches_on(run, module))
        records(run).mode_reads.append(read)
    if (shared := _kind_of_all_candidates(run, module)) in ("train", "eval"):
        return Const(shared == "train", restores=UNKNOWN_MODE)
    return flag(current_mode(run, module))


def _kind_of_all_candidates(run: Run, module: Holder) -> str | None:
    """For one of many models, which has not been switched itself: the mode that they all have."""
    if not isinstance(module, Unknown) or MODE in module.cells or not _is_a_candidate(module):
        return None
    kinds = {mode.kind for one in module.candidates for mode, _ in modes_of(run, one)}
    return kinds.pop() if len(kinds) == 1 else None


def _is_a_candidate(value: Unknown) -> bool:
    """Whether it can be nothing but one of its candidates."""
    pending, seen = [value], {value}
    while pending:
        options = pending.pop().blended
        blends = {one for one in options if isinstance(one, Unknown) and not one.is_module}
        if not options or not all(getattr(o, "is_module", False) or o in blends for o in options):
            return False
        pending += blends - seen
        seen |= blends
    return True


def as_known(run: Run, mode: Mode, assumed: Assumed) -> Mode:
    """A mode, corrected by what a path has learnt from testing `.training`."""
    if mode.kind in ("entry", "unknown"):
        was_training = decide(run.formulas.atom(mode, "training", about_training=True), assumed)
        return Mode("eval") if was_training is False else mode
    if mode.kind == "train":
        # `if was_training: model.train()` only puts back a mode that the source does not show.
        for earlier in (ENTRY_MODE, UNKNOWN_MODE):
            if assumed.get(run.formulas.atom(earlier, "training", about_training=True)):
                return earlier
    return mode


def children(run: Run, module: Holder) -> list[Holder]:
    """The modules that `train()` and `eval()` reach directly. A plain list hides its items."""
    found: list[Holder] = []
    for name, value in module.cells.items():
        # Every model call walks the whole model, so the common cells take the short way.
        if name is MODE or type(value) is Const:
            continue
        if type(value) is Instance:
            if value.is_module:
                found.append(value)
        elif type(value) is Unknown:
            if _may_be_layer(run, module, name, value):
                found.append(value)
        elif name in (ITEMS, PARTS) or type(value) is Gated:
            for child in contents([value], depth=1 if name in (ITEMS, PARTS) else 0):
                if isinstance(child, Instance):
                    found += [child] if child.is_module else []
                elif isinstance(child, Unknown) and _may_be_layer(run, module, name, child):
                    found.append(child)
    return found


def _may_be_layer(run: Run, parent: Holder, name: object, child: Unknown) -> bool:
    # An attribute that was only ever read may as well be a setting.
    if isinstance(parent, Instance) and child.owner is parent and child.label == name:
        if name not in parent.assigned_at and child.cells.get(MODE) is INHERIT:
            return False
    if isinstance(parent, Unknown) or is_evidently_a_model(run, child):
        return True
    if (
        child.kind
        or child.section
        or child.settable
        or guesses.named(run, "stateless", str(name), child.label)
    ):
        return False
    cls = parent.cls if isinstance(parent, Instance) else None
    return name in (ITEMS, PARTS) or (cls is not None and f"self.{name}(" in cls.words())


def submodules(run: Run, module: Holder, materializing: bool = True) -> list[Holder]:
    """A module and all that it registers, itself first."""
    found = {module: None}
    pending = [module]
    while pending:
        parent = pending.pop()
        if materializing and isinstance(parent, Instance):
            instances.materialize(run, parent)
        if len(parent.cells) > (MODE in parent.cells):
            new = [child for child in children(run, parent) if child not in found]
            found.update(dict.fromkeys(new))
            pending += reversed(new)
    return list(found)


def is_part_of(run: Run, part: Holder, whole: Holder) -> bool:
    """Like `part in submodules(...)`, but it stops there, and most parts lie near the top."""
    seen, level = {whole}, [whole]
    while level and part not in seen:
        level = [child for parent in level for child in children(run, parent) if child not in seen]
        seen.update(level)
    return part in seen


def switch(run: Run, module: Holder, flag: Value, site: Site) -> None:
    """`torch.nn.Module.train(module, flag)`."""
    target = module
    # A switch inside an overridden `train()` is told as the call that the user made.
    for frame in reversed(run.stack):
        if frame.short_name not in ("train", "eval") or not frame.module or not frame.call:
            break
        site = frame.call
        target = frame.module if module is frame.module else target

    def to(kind: str, is_presumed: bool) -> Value:
        mode = Mode("train" if kind == "train" else "eval", site, target, run.selecting > 0)
        mode.presumed, mode.method = is_presumed, outermost_method(run, run.stack)
        _spread(run, module, mode, Const(kind == "train"), site, set())
        return NONE

    def by_flag(one: Value) -> Value:
        if isinstance(one, Const) and one.restores is not None:
            _spread(run, module, one.restores, one, site, set())
            return NONE
        is_open = not isinstance(one, Const)
        return run.branch(
            truth_of(run, one), lambda: to("train", is_open), lambda: to("eval", False)
        )

    with run.overlooking_reads():
        before = [mode for mode, _ in modes_of(run, module)]
    if any(mode.kind == "entry" for mode in before):
        records(run).switched_for_caller.append(module)
    if any(mode.kind == "train" and mode.target not in (None, module) for mode in before):
        # If this freezes a part, the next `train()` of the whole undoes that.
        run.note_read(module.cells, MODE, None)
    run.each(flag, by_flag)


def outermost_method(run: Run, stack: Iterable[Frame]) -> str:
    own = (frame for frame in stack if run.subject and frame.receiver is run.subject)
    return next((frame.short_name for frame in own), "")


def _spread(
    run: Run, module: Holder, mode: Mode, flag: Const, site: Site, seen: set[Holder]
) -> None:
    seen.add(module)
    before = module.cells.get(MODE)
    if mode.kind == "train" and module is not mode.target and _is_frozen(module, before):
        mode = replace(mode, undid=before)
    if before is INHERIT and type(module.owner) is Unknown and module.owner in seen:
        # It has the mode of its owner without a write, which every branch would have to merge.
        _note_switched(run, module)
    else:
        _set(run, module, mode)
    for child in children(run, module):
        if child in seen:
            continue
        if isinstance(child, Instance) and _overrides_train(run, child):
            calls.call_method(run, child, "train", Arguments([flag]), site)
        else:
            _spread(run, child, mode, flag, site, seen)


def _is_frozen(module: Holder, mode: object) -> bool:
    return isinstance(mode, Mode) and mode.kind == "eval" and mode.target is module


def _overrides_train(run: Run, module: Instance) -> bool:
    member = definitions.find_member(run, module.cls, "train") if module.cls else None
    return "train" in module.cells or isinstance(member, Function)


def _set(run: Run, module: Holder, mode: Value) -> None:
    module.cells.setdefault(MODE, UNKNOWN_MODE)
    run.write(module.cells, MODE, mode)
    _note_switched(run, module)


def _note_switched(run: Run, module: Holder) -> None:
    records(run).switched.append(module)
    idle = run.domain(Modes).idle
    for key in [key for key in idle if key[0] is module] if idle else ():
        run.write(idle, key, FALSE)
    if isinstance(module, Unknown):
        # It is one of several modules, and there is no telling which was switched.
        for candidate in module.candidates:
            force(run, candidate, UNKNOWN_MODE)


def force(run: Run, module: Holder, mode: Value) -> None:
    """Sets the mode of a whole model, whatever its classes override."""
    for part in submodules(run, module, materializing=False):
        if part.cells.setdefault(MODE, UNKNOWN_MODE) is not mode:
            run.write(part.cells, MODE, mode)


def escape(run: Run, values: list[Value], callee: str, site: Site | None) -> None:
    """Code that is not followed may switch the models that it is given."""
    if not run.entry.follows_modes or guesses.named(run, "harmless", callee):
        return
    for value in contents(values):
        if isinstance(value, Holder) and may_be_model(run, value):
            if site and value.is_module and run.entry.is_program and run.steps_left >= 0:
                records(run).escapes.setdefault(site, (callee, []))[1].append(value)
            for module in (value, *getattr(value, "candidates", ())):
                force(run, module, UNKNOWN_MODE)


def assign_training(run: Run, module: Holder, flag: Value, site: Site) -> None:
    """`module.training = flag` switches the module alone, so its layers keep their mode."""
    before = current_mode(run, module)
    for child in children(run, module):
        if child.cells.get(MODE) is INHERIT and isinstance(child, Instance):
            run.write(child.cells, MODE, before)
    truth, selective = truth_of(run, flag), run.selecting > 0
    train, evaluation = Mode("train", site, module, selective), Mode("eval", site, module)
    if isinstance(flag, Const):
        _set(run, module, flag.restores or (train if truth else evaluation))
    else:
        _set(run, module, UNKNOWN_MODE)


def idle_switches_on(run: Run, model: Holder) -> frozenset[Site]:
    """The uncalled switches that may be the last that a model, or a part of it, has had."""
    idle = run.domain(Modes).idle
    if not idle:
        return frozenset()
    wholes = (model, *getattr(model, "candidates", ()))
    parts = {part for whole in wholes for part in submodules(run, whole, materializing=False)}
    owner = model.owner
    while owner is not None and owner not in parts:
        parts.add(owner)
        owner = owner.owner
    return frozenset(
        site
        for (part, site), state in idle.items()
        if part in parts and any(constant(one, True) for one, _ in cases(state, run.assumed))
    )


def _adopt_layers(run: Run, instance: Instance, mode: Value) -> None:
    """Gives layers that were built late the mode that their owner has had since."""
    was_switched = any(not isinstance(m, Mode) or m.target is not None for m in leaves(mode))
    if was_switched or not _is_switched(instance):
        instance.cells[MODE] = mode
    for layer in submodules(run, instance, materializing=False)[1:]:
        own = [leaf for leaf in leaves(layer.cells.get(MODE, INHERIT)) if isinstance(leaf, Mode)]
        if was_switched or all(one.kind == "train" and one.target is None for one in own):
            layer.owner, layer.cells[MODE] = instance, INHERIT


def _is_switched(module: Holder) -> bool:
    return any(
        isinstance(mode, Mode) and mode.target for mode in leaves(module.cells.get(MODE, INHERIT))
    )
