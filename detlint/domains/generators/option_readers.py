"""Looks for the code that reads an option.

Options travel under many names, so any code that the program imports may be their reader.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain

from detlint.domains.common.surroundings import statements_around, walk
from detlint.index.source_file import SourceFile
from detlint.interp.run import Run
from detlint.state.objects import Frame
from detlint.state.sites import Site
from detlint.syntax import ir

# In a larger project, an option that several programs share is not looked for everywhere.
_MOST_FILES = 300
_LOADERS = ("import_module", "__import__", "run_path", "exec")


def attribute_for(flag: str) -> str:
    return flag.lstrip("-").replace("-", "_")


class Readers:
    """The files that may read the option which is declared at a place."""

    def __init__(self, run: Run, declaration: Site) -> None:
        self._run = run
        self._declaration = declaration

    def read(self, attribute: str, frame: Frame) -> bool:
        is_a_parameter = False
        for file in self._files():
            nodes = self._nodes(file, attribute)
            called = {id(node.function) for node in nodes if isinstance(node, ir.Call)}
            if any(_reads(node, attribute) and id(node) not in called for node in nodes):
                return True
            is_a_parameter |= any(_declares(node, attribute) for node in nodes)
        return self._read_through_holder(frame) or any(
            _spreads(node) or (is_a_parameter and _reads_by_name(node))
            for file in self._files()
            for node in self._nodes(file, "vars", "__dict__", *["getattr"] * is_a_parameter)
        )

    def import_by_name(self) -> bool:
        return any(
            chunk.mentions(name)
            for file in self._files()
            for _, chunk in file.index.units()
            for name in _LOADERS
            if chunk.kind != "import" or name in file.renamed
        )

    def _read_through_holder(self, frame: Frame) -> bool:
        """Abseil's declaration returns an object that has the option as its `value`."""
        statement = next(reversed(statements_around(frame, self._declaration)), None)
        holder = _last_name(statement.targets[0]) if isinstance(statement, ir.Assign) else ""
        return bool(holder) and any(
            isinstance(node, ir.Attribute)
            and (_last_name(node.value), node.name) == (holder, "value")
            for file in self._files()
            for node in self._nodes(file, holder)
        )

    def _nodes(self, file: SourceFile, *pieces: str) -> list[ir.Node]:
        own = self._declaration
        nodes = walk(file.summaries_with(*pieces))
        return [n for n in nodes if file is not own.file or not own.start <= n.start < own.end]

    def _files(self) -> Iterator[SourceFile]:
        project, entry = self._run.project, self._run.entry.path
        found, pending = {entry}, [entry]
        if self._declaration.file.path != entry and len(project.atlas.modules()) <= _MOST_FILES:
            # Other programs may share the parser, and then the option is there for them.
            pending += sorted(set(project.atlas.modules().values()) - found)
            found.update(pending)
        for path in pending:
            if (file := project.file(path)).index.error is None:
                yield file
                imported = (project.atlas.files_imported(path, one) for one in file.imports)
                new = [one for one in dict.fromkeys(chain(*imported)) if one not in found]
                found.update(new)
                pending += new


def idle_parameters(file: SourceFile) -> Iterator[tuple[str, Site]]:
    """Options that a decorator declares, as Click's do, for a function that ignores them."""
    for function in file.summaries_with('"--', "'--"):
        if isinstance(function, ir.FunctionDef) and function.decorators:
            yield from _ignored_by(function, file)


def _ignored_by(function: ir.FunctionDef, file: SourceFile) -> Iterator[tuple[str, Site]]:
    nodes = list(walk(function.body))
    used = {node.id for node in nodes if isinstance(node, ir.Name)}
    # The context's `params` has every option too.
    if "locals" in used or any(_reads(node, "params") for node in nodes):
        return
    idle = {parameter.name for parameter in function.parameters} - used
    for decorator in function.decorators:
        for argument in decorator.arguments if isinstance(decorator, ir.Call) else ():
            flag = argument.value.value if isinstance(argument.value, ir.Constant) else None
            if isinstance(flag, str) and flag.startswith("--") and attribute_for(flag) in idle:
                yield flag, Site(file, decorator.start, decorator.end)


def _reads(node: ir.Node, attribute: str) -> bool:
    """Whether it is the attribute, a key of that name, or a template with a field for it."""
    if isinstance(node, ir.Constant) and isinstance(node.value, str):
        fields = (f"{before}{attribute}{after}" for before in "{." for after in "}:")
        return node.value == attribute or any(field in node.value for field in fields)
    return isinstance(node, ir.Attribute) and node.name == attribute


def _declares(node: ir.Node, name: str) -> bool:
    """Whether it is a parameter, or a field of a class, that a dict of options could fill."""
    if isinstance(node, ir.Assign) and node.annotation:
        return _last_name(node.targets[0]) == name
    return isinstance(node, ir.Parameter) and node.name == name


def _spreads(node: ir.Node) -> bool:
    if isinstance(node, ir.Mapping):
        return any(
            k is None and _is_as_dict(v) for k, v in zip(node.keys, node.values, strict=True)
        )
    return isinstance(node, ir.Argument) and node.star == "**" and _is_as_dict(node.value)


def _reads_by_name(node: ir.Node) -> bool:
    return _is_as_dict(node) or (
        isinstance(node, ir.Call) and _last_name(node.function) == "getattr"
    )


def _is_as_dict(node: ir.Node) -> bool:
    return (
        _last_name(node.function) == "vars"
        if isinstance(node, ir.Call)
        else _reads(node, "__dict__")
    )


def _last_name(node: ir.Expr) -> str:
    return (
        node.name
        if isinstance(node, ir.Attribute)
        else node.id
        if isinstance(node, ir.Name)
        else ""
    )
