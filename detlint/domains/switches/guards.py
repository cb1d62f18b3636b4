"""Reads whose choice a setting is from the conditions that lead to it."""

from __future__ import annotations

from detlint.domains.common import guesses, usual
from detlint.facts.switches import Guards
from detlint.interp.run import Run
from detlint.state.formulas import Assumed, Atom


def guards_of(run: Run, assumed: Assumed) -> Guards:
    tests = [(key, holds) for key, holds in assumed.items() if isinstance(key, Atom)]
    asking = [_asks_to_repeat(run, atom, holds) for atom, holds in tests]
    others = [atom.label for (atom, _), asks in zip(tests, asking, strict=True) if not asks]
    last = [getattr(key, "label", "") for key in assumed][-1:]
    return Guards(
        exist=bool(assumed),
        ask_to_repeat=any(asking),
        give_up=any(
            guesses.named(run, kind, *others) for kind in ("speed-option", "repeat-option")
        ),
        may_be_unmet=any(
            asks and not usual.is_settled(run, atom, assumed)
            for (atom, _), asks in zip(tests, asking, strict=True)
        ),
        ask_for_gpu=guesses.named(run, "device-option", *last),
    )


def _asks_to_repeat(run: Run, atom: Atom, holds: bool) -> bool:
    if not guesses.named(run, "repeat-option", atom.label):
        return False
    if guesses.named(run, "negation", atom.label):
        return False
    if atom.subject is not None:
        return atom.constant is None and not holds
    return holds and atom.label.isidentifier()
