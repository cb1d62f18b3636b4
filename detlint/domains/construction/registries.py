"""Fills a registry when something is looked up in it, by running the code that registers.

That code is spread over files which a program may import only by their names, or not at all. So
the index says where it is, and only the part that can answer the look-up is run.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from detlint.domains.common.bindings import dotted_parts
from detlint.domains.construction.choices import Choices, is_callable, settled_texts, usual_text
from detlint.index.registrants import Registrant
from detlint.interp import containers, definitions, expressions, instances, names
from detlint.interp.domain import Domain
from detlint.interp.library_call import LibraryCall
from detlint.interp.run import Run
from detlint.state.joins import MOST_CASES
from detlint.state.objects import Class, Frame, Function, Instance
from detlint.state.sites import Site
from detlint.state.values import Arguments, Collection, Const, External, Unknown, Value, constant
from detlint.syntax import ir

# Each one means reading a file. With more, only those that a known key names are run.
_MOST_REGISTRANTS = 40


class _Registry(NamedTuple):
    # The names by which code may register with it.
    spellings: frozenset[str]
    registrants: list[Registrant]


class Registries(Domain):
    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self._variables: dict[Value, tuple[Frame, str]] = {}
        self._known: dict[Value, _Registry] = {}
        self._done: set[tuple[Registrant, frozenset[str]]] = set()
        self._is_filling = False

    def assigned_variable(self, scope: Frame, name: str, value: Value) -> None:
        run = self.run
        if isinstance(value, Unknown):
            self._variables.setdefault(value, (scope, name))
        is_holder = isinstance(value, Instance) and not value.is_module
        if not run.entry.follows_modes or not (is_holder or getattr(value, "kind", "") == "dict"):
            return
        registry = self._registry(scope, name)
        for table in _tables_in(run, value) if registry.registrants else ():
            self._known[table] = registry
            containers.forget_size(run, table)

    def follows(self, function: Function, arguments: Arguments) -> bool | None:
        return self._is_filling or None

    def look_up(self, table: Collection, key: Value) -> Value | None:
        registry, choices = self._known.get(table), self.run.domain(Choices)
        is_whole = self._fill(registry, key) if registry and not self._is_filling else True

        def entries() -> dict[object, Value]:
            return dict(zip(map(constant, table.items.keys), table.items.values, strict=False))

        values = table.items.values
        if self._is_filling or (not all(map(is_callable, values)) if values else is_whole):
            return None
        if isinstance(key, Const) or not (registry or getattr(key, "settable", None)):
            return None if is_whole or constant(key) in entries() else choices.any_of()
        # A plain table keeps the tie between its key and each class, as far as it can.
        if not registry and not settled_texts(key) and len(values) <= MOST_CASES:
            return None
        return choices.by_name(key, entries().get, lambda: list(values) if is_whole else [])

    def of_library(self, call: LibraryCall, key: Value, registry: Value | None = None) -> Value:
        """What a library's registry gives for a key, among the project's own definitions."""
        registry = registry or (call.arguments.positional[0] if call.has_receiver else None)
        found = self.registrants_of(registry or External(call.name.rpartition(".")[0]))

        def defined(registrants: list[Registrant]) -> list[Value]:
            return list(filter(None, (self.define(one) for one in registrants if one.name)))

        return self.run.domain(Choices).by_name(
            key,
            lambda text: next(iter(defined(_named(found, text.rpartition(".")[2]))), None),
            lambda: defined(found) if len(found) <= _MOST_REGISTRANTS else [],
        )

    def registrants_of(self, registry: Value) -> list[Registrant]:
        """For an object of a library's class."""
        if isinstance(registry, External):
            return self.run.project.atlas.registrants(registry.name.rpartition(".")[2])
        scope, name = self._variables.get(registry, (None, ""))
        return self.run.project.atlas.registrants(name) if scope else []

    def define(self, registrant: Registrant) -> Value | None:
        return names.member(self.run, self._scope_of(registrant), registrant.name)

    def _scope_of(self, registrant: Registrant) -> Frame:
        return names.module_scope(self.run, self.run.project.file(registrant.path))

    def _registry(self, scope: Frame, name: str) -> _Registry:
        """It goes by its own name, and by those of its file's definitions that mention it."""
        own = scope.cls.name if scope.cls else name
        spellings = {own}
        users = {chunk for chunk in scope.file.chunks_with(own) if chunk.mentions(own)}
        for chunk in scope.file.top_level:
            if chunk.kind != "import" and not users.isdisjoint(chunk.members or [chunk]):
                spellings.update(chunk.binds)
        found = (
            one for name in sorted(spellings) for one in self.run.project.atlas.registrants(name)
        )
        return _Registry(frozenset(spellings), list(dict.fromkeys(found)))

    def _fill(self, registry: _Registry, key: Value) -> bool:
        """False if there is too much to run, so that the table may lack what `key` names."""
        wanted = registry.registrants
        texts = [text.value for text in settled_texts(key)]
        named = [_named(wanted, text) for text in texts]
        if texts and all(named):
            wanted = [one for some in named for one in some]
        is_whole = len(wanted) <= _MOST_REGISTRANTS
        for registrant in wanted if is_whole else _named(wanted, usual_text(key) or ""):
            if (registrant, registry.spellings) not in self._done:
                self._done.add((registrant, registry.spellings))
                with self._filling():
                    self._register(registrant, registry.spellings)
        return is_whole

    @contextmanager
    def _filling(self) -> Iterator[None]:
        self._is_filling = True
        with self.run.in_the_past(), self.run.quietly():
            yield
        self._is_filling = False

    def _register(self, registrant: Registrant, spellings: frozenset[str]) -> None:
        run, scope = self.run, self._scope_of(registrant)
        spellings |= {new for old, new in scope.file.renamed.items() if old in spellings}
        if not registrant.name:
            # A program's own statements run in their order, and leave its scope no members.
            chunks = {chunk for name in spellings for chunk in names.mentioning(scope, name)}
            for chunk in sorted(chunks, key=lambda one: one.start):
                if chunk.kind == "code" and "__name__" not in chunk.words:
                    names.run_chunk(run, scope, chunk)
                    run.live = True
            return
        value = self.define(registrant)
        if isinstance(value, Class | Function):
            outer, scope.chunk = scope.chunk, value.chunk
            with run.entering(scope):
                for node in scope.file.summary(value.chunk)[:1]:
                    if isinstance(node, ir.ClassDef | ir.FunctionDef):
                        _announce(run, value, node, spellings)
            scope.chunk = outer


