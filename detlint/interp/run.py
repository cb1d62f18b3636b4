"""The state of one analysis, from one entry: its frames, paths and open conditions."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from itertools import chain, repeat
from typing import Any, TypeVar

from detlint.index.entries import Entry
from detlint.index.layout import in_test_location
from detlint.index.project import Project
from detlint.interp.custody import Custody
from detlint.interp.events import Events
from detlint.state.formulas import Atom, Formula, Formulas, Truth, consequences, decide
from detlint.state.history import MISSING, Cells, Changes, History, changes, diverging_steps
from detlint.state.joins import join
from detlint.state.objects import Class, Frame, Function, Instance, Path
from detlint.state.sites import Site
from detlint.state.values import MODE, NONE, Arguments, Const, Gated, Value
from detlint.syntax import ir

# Statements after which no more calls are followed.
_BUDGETS = {True: 50_000, False: 4_000}
# Merging this many writes counts as a statement.
_WRITES_PER_STEP = 16

T = TypeVar("T")


class Run(ABC):
    """The abstract methods are where Python's semantics call each other; see `interpreter.py`."""

    def __init__(self, project: Project, entry: Entry) -> None:
        self.project = project
        self.catalog = project.catalog
        self.entry = entry
        self.is_test = in_test_location(entry.path) and not entry.is_program
        # The object whose method the entry is.
        self.subject: Instance | None = None
        self.custody = Custody(is_kept=entry.is_program)
        self.history = History()
        self.formulas = Formulas()
        self.assumed = Cells()
        # How tests come out with the usual options and configuration, and by which value.
        self.usual: dict[Formula, bool] = {}
        self.usual_values: dict[Formula, Const] = {}
        # Process-wide settings, which `with` blocks and decorators may change for a while.
        self.switches = Cells()
        # Those that code which was put off must not take from the code that now needs it.
        self.initial_switches: dict[str, Value] = {}
        self.stack: list[Frame] = []
        self.modules: dict[str, Frame] = {}
        self.imported: set[str] = set()
        self.live = True
        self.steps_left = _BUDGETS[entry.is_program]
        self._spare_steps = self.steps_left // 4
        self.was_cut_short = False
        # The first call that the budget left no room for.
        self.cut_short_at: Site | None = None
        self.loop_depth = 0
        # The cells that the running loops have read, each with what it held; see `carry_over.py`.
        self.reads: list[tuple[Cells, Hashable, Value | None]] = []
        self.selecting = 0
        self.visits: dict[Hashable, int] = {}
        # Nested functions and classes that nothing has used yet.
        self.unused: dict[tuple[str, int], Function | Class | None] = {}
        self.remembered: dict[Hashable, Value] = {}
        # True while code runs out of its order, and so is no evidence for a finding.
        self.is_quiet = False
        self.domains: dict[type, Any] = {}
        self.events = Events()
        self.watchers: dict[type, list[Events]] = {}
        self._notes: dict[type, Any] = {}

    @abstractmethod
    def evaluate(self, node: ir.Expr) -> Value: ...

    @abstractmethod
    def execute(self, block: list[ir.Stmt]) -> None: ...

    @abstractmethod
    def assign(self, target: ir.Expr, value: Value, site: Site) -> None: ...

    @abstractmethod
    def call(self, callee: Value, arguments: Arguments, site: Site) -> Value: ...

    @abstractmethod
    def call_method(
        self, receiver: Value, name: str, arguments: Arguments, site: Site
    ) -> Value: ...

    @abstractmethod
    def invoke(
        self,
        function: Function,
        arguments: Arguments,
        site: Site | None,
        is_forward: bool = False,
        on_yield: Callable[[Value], None] | None = None,
    ) -> Value: ...

    @abstractmethod
    def materialize(self, instance: Instance) -> None: ...

    def domain(self, kind: type[T]) -> T:
        domain: T = self.domains[kind]
        return domain

    def notes(self, kind: type[T]) -> T:
        """The run's one object of a class. Quiet code writes to another, which is thrown away."""
        notes: T = self._notes.get(kind) or self._notes.setdefault(kind, kind())
        return notes

    def has_steps_for(self, site: Site) -> bool:
        if self.steps_left < 0 and not self.is_quiet and site.end > site.start:
            self.cut_short_at = self.cut_short_at or site
        return self.steps_left >= 0

    def use_spare_steps(self) -> None:
        """Goes beyond the budget, once."""
        if self._spare_steps:
            self.steps_left, self._spare_steps = max(self.steps_left, 0) + self._spare_steps, 0

    def setting(self, name: str) -> Value:
        """A switch that nothing has set is 0."""
        value: Value = self.switches.setdefault(name, Const(0))
        return value

    def restore(self, settings: dict[str, Value]) -> None:
        for name, value in settings.items():
            self.write(self.switches, name, value)

    @property
    def frame(self) -> Frame:
        return self.stack[-1]

    def site(self, node: ir.Node) -> Site:
        frame = self.stack[-1]
        # This spares a call of the named tuple's own constructor, which is Python code.
        return tuple.__new__(Site, (frame.file, node.start, node.end, frame.name))

    def write(self, cells: Cells, key: Hashable, value: object) -> None:
        self.history.write(cells, key, value)
        if key is not MODE and self.custody.is_kept:
            self.custody.written.append((cells, key, value))

    def note_read(self, cells: Cells, key: Hashable, value: Value | None) -> None:
        """None stands for whatever the cell has held."""
        if self.loop_depth:
            self.reads.append((cells, key, value))

    @contextmanager
    def overlooking_reads(self) -> Iterator[None]:
        count = len(self.reads)
        yield
        del self.reads[count:]

    def here(self, value: Value = NONE) -> Path:
        return tuple.__new__(Path, (self.history.now, value))

    def resume(self, path: Path) -> None:
        if path.step is not self.history.now:
            self.history.go_to(path.step)
        self.live = True

    def assume(self, truth: Truth, holds: bool) -> None:
        for key, value in consequences(truth, holds, self.assumed):
            self.history.write(self.assumed, key, value)

    def branch(self, truth: Truth, yes: Callable[[], Value], no: Callable[[], Value]) -> Value:
        """Runs whichever of two alternatives the condition allows, and merges what they leave."""
        holds = decide(truth, self.assumed)
        if holds is not None:
            return yes() if holds else no()
        assert not isinstance(truth, bool)
        history = self.history
        start, ends, idle = history.now, [], []
        for holds, action in ((True, yes), (False, no)):
            history.go_to(start)
            self.live = True
            self.assume(truth, holds)
            assumed = history.now
            value = action()
            if self.live:
                ends.append(self.here(value))
                if history.now is assumed:
                    idle.append(assumed.depth - start.depth)
        if len(idle) < 2:
            return self.merge(ends)
        # Most alternatives write nothing, and then only their values are to be merged.
        history.go_to(start)
        self.steps_left -= 1 + sum(idle) // _WRITES_PER_STEP
        return join(truth, ends[0].value, ends[1].value)

    def each(self, value: Value, action: Callable[[Value], Value]) -> Value:
        """Applies `action` to every value that `value` may be, each on its own path."""
        if type(value) is not Gated:
            return action(value)
        yes, no = value.yes, value.no
        return self.branch(
            value.condition, lambda: self.each(yes, action), lambda: self.each(no, action)
        )

    def merge(self, paths: list[Path]) -> Value:
        """Goes on from wherever any of the paths led. With none, the code after is dead."""
        if not paths:
            self.live = False
            return NONE
        # Later paths parted from each other last, so merging from the end finds each condition.
        merged = paths[-1]
        for path in paths[-2::-1]:
            merged = self._merge_two(path, merged)
        self.resume(merged)
        return merged.value

    def _merge_two(self, left: Path, right: Path) -> Path:
        left_steps, right_steps = diverging_steps(left.step, right.step)
        lefts, rights = changes(left_steps), changes(right_steps)
        self.history.go_to(left_steps[-1].parent if left_steps else left.step)
        self.steps_left -= 1 + (len(left_steps) + len(right_steps)) // _WRITES_PER_STEP
        for cell, step in lefts.items():
            if isinstance(step.key, Formula) and rights.get(cell, step).new is not step.new:
                condition = step.key
                if not step.new:
                    lefts, rights, left, right = rights, lefts, right, left
                break
        else:
            condition = Atom()
        firsts = left_steps[-1:] + right_steps[-1:]
        if firsts:
            self._merge_cells(condition, lefts, rights, min(firsts[0].time, firsts[-1].time))
        return self.here(join(condition, left.value, right.value))

    def _merge_cells(
        self, condition: Formula, lefts: Changes, rights: Changes, parted: int
    ) -> None:
        history, assumed = self.history, self.assumed
        # A model that was built on one side of a condition has no mode on the other.
        decisive = None if condition.about_training else condition
        # The layers of a model mostly have the same pair of modes.
        modes: dict[tuple[Value, Value], Value] = {}
        pairs = [(step, rights.pop(cell, None)) for cell, step in lefts.items()]
        for left, right in chain(pairs, zip(repeat(None), rights.values())):
            step = left or right
            assert step is not None
            cells, key = step.cells, step.key
            if cells is assumed and (left is None or right is None):
                continue
            before = cells.get(key, MISSING)
            is_new = history.is_younger(cells, parted)
            yes = left.new if left else MISSING if is_new else before
            no = right.new if right else MISSING if is_new else before
            if cells is assumed:
                merged = yes if yes == no else MISSING
            elif yes is MISSING or no is MISSING:
                merged = no if yes is MISSING else yes
            elif key is not MODE:
                merged = join(condition, yes, no)
            elif cells.made_under and (side := cells.made_under.get(decisive)) is not None:
                merged = yes if side else no
            elif (merged := modes.get((yes, no))) is None:
                merged = modes[yes, no] = join(condition, yes, no)
            if merged is not before and merged is not MISSING:
                self.write(cells, key, merged)

    @contextmanager
    def entering(self, frame: Frame) -> Iterator[None]:
        self.stack.append(frame)
        try:
            yield
        finally:
            self.stack.pop()

    @contextmanager
    def in_the_past(self) -> Iterator[None]:
        """Runs code that was put off, as if it had run before any branch that is open now."""
        saved = self.history, self.assumed, self.live, self.loop_depth, self.stack, self.selecting
        settings = {name: self.switches[name] for name in self.initial_switches}
        self.history, self.assumed, self.live = History(), Cells(), True
        self.loop_depth, self.stack, self.selecting = 0, self.stack[:1], 0
        self.switches.update(self.initial_switches)
        try:
            yield
        finally:
            self.history, self.assumed, self.live, self.loop_depth, self.stack = saved[:5]
            self.selecting = saved[5]
            self.switches.update(settings)

    @contextmanager
    def quietly(self) -> Iterator[None]:
        saved = self._notes, self.unused, self.is_quiet
        self._notes, self.unused, self.is_quiet = {}, {}, True
        try:
            yield
        finally:
            self._notes, self.unused, self.is_quiet = saved
