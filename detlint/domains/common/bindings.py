"""What a name means at a place on every run, and not only on the paths that were followed."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator

from detlint.domains.common.surroundings import parts_of, walk
from detlint.index.reads import ALL_CODE
from detlint.index.source_file import SourceFile
from detlint.interp.run import Run
from detlint.state.objects import Frame
from detlint.syntax import ir
from detlint.syntax.lower_statements import names_bound_by


def dotted_parts(node: ir.Expr) -> list[str] | None:
    """The names in `a.b.c`; None for any other kind of expression."""
    if isinstance(node, ir.Attribute):
        owner = dotted_parts(node.value)
        return None if owner is None else [*owner, node.name]
    return [node.id] if isinstance(node, ir.Name) else None


def spelling(node: ir.Expr) -> str | None:
    """Code for a variable, or an attribute or item of one, which can be written a second time."""
    if isinstance(node, ir.Attribute):
        owner = spelling(node.value)
        return owner and f"{owner}.{node.name}"
    if isinstance(node, ir.Subscript):
        owner, index = spelling(node.value), node.index
        key = repr(index.value) if isinstance(index, ir.Constant) else spelling(index)
        return owner and key and f"{owner}[{key}]"
    return node.id if isinstance(node, ir.Name) else None


def code_of(file: SourceFile, mentioning: str | None = None) -> list[ir.Stmt]:
    """A file's summaries, with methods apart from their classes; those with a name, if given."""
    chunks = file.chunks_with(mentioning or ALL_CODE)
    wanted = (chunk for chunk in chunks if mentioning is None or chunk.mentions(mentioning))
    return [statement for chunk in wanted for statement in file.summary(chunk)]


def binders_in(nodes: Iterable[object]) -> Iterator[tuple[str, ir.Node]]:
    """Each name that a scope's code binds, with the node that does. Comprehensions count too."""
    pending = list(nodes)
    while pending:
        node = pending.pop()
        if isinstance(node, list):
            pending += node
        elif isinstance(node, ir.Node):
            yield from ((name, node) for name in _bound_by(node))
            if not isinstance(node, ir.FunctionDef | ir.ClassDef):
                pending += parts_of(node)


def _bound_by(node: ir.Node) -> list[str]:
    if isinstance(node, ir.Assign):
        return [name for target in node.targets for name in names_bound_by(target)]
    if isinstance(node, ir.Update | ir.Loop | ir.With | ir.Clause | ir.Walrus):
        return names_bound_by(node.target) if node.target else []
    if isinstance(node, ir.Import):
        return [node.bound_name]
    if isinstance(node, ir.Declare):
        return node.names
    return [node.name] if isinstance(node, ir.FunctionDef | ir.ClassDef | ir.Parameter) else []


def local_names(function: ir.FunctionDef) -> set[str]:
    found = list(binders_in([function.parameters, function.body]))
    declared = {name for name, node in found if isinstance(node, ir.Declare)}
    return {name for name, _ in found} - declared


def binders_of(frame: Frame, name: str) -> list[ir.Node]:
    """All that may bind a name as a frame's code sees it. Star imports are left out."""
    scope = frame
    while scope.parent is not None:
        code: list[object] = []
        if scope.function is not None and scope.function.node is not None:
            code = [scope.function.node.parameters, scope.function.node.body]
        elif scope is frame and scope.chunk is not None:
            code = [scope.file.summary(chunk) for chunk in scope.members]
            classes = (n for n in walk(code_of(scope.file, name)) if isinstance(n, ir.ClassDef))
            code += [node.body for node in classes]
        found = [node for bound, node in binders_in(code) if bound == name]
        if found:
            return found + _declarations(code, name, "nonlocal")
        scope = scope.parent
    return _module_binders(frame.file, name)


def _module_binders(file: SourceFile, name: str) -> list[ir.Node]:
    code = [file.summary(chunk) for chunk in file.binders(file.top_level, name)]
    code += [file.summary(c) for c in file.mentioning(name) if c.kind == "code"]
    found = {id(node): node for bound, node in binders_in(code) if bound == name}
    return [*found.values(), *_declarations(code_of(file, "global"), name, "global")]


def _declarations(code: Iterable[object], name: str, kind: str) -> list[ir.Node]:
    declarations = (node for node in walk(code) if isinstance(node, ir.Declare))
    return [node for node in declarations if node.kind == kind and name in node.names]


def is_builtin(run: Run, frame: Frame, name: str) -> bool:
    return not binders_of(frame, name) and not _may_come_by_star(run, frame.file, name, set())


def _may_come_by_star(run: Run, file: SourceFile, name: str, seen: set[str]) -> bool:
    """The standard library and the catalog's are taken not to export the name of a builtin."""
    seen.add(file.path)
    code = [file.summary(chunk) for chunk in file.binders(file.top_level, "*")]
    for bound, node in binders_in(code):
        if bound != "*" or not isinstance(node, ir.Import):
            continue
        stem = run.project.atlas.resolve(file.path, node.module)
        source = run.project.module_file(stem) if stem is not None else None
        if source is None:
            library = node.module.partition(".")[0]
            if library not in sys.stdlib_module_names and library not in run.catalog.libraries:
                return True
        elif source.path not in seen and (
            source.index.error
            or _module_binders(source, name)
            or _may_come_by_star(run, source, name, seen)
        ):
            return True
    return False


def is_imported(frame: Frame, node: ir.Expr) -> bool:
    """Whether an expression always names one imported thing, and is no variable or parameter."""
    parts = dotted_parts(node)
    if parts is None:
        return False
    sources = set()
    for binder in binders_of(frame, parts[0]):
        if isinstance(binder, ir.Import):
            is_package = binder.name is None and binder.alias is None
            sources.add(parts[0] if is_package else f"{binder.module}.{binder.name}")
        # An optional import falls back on None, which nothing calls.
        elif not (isinstance(binder, ir.Assign) and isinstance(binder.value, ir.Constant)):
            return False
    return len(sources) <= 1
