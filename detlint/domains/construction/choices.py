"""Classes and functions that are chosen at run time: one of a known set, or else unknown."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import NamedTuple

from detlint.domains.common.journal import journal
from detlint.domains.common.tags import Tags
from detlint.interp import containers, definitions
from detlint.interp.domain import Domain
from detlint.interp.primitives import call_unseen
from detlint.interp.run import Run
from detlint.interp.truth import identity
from detlint.state.objects import Class, Function
from detlint.state.sites import Site
from detlint.state.values import (
    MODE,
    Arguments,
    Const,
    External,
    Mode,
    Partial,
    Unknown,
    Value,
    leaves,
)

# Each is built and followed, so more than this many are taken for a class that is unknown.
MOST_OPTIONS = 6


class _Open(NamedTuple):
    """A choice that nothing settles."""

    options: Callable[[], list[Value]]
    # The one that is taken unless the user gives another.
    usual: Value | None


class Choices(Domain):
    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self._open: Tags[_Open] = Tags()

    def by_name(
        self,
        name: Value,
        resolve: Callable[[str], Value | None],
        options: Callable[[], list[Value]] = list,
    ) -> Value:
        """What `name` stands for: that which the source or a configuration gives, or else any."""
        found = self.named(name, resolve)
        if 0 < len(found) <= MOST_OPTIONS:
            return containers.any_of(self.run, found)
        usual = usual_text(name)
        return self.any_of((lambda: found) if found else options, resolve(usual) if usual else None)

    def named(self, name: Value, resolve: Callable[[str], Value | None]) -> list[Value]:
        found: dict[Hashable, Value] = {}
        for text in settled_texts(name):
            if (value := resolve(text.value)) is not None:
                found.setdefault(identity(value), value)
                if text.site is not None:
                    journal(self.run).named_at.setdefault(identity(value), text.site)
        return list(found.values())

    def any_of(
        self, options: Callable[[], list[Value]] = list, usual: Value | None = None
    ) -> Value:
        value = Unknown()
        self.leave_open(value, options, usual)
        return value

    def leave_open(
        self, value: Value, options: Callable[[], list[Value]] = list, usual: Value | None = None
    ) -> None:
        self._open.put(value, _Open(options, usual))

    def call_object(self, callee: Value, arguments: Arguments, site: Site) -> Value | None:
        run = self.run
        if type(callee) is not Unknown or not run.entry.follows_modes:
            return None
        choice = self._open.get(callee)
        options = choice.options() if choice else _blended_classes(callee)
        if not choice and not options:
            return None
        fitting = [one for one in options if _accepts(run, one, arguments)]
        if len(fitting) > MOST_OPTIONS and choice and choice.usual:
            fitting = [choice.usual]
        if 0 < len(fitting) <= MOST_OPTIONS:
            return run.call(containers.any_of(run, fitting), arguments, site)
        result = of_unknown_class(run, arguments, site)
        result.is_module = bool(fitting) and all(getattr(o, "is_module", False) for o in fitting)
        return result


def of_unknown_class(run: Run, arguments: Arguments, site: Site) -> Unknown:
    """What an unknown class builds. If that turns out to be a module, it is in train mode."""
    result = call_unseen(run, "", arguments, site)
    if not result.sources:
        result.is_of_unknown_class = True
        run.write(result.cells, MODE, Mode("train", site, presumed=True))
    return result


def settled_texts(name: Value) -> list[Const]:
    """The texts that the source or the project's configurations give. Empty if it may be any."""
    texts: list[Const] = []
    for leaf in leaves(name):
        if isinstance(leaf, Const):
            texts.append(leaf)
        elif isinstance(leaf, Unknown) and leaf.settable and leaf.settable.is_configured:
            texts += leaf.settable.given()
        else:
            return []
    return [text for text in texts if isinstance(text.value, str)]


def usual_text(name: Value) -> str | None:
    usual = name.settable.usual if isinstance(name, Unknown) and name.settable else None
    return usual.value if usual and isinstance(usual.value, str) else None


def is_callable(value: Value) -> bool:
    return isinstance(value, Class | Function | Partial | External)


def _blended_classes(callee: Unknown) -> list[Value]:
    """The options of a table that has too many to tell apart."""
    found: list[Value] = []
    pending, seen = list(callee.blended), set()
    while pending:
        value = pending.pop()
        if isinstance(value, Unknown) and value.blended:
            pending += value.blended if value not in seen else ()
            seen.add(value)
        else:
            found.append(value)
    is_table = all(map(is_callable, found)) and any(isinstance(one, Class) for one in found)
    return list(dict.fromkeys(reversed(found))) if is_table else []


def _accepts(run: Run, option: Value, arguments: Arguments) -> bool:
    """False if the call would raise, as it does for the helpers that lie beside the models."""
    is_class = isinstance(option, Class)
    code = definitions.find_member(run, option, "__init__") if isinstance(option, Class) else option
    node = definitions.definition_of(code) if isinstance(code, Function) else None
    if node is None or arguments.more_positional is not None:
        return True
    parameters = node.parameters[is_class:]
    kinds, count = [one.kind for one in parameters], len(arguments.positional)
    if count > kinds.count("") and "*" not in kinds:
        return False
    rest = [one for one in parameters[min(count, kinds.count("")) :] if "*" not in one.kind]
    if "**" not in kinds and not arguments.keywords.keys() <= {one.name for one in rest}:
        return False
    required = {one.name for one in rest if one.default is None}
    return arguments.more_keywords is not None or required <= arguments.keywords.keys()
