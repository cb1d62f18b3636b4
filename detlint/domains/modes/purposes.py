"""What the functions around a model call are for, by their names and by what they do."""

from __future__ import annotations

from detlint.domains.common import guesses
from detlint.domains.common.journal import journal
from detlint.domains.common.surroundings import statements_around, walk
from detlint.facts.modes import Habits, Purpose, Routine, Sibling, SubjectClass
from detlint.interp.run import Run
from detlint.state.objects import Class, Frame
from detlint.state.sites import Site
from detlint.syntax import ir

_GRADIENT_NAMES = frozenset({"grad", "requires_grad", "requires_grad_"})


def purposes_of(run: Run, qualified_name: str) -> Purpose:
    name = qualified_name.rpartition(".")[2]
    meant = {
        Purpose.EVALUATION: guesses.named(run, "evaluation", name),
        Purpose.WHOLE_EVALUATION: guesses.named(run, "whole-evaluation", name)
        and not guesses.named(run, "single-step", name),
        Purpose.TRAINING: guesses.named(run, "training", name),
        Purpose.PART_OF_TRAINING: guesses.named(run, "training", qualified_name),
        Purpose.SAMPLING: guesses.named(run, "deliberate", qualified_name),
        Purpose.TEST: guesses.named(run, "test", name),
    }
    return Purpose(sum(purpose.value for purpose, holds in meant.items() if holds))


def routine(run: Run, frame: Frame) -> Routine:
    purposes = purposes_of(run, frame.name)
    node = frame.function.node if frame.function and Purpose.EVALUATION in purposes else None
    return Routine(
        frame.file.path,
        frame.name,
        frame.short_name,
        frame.call.span if frame.call else None,
        is_function=frame.function is not None,
        is_method=frame.receiver is not None,
        is_private=frame.short_name[:1] == "_",
        is_of_subject=run.subject is not None and frame.receiver is run.subject,
        loops=node is not None and habits_of(node.body).loops,
        purposes=purposes,
    )


def code_around(frame: Frame, site: Site) -> list[ir.Stmt]:
    """The function that holds a place, or else the top-level statement."""
    if frame.function is not None and frame.function.node is not None:
        return frame.function.node.body
    return statements_around(frame, site)[:1]


def habits_of(code: list[ir.Stmt]) -> Habits:
    nodes = list(walk(code))
    called = {name for node in nodes if (name := method_called(node))}
    return Habits(
        loops=any(isinstance(node, ir.Loop | ir.Comprehension) for node in nodes),
        calls_eval=any(map(_switches_to_eval, nodes)),
        calls_backward="backward" in called,
        steps="step" in called,
        handles_gradients=any(
            (isinstance(node, ir.Attribute) and node.name in _GRADIENT_NAMES)
            or (isinstance(node, ir.Argument) and node.keyword in _GRADIENT_NAMES)
            for node in nodes
        ),
    )


def method_called(node: ir.Node) -> str | None:
    if isinstance(node, ir.Call) and isinstance(node.function, ir.Attribute):
        return node.function.name
    return None


def _switches_to_eval(node: ir.Node) -> bool:
    if not isinstance(node, ir.Call):
        return False
    flags = [getattr(argument.value, "value", None) for argument in node.arguments]
    return (method_called(node), flags) in (("eval", []), ("train", [False]))


def subject_class(run: Run, cls: Class) -> SubjectClass:
    entry = run.entry.name.rpartition(".")[2]
    ran = {entry, *(name.rpartition(".")[2] for name in journal(run).reached)}
    switching = [
        (one.scope.file, chunk)
        for one in cls.order
        for chunk in [c for c in one.scope.members if c.kind == "def"] or [one.chunk]
        if not chunk.words.isdisjoint(("eval(", "train(", "self.eval(", "self.train("))
    ]
    # Parsing is dear, and a plain `train()` prepares nothing.
    others = [
        (chunk.name, habits_of(file.summary(chunk)))
        for file, chunk in switching
        if chunk.name not in ran and (chunk.mentions("eval") or chunk.mentions("False"))
    ]
    return SubjectClass(
        cls.has_unknown_base,
        is_hooked=any(c.name == entry for base in cls.order[1:] for c in base.scope.members),
        switches=any(not chunk.words.isdisjoint(("eval(", "train(")) for _, chunk in switching),
        siblings=tuple(
            Sibling(name, purposes_of(run, name), habits.loops)
            for name, habits in others
            if habits.calls_eval
        ),
    )
