"""Finds what a text names: `getattr(module, name)`, `import_module`, `globals()` and the like."""

from __future__ import annotations

from fnmatch import fnmatchcase
from functools import partial

from detlint.catalog.schema_construction import Locator
from detlint.configs.shelf import GAP
from detlint.domains.common.tags import Tags
from detlint.domains.construction.choices import MOST_OPTIONS, Choices, settled_texts, usual_text
from detlint.domains.construction.paths import Paths
from detlint.domains.construction.registries import Registries
from detlint.index.source_file import SourceFile
from detlint.interp import attributes, containers, names
from detlint.interp.domain import Domain, only_for
from detlint.interp.library_call import LibraryCall
from detlint.interp.primitives import library_attribute
from detlint.interp.run import Run
from detlint.state.objects import Class, Frame, Function
from detlint.state.sites import Site
from detlint.state.values import Arguments, External, Package, Unknown, Value, constant

# Defining a name can mean reading a file, so a larger module's names are not gone through.
_MOST_NAMES = 40


class Lookups(Domain):
    def __init__(self, run: Run) -> None:
        super().__init__(run)
        # The dicts of modules' names, and the modules whose own name is unknown.
        self._tables: Tags[Frame | Package] = Tags()
        self._unknown_modules: Tags[bool] = Tags()
        self._loaded_modules = Unknown()

    @only_for(Locator)
    def perform(self, call: LibraryCall) -> Value | None:
        run = self.run
        for entry in run.catalog.find(Locator, call.name):
            name = call.argument(entry.name)
            if entry.among == "modules":
                return self._module(name, str(constant(call.argument("package"), "")))
            if entry.among == "registry":
                return run.domain(Registries).of_library(call, name)
            if entry.among == "globals":
                return self._among(names.module_scope(run, run.frame.file), name, call.site)
            return run.domain(Choices).by_name(name, partial(locate, run, call.site))
        return None

    @only_for("builtins.globals", "builtins.vars")
    def called(self, call: LibraryCall, result: Value) -> None:
        first = next(iter(call.arguments.positional), None)
        if call.name == "builtins.globals":
            self._tables.put(result, names.module_scope(self.run, self.run.frame.file))
        elif call.name == "builtins.vars" and isinstance(first, Package):
            self._tables.put(result, first)

    @only_for("sys.modules")
    def library_attribute(self, name: str) -> Value | None:
        return self._loaded_modules

    def reading(self, owner: Value, key: Value | str, site: Site, result: Value) -> None:
        if key == "__dict__" and isinstance(owner, Package):
            self._tables.put(result, owner)
        elif owner in self._unknown_modules:
            self.run.domain(Choices).leave_open(result)

    def item(self, owner: Unknown, index: Value, site: Site) -> Value | None:
        if owner is self._loaded_modules:
            return self._module(index, "") if constant(index) else None
        return self._among(self._tables[owner], index, site) if owner in self._tables else None

    def call_part(
        self, receiver: Unknown, name: str, arguments: Arguments, site: Site
    ) -> Value | None:
        if name == "get" and receiver in self._tables and arguments.positional:
            return self.item(receiver, arguments.positional[0], site)
        if receiver in self._unknown_modules:
            return self.run.call(self.run.domain(Choices).any_of(), arguments, site)
        return None

    def member(self, owner: Value, name: Value, site: Site) -> Value | None:
        run = self.run
        if isinstance(owner, Package):
            return self._among(owner, name, site)
        if isinstance(owner, External) and settled_texts(name):
            return run.domain(Choices).by_name(name, partial(library_attribute, run, owner))
        return run.domain(Choices).any_of() if owner in self._unknown_modules else None

    def _module(self, name: Value, package: str) -> Value:
        run = self.run

        def resolve(dotted: str) -> Value | None:
            if dotted in ("__main__", run.frame.file.stem.replace("/", ".")):
                return Package(run.frame.file.stem)
            return _module_named(run, package * dotted.startswith(".") + dotted)

        found = run.domain(Choices).named(name, resolve)
        if not found and (usual := usual_text(name)):
            found = list(filter(None, [resolve(usual)]))
        if not found:
            fitting = _names_like(run, run.domain(Paths).pattern_of(name))
            found = [one for one in map(resolve, fitting) if isinstance(one, Package)]
        if found:
            return containers.any_of(run, found)
        module = Unknown()
        self._unknown_modules[module] = True
        return module

    def _among(self, home: Frame | Package, name: Value, site: Site) -> Value:
        run = self.run
        file = home.file if isinstance(home, Frame) else run.project.module_file(home.stem)

        def resolve(text: str) -> Value | None:
            first, *rest = text.split(".")
            if isinstance(home, Frame):
                return _follow(run, names.member(run, home, first), rest, site)
            return _follow(run, names.package_member(run, home, first), rest, site)

        def options() -> list[Value]:
            found = [resolve(one) for one in _public_names(run, file)] if file else []
            return _wholes([one for one in found if isinstance(one, Class | Function)])

        return run.domain(Choices).by_name(name, resolve, options)


