"""The methods of `torch.nn.Module` and of its containers."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache

from detlint.catalog import Catalog
from detlint.catalog.schema import Layer, Wrapper
from detlint.domains.common import guesses
from detlint.domains.common.journal import journal
from detlint.domains.modes import layers, model_calls, switching
from detlint.domains.modes.records import Load, records
from detlint.domains.modes.switching import MODULE_CLASS
from detlint.domains.ops import memory, results
from detlint.domains.ops.tensors import TENSOR_CLASS
from detlint.interp import attributes, calls, containers, instances
from detlint.interp.domain import Domain, only_for
from detlint.interp.library_call import LibraryCall
from detlint.interp.primitives import call_unseen
from detlint.interp.run import Run
from detlint.state.objects import Function, Instance
from detlint.state.sites import Site
from detlint.state.traces import Allocation
from detlint.state.values import (
    FALSE,
    INHERIT,
    ITEMS,
    MODE,
    NONE,
    OWNER,
    TRUE,
    Arguments,
    Collection,
    Const,
    External,
    Holder,
    Items,
    Mode,
    Unknown,
    Value,
    constant,
    derived,
    leaves,
)

_WALKS = ("modules", "named_modules", "children", "named_children")


class ModuleMethods(Domain):
    def perform_method(self, receiver: Holder, call: LibraryCall) -> Value | None:
        is_ours = call.name.startswith("torch.nn.")
        return _call_module_method(self.run, receiver, call) if is_ours else None

    def attribute(self, owner: Holder, name: str) -> Value | None:
        if name == "_modules" and isinstance(owner, Instance) and owner.is_module:
            return _table_of_parts(self.run, owner)
        return None

    def store(self, owner: Holder | External, name: str, value: Value, site: Site) -> bool | None:
        if name == "requires_grad" and isinstance(owner, Holder) and OWNER in owner.cells:
            _note_frozen(self.run, owner.cells[OWNER], value)
        return None

    @only_for("<any>.requires_grad_")
    def called_method(
        self, receiver: Value, name: str, arguments: Arguments, site: Site, result: Value
    ) -> None:
        for one in leaves(receiver):
            if isinstance(one, Holder):
                _note_frozen(
                    self.run, one.cells.get(OWNER, one), next(iter(arguments.values()), TRUE)
                )

    def keeps_in_sight(self, call: LibraryCall) -> bool | None:
        is_method = call.has_receiver and isinstance(call.arguments.positional[0], Holder)
        if call.name.startswith(TENSOR_CLASS) or (is_method and call.name.startswith("torch.nn.")):
            return True
        return _only_holds(self.run.catalog, call.name)

    def initialize_base(self, instance: Instance, call: LibraryCall) -> bool | None:
        if not (call.name.startswith("torch.nn.") or self.run.catalog.find(Layer, call.name)):
            return None
        layers.initialize_layer(self.run, instance, call)
        return True

    def library_method(self, receiver: Holder, name: str, arguments: Arguments) -> str | None:
        run, method = self.run, f"{MODULE_CLASS}.{name}"
        if not run.catalog.knows(method, exactly=True):
            return None
        if not isinstance(receiver, Unknown):
            return method if receiver.is_module else None
        if receiver.sources:
            return None
        is_ambiguous = run.catalog.knows(f"{TENSOR_CLASS}.{name}", exactly=True)
        is_shown = not is_ambiguous and _shows_a_module(name, arguments)
        return method if is_shown or switching.may_be_model(run, receiver) else None


@cache
def _only_holds(catalog: Catalog, name: str) -> bool:
    return bool(catalog.roles(name) & {"container", "export"}) or any(
        entry.returns != "each" and entry.mode is None and not entry.adds_layers
        for entry in catalog.find(Wrapper, name)
    )


def _table_of_parts(run: Run, module: Instance) -> Value:
    instances.materialize(run, module)
    table: Collection = module.cells.setdefault(
        switching.PARTS, containers.collection(run, "dict", [])
    )
    names = {part: name for name, part in module.cells.items() if str(name).isidentifier()}
    for child in switching.children(run, module):
        if child not in table.items.values:
            containers.put(run, table, Const(names[child]) if child in names else Unknown(), child)
    return table


def _note_frozen(run: Run, model: Holder, needs_gradient: Value) -> None:
    if not constant(needs_gradient):
        records(run).frozen.append(model)


def _shows_a_module(method: str, arguments: Arguments) -> bool:
    """Whether a call is evidence that an object of any name is a torch module."""
    if method == "eval":
        return not arguments.values()
    if method == "train":
        given = arguments.values()
        return len(given) <= 1 and all(isinstance(constant(value, True), bool) for value in given)
    return method in (*_WALKS, "parameters", "named_parameters", "load_state_dict")


def _call_module_method(run: Run, module: Holder, call: LibraryCall) -> Value:
    method = call.name.rpartition(".")[2]
    arguments = call.arguments.with_positional(call.arguments.positional[1:])
    # Trainers have `train()` too, and optimizers `load_state_dict()`.
    if isinstance(module, Unknown) and method in (
        "eval",
        "parameters",
        "named_parameters",
        *_WALKS,
    ):
        module.is_module, module.kind = True, None
    if isinstance(module, Unknown):
        records(run).unknown_models[module] = None
    if "gpu" in call.roles or (method == "to" and results.moves_to_gpu(run, arguments)):
        journal(run).gpu_use = journal(run).gpu_use or call.site
    handler = _HANDLERS.get(method)
    if handler is not None:
        return handler(run, module, arguments, call)
    is_general = call.name.startswith(MODULE_CLASS + ".")
    if not is_general and (held := containers.held_by(run, module)) is not None:
        result = containers.call_method(run, held, method, arguments, call.site)
        return module if result is NONE else result
    return module if "harmless" in call.roles else derived(arguments.values())


def _train(run: Run, module: Holder, arguments: Arguments, call: LibraryCall) -> Value:
    flag = next(iter(arguments.values()), TRUE)
    if not module.is_module and not switching.may_be_model(run, module):
        call_unseen(run, "train", arguments, call.site)
    if isinstance(module, Unknown) and not module.label:
        module.was_switched = True
    switching.switch(run, module, flag, call.site)
    return module


def _eval(run: Run, module: Holder, arguments: Arguments, call: LibraryCall) -> Value:
    if isinstance(module, Instance) and module.cls is not None:
        calls.call_method(run, module, "train", Arguments([FALSE]), call.site)
    else:
        switching.switch(run, module, FALSE, call.site)
    return module


def _forward(run: Run, module: Holder, arguments: Arguments, call: LibraryCall) -> Value:
    is_super_call = module is run.frame.receiver and call.name.endswith("forward")
    if isinstance(module, Instance) and is_super_call:
        return model_calls.run_library_forward(run, module, arguments, call.site)
    return model_calls.call_model(run, module, arguments, call.site)


def _load_state_dict(run: Run, module: Holder, arguments: Arguments, call: LibraryCall) -> Value:
    if isinstance(module, Unknown) and MODE not in module.cells and module.site is not None:
        # Whatever is given weights has just been built, and modules are built in train mode.
        as_built = Mode("train", module.site, presumed=True)
        if (then := module.cells.made_under) is not None and len(then) == len(run.assumed):
            # It does not exist on the other paths.
            run.write(module.cells, MODE, as_built)
        else:
            module.cells[MODE] = as_built
    if isinstance(module, Unknown) and not guesses.named(run, "not-a-model", module.label):
        module.is_module, module.kind = True, None
    weights = next(iter(arguments.values()), NONE)
    source = weights.cells.get(OWNER) if isinstance(weights, Unknown) else None
    records(run).loads.append(Load(module, call.site, source))
    memory.note_filled([_parameters(run, module, arguments, call)])
    return Unknown(kind="plain")


def _parameters(run: Run, module: Holder, arguments: Arguments, call: LibraryCall) -> Value:
    weights = Unknown(kind="tensor", dtype="float")
    weights.allocations = _allocations_in(run, module)
    weights.cells[OWNER] = module
    if ".named_" in call.name:
        return containers.some(run, [containers.collection(run, "tuple", [Unknown(), weights])])
    return containers.some(run, [weights])


def _state_dict(run: Run, module: Holder, arguments: Arguments, call: LibraryCall) -> Value:
    weights = Unknown()
    weights.cells[OWNER] = module
    return weights


def _allocations_in(run: Run, module: Holder) -> tuple[Allocation, ...]:
    unfilled = [one for one in journal(run).allocations if one.holder and not one.is_filled]
    parts = switching.submodules(run, module, materializing=False) if unfilled else []
    return tuple(allocation for allocation in unfilled if allocation.holder in parts)


def _walk(run: Run, module: Holder, arguments: Arguments, call: LibraryCall) -> Value:
    chunk = run.frame.chunk
    is_deep = call.name.endswith("modules")
    parts = _parts(run, module, is_deep, chunk is not None and _switches(run, chunk.words), call)
    if ".named_" in call.name:
        parts = [containers.collection(run, "tuple", [Unknown(), part]) for part in parts]
    result = containers.some(run, [])
    result.cells[ITEMS] = Items(tuple(parts), (), False)
    result.selective = is_deep
    return result


def _switches(run: Run, words: frozenset[str]) -> bool:
    """Whether code may switch layers, or set their rates."""
    if not run.entry.follows_modes:
        return False
    assigned = (word for word in words if word.endswith("="))
    return not words.isdisjoint(("eval(", "train(", ".training=")) or any(
        guesses.named(run, "rate", word) for word in assigned
    )


def _parts(
    run: Run, module: Holder, is_deep: bool, one_by_one: bool, call: LibraryCall
) -> list[Value]:
    """A model's modules. Code that switches none of them needs only one stand-in."""
    if isinstance(module, Instance) and (one_by_one or not is_deep):
        instances.materialize(run, module)
        return list(
            switching.submodules(run, module) if is_deep else switching.children(run, module)
        )
    part = Unknown(is_module=True, owner=module, candidates=(module,))
    part.cells[MODE] = INHERIT
    part.allocations = _allocations_in(run, module)
    return [part]


