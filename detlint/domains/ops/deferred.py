"""Calls such as `torch.compile`, whose op rows apply when what they prepared is run."""

from __future__ import annotations

from collections.abc import Hashable
from typing import NamedTuple

from detlint.catalog.schema import Op
from detlint.domains.common.journal import journal
from detlint.domains.ops import op_rows
from detlint.interp.domain import Domain, only_for
from detlint.interp.library_call import LibraryCall
from detlint.interp.run import Run
from detlint.state.objects import Frame, Function
from detlint.state.values import External, Partial, Unknown, Value, leaves


class DeferredOp(NamedTuple):
    """A call whose op rows apply when the model or function that it prepared is run."""

    call: LibraryCall
    stack: tuple[Frame, ...]
    # False if it ran out of order, only to define a name.
    is_evidence: bool


class DeferredOps(Domain):
    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self._waiting: dict[Hashable, list[DeferredOp]] = {}

    def is_active_decorator(self, name: str) -> bool | None:
        return bool(self._rows(name)) or None

    @only_for(Op)
    def perform(self, call: LibraryCall) -> Value | None:
        if self._rows(call.name) and _target_of(call) is None:
            # As in `torch.compile(mode=...)`, which returns a decorator.
            return Partial(External(call.name), call.arguments)
        return None

    @only_for(Op)
    def called(self, call: LibraryCall, result: Value) -> None:
        if self._rows(call.name) and (target := _target_of(call)) is not None:
            deferred = DeferredOp(call, tuple(self.run.stack), is_evidence=not self.run.is_quiet)
            for leaf in leaves(target):
                self._waiting.setdefault(_key_of(leaf), []).append(deferred)

    def entered(self, frame: Frame) -> None:
        assert frame.function is not None
        self.note_running(frame.function)

    def note_running(self, target: Value) -> None:
        """A model or a function is about to run, so the switches count as they are now."""
        if self._waiting and not self.run.is_quiet:
            for deferred in self._waiting.get(_key_of(target), ()):
                self._judge(deferred)

    def concluding(self) -> None:
        for deferred in [one for some in self._waiting.values() for one in some]:
            if deferred.is_evidence and deferred.call.site not in journal(self.run).called_layers:
                self._judge(deferred)

    def _rows(self, name: str) -> list[Op]:
        return [row for row in self.run.catalog.find(Op, name) if row.deferred]

    def _judge(self, deferred: DeferredOp) -> None:
        call = deferred.call
        journal(self.run).called_layers.add(call.site)
        bound = call.bound | {"input": Unknown()}
        op_rows.judge(self.run, self._rows(call.name), call, bound, deferred.stack)


def _target_of(call: LibraryCall) -> Value | None:
    return call.given.get(next(iter(call.signature.positional), ""))


def _key_of(target: Value) -> Hashable:
    # A function is copied whenever it is bound or decorated.
    return (target.chunk, target.qualified_name) if isinstance(target, Function) else target
