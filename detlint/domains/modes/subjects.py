"""Notes how a method's object keeps the modes of its models from one call to the next."""

from __future__ import annotations

from collections.abc import Iterator

from detlint.domains.modes import switching
from detlint.domains.modes.records import records
from detlint.facts.entry import Method, OwnModelLeftInEval, ReliesOnConstructor
from detlint.facts.store import Fact
from detlint.interp import definitions
from detlint.interp.domain import Domain
from detlint.interp.run import Run
from detlint.state.objects import Class, Function, Instance
from detlint.state.values import Holder, Mode, Value, contents

_PLAIN_BASES = {switching.MODULE_CLASS, "builtins.object"}


class Subjects(Domain):
    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self._facts: list[Fact] = []

    def finished(self, result: Value) -> None:
        run, subject = self.run, self.run.subject
        if subject and subject.cls:
            self._facts.append(_method(run, subject, subject.cls))
        # A module's user switches it as a whole, and so may a framework that a class derives from.
        if not subject or not subject.cls or subject.is_module or subject.cls.has_unknown_base:
            return
        held = contents(list(subject.cells.values()))
        calls = [call for call in records(run).calls if call.model in held]
        models = [one for one in held if isinstance(one, Holder)] if calls else []
        ends = (mode for one in models for mode, _ in switching.modes_of(run, one))
        if any(mode.kind == "eval" and not _is_as_built(mode) for mode in ends):
            self._facts.append(OwnModelLeftInEval())
        ways = (one for call in calls for one in call.exposures if not one.gradients)
        if any(one.mode.kind == "eval" and _is_as_built(one.mode) for one in ways):
            self._facts.append(ReliesOnConstructor())

    def facts(self) -> Iterator[Fact]:
        return iter(self._facts)


def _method(run: Run, subject: Instance, cls: Class) -> Method:
    member = definitions.find_member(run, cls, run.entry.name.rpartition(".")[2])
    node = definitions.definition_of(member) if isinstance(member, Function) else None
    required = [one for one in node.parameters if not (one.kind or one.default)] if node else []
    return Method(
        may_be_hook=cls.has_unknown_base or bool(set(cls.library_bases) - _PLAIN_BASES),
        is_of_a_network=subject.is_module and len(required) == 2,
    )


def _is_as_built(mode: Mode) -> bool:
    return mode.is_as_loaded or mode.method == "__init__"
