"""Uses a section of a configuration file as the mapping or the list that it is."""

from __future__ import annotations

from detlint.interp.primitives import child_of
from detlint.interp.run import Run
from detlint.state.joins import MOST_ITEMS
from detlint.state.values import TRUE, Unknown, Value


def item(run: Run, section: Unknown, key: object) -> Value:
    """Items and attributes are the same, as most libraries have them."""
    stored: Value | None = section.cells.get(str(key))
    return stored or child_of(run, section, str(key))


def remove(run: Run, section: Unknown, key: object) -> None:
    run.write(section.cells, ("removed", key), TRUE)


def entries(run: Run, value: Value) -> dict[str, Value] | None:
    """A mapping's usual keys, with the changes that the program has made. None for other values."""
    if not isinstance(value, Unknown) or value.section is None or value.section.usual is None:
        return None
    node = value.section.node
    if node is None or not isinstance(node.content, dict):
        return None
    added = [
        key
        for key, part in value.cells.items()
        if isinstance(key, str) and key[:1] != "<" and getattr(part, "owner", None) is not value
    ]
    keys = (key for key in (*node.content, *added) if ("removed", key) not in value.cells)
    return {key: item(run, value, key) for key in keys}


def elements(run: Run, value: Unknown) -> list[Value]:
    """A list's elements, if they are more than numbers."""
    node = value.section.node if value.section else None
    parts = node.content[:MOST_ITEMS] if node and isinstance(node.content, list) else []
    is_telling = any(isinstance(part.content, str | dict) for part in parts)
    return [item(run, value, index) for index in range(len(parts))] if is_telling else []
