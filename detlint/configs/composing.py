"""Composes a configuration from defaults lists and groups, as Hydra 1.1 and later do."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from posixpath import basename, dirname, join, splitext
from typing import NamedTuple

from detlint.base.errors import TooLargeError
from detlint.configs.shelf import RefusedError, Shelf
from detlint.configs.tree import Keys, Node, merged, nested

_HEADER = re.compile(r"(?:\s*#.*\n)*?\s*#\s*@package[ \t]+(\S+)")
# Defaults lists can name each other in a cycle, or many times over.
_MOST_FILES = 200


class Group(NamedTuple):
    """A folder of options, and the keys under which the chosen one goes."""

    folder: str
    package: Keys


class Composition:
    """`choices` stand for the command line's `group=option`. Raises RefusedError."""

    def __init__(
        self, shelf: Shelf, root: str, path: str, choices: Mapping[Group, str] | None = None
    ) -> None:
        self._shelf, self._root = shelf, root
        self._choices: dict[Group, object] = {**(choices or {})}
        # The groups that the defaults lists name, with the option that each has.
        self.groups: dict[Group, object] = {}
        # An override comes after the entry that it changes, so a first pass collects them.
        for _ in range(2):
            self._files_left = _MOST_FILES
            parts = list(self._parts(path, "", ()))
        self.tree = Node({}, path)
        for part in parts:
            self.tree = merged(self.tree, part)

    def other_options(self) -> Iterator[dict[Group, str]]:
        """Each way to give one group another option."""
        for group, chosen in self.groups.items():
            folder = join(self._root, group.folder)
            for name in (basename(path) for path in self._shelf.paths if dirname(path) == folder):
                if chosen not in (name, splitext(name)[0]):
                    yield {group: name}

    def _parts(self, path: str, folder: str, package: Keys) -> Iterator[Node]:
        self._files_left -= 1
        if self._files_left < 0:
            reason = f"its defaults lists bring in more than {_MOST_FILES} files"
            raise RefusedError(path, TooLargeError(reason))
        tree = self._shelf.tree(path)
        own = dict(tree.children)
        entries = list(own.pop("defaults", Node([])).children.values())
        if all(entry.content != "_self_" for entry in entries):
            entries.append(Node("_self_"))
        for entry in entries:
            if entry.content == "_self_":
                yield nested(package, tree._replace(content=own))
            elif isinstance(entry.content, str):
                name, _, wanted = entry.content.partition("@")
                home = _package(package, wanted or dirname(name).replace("/", "."))
                yield from self._included(join(folder, name), home, bool(wanted))
            for key, option in entry.children.items():
                yield from self._options(key, option, folder, package)

    def _options(self, key: str, option: Node, folder: str, package: Keys) -> Iterator[Node]:
        *keywords, spelt = key.split() or [""]
        name, _, wanted = spelt.partition("@")
        home = _package(package, wanted or name.replace("/", "."))
        group = Group(join(folder, name).lstrip("/"), home)
        given = [one.content for one in option.children.values()] or option.content
        if "override" in keywords:
            self._choices.setdefault(group, given)
            return
        chosen = self.groups[group] = self._choices.get(group, given)
        for one in chosen if isinstance(chosen, list) else [chosen]:
            if one is not None:
                yield from self._included(join(group.folder, str(one)), home, bool(wanted))

    def _included(self, name: str, package: Keys, is_placed: bool) -> Iterator[Node]:
        """A name that is no file of the project is a library's or a dataclass, and is left out."""
        name = name.lstrip("/")
        if path := self._shelf.named(join(self._root, name)):
            self._shelf.tree(path)
            header = None if is_placed else _HEADER.match(self._shelf.text_of(path))
            if header:
                package = _package((), header[1].replace("_group_", dirname(name)))
            yield from self._parts(path, dirname(name), package)


def _package(parent: Keys, spelt: str) -> Keys:
    keys = [key for key in re.split(r"[./]", spelt) if key not in ("", "_here_")]
    return tuple(keys[1:]) if keys[:1] == ["_global_"] else (*parent, *keys)
