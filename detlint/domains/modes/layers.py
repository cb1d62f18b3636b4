"""Builds the modules that the catalog describes, and finds the layers that depend on the mode."""

from __future__ import annotations

from dataclasses import replace
from functools import lru_cache

from detlint.catalog.lookups import is_told_its_mode, mode_parameters
from detlint.catalog.schema import DropoutLayer, Layer, Model, ModeSwitch, Wrapper
from detlint.domains.common import conditions, guesses
from detlint.domains.common.journal import ModeLayer
from detlint.domains.modes import switching
from detlint.domains.modes.records import records
from detlint.domains.ops import op_rows
from detlint.interp import containers, instances
from detlint.interp.domain import Domain, only_for
from detlint.interp.library_call import LibraryCall
from detlint.interp.primitives import new_instance
from detlint.interp.run import Run
from detlint.state.objects import Class, Instance
from detlint.state.sites import Site
from detlint.state.values import (
    ITEMS,
    MODE,
    NONE,
    UNKNOWN_MODE,
    Arguments,
    Collection,
    Const,
    Gated,
    Holder,
    Items,
    Mode,
    Unknown,
    Value,
    constant,
    contents,
    leaves,
)
from detlint.syntax.outline import spellings_of

# Code with these words may use a layer without naming it.
_WALKERS = {"self.children(", "self.named_children(", "self._modules", "self.modules(", "getattr("}


class Layers(Domain):
    def __init__(self, run: Run) -> None:
        super().__init__(run)
        # For the library layers whose options are the same on every path.
        self.settled: dict[Holder, ModeLayer | None] = {}

    @only_for(ModeSwitch, Wrapper, Layer, Model, "module", is_told_its_mode)
    def perform(self, call: LibraryCall) -> Value | None:
        run = self.run
        for entry in conditions.matching(run, ModeSwitch, call):
            for model in leaves(call.argument(entry.model)):
                if isinstance(model, Holder):
                    mode = named_mode(entry.mode, call.site, model)
                    if entry.validates:
                        mode = replace(mode, is_for_validation=True)
                    switching.force(run, model, mode)
        if call.has_receiver and isinstance(layer := call.arguments.positional[0], Holder):
            if not mode_parameters(run.catalog).isdisjoint(call.arguments.keywords):
                # It is told its mode, so the one that it keeps does not count.
                records(run).switched.append(layer)
        return _build_module(run, call)


def _build_module(run: Run, call: LibraryCall) -> Value | None:
    if wrappers := conditions.matching(run, Wrapper, call):
        if wrappers[0].returns == "each" or not isinstance(call.argument(wrappers[0].model), Const):
            return wrap(run, wrappers[0], call)
    if run.catalog.find(Layer, call.name):
        return (
            _build_told_layer(run, call)
            if run.catalog.find(DropoutLayer, call.name)
            else build_layer(run, call)
        )
    if models := conditions.matching(run, Model, call):
        return build_model(run, models[0], call)
    if "module" in call.roles and "not-a-module" not in call.roles:
        return build_layer(run, call)
    return None


def build_layer(run: Run, call: LibraryCall) -> Instance:
    layer = new_instance(run, None, call.name, call.site, is_module=True)
    initialize_layer(run, layer, call)
    return layer


def _build_told_layer(run: Run, call: LibraryCall) -> Unknown:
    """A layer that keeps a mode, and can be told another at each call. Those are library calls."""
    layer = Unknown(is_module=True, maker=call.name, site=call.site)
    layer.cells.update(call.bound)
    run.write(layer.cells, MODE, Mode("train", call.site))
    return layer


