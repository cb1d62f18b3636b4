"""Shows the program's calls to handlers, before they go ahead unchanged."""

from __future__ import annotations

import atexit
import contextlib
import functools
import inspect
import os
import sys
import threading
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from types import FrameType, FunctionType, ModuleType
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from ..guard.patching import after_import, rebind
from .devices import allow_backward, call_values
from .recurrent import RNN_FUNCTIONS, notice_rnn
from .turn import TURN, is_aside

_BACKWARD_PASSES = (torch.Tensor.backward, torch.autograd.backward, torch.autograd.grad)
_SEQUENCES = (list, tuple)
_REDISPATCH = getattr(torch.overrides, "redispatch_function", None)


@dataclass
class Call:
    """A call that is about to be made. For a module's call, `function` is the module."""

    function: Any
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    frame: FrameType

    @property
    def name(self) -> str:
        return getattr(self.function, "__name__", "").partition(".")[0]

    @property
    def values(self) -> tuple[Any, ...]:
        return call_values(self.args, self.kwargs)


def calling_frame() -> FrameType:
    """The caller's caller. A hook that a GPU's autograd thread calls has none, and is its own."""
    frame = sys._getframe(1)
    return frame.f_back or frame


# A handler may return a function. That is called with the call's result, or None if it raised.
After = Callable[[Any], None]
Handler = Callable[[Call], "After | None"]


def plain_name(name: str) -> str:
    """One name for the spellings of an op, such as `put`, `put_` and `put_.default`."""
    return name.partition(".")[0].strip("_").removesuffix("_with_indices")


def dispatch(handlers: Iterable[Handler], call: Call, proceed: Callable[[], Any]) -> Any:
    """Show a call to its handlers, and make it."""
    waiting = [after for handler in handlers if (after := handler(call))]
    result = None
    try:
        result = proceed()
    finally:
        for after in waiting:
            after(result)
    return result


