"""Runs the flow analysis from one entry, and the checks on what it found."""

from __future__ import annotations

from dataclasses import replace
from posixpath import dirname, join

from detlint.checks import run_checks
from detlint.checks.unreadable_file import unreadable
from detlint.domains.gradients import outputs
from detlint.domains.modes import drivers, switching
from detlint.domains.ops import memory, op_rows
from detlint.domains.switches import switch_state
from detlint.index.entries import TOP_LEVEL, Entry, EntryResult, Observation
from detlint.index.project import Project
from detlint.interp import definitions, functions, instances, names
from detlint.interp.parameters import unknown_arguments
from detlint.interp.run import Frame, Run
from detlint.state.values import NONE, Class, Function, Instance, Site, Value, contents
from detlint.syntax.outline import Chunk

_SET_UP_METHODS = ("setUpClass", "setup_class", "setUp", "setup_method")


def analyse_entry(project: Project, entry: Entry) -> EntryResult:
    run = Run(project, entry)
    scope = names.module_scope(run, project.file(entry.path))
    with run.entering(scope):
        result: Value = NONE
        if entry.start == TOP_LEVEL:
            _run_top_level(run, scope)
        else:
            _run_imports(run)
            result = _run_function(run, scope, scope.members)
        run.live = True
        for listener in run.hooks["finished"]:
            listener.finished(result)
        leaves_eval = _leaves_a_given_model_in_eval(run)
        _run_unused(run)
        op_rows.judge_uncalled_layers(run)
        observations = list(run_checks(run))
    for path in sorted(project.used):
        if (error := project.file(path).error) is not None:
            finding = unreadable(path, error.reason, error.line, error.column)
            observations.append(Observation(finding, is_final=True))
    run.reached.pop(entry.id, None)
    settings = run.facts.switch_settings.get(switch_state.TORCH_MODE, ())
    return EntryResult(
        observations,
        run.reached,
        switches_given_model=leaves_eval,
        summary={
            k: v for one in run.listeners if entry.is_program for k, v in one.summary().items()
        },
        is_deterministic=any(value != 0 for value, _ in settings),
    )


def _leaves_a_given_model_in_eval(run: Run) -> bool:
    """Whether it ends as a validation pass that does not switch back does."""
    return bool(run.facts.model_calls) and any(
        mode.kind == "eval"
        and mode.target is not None
        and run.formulas.atom(run.entry_mode, "training", about_training=True) not in path
        for model in run.facts.switched_for_caller
        for mode, path in switching.modes_of(model, run.assumed)
    )


def _run_top_level(run: Run, scope: Frame) -> None:
    chunks = scope.members
    if run.entry.is_program:
        # A program runs in order, so none of its names is defined on first use.
        scope.members = []
        run.imported.add(scope.file.path)
    else:
        _run_imports(run)
        seeds = scope.file.index.seeds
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
    if run.project.import_effects:
        for folder in folders:
            for stem in (join(folder, "conftest"), folder):
                path = run.project.layout.files.get(stem)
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
    return _call_on_its_own(run, value, scope.cls) if isinstance(value, Function) else NONE


def _call_on_its_own(run: Run, function: Function, cls: Class | None) -> Value:
    receiver: Value | None = None
    if cls is not None and function.kind != "staticmethod":
        receiver = cls if function.kind == "classmethod" else instances.symbolic_instance(run, cls)
    if isinstance(receiver, Instance) and cls is not None:
        run.subject = run.subject or receiver
        if function.name == "__init__" and function.owner is cls:
            instances.materialize(run, receiver)
            memory.run_methods_that_use_it(run, receiver)
            return receiver
        _prepare(run, receiver, cls, function)
    result = functions.invoke(run, replace(function, receiver=receiver), unknown_arguments(), None)
    outputs.note_escaped([result])
    memory.note_filled([value for value in contents([result]) if not _is_kept(value)])
    return result


def _is_kept(value: Value) -> bool:
    return any(allocation.holder for allocation in getattr(value, "allocations", ()))


def _prepare(run: Run, receiver: Instance, cls: Class, method: Function) -> None:
    """Does what a framework does before it calls a method."""
    hook = drivers.hook_for(run, cls, method.name)
    if hook is not None:
        node = definitions.definition_of(method)
        start = node.start if node else method.chunk.start
        drivers.enter_hook(
            run, receiver, hook, Site(cls.scope.file, start, start + len(f"def {method.name}"))
        )
    for name in _SET_UP_METHODS if run.is_test else ():
        set_up = definitions.find_member(run, cls, name)
        if isinstance(set_up, Function) and name != method.name:
            functions.invoke(run, replace(set_up, receiver=receiver), unknown_arguments(), None)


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
