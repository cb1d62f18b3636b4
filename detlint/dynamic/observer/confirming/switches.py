"""DET4: what state are torch's switches in when the program computes, and when it ends?"""

from __future__ import annotations

import atexit
import functools
import os
import sys
from collections.abc import Callable
from types import TracebackType
from typing import Any, NamedTuple

import torch

from .calls import Call
from .devices import device_of
from .session import Watcher, explain
from .turn import is_aside

_WORKSPACE = "CUBLAS_WORKSPACE_CONFIG"
_WARN = 1


class State(NamedTuple):
    mode: int
    deterministic: bool
    benchmark: bool

    @classmethod
    def now(cls) -> State:
        cudnn = torch.backends.cudnn
        return cls(torch.get_deterministic_debug_mode(), cudnn.deterministic, cudnn.benchmark)

    def __str__(self) -> str:
        flags = f"cudnn.deterministic={self.deterministic}, cudnn.benchmark={self.benchmark}"
        return f"debug mode {self.mode}, {flags}"


class _StateWatcher(Watcher):
    """Sees the site change a switch, and then judges at the site's functions and at the end."""

    # The state before and after the site's change, once it has made one.
    change: tuple[State, State] | None = None

    def install(self) -> None:
        super().install()
        native: Any = torch._C
        native._set_deterministic_algorithms = self._noticed(native._set_deterministic_algorithms)
        for name in ("deterministic", "benchmark"):
            # The property holds on to its setter, and `cudnn.flags` looks it up at each call.
            flag, setter = vars(type(torch.backends.cudnn))[name], f"_set_cudnn_{name}"
            flag.setter = self._noticed(flag.setter)
            setattr(native, setter, self._noticed(getattr(native, setter)))
        atexit.register(self._at_exit)

    def _noticed(self, setter: Callable[..., None]) -> Callable[..., None]:
        @functools.wraps(setter)
        def set_and_notice(*args: Any, **kwargs: Any) -> None:
            before = State.now()
            setter(*args, **kwargs)
            frame = sys._getframe(1)
            if not is_aside() and self.site in self.session.locator.sites_on_stack(frame):
                with self.testing():
                    self.notice(before, State.now())

        return set_and_notice

    def notice(self, before: State, after: State) -> None:
        raise NotImplementedError

    def judge(self, state: State, moment: str, device: str | None) -> None:
        raise NotImplementedError

    def is_mine(self, call: Call) -> bool:
        return self.change is not None

    def test(self, call: Call) -> None:
        self.judge(State.now(), f"at `{call.name}`", device_of(call.values))

    def _at_exit(self) -> None:
        if self.change is not None:
            with self.testing():
                self.judge(State.now(), "when the program ended", None)


class AutotuningWatcher(_StateWatcher):
    def notice(self, before: State, after: State) -> None:
        if after.benchmark:
            self.change = before, after

    def judge(self, state: State, moment: str, device: str | None) -> None:
        evidence = f"{moment}, the switches were: {state}"
        if not state.benchmark:
            self.report("not-reproduced", evidence, device)
        elif state.mode or state.deterministic:
            self.report("confirmed", evidence, device)
        else:
            # With a seed alone, only a GPU can show whether the runs differ.
            status = "inconclusive" if device == "cuda" else "needs-gpu"
            self.report(status, f"{evidence}; no deterministic kernels were asked for", device)


class WeakenedWatcher(_StateWatcher):
    def notice(self, before: State, after: State) -> None:
        if after.mode == _WARN and self.site.subject.endswith("debug_mode"):
            self.report("confirmed", "this call left torch in debug mode 1, which only warns")
        elif _is_weaker(before, after):
            self.change = before, after

    def judge(self, state: State, moment: str, device: str | None) -> None:
        assert self.change is not None
        status = "confirmed" if _is_weaker(self.change[0], state) else "not-reproduced"
        self.report(status, f"before this statement: {self.change[0]}; {moment}: {state}", device)


def _is_weaker(before: State, after: State) -> bool:
    return not after.mode and (bool(before.mode) or before.deterministic > after.deterministic)


class WarnedAttentionWatcher(_StateWatcher):
    def notice(self, before: State, after: State) -> None:
        if after.mode == _WARN:
            self.change = before, after

    def judge(self, state: State, moment: str, device: str | None) -> None:
        if "attention" in moment and state.mode == _WARN and torch.is_grad_enabled():
            status = "confirmed" if device == "cuda" else "needs-gpu"
            self.report(status, f"{moment}, torch was in debug mode 1, which only warns", device)


class WorkspaceWatcher(Watcher):
    def is_mine(self, call: Call) -> bool:
        is_on = torch.are_deterministic_algorithms_enabled()
        return is_on and self.session.locator.is_loaded(self.site)

    def test(self, call: Call) -> None:
        value, device = os.environ.get(_WORKSPACE), device_of(call.values)
        state = "unset" if value is None else repr(value)
        evidence = f"at `{call.name}`, deterministic mode was on and {_WORKSPACE} was {state}"
        release = tuple(int(part) for part in str(torch.__version__).split(".")[:2])
        if value in (":4096:8", ":16:8"):
            self.report("not-reproduced", evidence, device)
        elif device != "cuda":
            self.report("needs-gpu", evidence, device)
        elif release < (2, 10):
            self.report("confirmed", evidence, device)
        else:
            self.report("inconclusive", f"{evidence}, which this torch no longer checks", device)


class InvalidSwitchWatcher(Watcher):
    """A bad call ends the program, and a bad assignment leaves its value on a module."""

    def install(self) -> None:
        show_error = sys.excepthook

        def notice_error(kind: Any, error: BaseException, trace: TracebackType | None) -> None:
            with self.testing():
                self._judge_error(error, trace)
            show_error(kind, error, trace)

        sys.excepthook = notice_error
        super().install()
        atexit.register(self._at_exit)

    def _judge_error(self, error: BaseException, trace: TracebackType | None) -> None:
        locator = self.session.locator
        while trace is not None:
            if self.site in locator.sites_at(trace.tb_frame):
                self.report("confirmed", f"it raised {explain(error)}")
            trace = trace.tb_next

    def is_mine(self, call: Call) -> bool:
        return True

    def test(self, call: Call) -> None:
        self._judge_module()

    def _at_exit(self) -> None:
        with self.testing():
            self._judge_module()

    def _judge_module(self) -> None:
        module, _, name = self.site.subject.rpartition(".")
        attributes = vars(sys.modules[module]) if module in sys.modules else {}
        is_stray = name in attributes and not callable(attributes[name])
        # By the time that the program ends, `__main__` no longer names its file.
        is_script = os.path.realpath(sys.argv[0]) == self.site.places[0][0]
        if is_stray and (is_script or self.session.locator.is_loaded(self.site)):
            kind = type(attributes[name]).__name__
            holds = f"`{self.site.subject}` holds a plain {kind}, which sets nothing"
            self.report("confirmed", f"{holds}; the switches were: {State.now()}")


SWITCH_WATCHERS: dict[str, type[Watcher]] = {
    "autotuning": AutotuningWatcher,
    "invalid-switch": InvalidSwitchWatcher,
    "weakened": WeakenedWatcher,
    "warned-attention": WarnedAttentionWatcher,
    "workspace": WorkspaceWatcher,
}