def _apply(run: Run, module: Holder, arguments: Arguments, call: LibraryCall) -> Value:
    function = next(iter(arguments.values()), NONE)
    one_by_one = isinstance(function, Function) and _switches(run, function.chunk.words)
    run.selecting += 1
    for part in _parts(run, module, True, one_by_one, call):
        if isinstance(function, Function):
            calls.call(run, function, Arguments([part]), call.site)
        else:
            run.custody.hand_over([part])
            memory.note_filled([part])
    run.selecting -= 1
    return module


def _register(run: Run, module: Holder, arguments: Arguments, call: LibraryCall) -> Value:
    given = arguments.values()
    if len(given) < 2:
        return NONE
    name, value = given[:2]
    if isinstance(value, Unknown) and value.kind == "tensor":
        # It moves with its module.
        value = value.but(device=None)
    if (held := containers.held_by(run, module)) is not None and held.kind == "list":
        containers.extend(run, held, Items((value,)))
    key = name.value if isinstance(name, Const) else f"<registered {len(module.cells)}>"
    attributes.write(run, module, str(key), value, call.site)
    if isinstance(module, Instance) and call.name.endswith("module"):
        module.assigned_at.pop(str(key), None)
    return NONE


_HANDLERS: dict[str, Callable[[Run, Holder, Arguments, LibraryCall], Value]] = {
    "train": _train,
    "eval": _eval,
    "forward": _forward,
    "__call__": _forward,
    "load_state_dict": _load_state_dict,
    "state_dict": _state_dict,
    "parameters": _parameters,
    "named_parameters": _parameters,
    "apply": _apply,
    **dict.fromkeys(_WALKS, _walk),
    **dict.fromkeys(
        ("add_module", "register_module", "register_buffer", "register_parameter"), _register
    ),
}
