"""Shows module calls to handlers, and remembers which flagged line built a module."""

from __future__ import annotations

import copy
import functools
import itertools
import sys
import threading
from collections.abc import Sequence
from types import FrameType
from typing import Any

import torch
from torch.utils.weak import WeakIdKeyDictionary

from ..frames import stack
from .calls import Call, Handler, calling_frame, dispatch
from .sites import Locator, Site
from .turn import is_aside

_MODULE: Any = torch.nn.Module
_DEEPCOPY_CODE = copy._reconstruct.__code__  # type: ignore[attr-defined]


class _Thread(threading.local):
    # The caller of the innermost module that is running, and the sites on its stack.
    enclosing: tuple[FrameType | None, Sequence[Site]] = (None, ())


class Layers:
    """Patches `nn.Module`, but only as far as the run's findings need."""

    def __init__(self, locator: Locator) -> None:
        self._locator = locator
        self._handlers: dict[Site, Handler] = {}
        self._traced: set[Site] = set()
        self._is_routing = False
        # Kept beside the modules, so that nothing of ours gets into a pickled model.
        self._origins: Any = WeakIdKeyDictionary()

    def watch(self, site: Site, handler: Handler) -> None:
        """Show the handler the calls of modules that the site built, or else that it leads to."""
        self._handlers[site] = handler
        if not self._is_routing:
            self._is_routing = True
            self._route_calls()

    def unwatch(self, site: Site) -> None:
        self._handlers.pop(site, None)

    def trace_origin(self, site: Site) -> None:
        """Remember the modules that this site builds."""
        if not self._traced:
            self._trace_constructors()
            self._trace_copies()
        self._traced.add(site)

    def origins(self, module: Any) -> tuple[Site, ...]:
        return tuple(self._origins.get(module, ()))

    def _route_calls(self) -> None:
        original, thread = _MODULE.__call__, _Thread()

        @functools.wraps(original)
        def call_module(module: Any, /, *args: Any, **kwargs: Any) -> Any:
            if not self._handlers or is_aside():
                return original(module, *args, **kwargs)
            # The frames around an enclosing call have not moved since it began.
            frame, enclosing = calling_frame(), thread.enclosing
            sites = [*self._locator.sites_on_stack(frame, until=enclosing[0]), *enclosing[1]]
            thread.enclosing = (frame, sites)
            try:
                handlers = self._handlers_of(module, sites) if sites or self._traced else ()
                if not handlers:
                    return original(module, *args, **kwargs)
                call = Call(module, args, kwargs, frame)
                return dispatch(handlers, call, lambda: original(module, *args, **kwargs))
            finally:
                thread.enclosing = enclosing

        _MODULE.__call__ = call_module

    def _handlers_of(self, module: Any, on_stack: Sequence[Site]) -> list[Handler]:
        sites = [site for site in on_stack if not site.is_layer]
        if self._traced:
            sites += self.origins(module)
        return [handler for site in dict.fromkeys(sites) if (handler := self._handlers.get(site))]

    def _trace_constructors(self) -> None:
        original = _MODULE.__init__

        @functools.wraps(original)
        def construct(module: Any, /, *args: Any, **kwargs: Any) -> None:
            original(module, *args, **kwargs)
            sites = self._locator.sites_on_stack(sys._getframe(1))
            if traced := [site for site in sites if site in self._traced]:
                self._origins[module] = traced

        _MODULE.__init__ = construct

    def _trace_copies(self) -> None:
        set_state, replicate = _MODULE.__setstate__, _MODULE._replicate_for_data_parallel

        @functools.wraps(set_state)
        def set_copied_state(module: Any, state: Any) -> None:
            set_state(module, state)
            for frame in itertools.islice(stack(sys._getframe(1)), 4):
                if frame.f_code is _DEEPCOPY_CODE:
                    self._inherit(module, frame.f_locals["x"])
                    break

        @functools.wraps(replicate)
        def replicate_with_origin(module: Any) -> Any:
            replica = replicate(module)
            self._inherit(replica, module)
            return replica

        _MODULE.__setstate__ = set_copied_state
        _MODULE._replicate_for_data_parallel = replicate_with_origin

    def _inherit(self, duplicate: Any, source: Any) -> None:
        if isinstance(source, torch.nn.Module) and (origins := self.origins(source)):
            self._origins[duplicate] = origins
