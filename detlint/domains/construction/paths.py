"""Follows the making of paths, in order to tell which file a program opens or imports."""

from __future__ import annotations

from posixpath import basename, dirname, join, normpath, splitext

from detlint.catalog.schema_construction import PathUse
from detlint.configs.shelf import GAP
from detlint.domains.common.tags import Tags
from detlint.interp.domain import Domain, only_for, only_with
from detlint.interp.library_call import LibraryCall
from detlint.interp.run import Run
from detlint.interp.texts import LONGEST_TEXT
from detlint.state.sites import Site
from detlint.state.values import Arguments, Const, Unknown, Value, constant, leaves


class Paths(Domain):
    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self._is_wanted = run.entry.is_program or run.project.atlas.has_configurations()
        self._patterns: Tags[str] = Tags()

    def pattern_of(self, value: Value) -> str:
        """A path with a GAP for each unknown part. One that starts with `/` is the root's."""
        run = self.run
        if value is run.remembered.get((run.frame.file.path, "__file__")):
            return f"/{run.frame.file.path}"
        for leaf in leaves(value):
            if (pattern := self._pattern_of_one(leaf)) != GAP:
                return pattern
        return GAP

    def _pattern_of_one(self, value: Value) -> str:
        if value in self._patterns:
            return self._patterns[value]
        setting = value.settable if isinstance(value, Unknown) else None
        text = constant(setting.usual if setting else value)
        return text if isinstance(text, str) else GAP

    @only_for(PathUse)
    def called(self, call: LibraryCall, result: Value) -> None:
        if self._is_wanted:
            self._apply(call.name, call.arguments.values(), result)

    @only_for("<any>.format", "<any>.joinpath", or_with="_patterns")
    def called_method(
        self, receiver: Value, name: str, arguments: Arguments, site: Site, result: Value
    ) -> None:
        if name == "format" and isinstance(text := constant(receiver), str):
            self._fill(text.split("{}"), arguments.positional, result)
        elif receiver in self._patterns or (name == "joinpath" and self._is_wanted):
            self._apply(f"<any>.{name}", [receiver, *arguments.positional], result)

    @only_with("_patterns")
    def reading(self, owner: Value, key: Value | str, site: Site, result: Value) -> None:
        if owner not in self._patterns:
            return
        if key == "parents":
            self._note(result, self._patterns[owner])
        elif isinstance(key, str):
            self._apply(f"<any>.{key}", [owner], result)
        elif getattr(owner, "label", "") == "parents" and type(constant(key)) is int:
            self._note(
                result, normpath(self._patterns[owner] + "/.." * (min(constant(key), 9) + 1))
            )

    def operated(self, operator: str, operands: list[Value], site: Site, result: Value) -> None:
        if not self._is_wanted or not isinstance(result, Unknown) or result.kind == "tensor":
            return
        if operator == "Divide":
            self._note(result, join(*map(self.pattern_of, operands)))
        elif operator == "Add":
            self.formatted(operands, result)
        elif operator == "Modulo" and isinstance(text := constant(operands[0]), str):
            self._fill(text.split("%s"), operands[1:], result)

    def formatted(self, parts: list[Value], result: Value) -> None:
        if self._is_wanted:
            self._note(result, "".join(map(self.pattern_of, parts)))

    def _fill(self, pieces: list[str], values: list[Value], result: Value) -> None:
        if len(pieces) == len(values) + 1:
            pairs = zip(values, pieces[1:], strict=True)
            rest = [part for value, piece in pairs for part in (value, Const(piece))]
            self.formatted([Const(pieces[0]), *rest], result)

    def _apply(self, name: str, given: list[Value], result: Value) -> None:
        for entry in self.run.catalog.find(PathUse, name):
            parts = [self.pattern_of(value) for value in given] or ["."]
            forms = {
                "joined": join(*parts),
                "parent": dirname(parts[0]) if "/" in parts[0] else GAP,
                "name": basename(parts[0]),
                "stem": splitext(basename(parts[0]))[0],
            }
            self._note(result, forms.get(entry.gives, parts[0]))

    def _note(self, result: Value, pattern: str) -> None:
        is_known = pattern == "/" or pattern.strip(f"{GAP}/")
        if is_known and len(pattern) <= LONGEST_TEXT:
            self._patterns.put(result, pattern)