class Calls(TorchFunctionMode):
    """Routes calls of torch functions by name. One that nobody watches costs a dict look-up."""

    def __init__(self) -> None:
        super().__init__()
        self._watched: dict[Handler, frozenset[str] | None] = {}
        self._routes: dict[str, tuple[Handler, ...]] = {}
        self._wrappers: set[object] = set()
        self._value_handler: tuple[Handler, ...] = ()
        self._value_ids: Collection[int] = ()
        # They get the arguments of each backward pass.
        self.before_backward: list[Callable[[Any, Any], None]] = []

    def watch(self, handler: Handler, names: Iterable[str] | None) -> None:
        """Show the handler the calls with these names, or all of them."""
        self._watched[handler] = None if names is None else frozenset(map(plain_name, names))
        self._routes = {}

    def watch_values(self, handler: Handler, ids: Collection[int]) -> None:
        """Show the handler every call that may have been given one of these changing values."""
        self._value_handler, self._value_ids = (handler,), ids

    def unwatch(self, handler: Handler) -> None:
        self._watched.pop(handler, None)
        self._routes = {}

    def wrap(self, dotted_name: str) -> None:
        """Route a function that torch does not announce, such as another library's kernel."""
        module_name, _, name = dotted_name.rpartition(".")

        def replace(module: ModuleType) -> None:
            original = getattr(module, name, None)
            if isinstance(original, FunctionType) and original not in self._wrappers:
                rebind([(original, self._wrapper(original))], within=module_name.partition(".")[0])

        if module_name:
            after_import(module_name, lambda module: _once_executed(module, replace))

    def start(self) -> None:
        """Observe this thread, and every thread that starts from now on."""
        self.__enter__()  # type: ignore[no-untyped-call]
        atexit.register(self._leave)
        self._follow_threads()
        self._keep_fast_paths()
        # A watched call also waits for another thread's test, which may have turned cuDNN off.
        self.watch(lambda call: notice_rnn(call.function, call.args), RNN_FUNCTIONS)
        after_import("torch._dynamo", _run_compiled_code_eagerly)

    def __torch_function__(
        self, func: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        name = getattr(func, "__name__", "")
        handlers = self._routes.get(name)
        if handlers is None:
            handlers = self._route(name)
        kwargs = kwargs or {}
        if name in ("backward", "grad") and func in _BACKWARD_PASSES:
            allow_backward()
            for listener in () if is_aside() else self.before_backward:
                listener(args, kwargs)
            if _REDISPATCH:
                # Stay on, to see recomputed checkpoints and custom backward functions.
                with self:
                    return _REDISPATCH(func, types, args, kwargs)
        if ids := self._value_ids:
            for value in (*args, *kwargs.values()) if kwargs else args:
                if id(value) in ids or type(value) in _SEQUENCES:
                    handlers += self._value_handler
                    break
        if not handlers or is_aside():
            return func(*args, **kwargs)
        return self._dispatch(handlers, Call(func, args, kwargs, calling_frame()))

    def _dispatch(self, handlers: tuple[Handler, ...], call: Call) -> Any:
        def proceed() -> Any:
            # Another thread's replay may have switched the process to mode 2.
            TURN.wait()
            return call.function(*call.args, **call.kwargs)

        return dispatch(handlers, call, proceed)

    def _route(self, name: str) -> tuple[Handler, ...]:
        routes, plain = self._routes, plain_name(name)
        watched = list(self._watched.items())
        routes[name] = tuple(each for each, names in watched if names is None or plain in names)
        return routes[name]

    def _wrapper(self, original: FunctionType) -> Any:
        @functools.wraps(original)
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            handlers = () if is_aside() else self._route(original.__name__)
            return self._dispatch(handlers, Call(original, args, kwargs, calling_frame()))

        wrapper.__dict__["__prepare_scriptable__"] = lambda: original
        wrapper.__dict__["__signature__"] = inspect.signature(original)
        self._wrappers.add(wrapper)
        return wrapper

    def is_on_top(self) -> bool:
        return torch.overrides._get_current_function_mode() is self  # type: ignore[no-untyped-call]

    def _leave(self) -> None:
        if self.is_on_top():
            self.__exit__(None, None, None)  # type: ignore[no-untyped-call]

    def _follow_threads(self) -> None:
        thread_class: Any = threading.Thread
        bootstrap = thread_class._bootstrap_inner

        def observed_bootstrap(thread: threading.Thread) -> None:
            self.__enter__()  # type: ignore[no-untyped-call]
            try:
                bootstrap(thread)
            finally:
                self._leave()

        thread_class._bootstrap_inner = observed_bootstrap

    def _keep_fast_paths(self) -> None:
        """Attention layers leave their fused path under any function mode, which changes bits."""
        overrides: Any = torch.overrides
        original = overrides.has_torch_function

        def has_torch_function(arguments: Any) -> Any:
            if not self.is_on_top():
                return original(arguments)
            with overrides._pop_mode_temporarily():
                return original(arguments)

        builtins: Any = torch.jit._builtins
        builtins._register_builtin(has_torch_function, "aten::has_torch_function")
        overrides.has_torch_function = has_torch_function


def _once_executed(module: ModuleType, action: Callable[[ModuleType], None]) -> None:
    """A library that is the first to import torch has defined nothing when the observer starts."""
    spec: Any = module.__spec__
    if not getattr(spec, "_initializing", False):
        action(module)
        return
    spec_class: Any = type(spec)

    def set_attribute(self: Any, name: str, value: Any) -> None:
        spec_class.__setattr__(self, name, value)
        if name == "_initializing" and not value:
            action(module)

    spec.__class__ = type(spec_class.__name__, (spec_class,), {"__setattr__": set_attribute})


@functools.cache
def announces_indexing() -> bool:
    """Torch 2.0 tells a function mode nothing about `x[index]`."""
    names = []

    class Listener(TorchFunctionMode):
        def __torch_function__(
            self, func: Any, types: Any, args: Any = (), kwargs: Any = None
        ) -> Any:
            names.append(func.__name__)
            return func(*args, **(kwargs or {}))

    index = torch.zeros(1, dtype=torch.long)
    with Listener():
        index[index]
    return "__getitem__" in names


def _run_compiled_code_eagerly(dynamo: Any) -> None:
    """A compiled graph hides its calls, and the observer would break `fullgraph=True`."""
    if hasattr(dynamo, "set_stance"):
        with contextlib.suppress(RuntimeError):
            dynamo.set_stance("force_eager")
    elif hasattr(dynamo.config, "disable"):
        dynamo.config.disable = True
    else:
        os.environ["TORCHDYNAMO_DISABLE"] = "1"
