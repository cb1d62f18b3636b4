"""Reads a pickle as a description of what it would build. Nothing in it is imported or called."""

from __future__ import annotations

import pickletools
from dataclasses import dataclass, field
from typing import IO, Any

from detlint.dynamic.results.blobs import Blob

_OPCODES = {opcode.code.encode("latin-1"): opcode for opcode in pickletools.opcodes}
# These hold arrays' data, which stays in the file. Each has the width of its length.
_LONG_BYTES = {"BINBYTES": 4, "BINBYTES8": 8, "BYTEARRAY8": 8}
_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False, "EMPTY_TUPLE": ()}
_EMPTY = {"EMPTY_LIST": list, "EMPTY_DICT": dict, "EMPTY_SET": set}
_TUPLES = {"TUPLE1": 1, "TUPLE2": 2, "TUPLE3": 3}
_SKIPPED = ("PROTO", "FRAME", "READONLY_BUFFER")
_LITERALS = ("INT", "LONG", "FLOAT", "STRING", "UNICODE", "BYTES")


@dataclass(eq=False)
class Built:
    """The result of a call that unpickling would make, and what would then be done to it."""

    name: str
    args: tuple[Any, ...] = ()
    state: Any = field(default=None, repr=False)
    items: list[Any] = field(default_factory=list, repr=False)
    entries: dict[Any, Any] = field(default_factory=dict, repr=False)


def read_pickle(blob: Blob) -> tuple[Any, int]:
    """The first pickle in the blob, and its length. Raises `ValueError` if there is none."""
    with blob.open() as file:
        try:
            return _Machine(blob, file).run(), file.tell() - blob.offset
        except (LookupError, TypeError, AttributeError) as error:
            raise ValueError(f"not a pickle: {error}") from None


def key_of(value: Any) -> Any:
    """What is equal for equal keys, also where they are objects."""
    if isinstance(value, tuple):
        return tuple(map(key_of, value))
    return f"{value!r} {value.state!r}" if isinstance(value, Built) else value


class _Machine:
    def __init__(self, blob: Blob, file: IO[bytes]) -> None:
        self._blob = blob
        self._file = file
        self._stack: list[Any] = []
        self._below_marks: list[list[Any]] = []
        self._memo: dict[int, Any] = {}

    def run(self) -> Any:
        while (opcode := _OPCODES[self._file.read(1)]).name != "STOP":
            if opcode.name in _LONG_BYTES:
                size = int.from_bytes(self._file.read(_LONG_BYTES[opcode.name]), "little")
                self._stack.append(self._blob.part(self._file.tell() - self._blob.offset, size))
                self._file.seek(size, 1)
            else:
                self._step(opcode.name, opcode.arg.reader(self._file) if opcode.arg else None)
        return self._stack.pop()

    def _since_mark(self) -> list[Any]:
        items, self._stack = self._stack, self._below_marks.pop()
        return items

    def _pop(self, count: int) -> list[Any]:
        return [self._stack.pop() for _ in range(count)][::-1]

    def _step(self, name: str, argument: Any) -> None:
        if name == "MARK":
            self._below_marks.append(self._stack)
            self._stack = []
        elif name in ("PUT", "BINPUT", "LONG_BINPUT", "MEMOIZE"):
            self._memo[len(self._memo) if argument is None else argument] = self._stack[-1]
        elif name in ("APPEND", "APPENDS", "ADDITEMS"):
            self._extend(self._pop(1) if name == "APPEND" else self._since_mark())
        elif name in ("SETITEM", "SETITEMS"):
            entries = _entries(self._pop(2) if name == "SETITEM" else self._since_mark())
            target = self._stack[-1]
            (target.entries if isinstance(target, Built) else target).update(entries)
        elif name == "BUILD":
            state = self._stack.pop()
            self._stack[-1].state = state
        elif name in ("POP", "POP_MARK"):
            self._pop(1) if name == "POP" and self._stack else self._since_mark()
        elif name not in _SKIPPED:
            value = self._value(name, argument)
            self._stack.append(value)

    def _extend(self, items: list[Any]) -> None:
        target = self._stack[-1]
        if isinstance(target, set):
            target.update(map(key_of, items))
        else:
            (target.items if isinstance(target, Built) else target).extend(items)

    def _value(self, name: str, argument: Any) -> Any:
        if name in _CONSTANTS:
            return _CONSTANTS[name]
        if name in _EMPTY:
            return _EMPTY[name]()
        if name in ("GET", "BINGET", "LONG_BINGET"):
            return self._memo[argument]
        if name in _TUPLES or name == "TUPLE":
            return tuple(self._pop(_TUPLES[name]) if name in _TUPLES else self._since_mark())
        if name == "FROZENSET":
            return frozenset(map(key_of, self._since_mark()))
        if name in ("LIST", "DICT"):
            return self._since_mark() if name == "LIST" else _entries(self._since_mark())
        if name in ("GLOBAL", "STACK_GLOBAL"):
            return ".".join(argument.split(" ") if argument else self._pop(2))
        if name in ("REDUCE", "NEWOBJ", "NEWOBJ_EX"):
            function, args, *keywords = self._pop(3 if name == "NEWOBJ_EX" else 2)
            is_named = isinstance(function, str)
            return Built(function, (*args, *keywords)) if is_named else Built("", (function, *args))
        if name == "BINPERSID":
            return Built("<persistent>", tuple(self._stack.pop()))
        if any(kind in name for kind in _LITERALS):
            return argument
        raise ValueError(f"the pickle uses {name}")


def _entries(flat: list[Any]) -> dict[Any, Any]:
    return dict(zip(map(key_of, flat[::2]), flat[1::2], strict=True))
