"""Shows how two torch releases differ in where they mind deterministic mode.

    pip download --no-deps torch==2.15.0
    pip download --no-deps torch==2.16.0
    python scripts/torch_changes.py torch-2.15.0-*.whl torch-2.16.0-*.whl

With one wheel it prints that release's facts. Saved to a file, they can stand in for the wheel.

torch's own list of non-deterministic ops is often wrong, so the facts come from the code: each
compiled function that raises the alert or reads a switch, and each Python function that does.
They show that a check exists, not when it fires. Nothing in the wheel is run. Needs Linux x86-64
wheels, binutils and NumPy.
"""

from __future__ import annotations

import argparse
import ast
import bisect
import mmap
import re
import subprocess
import tempfile
import textwrap
import zipfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np

LIBRARIES = re.compile(r"torch/lib/libtorch_(cpu|cuda|cuda_linalg)\.so")
NATIVE_CHECKS = re.compile(r"at::Context::(alert\w+|deterministic\w+)")
PYTHON_CHECKS = re.compile(
    r"are_deterministic_algorithms_enabled|_get_deterministic_algorithms|alert_not_deterministic"
    r"|config\.deterministic\b"
)
CALL, JUMP = 0xE8, 0xE9
# `lea register, [rip + offset]`, which is how compiled code names a string constant.
LOAD_ADDRESS = re.compile(rb"(?=[\x48\x4c]\x8d[\x05\x0d\x15\x1d\x25\x2d\x35\x3d](.{4}))", re.DOTALL)
ALERT_NAME = re.compile(rb"[A-Za-z_][\w ]{2,80}(?=\0)")
ALERT_REACH = 250


def binutils(*command: str | Path) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def short_name(symbol: str) -> str:
    """A C++ function's name without the parts that change with the compiler or the dtype."""
    name, count = symbol.replace("(anonymous namespace)::", ""), 1
    while count:
        name, count = re.subn(r"<[^<>]*>", "", name)
    return name.partition("(")[0].split()[-1].removeprefix("at::").removeprefix("native::")


class Library:
    """A shared library whose code and constants lie at their own addresses in the file."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with path.open("rb") as file:
            self.data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        symbols = re.findall(
            r"^(\w+) [tTwW] (.+)$", binutils("nm", "--demangle", "--defined-only", path), re.M
        )
        self.functions = sorted((int(address, 16), name) for address, name in symbols)

    def checks(self) -> dict[int, str]:
        """The addresses through which code reaches torch's determinism checks."""
        listing = binutils("objdump", "-dC", "-j", ".plt", "-j", ".plt.sec", self.path)
        stubs = [(int(a, 16), name) for a, name in re.findall(r"^(\w+) <(.+)>:$", listing, re.M)]
        return {
            address: match[1]
            for address, name in stubs + self.functions
            if (match := NATIVE_CHECKS.match(name)) and "[clone" not in name
        }

    def calls(self, targets: list[int]) -> Iterator[tuple[int, int]]:
        """The address of each direct call to a target, with that target."""
        headers = binutils("objdump", "-h", "-j", ".text", self.path)
        size, start, _, offset = (int(n, 16) for n in headers.split(".text")[-1].split()[:4])
        if start != offset:
            raise ValueError(f"{self.path.name} has a layout that this script cannot read")
        code = np.frombuffer(self.data, np.uint8, size, start)
        sites = np.flatnonzero((code[:-4] == CALL) | (code[:-4] == JUMP))
        operands = np.stack([code[sites + byte] for byte in range(1, 5)], axis=1)
        reached = start + sites + 5 + operands.view("<i4")[:, 0]
        for hit in np.flatnonzero(np.isin(reached, targets)):
            yield start + int(sites[hit]), int(reached[hit])

    def function_at(self, address: int) -> str:
        index = bisect.bisect_right(self.functions, address, key=lambda function: function[0])
        return short_name(self.functions[index - 1][1])

    def alert_name(self, call: int) -> str:
        """The last name that the code loads before a call."""
        loads = list(LOAD_ADDRESS.finditer(self.data, call - ALERT_REACH, call))
        for load in reversed(loads):
            address = load.end(1) + int.from_bytes(load[1], "little", signed=True)
            if name := ALERT_NAME.match(self.data, address):
                return name[0].decode()
        return "?"


def native_facts(path: Path) -> Iterator[str]:
    library = Library(path)
    checks = library.checks()
    for call, target in library.calls(list(checks)):
        check = checks[target]
        if check == "alertNotDeterministic":
            check = f'alerts "{library.alert_name(call)}"'
        yield f"{path.name}: {library.function_at(call)}: {check}"


def is_check(node: ast.AST) -> bool:
    is_name = isinstance(node, ast.Name | ast.Attribute)
    return is_name and PYTHON_CHECKS.search(ast.unparse(node)) is not None


def python_facts(name: str, source: str) -> Iterator[str]:
    """Each expression that minds the mode, with the function that holds it."""

    def visit(node: ast.AST, function: str) -> Iterator[str]:
        for child in ast.iter_child_nodes(node):
            if not isinstance(child, ast.expr):
                yield from visit(child, getattr(child, "name", None) or function)
            elif any(map(is_check, ast.walk(child))):
                yield f"{name}: {function}: {textwrap.shorten(ast.unparse(child), 200)}"

    if PYTHON_CHECKS.search(source):
        # One function may repeat a check, as `interpolate` does for each mode that it reroutes.
        for fact, count in Counter(visit(ast.parse(source), "<module>")).items():
            yield fact if count == 1 else f"{fact} ({count} times)"


def release_facts(path: Path) -> set[str]:
    if path.suffix != ".whl":
        return set(path.read_text(encoding="utf-8").splitlines())
    facts: set[str] = set()
    with zipfile.ZipFile(path) as wheel:
        for name in wheel.namelist():
            if LIBRARIES.fullmatch(name):
                with tempfile.TemporaryDirectory() as folder:
                    facts.update(native_facts(Path(wheel.extract(name, folder))))
            elif name.endswith(".py") and not name.startswith("torch/testing/"):
                facts.update(python_facts(name, wheel.read(name).decode()))
    return facts


def changes(old: set[str], new: set[str]) -> list[str]:
    return [f"{'+' if fact in new else '-'} {fact}" for fact in sorted(old ^ new)]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("old", type=Path, help="a torch wheel, or its saved facts")
    parser.add_argument("new", type=Path, nargs="?", help="the release to compare it with")
    arguments = parser.parse_args()
    try:
        old = release_facts(arguments.old)
        lines = changes(old, release_facts(arguments.new)) if arguments.new else sorted(old)
    except (OSError, ValueError, zipfile.BadZipFile, subprocess.CalledProcessError) as error:
        parser.error(str(error))
    for line in lines:
        print(line)


if __name__ == "__main__":
    main()
