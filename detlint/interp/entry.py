"""Runs the interpreter from one entry."""

from __future__ import annotations

from functools import partial
from posixpath import dirname, join

from detlint.index.entries import TOP_LEVEL
from detlint.interp import definitions, functions, instances, names
from detlint.interp.primitives import unknown_arguments
from detlint.interp.run import Run
from detlint.state.formulas import Atom
from detlint.state.objects import Class, Frame, Function, Instance
from detlint.state.sites import Site
from detlint.state.values import NONE, Value
from detlint.syntax.outline import Chunk

_SET_UP_METHODS = ("setUpClass", "setup_class", "setUp", "setup_method")


def run_entry(run: Run) -> None:
    scope = names.module_scope(run, run.project.file(run.entry.path))
    # The scope stays on the stack, since domains may still run code to work their facts out.
    run.stack.append(scope)
    run.events.starting()
    result: Value = NONE
    if run.entry.start == TOP_LEVEL:
        _run_top_level(run, scope)
        run.events.ending()
    else:
        _run_imports(run)
        result = _run_function(run, scope, scope.members)
    run.live = True
    run.events.finished(result)
    _run_unused(run)
    run.events.concluding()


def _run_top_level(run: Run, scope: Frame) -> None:
    chunks = scope.file.index.chunks
    if run.entry.is_program:
        # A program runs in order, so none of its names is defined on first use.
        scope.members = []
        run.imported.add(scope.file.path)
    else:
        _run_imports(run)
        seeds = scope.file.index.chosen(run.project.setting.every_function)
        chunks = [
            c
            for c in chunks
            if c.kind != "def"
            and not c.members
            and (c.start in seeds or any(map(c.mentions, run.entry.towards)))
        ]
    for chunk in chunks:
        if run.live:
            names.run_chunk(run, scope, chunk)


def _run_imports(run: Run) -> None:
    """Applies the switches that are in force for any code of this file."""
    folders = [dirname(run.entry.path)]
    while folders[0]:
        folders.insert(0, dirname(folders[0]))
    if run.project.atlas.has_import_effects():
        for folder in folders:
            for stem in (join(folder, "conftest"), folder):
                path = run.project.atlas.path_of(stem)
                if path and (stem == folder or run.is_test):
                    names.run_import_effects(run, path)
    names.run_import_effects(run, run.entry.path)


def _run_function(run: Run, scope: Frame, chunks: list[Chunk]) -> Value:
    """Defines the entry's function, within its class if it has one, and calls it."""
    chunk = next(one for one in chunks if one.start <= run.entry.start < one.end)
    names.member(run, scope, chunk.name)
    if len(scope.file.binders(chunks, chunk.name)) > 1 or chunk.name not in scope.cells:
        # The name is defined more than once, and this definition is the one wanted.
        scope.cells.pop(chunk.name, None)
        names.run_chunk(run, scope, chunk)
    value = scope.cells.get(chunk.name)
    if isinstance(value, Class):
        return _run_function(run, value.scope, chunk.members)
    if not isinstance(value, Function):
        return NONE
    return _call_on_its_own(run, value, _subclass(run) or scope.cls)


def _subclass(run: Run) -> Class | None:
    if not run.entry.subclass:
        return None
    path, name = run.entry.subclass
    cls = names.member(run, names.module_scope(run, run.project.file(path)), name)
    return cls if isinstance(cls, Class) else None


def _call_on_its_own(run: Run, function: Function, cls: Class | None) -> Value:
    receiver: Value | None = None
    if cls is not None and function.kind != "staticmethod":
        receiver = cls if function.kind == "classmethod" else instances.symbolic_instance(run, cls)
    if isinstance(receiver, Instance) and cls is not None:
        run.subject = run.subject or receiver
        if function.name == "__init__" and function.owner is cls:
            instances.materialize(run, receiver)
            run.events.built_subject(receiver)
            return receiver
        _prepare(run, receiver, cls, function)
    result = functions.invoke(run, function.bound_to(receiver), unknown_arguments(), None)
    run.events.returning(result)
    return result


def _prepare(run: Run, receiver: Instance, cls: Class, method: Function) -> None:
    """Does what a framework or a user may do before it calls a method."""
    run.events.preparing(receiver, method)

    def call(name: str) -> Value:
        earlier = definitions.find_member(run, cls, name)
        if isinstance(earlier, Function) and name != method.name:
            functions.invoke(run, earlier.bound_to(receiver), unknown_arguments(), None)
        return NONE

    for name in _SET_UP_METHODS if run.is_test else ():
        call(name)
    for name in run.entry.after if receiver is run.subject else ():
        steps = run.steps_left
        run.branch(Atom(), partial(call, name), lambda: NONE)
        run.steps_left = steps


def _run_unused(run: Run) -> None:
    """Runs the nested functions and classes that nothing was seen to call."""
    for _ in range(4):
        for key, value in list(run.unused.items()):
            if value is None or run.unused[key] is None or run.steps_left < 0:
                continue
            run.unused[key] = None
            start = run.here()
            if isinstance(value, Class):
                for method in list(value.scope.cells.values()):
                    if isinstance(method, Function):
                        _call_on_its_own(run, method, value)
            elif value.is_nested:
                _call_on_its_own(run, value, None)
            else:
                functions.invoke(run, value, unknown_arguments(), Site(value.scope.file, 0, 0))
            run.resume(start)
