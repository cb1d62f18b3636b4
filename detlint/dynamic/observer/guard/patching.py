"""Replaces functions, in modules that are loaded and in those that load later."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


class Replacement:
    """Stands in for a built-in function: unlike a `def`, it does not bind as a class attribute."""

    def __init__(self, original: Any, function: Callable[..., Any], module: str) -> None:
        functools.update_wrapper(self, original, updated=())
        self.__module__ = module
        self._function = function
        self._name: str = original.__name__

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._function(*args, **kwargs)

    def __reduce__(self) -> str:
        return self._name


def rebind(replacements: Sequence[tuple[object, object]], within: str = "") -> None:
    """Replace every global that holds an original, such as those of `from os import stat`."""
    new_by_id = {id(original): new for original, new in replacements}
    for module_name, module in list(sys.modules.items()):
        keeps_originals = module_name in ("posix", "_io") or module_name.startswith(__package__)
        if keeps_originals or not module_name.startswith(within):
            continue
        if issubclass(type(module), ModuleType):
            # Not `vars`, which would wake a lazily loaded module.
            namespace = object.__getattribute__(module, "__dict__")
            for name, value in list(namespace.items()):
                if id(value) in new_by_id:
                    namespace[name] = new_by_id[id(value)]


def after_import(name: str, action: Callable[[ModuleType], None]) -> None:
    """Call `action` with a module once it has been imported, without importing it."""
    if name in sys.modules:
        action(sys.modules[name])
    else:
        sys.meta_path.insert(0, _ImportWatcher(name, action))


class _ImportWatcher:
    def __init__(self, name: str, action: Callable[[ModuleType], None]) -> None:
        self._name = name
        self._action = action
        self._searching = False

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name != self._name or self._searching:  # another watcher may ask us in turn
            return None
        self._searching = True
        try:
            finders = (finder for finder in sys.meta_path if hasattr(finder, "find_spec"))
            spec = next(filter(None, (f.find_spec(name, path, target) for f in finders)), None)
        finally:
            self._searching = False
        if spec is not None and spec.loader is not None:
            spec.loader = _NotifyingLoader(spec.loader, self._action)  # type: ignore[assignment]
        return spec


class _NotifyingLoader:
    def __init__(self, loader: Any, action: Callable[[ModuleType], None]) -> None:
        self._loader = loader
        self._action = action

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        module.__loader__ = self._loader
        if module.__spec__ is not None:
            module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        self._action(module)