def _announce(
    run: Run, value: Value, node: ir.ClassDef | ir.FunctionDef, spellings: frozenset[str]
) -> None:
    """Does what the interpreter leaves out of a definition: its decorators and its bases' hook."""
    site: Site = run.site(node)
    for decorator in node.decorators:
        head = decorator.function if isinstance(decorator, ir.Call) else decorator
        if not spellings.isdisjoint(dotted_parts(head) or ()):
            run.call(run.evaluate(decorator), Arguments([value]), site)
            run.live = True
    if isinstance(value, Class) and isinstance(node, ir.ClassDef):
        hook = definitions.find_member(run, value, "__init_subclass__", after=value)
        if isinstance(hook, Function):
            options = expressions.arguments_of(run, ir.Call(0, 0, ir.Name(0, 0, ""), node.keywords))
            options.keywords.pop("metaclass", None)
            run.invoke(hook, Arguments([value], options.keywords), site)


def _named(registrants: list[Registrant], key: str) -> list[Registrant]:
    return [one for one in registrants if key in one.keys] or [
        one for one in registrants if one.name and one.name.lower() == key.lower()
    ]


def _tables_in(run: Run, value: Value, depth: int = 2) -> Iterator[Collection]:
    if isinstance(value, Instance):
        instances.materialize(run, value)
        parts = list(value.cells.values())
    elif isinstance(value, Collection) and value.kind == "dict":
        parts = list(value.items.values)
        yield value
    else:
        return
    for part in parts if depth else ():
        yield from _tables_in(run, part, depth - 1)
