"""Follows the environment variables that are determinism switches: set, cached and handed on."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from detlint.base.finding import Confidence
from detlint.catalog import Catalog
from detlint.catalog.environment_values import (
    EARLIER,
    ENVIRON,
    HOLE,
    effects_of,
    flaw_in,
    switches_of,
    variable_meant_by,
    variables_in,
)
from detlint.catalog.lookups import reader_of
from detlint.catalog.schema_switches import Reader, Variable
from detlint.domains.common import conditions
from detlint.domains.common.journal import journal
from detlint.domains.common.surroundings import statements_around, walk
from detlint.domains.switches import switch_state
from detlint.domains.switches.changes import is_on, site_of
from detlint.domains.switches.flag_texts import LONGEST_TEXT, FlagTexts
from detlint.facts.switches import WORKSPACE
from detlint.index.environments import EVERY_PROGRAM
from detlint.interp import containers
from detlint.interp.domain import Domain, only_for, only_with
from detlint.interp.library_call import LibraryCall
from detlint.interp.run import Run
from detlint.state.history import Cells
from detlint.state.sites import Site
from detlint.state.values import (
    NONE,
    Arguments,
    Collection,
    Const,
    External,
    Unknown,
    Value,
    cases,
    constant,
    contents,
)
from detlint.syntax import ir

_TEXT_METHODS = ("join", "format", "strip", "lstrip", "rstrip")
_MAPPING_METHODS = ("update", "setdefault", "pop")


class Caching(NamedTuple):
    """A call at which a library read a variable for good."""

    site: Site
    confidence: Confidence


@dataclass(eq=False)
class Assignment:
    """A variable, or a name that is mistaken for one, is set. `text` is None if it is no string."""

    variable: Variable
    name: str
    text: str | None
    site: Site
    is_late: bool = False
    cached: Caching | None = None
    # A process that is started afterwards reads it.
    is_inherited: bool = False


@cache
def _reader_of_loop(catalog: Catalog, maker: str) -> Reader | None:
    name = f"{maker.rpartition('.')[0]}.__iter__"
    return reader_of(catalog, name) if catalog.knows(name, exactly=True) else None


def _is_environ(value: Value) -> bool:
    if isinstance(value, Unknown):
        # A notebook's `%env` line is read as `__import__("os").environ[...] = ...`.
        return value.label == "environ" and getattr(value.owner, "maker", "").endswith("__import__")
    return isinstance(value, External) and value.name == ENVIRON


def _in_order(arguments: Arguments) -> list[Value]:
    """The arguments of a mapping's method, which may also be given by keyword."""
    named = (arguments.keywords.get(name) for name in ("key", "value", "default"))
    return [*arguments.positional, *filter(None, named)]


def _names_python(reader: Reader, call: LibraryCall) -> bool:
    """Whether a command holds a string, or a library's variable, that stands for Python."""
    values = contents(call.arguments.values())
    texts = [one.name if isinstance(one, External) else str(constant(one)) for one in values]
    # A string that is put together at run time has no value, but its parts are in the call.
    for node in walk([call.arguments.node]):
        if isinstance(node, ir.Constant | ir.Attribute):
            texts.append(node.name if isinstance(node, ir.Attribute) else str(node.value))
    return any(sign in text for sign in reader.python_signs for text in texts)


