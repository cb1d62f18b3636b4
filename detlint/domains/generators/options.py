"""Records the command-line options that a program declares, and finds the seeds among them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from detlint.catalog.schema import Entry
from detlint.catalog.schema_randomness import Option, OptionParser
from detlint.domains.common import guesses
from detlint.domains.common.tags import Tags, as_library_call
from detlint.domains.generators.option_readers import Readers, attribute_for, idle_parameters
from detlint.facts.generators import UnreadSeedOption
from detlint.facts.store import Fact
from detlint.interp.domain import Domain, is_unlisted, only_for, only_with
from detlint.interp.library_call import LibraryCall
from detlint.interp.run import Run
from detlint.state.objects import Frame
from detlint.state.sites import Site
from detlint.state.values import Arguments, External, Value, constant, contents


class Declared(NamedTuple):
    flag: str
    call: LibraryCall
    frame: Frame
    default: Value | None
    # Another flag sets the same attribute.
    has_twin: bool


class Options(Domain):
    def __init__(self, run: Run) -> None:
        super().__init__(run)
        # By the attribute that holds the option's value.
        self.declared: dict[str, Declared] = {}
        # A library was handed the parsed options, and may read any of them.
        self._are_handed_over = False
        self._read: set[str] = set()
        self._parsed: Tags[Site] = Tags()

    @only_for(Option, is_unlisted)
    @only_with("run.entry.is_program")
    def calling(self, call: LibraryCall) -> None:
        run = self.run
        if run.is_quiet:
            return
        if run.catalog.find(Option, call.name):
            self._declare(call)
        elif self._parsed and not run.catalog.about(call.name):
            self._are_handed_over |= bool(self._parsed.among(contents(call.arguments.values())))

    @only_for(Entry)
    @only_with("run.entry.is_program")
    def called_method(
        self, receiver: Value, name: str, arguments: Arguments, site: Site, result: Value
    ) -> None:
        if (call := as_library_call(self.run, receiver, name, arguments, site)) is not None:
            self.calling(call)
            if self.run.catalog.find(OptionParser, call.name):
                self._parsed.put(result, site)

    @only_with("declared")
    def reading(self, owner: Value, key: Value | str, site: Site, result: Value) -> None:
        if key in self.declared and not isinstance(owner, External):
            self._read.add(str(key))

    def facts(self) -> Iterator[Fact]:
        run = self.run
        for attribute, option in self.declared.items():
            is_switch = "action" in option.call.arguments.keywords
            if attribute in self._read or is_switch or not self._is_a_seed(attribute):
                continue
            readers = Readers(run, option.call.site)
            if not readers.read(attribute, option.frame):
                is_unseen = self._are_handed_over or readers.import_by_name()
                yield UnreadSeedOption(option.flag, option.call.site.span, is_unseen)
        if run.entry.is_program:
            for flag, site in idle_parameters(run.project.file(run.entry.path)):
                if self._is_a_seed(attribute_for(flag)):
                    yield UnreadSeedOption(flag, site.span, False)

    def _is_a_seed(self, attribute: str) -> bool:
        return guesses.named(self.run, "seed-option", attribute.rpartition("_")[2])

    def _declare(self, call: LibraryCall) -> None:
        given, keywords = call.arguments.positional[call.has_receiver :], call.arguments.keywords
        names = [name for value in given if isinstance(name := constant(value), str)]
        if not names:
            return
        flag = next((name for name in names if name.startswith("--")), names[0])
        attribute = constant(keywords.get("dest")) or attribute_for(flag)
        self.declared[str(attribute)] = Declared(
            flag, call, self.run.frame, keywords.get("default"), attribute in self.declared
        )
