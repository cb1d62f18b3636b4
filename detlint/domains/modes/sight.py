"""Tells whether all that a program can do to a model was seen."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from detlint.domains.common import bindings
from detlint.domains.common.surroundings import parts_of, walk
from detlint.domains.modes import switching
from detlint.index.source_file import SourceFile
from detlint.interp import definitions
from detlint.interp.run import Run
from detlint.state.history import Cells
from detlint.state.objects import Class, Frame, Function, Instance, Super, Suspended
from detlint.state.sites import Site
from detlint.state.values import (
    OWNER,
    Collection,
    External,
    Gated,
    Holder,
    Items,
    Partial,
    Unknown,
    Value,
)
from detlint.syntax import ir


class Sight:
    """`stack` leads to the statement that would switch the `models`.

    With `counts_weights`, code that is given a model's parameters counts as having the model.
    """

    def __init__(
        self, run: Run, models: Iterable[Holder], stack: Sequence[Frame], counts_weights: bool
    ) -> None:
        self._run, self._stack, self._counts_weights = run, stack, counts_weights
        self._parts = {p for model in models for p in switching.submodules(run, model, False)}
        self._held: defaultdict[int, list[tuple[object, object]]] = defaultdict(list)
        for cells, key, value in run.custody.written:
            self._held[id(cells)].append((key, value))

    def is_complete(self) -> bool:
        run, custody = self._run, self._run.custody
        # A notebook's variables live on, for cells that are run again or not yet written.
        if not run.entry.is_program or run.project.file(run.entry.path).is_notebook:
            return False
        if run.was_cut_short or run.steps_left < 0 or custody.shows_variables:
            return False
        others = (scope for path, scope in run.modules.items() if path != run.entry.path)
        shared = [*custody.handed, *(v for scope in others for _, v in self._in(scope.cells))]
        named = [(key, value) for _, key, value in custody.written if isinstance(value, Value)]
        leading = self._leading_to_parts([*shared, *(value for _, value in named)])
        if not leading.isdisjoint(shared):
            return False
        names = {key for key, value in named if value in leading}
        names.update(n for f in self._stack for n in f.name.split(".") if not n.startswith("__"))
        files = {frame.file for frame in self._stack}
        return not any(names & self._names_in_skipped_code(file) or file.error for file in files)

    def _in(self, cells: Cells) -> list[tuple[object, Value]]:
        """All that some cells have ever held."""
        pairs = [*cells.items(), *self._held.get(id(cells), ())]
        return [(key, value) for key, value in pairs if isinstance(value, Value)]

    def _leading_to_parts(self, roots: list[Value]) -> set[Value]:
        holders: defaultdict[Value, list[Value]] = defaultdict(list)
        seen = set(roots)
        pending = list(seen)
        while pending:
            value = pending.pop()
            for inner in self._given_with(value):
                holders[inner].append(value)
                if inner not in seen:
                    seen.add(inner)
                    pending.append(inner)
        # A copy has the mode of its original, and the same place of birth.
        born = {part.site for part in self._parts if part.site}
        leading = {value for value in seen if value in self._parts or _is_copy(value, born)}
        pending = list(leading)
        while pending:
            new = set(holders[pending.pop()]) - leading
            leading |= new
            pending += new
        return leading

    def _given_with(self, value: Value) -> Iterator[Value]:
        """What code that has a value can get from it."""
        if isinstance(value, Holder | Collection | Class):
            cells = value.scope.cells if isinstance(value, Class) else value.cells
            yield from (v for key, v in self._in(cells) if key != OWNER or self._counts_weights)
        if isinstance(value, Gated):
            yield from (value.yes, value.no)
        elif isinstance(value, Items):
            yield from (*value.keys, *value.values)
        elif isinstance(value, Instance):
            yield from value.options.values()
            yield from value.cls.order if value.cls else ()
        elif isinstance(value, Unknown):
            yield from (*value.candidates, *value.blended, *filter(None, [value.owner]))
        elif isinstance(value, Partial | Suspended):
            yield from (value.function, *value.arguments.values())
        elif isinstance(value, External | Super | Function) and value.receiver is not None:
            yield value.receiver
        if isinstance(value, Function):
            yield from self._within_reach_of(value)

    def _within_reach_of(self, function: Function) -> Iterator[Value]:
        # The variables of other files are taken to be shared anyway.
        if not function.is_nested and function.scope.file.path != self._run.entry.path:
            return
        node = definitions.definition_of(function)
        if node is None:
            return
        if any(frame.function and frame.function.node is node for frame in self._stack):
            yield from self._run.custody.returned.get(id(node), ())
        names = {one.id for one in walk([node]) if isinstance(one, ir.Name)}
        names -= bindings.local_names(node)
        # Defaults are worked out in the enclosing scope, as in `lambda model=model: ...`.
        names |= {one.id for one in walk(node.parameters) if isinstance(one, ir.Name)}
        scope: Frame | None = function.scope
        while scope is not None:
            yield from (value for key, value in self._in(scope.cells) if key in names)
            scope = scope.parent

    def _names_in_skipped_code(self, file: SourceFile) -> set[str]:
        return set(self._skipped(bindings.code_of(file), frozenset()))

    def _skipped(self, nodes: Iterable[object], own: frozenset[str]) -> Iterator[str]:
        """The names in statements that never ran, apart from an uncalled function's `own`."""
        custody = self._run.custody
        for node in nodes:
            if isinstance(node, list):
                yield from self._skipped(node, own)
            elif isinstance(node, ir.FunctionDef):
                was_called = id(node) in custody.returned
                hidden = own if was_called else own | bindings.local_names(node)
                yield from self._skipped(node.body, hidden)
            elif isinstance(node, ir.ClassDef):
                yield from self._skipped(node.body, own)
            elif isinstance(node, ir.Stmt) and id(node) not in custody.executed:
                for inner in walk([node]):
                    if isinstance(inner, ir.Attribute):
                        yield inner.name
                    elif isinstance(inner, ir.Name) and inner.id not in own:
                        yield inner.id
            elif isinstance(node, ir.Node):
                yield from self._skipped(parts_of(node), own)


def _is_copy(value: Value, born: set[Site]) -> bool:
    if isinstance(value, Instance):
        return value.is_copy and value.site in born
    return isinstance(value, Unknown) and value.is_module and value.site in born
