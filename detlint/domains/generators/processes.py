"""Follows seeds into the processes that a program starts."""

from __future__ import annotations

from detlint.catalog.schema_randomness import Launcher, StartMethod
from detlint.domains.common.tags import Tags
from detlint.domains.generators.seeding import Generators, Process, generator_entry
from detlint.interp.domain import Domain, only_for
from detlint.interp.library_call import LibraryCall
from detlint.interp.run import Run
from detlint.state.values import Value, constant

# With these, a new interpreter imports the program's file and skips its `__main__` block.
_FRESH_STARTS = ("spawn", "forkserver")


class Processes(Domain):
    """The user's code runs between `calling` and `called`, by the launcher's `driver` entry."""

    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self._default_method: object = "fork"
        self._workers: list[Process] = []
        self._pools: Tags[Process] = Tags()
        self._parents: dict[LibraryCall, Process] = {}

    @only_for(StartMethod, Launcher)
    def calling(self, call: LibraryCall) -> None:
        run = self.run
        if not run.entry.is_program or run.is_quiet:
            return
        if run.catalog.find(StartMethod, call.name):
            self._default_method = constant(call.argument("input"))
        for entry in run.catalog.find(Launcher, call.name):
            pool = self._pools.of(call.argument("input")) if entry.joins else None
            if worker := pool if entry.joins else self._start(entry, call):
                generators = run.domain(Generators)
                self._parents[call], generators.process = generators.process, worker

    @only_for(Launcher)
    def called(self, call: LibraryCall, result: Value) -> None:
        if call in self._parents:
            generators = self.run.domain(Generators)
            self._pools.put(result, generators.process)
            generators.process = self._parents.pop(call)

    def _start(self, entry: Launcher, call: LibraryCall) -> Process:
        generators = self.run.domain(Generators)
        method = constant(call.argument(entry.method), ...) or self._default_method
        parents = generators.process.seeded
        if method in _FRESH_STARTS:
            seeded = parents & generators.seeded_on_import
        else:
            seeded = {name for name in parents if method != "fork" or self._survives_fork(name)}
        worker = Process(seeded, call.site, frozenset(parents - seeded))
        self._workers.append(worker)
        return worker

    def _survives_fork(self, generator: str) -> bool:
        entry = generator_entry(self.run, generator)
        return entry is None or not entry.lost_on_fork

    def finished(self, result: Value) -> None:
        """What is judged from here on may have happened in any process."""
        for worker in self._workers:
            self.run.domain(Generators).process.seeded |= worker.seeded
