"""What is known of a file without parsing it: its chunks, imports and places worth analysing."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from detlint.index.registrants import Registrant
from detlint.syntax.outline import Chunk
from detlint.syntax.text import Repair
from detlint.triggers.interest import Interest


@dataclass
class FileIndex:
    # Why the file cannot be analysed, with the line and column.
    error: tuple[str, int, int] | None = None
    # What stands in for its invalid statements.
    repairs: list[Repair] = field(default_factory=list)
    chunks: list[Chunk] = field(default_factory=list)
    # Dotted names as imported, with their leading dots.
    imports: list[str] = field(default_factory=list)
    # Those of them that are imported with `*`.
    stars: list[str] = field(default_factory=list)
    # Chunks, by their start, whose words call for analysis, with `triggers.Interest` flags.
    seeds: dict[int, int] = field(default_factory=dict)
    # Top-level chunks that set switches or seeds when the file is imported.
    effects: list[int] = field(default_factory=list)
    # Other names that the file gives to the things that trigger analysis.
    aliases: list[str] = field(default_factory=list)
    # The names that it imports under another, with that other.
    renamed: dict[str, str] = field(default_factory=dict)
    # Relative folders that it adds to `sys.path`.
    search_paths: list[str] = field(default_factory=list)
    # Top-level code that may register something, with a name by which the registry may go.
    registrants: list[tuple[str, Registrant]] = field(default_factory=list)
    is_notebook: bool = False
    has_main_guard: bool = False
    # It builds an application whose handlers a server calls.
    serves: bool = False
    does_work: bool = False

    def units(self) -> Iterator[tuple[str, Chunk]]:
        """Every chunk, members included, with its qualified name; "" for top-level code."""
        pending = [("", chunk) for chunk in reversed(self.chunks)]
        while pending:
            prefix, chunk = pending.pop()
            yield (prefix + chunk.name if chunk.name else prefix.rstrip(".")), chunk
            pending += [(f"{prefix}{chunk.name}.", member) for member in reversed(chunk.members)]

    @property
    def variables(self) -> frozenset[str]:
        """The names that top-level statements bind, other than by importing or defining."""
        statements = (c for c in self.chunks if c.kind == "code" and "import" not in c.words)
        return frozenset(name for chunk in statements for name in chunk.binds)

    def chosen(self, every_function: bool) -> dict[int, int]:
        """The chunks to start from, in the form of `seeds`."""
        if not every_function:
            return self.seeds
        leaves = (c for _, c in self.units() if not c.members and c.kind != "import")
        return {chunk.start: Interest.BY_DEFAULT for chunk in leaves}
