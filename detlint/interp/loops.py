"""Runs loops and comprehensions.

A short loop over known items is unrolled. Any other runs once, and a second time if its first pass
read a mode, a switch or a constant and then changed it. A loop is taken to run at least once.
"""

from __future__ import annotations

from detlint.interp import carry_over, containers, names
from detlint.interp.run import Run
from detlint.interp.truth import truth_of
from detlint.state.formulas import decide
from detlint.state.objects import Path
from detlint.state.values import (
    MODE,
    Collection,
    Holder,
    Items,
    Unknown,
    Value,
    constant,
    contents,
    leaves,
)
from detlint.syntax import ir

_MOST_UNROLLED = 6


def run_loop(run: Run, node: ir.Loop) -> None:
    frame = run.frame
    breaks: list[Path] = []

    def one_pass(element: Value | None) -> None:
        first = len(frame.exits)
        if node.target is not None and element is not None:
            run.assign(node.target, element, run.site(node.target))
        run.execute(node.body)
        exits, frame.exits = frame.exits[first:], frame.exits[:first]
        frame.exits += [exit for exit in exits if exit.kind == "return"]
        breaks.extend(exit.path for exit in exits if exit.kind == "break")
        ends = [exit.path for exit in exits if exit.kind == "continue"]
        run.merge([*ends, run.here()] if run.live else ends)

    subject = run.evaluate(node.subject)
    run.events.iterating(subject, node)
    is_selective = isinstance(subject, Collection) and subject.selective
    items = _passes(run, subject) if node.target else None
    start = run.here()
    frame.loops.append(node.assigned)
    run.selecting += is_selective
    if items is not None and items.exact:
        for element in items.values:
            if run.live:
                one_pass(element)
    else:
        run.loop_depth += 1
        _forget_first_values(run, node.assigned)
        for is_second in (False, True):
            before, steps = carry_over.start_of_pass(run), run.steps_left
            for item in items.values if items else (None,):
                if run.live:
                    one_pass(_afresh(item) if is_second else item)
            if is_second or not run.live:
                break
            changed = carry_over.carried_over(run, before)
            if MODE in changed and run.entry.is_program and 2 * run.steps_left < steps:
                # Only a second epoch shows which mode validation has left for training.
                run.use_spare_steps()
            if not changed or run.steps_left < 0:
                break
        run.loop_depth -= 1
        if items is None and isinstance(node.subject, ir.Constant):
            run.live = False
        elif not run.live and not breaks:
            run.resume(start)
    run.selecting -= is_selective
    frame.loops.pop()
    run.execute(node.orelse)
    # Leaving early mostly ends training; the state to trust is that of a whole pass.
    run.merge([*breaks, run.here()] if run.live else breaks)


def _passes(run: Run, subject: Value) -> Items:
    """The elements to run a loop's body with; exact if those are all its passes."""
    items = containers.items_of(run, subject)
    values = items.values
    if items.exact and len(values) <= _MOST_UNROLLED and run.steps_left > 0:
        if len(values) <= 1 or sum(len(frame.loops) for frame in run.stack) < 3:
            return items
    # Each module gets its turn, since `for part in parts: part.eval()` switches them all.
    held = subject.items.values if isinstance(subject, Collection) else values
    if any(isinstance(value, Holder) and value.is_module for value in contents(list(held))):
        return Items(values if run.steps_left > 0 else values[:1], exact=False)
    return Items((containers.any_of(run, list(values)),), exact=False)


def _afresh(element: Value | None) -> Value | None:
    """A later pass has another counter, so what was assumed of the first does not hold."""
    return element.but() if isinstance(element, Unknown) and element.kind == "plain" else element


def _forget_first_values(run: Run, assigned: list[str]) -> None:
    for name in assigned:
        value = run.frame.cells.get(name, Unknown())
        if isinstance(value, Unknown) and value.kind == "tensor":
            if value.needs_gradient in (False, "given"):
                # A later pass may begin with what a layer has made of it.
                names.bind(run, name, value.but(needs_gradient=None))
        values = [constant(leaf) for leaf in leaves(value)]
        if all(type(value) in (int, float) for value in values):
            names.bind(run, name, Unknown(kind="plain"))


def comprehend(run: Run, node: ir.Comprehension) -> Value:
    result = containers.collection(run, "list" if node.kind == "generator" else node.kind, [])
    frame = run.frame
    own_names = [name for clause in node.clauses for name in _names_in(clause.target)]
    hidden = {name: frame.cells[name] for name in own_names if name in frame.cells}
    frame.loops.append(own_names)
    _run_clauses(run, node, node.clauses, result)
    frame.loops.pop()
    for name, value in hidden.items():
        run.write(frame.cells, name, value)
    return result


def _run_clauses(
    run: Run, node: ir.Comprehension, clauses: list[ir.Clause], result: Collection
) -> None:
    if not clauses:
        if node.key is None:
            containers.extend(run, result, Items((run.evaluate(node.element),)))
        else:
            key = run.evaluate(node.key)
            containers.put(run, result, key, run.evaluate(node.element))
        return
    clause = clauses[0]
    subject = run.evaluate(clause.iterable)
    run.events.iterating(subject, node)
    items = _passes(run, subject)
    for element in items.values:
        run.steps_left -= 1
        run.assign(clause.target, element, run.site(clause.target))
        holds = [decide(truth_of(run, run.evaluate(test)), run.assumed) for test in clause.tests]
        if False not in holds:
            is_open = not items.exact or None in holds
            run.loop_depth += is_open
            _run_clauses(run, node, clauses[1:], result)
            run.loop_depth -= is_open


def _names_in(target: ir.Expr) -> list[str]:
    if isinstance(target, ir.Sequence):
        return [name for item in target.items for name in _names_in(item)]
    return [target.id] if isinstance(target, ir.Name) else []
