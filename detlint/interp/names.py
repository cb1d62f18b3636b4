"""Resolves names through scopes and imports. A module's names are defined when first used."""

from __future__ import annotations

import builtins

from detlint.index.layout import dotted_name
from detlint.index.source_file import SourceFile
from detlint.interp import containers
from detlint.interp.primitives import library_attribute, unparsed_function
from detlint.interp.run import Run
from detlint.state.objects import Frame
from detlint.state.values import (
    Collection,
    Const,
    External,
    Gated,
    Holder,
    Imported,
    Package,
    Unknown,
    Value,
    contents,
    leaves,
)
from detlint.syntax import ir
from detlint.syntax.outline import Chunk


def module_scope(run: Run, file: SourceFile) -> Frame:
    if file.path not in run.modules:
        frame = run.modules[file.path] = Frame(file, "", None, members=file.top_level)
        is_main = run.entry.is_program and run.entry.path == file.path
        frame.cells["__name__"] = Const("__main__" if is_main else file.stem.replace("/", "."))
    return run.modules[file.path]


def bind(run: Run, name: str, value: Value) -> None:
    frame = run.stack[-1]
    declared = frame.declared.get(name)
    while declared and frame.parent:
        frame = frame.parent
        if declared == "nonlocal" and name in frame.cells:
            break
    if declared == "global":
        # The value before this write matters to the paths that do not make it.
        member(run, frame, name)
    run.write(frame.cells, name, value)


def look_up(run: Run, frame: Frame, name: str) -> Value:
    scope: Frame | None = frame
    while scope is not None:
        # A class body's names are not visible from its methods.
        if scope is frame or scope.cls is None:
            value = (_variable if scope.function else member)(run, scope, name)
            if value is not None:
                return value
        scope = scope.parent
    # The catalog has the builtins that a notebook adds.
    if hasattr(builtins, name) or run.catalog.knows(f"builtins.{name}", exactly=True):
        return External(f"builtins.{name}")
    key = (frame.file.path, name)
    if key not in run.remembered:
        run.remembered[key] = Unknown(label=name if _comes_by_star(frame.file, name) else "")
    return run.remembered[key]


def _comes_by_star(file: SourceFile, name: str) -> bool:
    """Whether a name without a value is one that another module declares, not a variable."""
    return bool(file.binders(file.top_level, "*")) and not file.binders(file.top_level, name)


def member(run: Run, scope: Frame, name: str) -> Value | None:
    """The value of a name in a module or class body, or None if it has none."""
    if name not in scope.cells and name not in scope.looked_up:
        scope.looked_up.add(name)
        # Most names that are asked of a class are attributes of its instances.
        if scope.cls is None or scope.file.binders(scope.members, name):
            with run.in_the_past():
                _define(run, scope, name)
    return _variable(run, scope, name)


def _variable(run: Run, scope: Frame, name: str) -> Value | None:
    value: Value | None = scope.cells.get(name)
    if type(value) is Const or type(value) is Gated:
        run.note_read(scope.cells, name, value)
    return _resolved(run, value) if type(value) is Imported or type(value) is Gated else value


def _define(run: Run, scope: Frame, name: str) -> None:
    chunks = scope.file.binders(scope.members, name)
    for chunk in chunks:
        if chunk.kind == "import":
            _define_import(scope, chunk, name)
        else:
            _run_quietly(run, scope, chunk)
    if name not in scope.cells:
        _define_by_star(run, scope, name)
    elif any(chunk.kind == "code" for chunk in chunks):
        _finish_variable(run, scope, name, chunks)


def _define_import(scope: Frame, chunk: Chunk, name: str) -> None:
    for node in scope.file.imports_of(chunk, name):
        scope.cells[name] = Imported(scope.file, node)


def _define_by_star(run: Run, scope: Frame, name: str) -> None:
    if not scope.stars and not scope.file.binders(scope.members, "*"):
        return
    if not (sources := run.project.atlas.stars_with(scope.file.path, name)):
        return
    if not scope.stars:
        for chunk in scope.file.binders(scope.members, "*"):
            for node in _imports_in(scope.file.summary(chunk)):
                if node.name == "*":
                    scope.stars.append(node.module)
    for source in filter(sources.__contains__, reversed(scope.stars)):
        module = _module(run, scope.file, source)
        value: Value | None = None
        if isinstance(module, Package) and (file := run.project.module_file(module.stem)):
            value = member(run, module_scope(run, file), name)
        elif isinstance(module, External) and not hasattr(builtins, name):
            dotted = run.catalog.canonical(f"{module.name}.{name}")
            value = External(dotted) if run.catalog.knows(dotted) else None
        if value is not None:
            scope.cells[name] = value
            return


