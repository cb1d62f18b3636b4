"""Records the command-line options that a program declares."""

from __future__ import annotations

from typing import NamedTuple

from detlint.catalog.schema_randomness import Option
from detlint.domains.common.tags import Tags, as_library_call
from detlint.interp.domain import Domain
from detlint.interp.library_call import LibraryCall
from detlint.interp.run import Run
from detlint.state.objects import Frame
from detlint.state.sites import Site
from detlint.state.values import Arguments, Value, constant, contents


class Declared(NamedTuple):
    flag: str
    call: LibraryCall
    frame: Frame
    default: Value | None


class Options(Domain):
    def __init__(self, run: Run) -> None:
        super().__init__(run)
        # By the attribute that holds the option's value.
        self.declared: dict[str, Declared] = {}
        # A library was handed the parsed options, and may read any of them.
        self.are_handed_over = False
        self._parsed: Tags[Site] = Tags()

    def calling(self, call: LibraryCall) -> None:
        run = self.run
        if not run.entry.is_program or run.is_quiet:
            return
        if run.catalog.find(Option, call.name):
            self._declare(call)
        elif not run.catalog.about(call.name) and not run.catalog.suggests("harmless", call.name):
            self.are_handed_over |= bool(self._parsed.among(contents(call.arguments.values())))

    def called_method(
        self, receiver: Value, name: str, arguments: Arguments, site: Site, result: Value
    ) -> None:
        if not self.run.entry.is_program:
            return
        if name == "parse_args":
            self._parsed.put(result, site)
        elif (call := as_library_call(self.run, receiver, name, arguments, site)) is not None:
            self.calling(call)

    def _declare(self, call: LibraryCall) -> None:
        given, keywords = call.arguments.positional[call.has_receiver :], call.arguments.keywords
        names = [name for value in given if isinstance(name := constant(value), str)]
        if not names:
            return
        flag = next((name for name in names if name.startswith("--")), names[0])
        attribute = constant(keywords.get("dest")) or flag.lstrip("-").replace("-", "_")
        self.declared[str(attribute)] = Declared(
            flag, call, self.run.frame, keywords.get("default")
        )
