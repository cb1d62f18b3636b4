"""What the analysis of one entry has looked at. Its result stands until some of that changes."""

from __future__ import annotations

from dataclasses import dataclass, field

# As a piece of text it is in every chunk, so the reader depends on all the code of a file.
ALL_CODE = ""


@dataclass
class FileReads:
    # The chunks whose code was read, by their start.
    chunks: set[int] = field(default_factory=set)
    # The top-level names whose definitions were looked for, found or not.
    names: set[str] = field(default_factory=set)
    # Pieces of text that were searched for in all its chunks.
    pieces: set[str] = field(default_factory=set)
    # Its comments or line numbers matter too.
    is_exact: bool = False


@dataclass
class Reads:
    files: dict[str, FileReads] = field(default_factory=dict)
    # Calls of the methods of `Atlas`, each as a name and its arguments.
    questions: set[tuple[str, ...]] = field(default_factory=set)
