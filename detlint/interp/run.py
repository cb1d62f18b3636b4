"""The state of one analysis, from one entry: its frames, paths and open conditions."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from detlint.domains.common.journal import DeferredOp, Facts
from detlint.index.layout import in_test_location
from detlint.interp.custody import Custody
from detlint.interp.events import by_hook, listener_classes
from detlint.state.formulas import Atom, Formula, Formulas, Truth, consequences, decide
from detlint.state.history import MISSING, Cells, History, Step, changes, diverging_steps
from detlint.state.joins import join
from detlint.state.values import (
    NONE,
    TRUE,
    Arguments,
    Class,
    Function,
    Gated,
    Holder,
    Instance,
    Mode,
    Site,
    Value,
    settled,
)

if TYPE_CHECKING:
    from detlint.index.entries import Entry
    from detlint.index.project import Project, SourceFile
    from detlint.syntax import ir
    from detlint.syntax.outline import Chunk

# Whether autograd is on is kept with the determinism switches.
GRADIENTS = "gradients"
# Statements after which no more calls are followed.
_BUDGETS = {True: 50_000, False: 4_000}


class Path(NamedTuple):
    """A way through the code up to some point, with the value that it yields."""

    step: Step
    value: Value = NONE


class Exit(NamedTuple):
    """A `return`, `break` or `continue` that has yet to arrive."""

    kind: str
    path: Path


@dataclass(eq=False)
class Frame:
    """The scope of a function call, a class body or a module."""

    file: SourceFile
    name: str
    parent: Frame | None
    # The chunk being run, and the chunks that define this scope's names on first use.
    chunk: Chunk | None = None
    members: list[Chunk] = field(default_factory=list)
    function: Function | None = None
    cls: Class | None = None
    receiver: Value | None = None
    call: Site | None = None
    arguments: Arguments | None = None
    cells: Cells = field(default_factory=Cells)
    declared: dict[str, str] = field(default_factory=dict)
    exits: list[Exit] = field(default_factory=list)
    loops: list[list[str]] = field(default_factory=list)
    stars: list[Value] = field(default_factory=list)
    looked_up: set[str] = field(default_factory=set)
    yielded: list[Value] = field(default_factory=list)
    on_yield: Callable[[Value], None] | None = None
    is_captured: bool = False
    # It runs because a module was called, not one of its other methods.
    is_forward: bool = False
    gradients_at_call: Value = TRUE

    @property
    def short_name(self) -> str:
        return self.name.rpartition(".")[2]

    @property
    def module(self) -> Holder | None:
        """The torch module whose method this is."""
        receiver = self.receiver
        return receiver if isinstance(receiver, Holder) and receiver.is_module else None


class Run:
    def __init__(self, project: Project, entry: Entry) -> None:
        self.project = project
        self.catalog = project.catalog
        self.entry = entry
        self.is_test = in_test_location(entry.path) and not entry.is_program
        # The object whose method the entry is.
        self.subject: Instance | None = None
        self.facts = Facts()
        self.custody = Custody(is_kept=entry.is_program)
        self.history = History()
        self.formulas = Formulas()
        self.assumed = Cells()
        self.switches = Cells({GRADIENTS: TRUE})
        self.stack: list[Frame] = []
        self.modules: dict[str, Frame] = {}
        self.imported: set[str] = set()
        self.live = True
        self.steps_left = _BUDGETS[entry.is_program]
        self.was_cut_short = False
        self.loop_depth = 0
        self.selecting = 0
        self.entry_mode = Mode("entry")
        # How each function was reached, as flags from `entries.Reach`.
        self.reached: dict[str, int] = {}
        self.visits: dict[Hashable, int] = {}
        # Nested functions and classes that nothing has used yet.
        self.unused: dict[tuple[str, int], Function | Class | None] = {}
        self.remembered: dict[Hashable, Value] = {}
        self.deferred_ops: dict[Hashable, list[DeferredOp]] = {}
        # True while a module's statement runs out of order, only to define a name.
        self.is_quiet = False
        self.listeners = [kind(self) for kind in listener_classes()]
        self.hooks = by_hook(self.listeners)
        self.watched = {kind for listener in self.listeners for kind in listener.expressions}

    @property
    def frame(self) -> Frame:
        return self.stack[-1]

    def site(self, node: ir.Node) -> Site:
        frame = self.stack[-1]
        return Site(frame.file, node.start, node.end, frame.name)

    def write(self, cells: Cells, key: Hashable, value: object) -> None:
        self.history.write(cells, key, value)
        if self.custody.is_kept:
            self.custody.written.append((cells, key, value))

    def here(self, value: Value = NONE) -> Path:
        return Path(self.history.now, value)

    def resume(self, path: Path) -> None:
        self.history.go_to(path.step)
        self.live = True

    def assume(self, truth: Truth, holds: bool) -> None:
        for key, value in consequences(truth, holds, self.assumed):
            self.write(self.assumed, key, value)

    def branch(self, truth: Truth, yes: Callable[[], Value], no: Callable[[], Value]) -> Value:
        """Runs whichever of two alternatives the condition allows, and merges what they leave."""
        holds = decide(truth, self.assumed)
        if holds is not None:
            return yes() if holds else no()
        start = self.here()
        ends = []
        for holds, action in ((True, yes), (False, no)):
            self.resume(start)
            self.assume(truth, holds)
            value = action()
            if self.live:
                ends.append(self.here(value))
        return self.merge(ends)

    def each(self, value: Value, action: Callable[[Value], Value]) -> Value:
        """Applies `action` to every value that `value` may be, each on its own path."""
        gated = settled(value, self.assumed)
        if not isinstance(gated, Gated):
            return action(gated)
        return self.branch(
            gated.condition,
            lambda: self.each(gated.yes, action),
            lambda: self.each(gated.no, action),
        )

    def merge(self, paths: list[Path]) -> Value:
        """Goes on from wherever any of the paths led. With none, the code after is dead."""
        if not paths:
            self.live = False
            return NONE
        # Later paths parted from each other last, so merging from the end finds each condition.
        merged = paths[-1]
        for path in reversed(paths[:-1]):
            merged = self._merge_two(path, merged)
        self.resume(merged)
        return merged.value

    def _merge_two(self, left: Path, right: Path) -> Path:
        left_steps, right_steps = diverging_steps(left.step, right.step)
        lefts, rights = changes(left_steps), changes(right_steps)
        self.history.go_to(left_steps[-1].parent if left_steps else left.step)
        self.steps_left -= 1 + (len(left_steps) + len(right_steps)) // 16
        condition: Formula = Atom()
        for cell, step in lefts.items():
            other = rights.get(cell)
            if isinstance(step.key, Formula) and other is not None and other.new is not step.new:
                condition = step.key
                if not step.new:
                    lefts, rights, left, right = rights, lefts, right, left
                break
        for cell, step in (lefts | rights).items():
            before = step.cells.get(step.key, MISSING)
            yes = lefts[cell].new if cell in lefts else before
            no = rights[cell].new if cell in rights else before
            merged = self._merge_cell(condition, step.cells, yes, no)
            if merged is not before and merged is not MISSING:
                self.write(step.cells, step.key, merged)
        return self.here(join(condition, left.value, right.value))

    def _merge_cell(self, condition: Formula, cells: Cells, yes: Any, no: Any) -> object:
        if cells is self.assumed:
            return yes if yes == no else MISSING
        if yes is MISSING or no is MISSING:
            return no if yes is MISSING else yes
        return join(condition, yes, no)

    @contextmanager
    def entering(self, frame: Frame) -> Iterator[None]:
        self.stack.append(frame)
        try:
            yield
        finally:
            self.stack.pop()

    @contextmanager
    def quietly(self) -> Iterator[None]:
        """Runs code out of its order, so that it is no evidence for a finding."""
        evidence = self.facts, self.reached, self.unused, self.is_quiet
        self.facts, self.reached, self.unused, self.is_quiet = Facts(), {}, {}, True
        yield
        self.facts, self.reached, self.unused, self.is_quiet = evidence

    @contextmanager
    def in_the_past(self) -> Iterator[None]:
        """Runs code that was put off, as if it had run before any branch that is open now."""
        saved = self.history, self.assumed, self.live, self.loop_depth, self.stack, self.selecting
        gradients = self.switches[GRADIENTS]
        self.history, self.assumed, self.live = History(), Cells(), True
        self.loop_depth, self.stack, self.selecting = 0, self.stack[:1], 0
        self.switches[GRADIENTS] = TRUE
        try:
            yield
        finally:
            self.history, self.assumed, self.live, self.loop_depth, self.stack = saved[:5]
            self.selecting = saved[5]
            self.switches[GRADIENTS] = gradients
