"""A part of a configuration, in each of the forms that a run can give it."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache, reduce
from itertools import islice
from posixpath import dirname, join
from typing import NamedTuple

from detlint.configs.composing import Composition, Group
from detlint.configs.shelf import RefusedError, Shelf
from detlint.configs.tree import Keys, Node, look_up, merged

_MOST_VARIANTS = 100


class Section(NamedTuple):
    # The whole configuration as it is when no option is given. None if the user has to choose.
    usual: Node | None
    # The others, which are read only if something depends on them.
    others: Callable[[], list[Node]] = list
    keys: Keys = ()

    def part(self, key: str) -> Section:
        return self._replace(keys=(*self.keys, key))

    @property
    def node(self) -> Node | None:
        """The usual node, or else the first that there is."""
        if self.usual is not None:
            return look_up(self.usual, self.keys)
        return next(iter(self.nodes()), None)

    def nodes(self) -> list[Node]:
        return [node for variant in self.variants() if (node := variant.node) is not None]

    def variants(self) -> list[Section]:
        """The same part of each whole, the usual one first."""
        wholes = [*filter(None, [self.usual]), *self.others()]
        return [Section(whole, list, self.keys) for whole in wholes]

    @property
    def is_settled(self) -> bool:
        """Whether one value holds unless the command line gives another."""
        if self.usual is not None:
            return True
        nodes = self.nodes()
        return len(nodes) == len(self.others()) and all(
            node.content == nodes[0].content for node in nodes
        )


def one_of(shelf: Shelf, paths: list[str]) -> Section:
    """The contents of a file that the user picks. Raises RefusedError if that is the only one."""
    if len(paths) == 1:
        return Section(shelf.tree(paths[0]))
    return Section(None, cache(lambda: _readable(shelf.tree, paths)))


def composed(shelf: Shelf, root: str, name: str | None) -> Section | None:
    """Without a `name` the user picks one of the files in `root`. Raises RefusedError."""
    if name is None:
        paths = [path for path in shelf.paths if dirname(path) == root]
        return Section(None, cache(lambda: _readable(_composer(shelf, root), paths)))
    if (path := shelf.named(join(root, name))) is None:
        return None
    usual = Composition(shelf, root, path)

    def variant(choices: dict[Group, str]) -> Node:
        return Composition(shelf, root, path, choices).tree

    others = cache(lambda: _readable(variant, usual.other_options()))
    return Section(None if "???" in usual.groups.values() else usual.tree, others)


def overlaid(sections: list[Section]) -> Section | None:
    """Later sections override earlier ones."""
    nodes = [one.node for one in sections if one.usual is not None]
    trees = [node for node in nodes if node is not None]
    return Section(reduce(merged, trees)) if trees and len(trees) == len(sections) else None


def _composer(shelf: Shelf, root: str) -> Callable[[str], Node]:
    return lambda path: Composition(shelf, root, path).tree


def _readable(read: Callable[..., Node], sources: Iterable[object]) -> list[Node]:
    trees = []
    for source in islice(sources, _MOST_VARIANTS):
        with suppress(RefusedError):
            trees.append(read(source))
    return trees
