"""Tells a listener who seeds, and who draws from, Python's and NumPy's global generators.

It starts before torch is imported, because programs may do both before that.
"""

from __future__ import annotations

import collections
import copy
import functools
import os
import pickle
import sys
import zlib
from collections.abc import Callable
from types import FrameType, ModuleType, SimpleNamespace
from typing import Any, NamedTuple, cast

from .frames import outside_observer
from .guard.patching import after_import

_MOST_EARLY_EVENTS = 200
_MOST_SAVED_STATES = 16


class Event(NamedTuple):
    # "draw", "seed", or "fresh" for a generator that takes its seed from the system.
    kind: str
    generator: str
    function: str
    frame: FrameType
    was_seeded: bool


Listener = Callable[[Event], None]


class _Noticed:
    """Stands in for a method of a global generator, and is copied and pickled as that is."""

    def __init__(self, original: Any, notice: Callable[..., Any]) -> None:
        functools.update_wrapper(self, original, updated=())
        self.__self__ = getattr(original, "__self__", None)
        self._original = original
        self._notice = notice

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        result = self._original(*args, **kwargs)
        instead = self._notice(args, kwargs, result)
        return result if instead is None else instead

    def __reduce__(self) -> Any:
        return self._original.__reduce__()

    def __deepcopy__(self, memo: Any) -> Any:
        return copy.deepcopy(self._original, memo)


class _Draws:
    def __init__(self) -> None:
        self.seeded: set[str] = set()
        self.wants_seeded_draws = False
        self._listener: Listener = self._keep_for_later
        self._classes: dict[type, type] = {}
        self._early: dict[object, Event] = {}
        self._unseeded_states: collections.deque[int] = collections.deque(maxlen=_MOST_SAVED_STATES)

    def follow(self, generators: dict[str, dict[str, Any]]) -> None:
        """`generators` is the content of `rules/generators.toml`."""
        for name, facts in generators.items():
            after_import(facts["module"], functools.partial(self._wrap, name, facts))
            if facts["lost-on-fork"]:
                os.register_at_fork(after_in_child=functools.partial(self.seeded.discard, name))

    def listen(self, listener: Listener, *, wants_seeded_draws: bool) -> None:
        """The listener first hears what has happened so far."""
        self._listener, self.wants_seeded_draws = listener, wants_seeded_draws
        for event in self._early.values():
            listener(event)
        self._early.clear()

    def _wrap(self, generator: str, facts: dict[str, Any], module: ModuleType) -> None:
        get_state = getattr(module, facts["get-state"])
        special: dict[str, Callable[..., Any]] = {
            facts["seed"]: self._on_seed,
            facts["get-state"]: functools.partial(self._on_get_state, get_state),
            facts["set-state"]: functools.partial(self._on_set_state, get_state),
            **dict.fromkeys(facts["makers"], self._on_make),
        }
        for name in module.__all__:
            if name.islower() and name not in facts["others"] and callable(vars(module).get(name)):
                dotted = f"{facts['module']}.{name}"
                notice = functools.partial(special.get(name, self._on_draw), generator, dotted)
                setattr(module, name, _Noticed(getattr(module, name), notice))

    def _on_draw(self, generator: str, function: str, *call: Any) -> None:
        if self.wants_seeded_draws or generator not in self.seeded:
            self._tell("draw", generator, function)

    def _on_seed(self, generator: str, function: str, args: Any, kwargs: Any, result: Any) -> None:
        self._tell("seed" if _has_seed(args, kwargs) else "fresh", generator, function)
        self.seeded.add(generator)

    def _on_make(self, generator: str, function: str, args: Any, kwargs: Any, made: Any) -> Any:
        """A listener that wants every draw also hears those of a generator without a seed."""
        if _has_seed(args, kwargs):
            return None
        self._tell("fresh", "own", function)
        if not self.wants_seeded_draws:
            return None
        return self._telling_class(type(made))(made.bit_generator)

    def _telling_class(self, base: type) -> type:
        def telling(name: str) -> Callable[..., Any]:
            def method(generator: Any, /, *args: Any, **kwargs: Any) -> Any:
                self._tell("draw", "own", name)
                return getattr(base, name)(generator, *args, **kwargs)

            return method

        if base not in self._classes:
            names = (name for name, value in vars(base).items() if callable(value))
            methods = {name: telling(name) for name in names if not name.startswith("_")}
            self._classes[base] = type(base.__name__, (base,), methods)
        return self._classes[base]

    def _on_get_state(self, get_state: Any, generator: str, *call: Any) -> None:
        if generator not in self.seeded:
            self._unseeded_states.append(zlib.crc32(pickle.dumps(get_state())))

    def _on_set_state(self, get_state: Any, generator: str, *call: Any) -> None:
        """To put back a state that had no seed is no seeding."""
        if self._unseeded_states and zlib.crc32(pickle.dumps(get_state())) in self._unseeded_states:
            self.seeded.discard(generator)
        else:
            self.seeded.add(generator)

    def _tell(self, kind: str, generator: str, function: str) -> None:
        frame = outside_observer(sys._getframe(1))
        self._listener(Event(kind, generator, function, frame, generator in self.seeded))

    def _keep_for_later(self, event: Event) -> None:
        frame = event.frame
        key = (frame.f_code, frame.f_lasti, event.was_seeded)
        if key not in self._early and len(self._early) < _MOST_EARLY_EVENTS:
            # The frame itself would move on.
            still = SimpleNamespace(
                f_code=frame.f_code, f_lasti=frame.f_lasti, f_lineno=frame.f_lineno, f_back=None
            )
            self._early[key] = event._replace(frame=cast(FrameType, still))


def _has_seed(args: Any, kwargs: Any) -> bool:
    return next(iter((*args, *kwargs.values())), None) is not None


DRAWS = _Draws()