class Environment(Domain):
    expressions = (ir.Format,)

    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self.assignments: list[Assignment] = []
        self.names_read: set[object] = set()
        # Objects, such as data sets, that read a variable when a loop goes through them.
        self._iterables: dict[Value, Reader] = {}
        # Each variable's text, and the call that cached it, on the current path.
        self._texts, self._cached = Cells(), Cells()
        self._cachings: dict[Value, Caching] = {}
        # Values that were read from the environment, to be put back.
        self._saved: set[Value] = set()
        self._launched: set[Site] = set()
        self._flags = FlagTexts(run)

    # The ways to set a variable.

    def starting(self) -> None:
        """What a launcher sets is in time for every library, and for the interpreter too."""
        run, entry = self.run, self.run.entry
        for one in run.project.atlas.environment(entry.path if entry.is_program else EVERY_PROGRAM):
            variable = variables_in(run.catalog)[one.name]
            site = Site(run.project.file(one.path), one.start, one.end)
            self._texts[one.name] = Const(one.text)
            self._launched.add(site)
            effects = {} if flaw_in(variable, one.text) else effects_of(variable, one.text)
            if entry.is_program:
                self._apply(variable, effects, site)
            else:
                run.restore({name: Const(on, site=site) for name, on in effects.items() if on})

    def assigning_item(self, owner: Value, key: Value, value: Value, site: Site) -> None:
        if _is_environ(owner):
            self._set(key, value, site)

    @only_for("os.putenv", Reader)
    def calling(self, call: LibraryCall) -> None:
        given = call.arguments.positional
        if call.name == "os.putenv" and len(given) == 2:
            self._set(given[0], given[1], call.site)
        elif (reader := reader_of(self.run.catalog, call.name)) and not self.run.is_quiet:
            if reader.starts == "nothing":
                self._note_cached(reader, call.site)
            else:
                self._note_inherited(reader, call)

    @only_for(*(f"<any>.{name}" for name in _TEXT_METHODS + _MAPPING_METHODS), or_with="_iterables")
    def called_method(
        self, receiver: Value, name: str, arguments: Arguments, site: Site, result: Value
    ) -> None:
        given = _in_order(arguments)
        if receiver in self._iterables:
            self._iterables[result] = self._iterables[receiver]
        elif not _is_environ(receiver):
            if name in _TEXT_METHODS:
                self._flags.note_method(receiver, name, arguments, result)
        elif name == "update":
            for mapping in arguments.positional:
                self._update(mapping, site)
            for keyword, value in arguments.keywords.items():
                self._set(Const(keyword), value, site)
        elif name == "setdefault" and len(given) == 2:
            if all(
                constant(text) is None for text in self._states(self._texts, constant(given[0]))
            ):
                self._set(given[0], given[1], site)
        elif name == "pop" and given:
            self._unset(given[0], site)

    def _update(self, mapping: Value, site: Site) -> None:
        if isinstance(mapping, Collection):
            pairs = containers.collection(self.run, "dict", [])
            containers.update(self.run, pairs, mapping)
            for key, value in zip(pairs.items.keys, pairs.items.values, strict=False):
                self._set(key, value, site)

    # Strings that are built from a variable's earlier value.

    def reading(self, owner: Value, key: Value | str, site: Site, result: Value) -> None:
        if isinstance(key, Const) and _is_environ(owner):
            self._note_earlier(key, result)
            self._saved.add(result)

    @only_for("os.getenv", "os.environ.get", _reader_of_loop)
    def called(self, call: LibraryCall, result: Value) -> None:
        if call.name in ("os.getenv", "os.environ.get") and (given := _in_order(call.arguments)):
            self._note_earlier(given[0], result)
            if len(call.arguments.values()) == 1:
                self._saved.add(result)
        elif reader := _reader_of_loop(self.run.catalog, call.name):
            self._iterables[result] = reader

    def _note_earlier(self, key: Value, result: Value) -> None:
        self.names_read.add(constant(key))
        variable = variables_in(self.run.catalog).get(constant(key))
        if variable and variable.flags:
            self._flags.note(result, EARLIER)

    def operated(self, operator: str, operands: list[Value], site: Site, result: Value) -> None:
        if operator == "BitOr" and _is_environ(operands[0]):
            if isinstance(statements_around(self.run.frame, site)[-1], ir.Update):
                self._update(operands[1], site)
        elif operator in ("Add", "Modulo"):
            self._flags.note_operator(operator, operands, result)

    def evaluated(self, node: ir.Expr, result: Value) -> None:
        assert isinstance(node, ir.Format)
        self._flags.note_format(node, result)

    # What setting a variable does.

    def _states(self, cells: Cells, name: object) -> list[Value]:
        return [state for state, _ in cases(cells.setdefault(name, NONE), self.run.assumed)]

    def _set(self, key: Value, value: Value, site: Site) -> None:
        run, name = self.run, constant(key)
        if run.is_quiet or not isinstance(name, str):
            return
        variable = variable_meant_by(run.catalog, name)
        if variable is not None:
            earlier = self._texts.setdefault(name, NONE)
            run.each(
                value,
                lambda new: run.each(
                    earlier, lambda old: self._assign(variable, name, new, old, site)
                ),
            )

    def _assign(self, variable: Variable, name: str, new: Value, old: Value, site: Site) -> Value:
        is_text = isinstance(constant(new, ""), str) and getattr(new, "dtype", None) != "int"
        # What the shell set is unknown, and is taken to hold none of the catalog's flags.
        text = self._flags.text_of(new).replace(EARLIER, constant(old) or "") if is_text else None
        assignment = Assignment(variable, name, text, site)
        self.assignments.append(assignment)
        if text is None or name != variable.name:
            return NONE
        self.run.write(self._texts, name, Const(text[:LONGEST_TEXT]))
        if flaw_in(variable, text):
            return NONE
        effects = effects_of(variable, text)
        assignment.cached = self._caching_of(variable)
        if not variable.library:
            assignment.is_late = (
                text != constant(old) and 0 not in effects.values() and new not in self._saved
            )
        elif assignment.cached and assignment.cached.confidence != "low":
            is_request = bool(effects) and (bool(variable.flags) or 0 not in effects.values())
            is_new = new not in self._saved and effects != effects_of(variable, constant(old) or "")
            assignment.is_late = is_request and is_new and not self._is_in_force(effects)
        else:
            # A word that is wholly unknown may be the flags that were there before.
            keeps_others = variable.flags and HOLE in (word[:1] for word in text.split())
            self._apply(variable, ({} if keeps_others else self._all_off(variable)) | effects, site)
        return NONE

    def _unset(self, key: Value, site: Site) -> None:
        variable = variables_in(self.run.catalog).get(constant(key))
        if variable and not self.run.is_quiet:
            self._texts.setdefault(variable.name, NONE)
            self.run.write(self._texts, variable.name, NONE)
            if self._caching_of(variable) is None:
                self._apply(variable, self._all_off(variable), site)

    def _all_off(self, variable: Variable) -> dict[str, int | None]:
        return dict.fromkeys(switches_of(variable), 0)

    def _is_in_force(self, effects: dict[str, int | None]) -> bool:
        return all(
            set(switch_state.possible_values(self.run, name)) == {v} for name, v in effects.items()
        )

    def _apply(self, variable: Variable, effects: dict[str, int | None], site: Site) -> None:
        run = self.run
        own = {one.site for one in self.assignments if one.variable is variable} | self._launched
        for name, value in effects.items():
            states = [state for state, _ in cases(run.setting(name), run.assumed)]
            if value == 0 and not any(is_on(state) and site_of(state) in own for state in states):
                # A variable cannot turn off what a call turned on.
                continue
            if all(constant(state) == value and site_of(state) for state in states):
                continue
            switch_state.change(run, name, value, variable.calls[0], site)

    # When a variable is read.

    @only_with("_iterables")
    def iterating(self, subject: Value, node: ir.Loop | ir.Comprehension) -> None:
        if subject in self._iterables and not self.run.is_quiet:
            header = node.subject if isinstance(node, ir.Loop) else node
            self._note_cached(self._iterables[subject], self.run.site(header))

    def _note_cached(self, reader: Reader, site: Site) -> None:
        for name in reader.variables:
            if NONE in self._states(self._cached, name):
                mark = Const(True, site=site)
                self._cachings[mark] = Caching(site, reader.confidence)
                self.run.write(self._cached, name, mark)

    def _caching_of(self, variable: Variable) -> Caching | None:
        run = self.run
        if not conditions.holds(run, variable.when, {}, ""):
            return None
        if variable.switch == WORKSPACE:
            products = (use for use in journal(run).op_uses if use.row.report == "workspace")
            first = next(products, None) if journal(run).gpu_use else None
            return Caching(first.site, "medium") if first else None
        states = self._states(self._cached, variable.name)
        found = next((self._cachings[state] for state in states if state is not NONE), None)
        if found is None:
            return None
        here = run.frame
        if here.function is None and here.file.path not in (run.entry.path, found.site.file.path):
            # An imported file's own imports are run first, wherever they stand in it.
            return None
        return found._replace(confidence="medium") if NONE in states else found

    def _note_inherited(self, reader: Reader, call: LibraryCall) -> None:
        site = call.site
        first = next(iter(call.arguments.values()), NONE)
        program = (
            first.items.values[0] if isinstance(first, Collection) and first.items.values else first
        )
        runs_python = reader.starts == "python" or _names_python(reader, call)
        for one in self.assignments:
            is_beside = (one.site.file, one.site.scope) == (site.file, site.scope)
            may_run_python = runs_python or (is_beside and not isinstance(program, Const))
            if may_run_python and one.name in reader.variables:
                one.is_inherited = True
