"""Composes a configuration from defaults lists and groups, as Hydra 1.1 and later do."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from itertools import takewhile
from posixpath import basename, dirname, join, split, splitext
from typing import NamedTuple

from detlint.base.errors import TooLargeError
from detlint.configs.shelf import RefusedError, Shelf
from detlint.configs.tree import Keys, Node, merged, nested

_DIRECTIVE = re.compile(r"#\s*@(\S+)\s+(\S+)")
_REFERENCE = re.compile(r"\$\{([^{}]*)\}")
# Defaults lists can name each other in a cycle, or many times over.
_MOST_FILES = 200


class Group(NamedTuple):
    """A folder of options, and the keys under which the chosen one goes."""

    folder: str
    package: Keys

    @property
    def key(self) -> str:
        """How an override or a reference spells it."""
        if self.package == tuple(self.folder.split("/")):
            return self.folder
        return f"{self.folder}@{'.'.join(self.package) or '_global_'}"


class _Place(NamedTuple):
    """Where a file goes, which its own defaults list is relative to."""

    folder: str
    package: Keys
    # The entry has named the package, so the file's header does not count.
    is_fixed: bool = False

    def below(self, folder: str, package: str | None) -> _Place:
        whole = join(self.folder, folder).strip("/")
        if package is None:
            return _Place(whole, _package(self.package, folder))
        if "_group_" in package:
            package = f"_global_.{package.replace('_group_', whole)}"
        return _Place(whole, _package(self.package, package), True)


class _Entry(NamedTuple):
    """An item of a defaults list: a group's folder with its option, or a file's path alone."""

    folder: str | None
    option: object
    package: str | None
    group: Group | None = None


class Composition:
    """`choices` stand for the command line's `group=option`. Raises RefusedError."""

    def __init__(
        self, shelf: Shelf, root: str, path: str, choices: Mapping[Group, str] | None = None
    ) -> None:
        self._shelf, self._root = shelf, root
        self._choices: dict[Group, object] = {**(choices or {})}
        self._files_left = _MOST_FILES
        # The groups that the defaults lists name, with the option that each has.
        self.groups: dict[Group, object] = {}
        self.tree = Node({}, path)
        folder = dirname(path).removeprefix(root).strip("/")
        for part in self._parts(path, _Place("", ()).below(folder, None)):
            self.tree = merged(self.tree, part)
        # They were met from the last to the first.
        self.groups = dict(reversed(self.groups.items()))

    def other_options(self) -> Iterator[dict[Group, str]]:
        """Each way to give one group another option."""
        for group, chosen in self.groups.items():
            folder = join(self._root, group.folder)
            for name in (basename(path) for path in self._shelf.paths if dirname(path) == folder):
                if chosen not in (name, splitext(name)[0]):
                    yield {group: name}

    def _parts(self, path: str, place: _Place) -> list[Node]:
        """What a file and its defaults add, in the order of merging."""
        self._files_left -= 1
        if self._files_left < 0:
            reason = f"its defaults lists bring in more than {_MOST_FILES} files"
            raise RefusedError(path, TooLargeError(reason))
        tree = self._shelf.tree(path)
        header = None if place.is_fixed else _header(self._shelf.text_of(path))
        if header not in (None, "_group_"):
            spelt = f"{header}".replace("_group_", place.folder)
            place = place._replace(package=_package((), spelt))
        name = splitext(basename(path))[0]
        place = place._replace(package=tuple(key.replace("_name_", name) for key in place.package))
        if not isinstance(tree.content, dict):
            return [nested(place.package, tree)]
        own = dict(tree.content)
        entries = self._entries(own.pop("defaults", Node([])), place)
        parts: dict[int, list[Node]] = {}
        # From the last to the first, so that an override is met before the entry that it changes.
        # An entry that refers to the options of other groups waits for those.
        for index, entry in sorted(enumerate(entries), key=self._turn):
            if entry is None:
                parts[index] = [nested(place.package, tree._replace(content=own))]
            else:
                parts[index] = self._included(entry, place)
        return [part for index in sorted(parts) for part in parts[index]]

    def _entries(self, defaults: Node, place: _Place) -> list[_Entry | None]:
        """Less the overrides, which are noted. None stands for the file's own keys."""
        entries: list[_Entry | None] = []
        for item in defaults.children.values():
            if isinstance(item.content, str):
                name, at, package = item.content.partition("@")
                entry = _Entry(None, name, package if at else None)
                entries.append(None if name == "_self_" else entry)
            for key, option in item.children.items():
                *keywords, spelt = key.split() or [""]
                name, at, package = spelt.partition("@")
                given = option.content
                if isinstance(given, list):
                    given = [one.content for one in given]
                entry = _Entry(name, given, package if at else None)
                group = Group(*place.below(name, entry.package)[:2])
                if "override" in keywords:
                    self._choices.setdefault(group, given)
                else:
                    entries.append(entry._replace(group=group))
        return entries if None in entries else [*entries, None]

    def _chosen(self, entry: _Entry) -> object:
        return self._choices.get(entry.group, entry.option) if entry.group else entry.option

    def _turn(self, numbered: tuple[int, _Entry | None]) -> tuple[bool, int]:
        index, entry = numbered
        return entry is not None and "${" in str(self._chosen(entry)), -index

    def _included(self, entry: _Entry, parent: _Place) -> list[Node]:
        chosen = self._chosen(entry)
        if isinstance(chosen, str):
            known = {group.key: option for group, option in self.groups.items()}
            chosen = _REFERENCE.sub(lambda match: str(known.get(match[1], match[0])), chosen)
        if entry.group:
            self.groups[entry.group] = chosen
        if entry.folder is not None and not isinstance(chosen, list):
            place = parent.below(entry.folder, entry.package)
            return [] if chosen is None else self._file(join(place.folder, str(chosen)), place)
        parts: list[Node] = []
        # Each of several options counts as a file that the list names by its path.
        for one in reversed(chosen) if isinstance(chosen, list) else [chosen]:
            folder, name = split(join(entry.folder or "", str(one)))
            place = parent.below(folder, entry.package)
            parts[:0] = self._file(join(place.folder, name), place)
        return parts

    def _file(self, name: str, place: _Place) -> list[Node]:
        """A name that is no file of the project is a library's or a dataclass, and is left out."""
        path = self._shelf.named(join(self._root, name))
        return self._parts(path, place) if path else []


def _header(text: str) -> str | None:
    """The package that a file asks for. Any other line, even a comment, ends the header."""
    lines = (line.strip() for line in text.splitlines() if line.strip())
    directives = takewhile(bool, map(_DIRECTIVE.match, lines))
    return {match[1]: match[2] for match in directives if match}.get("package")


def _package(parent: Keys, spelt: str) -> Keys:
    keys = parent
    for key in re.split(r"[./]", spelt):
        keys = () if key == "_global_" else keys if key in ("", "_here_") else (*keys, key)
    return keys