def locate(run: Run, site: Site, dotted: str) -> Value | None:
    """The object that a dotted name stands for, in the project or in a library."""
    parts = dotted.replace(":", ".").split(".")
    if not all(part.isidentifier() for part in parts):
        return None
    for count in range(len(parts) - 1, 0, -1):
        module = _module_named(run, ".".join(parts[:count]))
        if isinstance(module, Package) or count == 1:
            return _follow(run, module, parts[count:], site)
    return None


def _names_like(run: Run, pattern: str) -> list[str]:
    """The project's modules that a name such as `models.{kind}` can be, if they are few."""
    if GAP not in pattern or not pattern.strip(f"{GAP}."):
        return []
    shape = pattern.replace(GAP, "*").split(".")
    endings = (stem.split("/")[-len(shape) :] for stem in run.project.atlas.modules())
    fitting = {
        ".".join(parts): None
        for parts in endings
        if len(parts) == len(shape) and all(map(fnmatchcase, parts, shape))
    }
    return list(fitting) if len(fitting) <= MOST_OPTIONS else []


def _module_named(run: Run, dotted: str) -> Value | None:
    importers = (run.frame.file.path, run.entry.path)
    for stem in (run.project.atlas.resolve(importer, dotted) for importer in importers):
        if stem is not None:
            return Package(stem)
    if dotted.startswith("__main__"):
        return Package(run.project.file(run.entry.path).stem) if dotted == "__main__" else None
    return None if dotted.startswith(".") else External(run.catalog.canonical(dotted))


def _follow(run: Run, value: Value | None, path: list[str], site: Site) -> Value | None:
    for name in path:
        if isinstance(value, Package):
            value = names.package_member(run, value, name)
        elif value is not None:
            value = attributes.read(run, value, name, site)
    return value


def _public_names(run: Run, file: SourceFile) -> list[str]:
    """Those that a file defines or takes from the project. Empty if there are too many."""
    found = [chunk.name for chunk in file.index.chunks if chunk.name]
    for dotted in file.imports:
        sources = run.project.atlas.files_imported(file.path, dotted)
        if sources and run.project.atlas.resolve(file.path, dotted) is None:
            name = dotted.rpartition(".")[2]
            found.append(file.renamed.get(name, name))
        elif sources and file.binders(file.top_level, "*"):
            found += [
                chunk.name for chunk in run.project.file(sources[-1]).index.chunks if chunk.name
            ]
    public = [name for name in dict.fromkeys(found) if not name.startswith("_")]
    return public if len(public) <= _MOST_NAMES else []


def _wholes(options: list[Class | Function]) -> list[Value]:
    """Leaves out the blocks and helpers that the others are made of."""
    code = {
        one: one.chunk.members if isinstance(one, Class) and one.chunk.members else [one.chunk]
        for one in options
    }
    return [
        one
        for one in options
        if not any(
            chunk.mentions(one.name)
            for other in options
            if other is not one
            for chunk in code[other]
        )
    ]
