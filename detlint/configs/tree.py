"""A configuration as a tree that knows its lines, with OmegaConf's merging and interpolation."""

from __future__ import annotations

import re
from typing import Any, NamedTuple

Keys = tuple[str, ...]
# The content of a value that only a run can tell, such as `???` or `${oc.env:HOME}`.
OPEN: Any = ...

_REFERENCE = re.compile(r"\$\{\s*(\.*)([\w.\[\]/-]+)\s*\}")
# References can form a cycle, or double a text at each step.
_MOST_REFERENCES = 100


class Node(NamedTuple):
    """`content` is a scalar, a list of nodes or a dict of them. The span covers its key too."""

    content: Any
    path: str = ""
    start: int = 0
    end: int = 0

    @property
    def children(self) -> dict[str, Node]:
        if isinstance(self.content, list):
            return {str(index): item for index, item in enumerate(self.content)}
        return self.content if isinstance(self.content, dict) else {}


def merged(root: Node, other: Node) -> Node:
    """Mappings are merged key by key. Anything else is replaced, except by `???`."""
    return _merged(root, (), root, other)


def _merged(root: Node, keys: Keys, base: Node, other: Node) -> Node:
    if isinstance(base.content, str) and isinstance(other.content, dict):
        # A reference to a mapping gives way to a copy of that mapping.
        base = look_up(root, keys) or base
    if not (isinstance(base.content, dict) and isinstance(other.content, dict)):
        return base if other.content == "???" else other
    content = dict(base.content)
    for key, node in other.content.items():
        content[key] = _merged(root, (*keys, key), content[key], node) if key in content else node
    return other._replace(content=content)


def nested(keys: Keys, node: Node) -> Node:
    for key in reversed(keys):
        node = node._replace(content={key: node})
    return node


def look_up(root: Node, keys: Keys) -> Node | None:
    """The node under some keys, with its references followed. None if there is none."""
    found = _Resolver(root).find(keys)
    return found and found[1]


class _Resolver:
    def __init__(self, root: Node) -> None:
        self._root = root
        self._left = _MOST_REFERENCES

    def find(self, keys: Keys) -> tuple[Keys, Node] | None:
        """A node, with the keys under which it really stands."""
        home: Keys = ()
        node = self._root
        for key in keys:
            if key not in node.children:
                return None
            home, node = self._followed((*home, key), node.children[key])
        return home, node

    def _followed(self, home: Keys, node: Node) -> tuple[Keys, Node]:
        text = node.content
        while isinstance(text, str) and (reference := _REFERENCE.search(text)):
            self._left -= 1
            dots, dotted = reference.groups()
            keys = (*(home[: -len(dots)] if dots else ()), *re.findall(r"[^.\[\]]+", dotted))
            found = self.find(keys) if self._left > 0 else None
            if found and reference[0] == text:
                return found
            if not found or not isinstance(found[1].content, str | int | float):
                return home, node._replace(content=OPEN)
            text = f"{text[: reference.start()]}{found[1].content}{text[reference.end() :]}"
        is_open = isinstance(text, str) and (text == "???" or "${" in text)
        return home, node._replace(content=OPEN if is_open else text)
