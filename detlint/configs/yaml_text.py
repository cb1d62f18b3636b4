"""Builds a tree from YAML. It goes by the parser's events, so no tag constructs anything."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import yaml

from detlint.base.errors import TooLargeError, UnreadableSourceError
from detlint.configs.tree import OPEN, Node

MOST_VALUES = 50_000
DEEPEST = 50
_STANDARD = "tag:yaml.org,2002:"
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


def parse(path: str, text: str) -> Node:
    """The first document. Raises UnreadableSourceError."""
    try:
        return _Builder(path, yaml.parse(text, _LOADER)).document()
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        problem = getattr(error, "problem", None) or getattr(error, "reason", "")
        line = mark.line + 1 if mark else 1
        raise UnreadableSourceError(f"it is not valid YAML: {problem}", line) from None


class _Builder:
    def __init__(self, path: str, events: Iterator[Any]) -> None:
        self._path, self._events = path, events
        self._scalars = yaml.SafeLoader("")
        # Each anchor's node, with the number of values and of levels that an alias of it adds.
        self._anchors: dict[str, tuple[Node, int, int]] = {}
        self._values = 0

    def document(self) -> Node:
        first = next((e for e in self._events if isinstance(e, yaml.NodeEvent)), None)
        node = self._node(first, 0)[0] if first else Node(None, self._path)
        return node._replace(content={}) if node.content is None else node

    def _node(self, event: Any, depth: int) -> tuple[Node, int]:
        """A node, and how many levels it has."""
        before, levels = self._values, 1
        node = Node(OPEN, self._path, event.start_mark.index, event.end_mark.index)
        if isinstance(event, yaml.AliasEvent):
            node, size, levels = self._anchors.get(event.anchor or "", (node, 1, 1))
            self._count(size, depth + levels, event)
            return node, levels
        self._count(1, depth + 1, event)
        if isinstance(event, yaml.ScalarEvent):
            content = self._scalar(event)
        else:
            parts = []
            while not isinstance(inner := next(self._events), yaml.CollectionEndEvent):
                part, below = self._node(inner, depth + 1)
                parts.append(part)
                levels = max(levels, below + 1)
            content = _mapping(parts) if isinstance(event, yaml.MappingStartEvent) else parts
        if not event.tag or event.tag.removeprefix(_STANDARD).isalpha():
            node = node._replace(content=content)
        if event.anchor:
            self._anchors[event.anchor] = node, self._values - before, levels
        return node, levels

    def _count(self, values: int, depth: int, event: Any) -> None:
        self._values += values
        line = event.start_mark.line + 1
        if self._values > MOST_VALUES:
            raise TooLargeError(f"with its aliases it has more than {MOST_VALUES:,} values", line)
        if depth > DEEPEST:
            raise TooLargeError(f"it is nested more than {DEEPEST} levels deep", line)

    def _scalar(self, event: Any) -> object:
        text, reader = event.value, self._scalars
        tag = event.tag or reader.resolve(yaml.ScalarNode, text, event.implicit)  # type: ignore[no-untyped-call]
        try:
            if tag.removeprefix(_STANDARD) in ("null", "bool", "int", "float"):
                return reader.yaml_constructors[tag](reader, yaml.ScalarNode(tag, text))
            # YAML 1.1 takes `1e-3` for text. OmegaConf takes it for the number that is meant.
            return float(text) if event.implicit[0] and text[:1].isdigit() else text
        except (ValueError, LookupError):
            return text


def _mapping(parts: list[Node]) -> dict[str, Node]:
    inherited: dict[str, Node] = {}
    own: dict[str, Node] = {}
    for key, value in zip(parts[::2], parts[1::2], strict=True):
        if key.content == "<<":
            for base in value.content if isinstance(value.content, list) else [value]:
                inherited = base.children | inherited
        elif not key.children:
            is_inline = not value.children and value.start > key.start
            end = value.end if is_inline else key.end
            own[str(key.content)] = value._replace(start=key.start, end=end)
    return inherited | own
