"""Library calls that build an object from settings, such as Hydra's `instantiate`."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from detlint.catalog.schema_construction import Builder, ConfiguredRun
from detlint.configs import sections as files
from detlint.configs.shelf import RefusedError, Shelf
from detlint.domains.common import conditions
from detlint.domains.construction.choices import MOST_OPTIONS, Choices, of_unknown_class
from detlint.domains.construction.configurations import Configurations
from detlint.domains.construction.lookups import locate
from detlint.domains.construction.registries import Registries
from detlint.interp import containers, sections
from detlint.interp.domain import Domain, only_for
from detlint.interp.library_call import LibraryCall
from detlint.interp.run import Run
from detlint.state.objects import Class
from detlint.state.values import (
    NONE,
    Arguments,
    Collection,
    Const,
    Partial,
    Unknown,
    Value,
    constant,
    contents,
    derived,
)

# References can make a section hold itself.
_DEEPEST = 8


class Builders(Domain):
    @only_for(ConfiguredRun, Builder)
    def perform(self, call: LibraryCall) -> Value | None:
        run = self.run
        for whole in run.catalog.find(ConfiguredRun, call.name):
            return _run_as_configured(run, whole, call)
        for entry in conditions.matching(run, Builder, call):
            given = call.arguments
            extra = (
                Arguments(given.positional[1:], dict(given.keywords)) if entry.recursive else None
            )
            if extra is not None:
                extra.more_keywords = given.more_keywords
                extra.keywords.pop("config", None)
            building = _Building(run, entry, call)
            return run.each(call.argument(entry.settings), partial(building.any_form, extra))
        return None


class _Building:
    def __init__(self, run: Run, entry: Builder, call: LibraryCall) -> None:
        self._run, self._entry, self._call = run, entry, call
        self._depth = 0

    def any_form(self, extra: Arguments | None, settings: Value, usual: Value = NONE) -> Value:
        """Builds the usual form of some settings, and each other that names another model."""
        forms = self._forms(settings)
        if len(forms) > MOST_OPTIONS:
            forms = forms[:1] if _entries(self._run, settings) else [settings]
        chosen = containers.any_of(self._run, forms)
        return self._run.each(chosen, partial(self._build, extra or Arguments(), usual))

    def _forms(self, settings: Value) -> list[Value]:
        section = settings.section if isinstance(settings, Unknown) else None
        if section is None:
            return [settings]
        key, is_usual = self._entry.key, _entries(self._run, settings) is not None
        found: dict[object, Value] = {}
        for variant in section.variants():
            node = variant.part(key).node
            name = node.content if node and isinstance(node.content, str) else None
            if is_usual and not found:
                found[name] = settings
            elif name and name not in found and (not is_usual or self._is_a_model(name)):
                found[name] = Unknown(section=variant)
        return list(found.values()) or [settings]

    def _is_a_model(self, name: str) -> bool:
        target = self._target(Const(name))
        return isinstance(target, Class) and target.is_module

    def _target(self, name: Value) -> Value:
        run, call = self._run, self._call
        if not isinstance(name, Const | Unknown):
            return name
        if isinstance(name, Unknown) and name.settable and name.settable.usual:
            # The other names are built from their own settings.
            name = name.settable.usual
        if self._entry.registry:
            return run.domain(Registries).of_library(
                call, name, call.given.get(self._entry.registry)
            )
        return run.domain(Choices).by_name(name, partial(locate, run, call.site))

    def _build(self, extra: Arguments, usual: Value, settings: Value) -> Value:
        run, entry, site = self._run, self._entry, self._call.site
        given = _entries(run, settings) or {}
        is_known = bool(given)
        given |= extra.keywords
        target = self._target(given.pop(entry.key)) if entry.key in given else usual
        if target is NONE or self._depth > _DEEPEST or run.steps_left < 0:
            return of_unknown_class(run, extra, site)
        if entry.arguments and target is not usual:
            given = _entries(run, given.get(entry.arguments, NONE)) or {}
        own = {key: _usually(given.pop(key)) for key in list(given) if key[:1] == key[-1:] == "_"}
        leading = containers.items_of(run, own["_args_"]).values if "_args_" in own else ()
        arguments = replace(extra, positional=extra.positional or list(leading), keywords=given)
        if not is_known or getattr(settings, "is_edited", False):
            arguments.more_keywords = arguments.more_keywords or Unknown()
        if entry.recursive and constant(own.get("_recursive_"), True):
            self._depth += 1
            arguments.positional = [self._part(value) for value in arguments.positional]
            arguments.keywords = {key: self._part(value) for key, value in given.items()}
            self._depth -= 1
        if constant(own.get("_partial_")):
            return Partial(target, arguments)
        return run.call(target, arguments, site)

    def _part(self, value: Value) -> Value:
        """An argument, with all that it holds built too."""
        run = self._run
        if not isinstance(value, Unknown) or value.section is None or self._depth > _DEEPEST:
            return value
        run.steps_left -= 1
        given = sections.entries(run, value)
        if given and self._entry.key in given:
            return self.any_form(None, value)
        parts = list(given.values()) if given else sections.elements(run, value)
        self._depth += 1
        built = [self._part(part) for part in parts] if run.steps_left > 0 else parts
        self._depth -= 1
        if built == parts:
            return value
        if given is None:
            return containers.collection(run, "list", built)
        holder = value.but()
        holder.cells.update(zip(given, built, strict=True))
        return holder


def _entries(run: Run, settings: Value) -> dict[str, Value] | None:
    if isinstance(settings, Collection) and settings.kind == "dict":
        items = settings.items
        return dict(zip((str(constant(key)) for key in items.keys), items.values, strict=False))
    return sections.entries(run, settings)


def _usually(value: Value) -> Value:
    return (value.default if isinstance(value, Unknown) else None) or value


def _run_as_configured(run: Run, entry: ConfiguredRun, call: LibraryCall) -> Value:
    shelf = run.project.shelf
    texts = [constant(one) for one in contents(call.arguments.values())]
    named = [
        p for text in texts if isinstance(text, str) for p in shelf.files(text, run.entry.path)
    ]
    paths = named[-1:] or [path for path in shelf.paths if _has_form(shelf, path, entry)]
    reader = partial(files.one_of, shelf, paths)
    settings = run.domain(Configurations).read(reader, call.site) if paths else None
    building = _Building(run, run.catalog.find(Builder, call.name)[0], call)
    result = derived([], maker=call.name, site=call.site)
    for key, source in entry.parts.items():
        usual = call.argument(source) if "." not in source else locate(run, call.site, source)
        is_given = usual is not None and not isinstance(usual, Const)
        part = sections.item(run, settings, key) if settings else Unknown()
        result.cells[key] = building.any_form(None, part, usual if usual and is_given else NONE)
    if conditions.may_hold(run, entry.when, call.bound, call.name):
        runner, model = (result.cells[key] for key in entry.parts)
        run.call_method(runner, entry.method, Arguments([model]), call.site)
    return result


def _has_form(shelf: Shelf, path: str, entry: ConfiguredRun) -> bool:
    try:
        keys = shelf.tree(path).children.keys()
    except RefusedError:
        return False
    return keys <= set(entry.keys) and not keys.isdisjoint(entry.parts)
