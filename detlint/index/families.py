"""A class with its bases in the project, and which of their methods call which, by names."""

from __future__ import annotations

from functools import cached_property

from detlint.index.survey import Survey, Unit


class Family:
    def __init__(self, survey: Survey, cls: Unit) -> None:
        self.cls = cls
        self.classes = [cls]
        for one in self.classes:
            self.classes += [base for base in survey.bases(one) if base not in self.classes]
        # Every definition of each method, since one may call the next through `super()`.
        self._methods: dict[str, list[Unit]] = {}
        for one in self.classes:
            for method in survey.methods(one, [chunk.name for chunk in one.chunk.members]):
                self._methods.setdefault(method.chunk.name, []).append(method)

    def inherits(self, unit: Unit) -> bool:
        """Whether a method is one of a base class."""
        own = unit.path == self.cls.path and unit.owner == self.cls.chunk.name
        return not own and unit in self._methods.get(unit.chunk.name, ())

    def _callees(self, name: str) -> set[str]:
        words = frozenset[str]().union(*(one.chunk.words for one in self._methods[name]))
        named = (m for m in self._methods if not words.isdisjoint((f"self.{m}", f"self.{m}(")))
        return set(named) - {name}

    @cached_property
    def outer_methods(self) -> dict[Unit, frozenset[str]]:
        """Those that only a user or a framework calls, each with the words of all that it runs."""
        callees = {name: self._callees(name) for name in self._methods}
        called = set[str]().union(*callees.values())
        found = {}
        for name in self._methods:
            if name not in called and (name == "__call__" or not name.startswith("_")):
                run = [name]
                for one in run:
                    run += sorted(callees[one].difference(run))
                words = (method.chunk.words for one in run for method in self._methods[one])
                found[self._methods[name][0]] = frozenset(f"self.{one}" for one in run).union(
                    *words
                )
        return found
