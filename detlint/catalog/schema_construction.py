"""The form of catalog entries about configurations, builders and applications."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from detlint.catalog.schema import Entry


@dataclass(frozen=True, kw_only=True)
class PathUse(Entry):
    """A call, or a property, that makes a path from its arguments. Opening or reading keeps it."""

    gives: Literal["same", "joined", "parent", "name", "stem", "working-directory"]


@dataclass(frozen=True, kw_only=True)
class ConfigUse(Entry):
    """A call that gives a configuration: from a YAML file, or from other configurations."""

    # `overrides` gives those of the command line, which change no other's usual values.
    use: Literal["reads", "copies", "merges", "overrides"]


@dataclass(frozen=True, kw_only=True)
class Composer(Entry):
    """A call, or a decorator of a main function, that composes a configuration as Hydra does."""

    # The parameters for the folder, which later calls keep, and for the first file.
    folder: str = ""
    name: str = ""


@dataclass(frozen=True, kw_only=True)
class Builder(Entry):
    """A call that builds what one `key` of its `settings` names. The rest are the arguments."""

    key: str
    settings: str = "input"
    # The key for the arguments, if they do not stand beside the name.
    arguments: str = ""
    # The parameter that holds a registry of the names. Without one they are dotted.
    registry: str = ""
    # It builds the arguments that have the key too, and reads Hydra's `_partial_` and the like.
    recursive: bool = False


@dataclass(frozen=True, kw_only=True)
class Locator(Entry):
    """A call that gives the module, class or function which a text names."""

    name: str = "input"
    # Where it looks: among all modules, in the caller's module, or in the registry that is called.
    among: Literal["modules", "objects", "globals", "registry"]


@dataclass(frozen=True, kw_only=True)
class ConfiguredRun(Entry):
    """A call that builds a model and a trainer from the configuration that the user names."""

    # The keys that such a file may have, by which it is recognised.
    keys: tuple[str, ...]
    # The key of each part, with the parameter or the dotted name that gives its usual class.
    parts: dict[str, str] = field(default_factory=dict)
    # Where `when` holds, the first part's method of this name is then called with the second.
    method: str = ""


@dataclass(frozen=True, kw_only=True)
class App(Entry):
    """A class of application, or of a part of one, whose handlers a server calls."""

    # Its methods that decorate a handler, and a function that runs before any handler.
    handlers: tuple[str, ...] = ()
    start_up: tuple[str, ...] = ()
    # The parameter for a context manager that surrounds all handlers.
    lifespan: str = ""
    # Its methods that take on the handlers of a part.
    includes: tuple[str, ...] = ()
    # Methods of any widget whose `fn` is a handler. So is the application's own.
    listeners: tuple[str, ...] = ()
    # A part is served only where an application includes it.
    is_part: bool = False


TABLES: dict[str, type[Entry]] = {
    "path_use": PathUse,
    "config_use": ConfigUse,
    "composer": Composer,
    "builder": Builder,
    "locator": Locator,
    "configured_run": ConfiguredRun,
    "app": App,
}