def _imports_in(block: list[ir.Stmt]) -> list[ir.Import]:
    found = []
    for node in block:
        if isinstance(node, ir.Import):
            found.append(node)
        elif isinstance(node, ir.Try | ir.If):
            blocks = node.bodies if isinstance(node, ir.If) else [node.body, node.orelse]
            found += [inner for body in blocks for inner in _imports_in(body)]
    return found


def _finish_variable(run: Run, scope: Frame, name: str, binders: list[Chunk]) -> None:
    """Accounts for the code that changes a variable after the statements that bind it."""
    values = leaves(scope.cells[name])
    others = [chunk for chunk in mentioning(scope, name) if chunk not in binders]
    for value in values:
        if isinstance(value, Collection) and (others or not value.items.values):
            containers.forget_size(run, value)
    if any(isinstance(value, Holder) for value in contents(values)):
        for chunk in others:
            if chunk.kind == "code" and chunk.start > binders[0].start:
                if run.project.triggers.may_switch_modes(chunk):
                    _run_quietly(run, scope, chunk)
    if any("global" in chunk.words for chunk in others):
        scope.cells[name] = Unknown()


def mentioning(scope: Frame, name: str) -> list[Chunk]:
    """The chunks that mention a name, among those of a module or class that run on demand."""
    if scope.members is scope.file.top_level:
        return list(scope.file.mentioning(name))
    return [chunk for chunk in scope.members if chunk.mentions(name)]


def _run_quietly(run: Run, scope: Frame, chunk: Chunk) -> None:
    """Runs a chunk for its names alone."""
    with run.quietly():
        run_chunk(run, scope, chunk)
    run.live = True


def run_chunk(run: Run, scope: Frame, chunk: Chunk) -> None:
    outer, scope.chunk = scope.chunk, chunk
    with run.entering(scope):
        if chunk.kind == "def" and not chunk.decorated:
            bind(run, chunk.name, unparsed_function(scope, chunk))
        else:
            run.execute(scope.file.summary(chunk))
    scope.chunk = outer


def run_import(run: Run, node: ir.Import) -> None:
    file = run.frame.file
    if run.entry.is_program:
        for path in run.project.atlas.files_imported(
            file.path, dotted_name(node.module, node.name)
        ):
            run_import_effects(run, path)
    if node.name == "*":
        run.frame.stars.append(node.module)
    else:
        bind(run, node.bound_name, Imported(file, node))


def run_import_effects(run: Run, path: str) -> None:
    """Runs what importing a file does to switches and seeds, once."""
    for acting in run.project.atlas.import_effects(path):
        if acting in run.imported:
            continue
        run.imported.add(acting)
        file = run.project.file(acting)
        for chunk in file.effects:
            start = run.here()
            run_chunk(run, module_scope(run, file), chunk)
            if not run.live:
                run.resume(start)


def _module(run: Run, file: SourceFile, dotted: str) -> Value:
    stem = run.project.atlas.resolve(file.path, dotted)
    if stem is not None:
        return Package(stem)
    return Unknown() if dotted.startswith(".") else External(run.catalog.canonical(dotted))


def _resolved(run: Run, value: Value) -> Value:
    if type(value) is Gated and Imported in map(type, leaves(value)):
        yes, no = _resolved(run, value.yes), _resolved(run, value.no)
        return Gated(value.condition, yes, no, value.size)
    if not isinstance(value, Imported):
        return value
    if (known := run.remembered.get(value)) is not None:
        return known
    # Stands in while an import cycle is being followed.
    run.remembered[value] = Unknown(label=value.node.name or value.node.module)
    run.remembered[value] = _import(run, value.file, value.node) or run.remembered[value]
    return run.remembered[value]


def _import(run: Run, file: SourceFile, node: ir.Import) -> Value | None:
    if node.name is None:
        return _module(run, file, node.module if node.alias else node.module.partition(".")[0])
    module = _module(run, file, node.module)
    if isinstance(module, Package):
        return package_member(run, module, node.name, importer=file)
    return library_attribute(run, module, node.name) if isinstance(module, External) else None


def package_member(
    run: Run, package: Package, name: str, importer: SourceFile | None = None
) -> Value | None:
    file = run.project.module_file(package.stem)
    submodule = run.project.atlas.submodule(package.stem, name)
    # `from . import x` in a package's own `__init__.py` can only mean the submodule.
    if file is not None and not (file is importer and submodule):
        value = member(run, module_scope(run, file), name)
        if value is not None:
            return value
    return None if submodule is None else Package(submodule)
