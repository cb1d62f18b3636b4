"""Serves a program's applications: their start-up code first, then handlers in any order."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from detlint.catalog.schema_construction import App
from detlint.domains.common.journal import journal
from detlint.domains.construction.registries import Registries
from detlint.domains.modes.records import records
from detlint.interp import containers, definitions, managers, parameters
from detlint.interp.domain import Domain, only_for, only_with
from detlint.interp.library_call import LibraryCall
from detlint.interp.run import Run
from detlint.state.formulas import Atom
from detlint.state.objects import Frame, Function, Suspended
from detlint.state.sites import Site
from detlint.state.values import NONE, Arguments, Collection, External, Unknown, Value, constant
from detlint.syntax import ir


@dataclass(eq=False)
class _App:
    entry: App
    value: Value
    call: LibraryCall
    start_up: list[Function] = field(default_factory=list)
    handlers: list[Function] = field(default_factory=list)
    parts: list[_App] = field(default_factory=list)


class Apps(Domain):
    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self._apps: dict[Value | None, _App] = {}
        self._running: _App | None = None
        self._request = Unknown()
        # The handler that is being called, and the dependencies that lead on from it.
        self._calling: list[ir.FunctionDef] = []

    @only_for(App)
    def called(self, call: LibraryCall, result: Value) -> None:
        run = self.run
        for entry in run.catalog.find(App, call.name) if run.entry.is_program else ():
            self._apps[result] = _App(entry, result, call)
            self._listen(entry.listeners[0] if entry.listeners else "", call.arguments)

    def decorated(self, function: Function, head: Value, node: ir.Expr) -> None:
        if isinstance(head, Unknown) and (app := self._apps.get(head.owner)):
            given = node.arguments if isinstance(node, ir.Call) else []
            is_last = any(getattr(one.value, "value", "") == "shutdown" for one in given)
            if head.label in app.entry.handlers:
                app.handlers.append(function)
            elif head.label in app.entry.start_up and not is_last:
                app.start_up.append(function)
        elif self._apps and isinstance(head, Unknown | External):
            name = head.label if isinstance(head, Unknown) else head.name.rpartition(".")[2]
            self._listen(name, Arguments([function]))

    @only_with("_apps")
    def called_method(
        self, receiver: Value, name: str, arguments: Arguments, site: Site, result: Value
    ) -> None:
        if (app := self._apps.get(receiver)) and name in app.entry.includes:
            app.parts += [self._apps[one] for one in arguments.values() if one in self._apps]
        else:
            self._listen(name, arguments)

    def _listen(self, method: str, arguments: Arguments) -> None:
        handler = arguments.keywords.get("fn") or next(iter(arguments.positional), None)
        for app in self._apps.values():
            if method in app.entry.listeners and isinstance(handler, Function):
                app.handlers.append(handler)
                return

    @only_for("running-app")
    def library_attribute(self, name: str) -> Value | None:
        return next((one.value for one in self._apps.values() if not one.entry.is_part), None)

    def ending(self) -> None:
        for app in [one for one in self._apps.values() if not one.entry.is_part]:
            self.run.live, self._running = True, app
            self._request.cells["app"] = app.value
            lifespan = app.call.arguments.keywords.get(app.entry.lifespan)
            if isinstance(lifespan, Function):
                manager = Suspended(lifespan, Arguments([app.value]), app.call.site)
                managers.manage(self.run, manager, self._serve, self.run.frame, app.call.site)
            else:
                self._serve(NONE)

    def _serve(self, state: Value) -> None:
        run, parts = self.run, [self._running] if self._running else []
        for app in parts:
            # Their decorators run when they are defined.
            for registrant in run.domain(Registries).registrants_of(app.value):
                run.domain(Registries).define(registrant)
            parts += [part for part in app.parts if part not in parts]
        if isinstance(state, Collection):
            shared = self._request.cells["state"] = Unknown()
            shared.cells.update(
                zip(map(constant, state.items.keys), state.items.values, strict=False)
            )
        for function in (one for app in parts for one in app.start_up):
            self._call(function)
        handlers = list(
            {id(definitions.definition_of(f)): f for a in parts for f in a.handlers}.values()
        )
        changing = [index for index, handler in enumerate(handlers) if self._may_call(handler)]
        # A handler can also come after one that was run later, and that built or switched a model.
        for handler in handlers[: max(changing, default=0)]:
            self._may_call(handler)

    def _may_call(self, handler: Function) -> bool:
        """Whether it built or switched a model."""
        run = self.run
        before = len(journal(run).instances), len(records(run).switched)
        journal(run).handler = handler.scope.file.path, handler.qualified_name
        run.branch(Atom(), lambda: self._call(handler), lambda: NONE)
        journal(run).handler = None
        return before != (len(journal(run).instances), len(records(run).switched))

    def _call(self, function: Function) -> Value:
        run, file = self.run, function.scope.file
        node = definitions.definition_of(function)
        if node is None or any(one is node for one in self._calling) or run.steps_left < 0:
            return Unknown()
        run.unused[file.path, function.chunk.start] = None
        outer = Frame(file, function.qualified_name, function.scope, function.chunk)
        self._calling.append(node)
        given = {
            one.name: self._provide(outer, one) for one in node.parameters if "*" not in one.kind
        }
        self._calling.pop()
        keywords = {name: value for name, value in given.items() if value is not None}
        site = Site(file, 0, 0)
        result = run.invoke(
            replace(function, kind=""), Arguments([], keywords, None, Unknown()), site
        )
        if node.is_generator:
            return containers.any_of(run, list(containers.items_of(run, result).values))
        return result

    def _provide(self, frame: Frame, parameter: ir.Parameter) -> Value | None:
        """What the framework passes: the request, or the result of a dependency."""
        run, annotation = self.run, parameter.annotation
        marks = [annotation, parameter.default]
        if isinstance(annotation, ir.Subscript) and isinstance(annotation.index, ir.Sequence):
            marks += annotation.index.items
        for mark in marks:
            head = mark.function if isinstance(mark, ir.Call) else mark
            if not isinstance(head, ir.Name | ir.Attribute):
                continue
            named = parameters.in_outer_scope(run, frame, head)
            roles = run.catalog.roles(named.name) if isinstance(named, External) else frozenset()
            if "request" in roles:
                return self._request
            if "dependency" in roles and isinstance(mark, ir.Call) and mark.arguments:
                provider = parameters.in_outer_scope(run, frame, mark.arguments[0].value)
                if isinstance(provider, Function):
                    return self._call(provider)
        return None
