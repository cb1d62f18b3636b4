"""Lets a program build and load a library, as Triton and `cpp_extension` do."""

from __future__ import annotations

import copy
import functools
import os
import re
from importlib.machinery import ExtensionFileLoader, ModuleSpec
from types import ModuleType
from typing import Any

from .patching import after_import
from .system_calls import SystemCalls

_BUILD_TOOL = re.compile(
    r"(\w+-(apple|conda|linux|pc|unknown)[\w.-]*-)?"
    r"(cc|c\+\+|gcc|g\+\+|clang|clang\+\+|ld|as|nvcc|hipcc|ninja|ptxas|cuobjdump|nvdisasm"
    r"|ldconfig|objdump|which|uname|nvidia-smi)"
    r"(-[\d.]+|-blackwell)?"
)


def is_build_tool(program: Any) -> bool:
    return bool(_BUILD_TOOL.fullmatch(os.path.basename(os.fsdecode(program))))


def divert_builds(calls: SystemCalls) -> None:
    after_import("subprocess", functools.partial(_give_tools_real_paths, calls))
    create_module = ExtensionFileLoader.create_module

    def create_from_real_path(self: ExtensionFileLoader, spec: ModuleSpec) -> ModuleType:
        if spec.origin:
            real = copy.copy(spec)
            real.origin = calls.overlay.for_reading(calls.resolve(spec.origin))
            # An original keeps its name, since it finds its own libraries from there.
            if calls.overlay.apparent(real.origin) != real.origin:
                spec = real
        return create_module(self, spec)

    ExtensionFileLoader.create_module = create_from_real_path  # type: ignore[method-assign]


def _give_tools_real_paths(calls: SystemCalls, subprocess: ModuleType) -> None:
    original = subprocess.Popen.__init__

    def real_word(before: str, word: str, folder: str) -> str:
        if not word or word.startswith("-"):
            return word
        path = calls.resolve(os.path.join(folder, word))
        if before == "-o":
            return calls.overlay.for_writing(path, contents=False)
        real = calls.overlay.for_reading(path)
        return word if real == path or not calls.overlay.mode(path) else real

    @functools.wraps(original)
    def start(self: Any, args: Any, *more: Any, **options: Any) -> None:
        if isinstance(args, (list, tuple)) and args and is_build_tool(args[0]):
            words = [os.fsdecode(word) for word in args]
            folder = os.fsdecode(options.get("cwd") or "")
            args = words[:1] + [
                real_word(words[at - 1], words[at], folder) for at in range(1, len(words))
            ]
        original(self, args, *more, **options)

    subprocess.Popen.__init__ = start