def initialize_layer(run: Run, layer: Instance, call: LibraryCall) -> None:
    """Runs a library module's constructor, also on behalf of a subclass."""
    layer.maker, layer.options = call.name, dict(call.bound)
    layer.options.pop("input", None)
    op_rows.note_layer_built(run, layer, call)
    if "container" not in call.roles:
        return
    given = call.arguments.positional or list(call.arguments.keywords.values())
    only = containers.held_by(run, given[0]) if len(given) == 1 else None
    is_dict = call.name.endswith("Dict")
    held = layer.cells[ITEMS] = containers.collection(run, "dict" if is_dict else "list", [])
    run.history.register(held.cells, run.assumed)
    if is_dict:
        containers.update(run, held, given[0] if given else containers.collection(run, "dict", []))
    elif only is not None and isinstance(given[0], Collection):
        containers.extend(run, held, Items(only.items.values, (), only.items.exact))
    elif call.name.endswith("List") and given and given[0] is not NONE:
        containers.extend(run, held, containers.items_of(run, given[0]))
    else:
        containers.extend(run, held, Items(tuple(given)))
    if call.arguments.more_positional is not None:
        containers.extend(run, held, containers.items_of(run, call.arguments.more_positional))


def build_model(run: Run, entry: Model, call: LibraryCall) -> Value:
    """A library's model, whose layers the source does not show, or a subclass that it loads."""
    model: Value
    if call.has_receiver and isinstance(cls := call.arguments.positional[0], Class):
        # Its first weights are replaced, so their draws are of no interest.
        with run.quietly():
            model = instances.construct(
                run, cls, Arguments([Unknown()], {}, None, Unknown()), call.site
            )
    else:
        model = Unknown(is_module=True, maker=call.name, site=call.site)
        model.depends_on_mode = entry.depends_on_mode
    if isinstance(model, Holder):
        mode = named_mode(entry.mode, call.site, model if entry.mode == "eval" else None)
        mode = replace(mode, is_as_loaded=True) if entry.mode == "eval" else mode
        for part in switching.submodules(run, model, materializing=False):
            run.write(part.cells, MODE, mode)
    op_rows.note_model_built(run, entry.runs, call)
    return _first_of_several(run, model) if entry.in_tuple else model


def _first_of_several(run: Run, model: Value) -> Value:
    return containers.collection(run, "tuple", [model, Unknown(), Unknown(), Unknown()])


def named_mode(name: str, site: Site, target: Holder | None) -> Mode:
    return (
        UNKNOWN_MODE
        if name == "unknown"
        else Mode("train" if name == "train" else "eval", site, target)
    )


def wrap(run: Run, entry: Wrapper, call: LibraryCall) -> Value:
    if entry.returns == "each":
        given = call.arguments.positional[call.has_receiver :] or [call.argument(entry.model)]
        return given[0] if len(given) == 1 else containers.collection(run, "tuple", given)
    model = call.argument(entry.model)
    if "copy" in entry.returns:
        model = instances.deep_copy(run, model, call.site)
    result = model
    if entry.returns.startswith("holder"):
        result = holder = new_instance(run, None, call.name, call.site, is_module=True)
        holder.cells[entry.attribute] = holder.options[instances.WRAPPED] = model
        op_rows.note_layer_built(run, holder, call)
        for leaf in leaves(model):
            if isinstance(leaf, Unknown):
                leaf.is_module, leaf.kind = True, None
        if entry.adds_layers:
            adapter = holder.cells["<added>"] = Unknown(
                is_module=True, maker=call.name, site=call.site
            )
            run.write(adapter.cells, MODE, Mode("train", call.site))
        if entry.adds_layers or entry.adds_weights:
            records(run).frozen += [leaf for leaf in leaves(model) if isinstance(leaf, Holder)]
    if entry.mode is not None:
        for leaf in leaves(result):
            if isinstance(leaf, Holder):
                switching.force(run, leaf, named_mode(entry.mode, call.site, leaf))
    return _first_of_several(run, result) if entry.in_tuple else result


