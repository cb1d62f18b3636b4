"""Runs `with` blocks and `finally` clauses, whose clean-up follows every way out."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from detlint.interp.run import Run
from detlint.state.history import Cells, diverging_steps
from detlint.state.joins import join
from detlint.state.objects import Exit, Frame, Function, Instance, Suspended
from detlint.state.sites import Site
from detlint.state.values import NONE, Arguments, Gated, Scoped, Unknown, Value, leaves, settled
from detlint.syntax import ir

# Where an `ExitStack` keeps the managers that it has entered.
ENTERED = "<entered>"
Body = Callable[[Value], None]


def run_with(run: Run, node: ir.With) -> None:
    frame = run.frame

    def body(entered: Value) -> None:
        if node.target:
            run.assign(node.target, entered, run.site(node.target))
        run.execute(node.body)

    manage(run, run.evaluate(node.manager), body, frame, run.site(node.manager))


def manage(run: Run, manager: Value, body: Body, frame: Frame, site: Site) -> None:
    """Runs `body`, which belongs to `frame`, under a context manager."""
    manager = settled(manager, run.assumed)
    if isinstance(manager, Gated):
        if any(isinstance(leaf, Instance | Suspended) for leaf in leaves(manager)):

            def on_its_own_path(one: Value) -> Value:
                manage(run, one, body, frame, site)
                return NONE

            run.each(manager, on_its_own_path)
            return
        manager = Scoped(_gated_settings(run, manager))
    if isinstance(manager, Scoped):
        previous = enter(run, manager)
        with_cleanup(run, lambda: body(Unknown()), lambda: run.restore(previous))
    elif isinstance(manager, Suspended):
        _run_generator(run, manager, body, frame)
    elif isinstance(manager, Instance):
        entered = run.call_method(manager, "__enter__", Arguments(), site)
        leaving = Arguments([NONE, NONE, NONE])
        with_cleanup(
            run,
            lambda: body(entered),
            lambda: run.call_method(manager, "__exit__", leaving, site),
        )
    elif isinstance(manager, Unknown) and manager.maker == "contextlib.ExitStack":
        stack = manager.cells[ENTERED] = Scoped({})
        with_cleanup(run, lambda: body(manager), lambda: run.restore(stack.settings))
    else:
        body(manager if isinstance(manager, Unknown) else Unknown())


def enter(run: Run, manager: Scoped) -> dict[str, Value]:
    """Applies a manager's settings, and returns those to go back to."""
    previous = manager.previous or {name: run.setting(name) for name in manager.settings}
    run.restore(manager.settings)
    return previous


def _gated_settings(run: Run, manager: Value) -> dict[str, Value]:
    if isinstance(manager, Scoped):
        return manager.settings
    if not isinstance(manager, Gated):
        return {}
    yes, no = _gated_settings(run, manager.yes), _gated_settings(run, manager.no)
    now = {name: run.setting(name) for name in yes | no}
    return {n: join(manager.condition, yes.get(n, v), no.get(n, v)) for n, v in now.items()}


def _run_generator(run: Run, manager: Suspended, body: Body, frame: Frame) -> None:
    depth = len(run.stack)
    ways_out: list[Exit] = []
    has_yielded = False

    def on_yield(value: Value) -> None:
        nonlocal has_yielded
        has_yielded = True
        inner, run.stack = run.stack, run.stack[:depth]
        ways_out.extend(_gather(run, frame, lambda: body(value)))
        run.stack = inner

    start = run.here()
    run.invoke(manager.function, manager.arguments, manager.site, on_yield=on_yield)
    if not has_yielded:
        run.resume(start)
        body(Unknown())
    elif any(way.kind for way in ways_out):
        _scatter(run, frame, ways_out)


def with_cleanup(run: Run, body: Callable[[], object], cleanup: Callable[[], object]) -> None:
    frame = run.frame
    ways_out = _gather(run, frame, body)
    if run.live:
        cleanup()
    if run.live and any(way.kind for way in ways_out):
        _scatter(run, frame, ways_out)


def _gather(run: Run, frame: Frame, body: Callable[[], object]) -> list[Exit]:
    """Runs `body`, and merges every way out of it. Reaching its end is an exit of no kind."""
    first = len(frame.exits)
    body()
    ways_out, frame.exits = frame.exits[first:], frame.exits[:first]
    if run.live:
        ways_out.append(Exit("", run.here()))
    run.merge([way.path for way in ways_out])
    return ways_out


def _scatter(run: Run, frame: Frame, ways_out: list[Exit]) -> None:
    """Sends each way out on from here, with the assumptions that told it from the others."""
    cleaned = run.here()
    ends = []
    for way in ways_out:
        run.resume(cleaned)
        own_steps, _ = diverging_steps(way.path.step, cleaned.step)
        for step in reversed(own_steps):
            if step.cells is run.assumed:
                run.write(step.cells, step.key, step.new)
        if way.kind:
            frame.exits.append(Exit(way.kind, run.here(way.path.value)))
        else:
            ends.append(run.here())
    run.merge(ends)


def decorate_with(run: Run, manager: Scoped | Suspended, function: Value) -> Value:
    if isinstance(manager, Scoped):
        run.restore(manager.previous or {})
    if not isinstance(function, Function):
        return function
    if isinstance(manager, Suspended):
        return replace(function, surrounded_by=(manager, *function.surrounded_by))
    return replace(function, managers=(manager, *function.managers))


def call_within(run: Run, manager: Suspended, call: Callable[[], Value]) -> Value:
    """Makes a call inside a manager that decorates its function."""
    # In a cell, since a manager with several `yield`s makes the call on several paths.
    outcome = Cells()
    _run_generator(run, manager, lambda _: run.write(outcome, "result", call()), run.frame)
    outcome.dead = True
    return outcome.get("result") or Unknown()