def mode_layers(run: Run, model: Holder) -> list[ModeLayer]:
    """The parts of a model whose output depends, or may depend, on the mode; certain ones first."""
    found: list[ModeLayer] = []
    seen: set[Holder] = set()
    settled, pending = run.domain(Layers).settled, [model]
    while pending:
        module = pending.pop()
        if module in seen:
            continue
        seen.add(module)
        # With more than its mode, it has been given parts or other options since it was built.
        if len(module.cells) == 1 and module in settled:
            found += filter(None, [settled[module]])
            continue
        if isinstance(module, Instance):
            instances.materialize(run, module)
        if (layer := as_mode_layer(run, module)) is not None:
            found.append(layer)
        if isinstance(module, Instance):
            if _is_as_built_on_every_path(module):
                settled[module] = layer
            unused = _unused_children(module)
            pending += reversed([c for c in switching.children(run, module) if c not in unused])
        else:
            pending += [c for c in switching.children(run, module) if isinstance(c, Instance)]
    run.steps_left -= len(seen) // 4
    return sorted(found, key=lambda layer: (not layer.is_certain, not layer.is_random))


def _is_as_built_on_every_path(layer: Instance) -> bool:
    is_plain = layer.cls is None and layer.cells.keys() == {MODE}
    return is_plain and Gated not in map(type, layer.options.values())


def _unused_children(module: Instance) -> set[Value]:
    """Layers that only `__init__` names, which research code often leaves behind."""
    if (
        module.cls is None
        or module.cls.has_unknown_base
        or module.maker not in ("", "torch.nn.Module")
    ):
        return set()
    words = module.cls.words("__init__")
    names = _unnamed(words, tuple(module.assigned_at))
    unused = [module.cells[name] for name in names if name in module.cells]
    if not unused or all(chunk.name == "__init__" for chunk in module.cls.methods):
        return set()
    used = [value for name, value in module.cells.items() if name not in names]
    return set(contents(unused)) - set(contents(used))


@lru_cache(maxsize=4096)
def _unnamed(words: frozenset[str], names: tuple[str, ...]) -> list[str]:
    return [] if words & _WALKERS else [one for one in names if words.isdisjoint(spellings_of(one))]


def as_mode_layer(run: Run, module: Holder) -> ModeLayer | None:
    """What makes a module itself, apart from its children, depend on the mode."""
    entries = run.catalog.find(Layer, module.maker)
    for entry in entries:
        options = _current_options(module)
        if conditions.holds(run, entry.when, options, module.maker) is not False:
            # An unknown rate is there to be set above zero, though the project may leave it at 0.
            setting = getattr(options.get(entry.rate), "settable", None)
            rate = setting.usual if setting else None
            description, is_random = _describe(module, entry, options), entry.effect == "random"
            is_certain = rate is None or bool(rate.value)
            return ModeLayer(
                module, description, is_certain, is_random, rate.site if rate else None
            )
    if isinstance(module, Unknown):
        if entries or module.depends_on_mode == "no":
            return None
        return ModeLayer(module, "", module.depends_on_mode == "yes", is_random=True)
    assert isinstance(module, Instance)
    cls = module.cls
    if cls is None:
        return None
    is_tested = "self.training" in cls.words("__init__", "train", "eval")
    if is_tested and not _rates_are_zero(run, module):
        return ModeLayer(module, f"`{cls.name}` code that tests `self.training`", False, True)
    if any(run.catalog.find(Model, base) for base in cls.library_bases):
        return ModeLayer(module, "", False, is_random=True)
    return None


def _current_options(layer: Holder) -> dict[str, Value]:
    options = layer.options if isinstance(layer, Instance) else layer.cells
    return {name: layer.cells.get(name, value) for name, value in options.items()}


def _describe(layer: Holder, entry: Layer, options: dict[str, Value]) -> str:
    name = layer.maker.rpartition(".")[2]
    rate = constant(options.get(entry.rate))
    return (
        name
        if rate is None
        else f"{name}({entry.rate}={rate:g})"
        if isinstance(rate, float)
        else name
    )


def _rates_are_zero(run: Run, module: Instance) -> bool:
    rates = [
        leaf
        for name, value in module.cells.items()
        if isinstance(name, str) and guesses.named(run, "rate", name)
        for leaf in leaves(value)
        if not isinstance(leaf, Instance)
    ]
    return bool(rates) and all(isinstance(rate, Const) and not rate.value for rate in rates)
