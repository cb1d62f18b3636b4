"""Chooses, from words alone, the functions that are worth parsing. Most are not."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable

from detlint.analysis.entries import Interest
from detlint.analysis.listener import listener_classes
from detlint.catalog import Catalog
from detlint.catalog.conditions import parameters_in, parse_condition
from detlint.catalog.schema import Dropout, Layer, ModeSwitch, Op, Role
from detlint.catalog.schema_randomness import Seeder
from detlint.catalog.schema_switches import Switch
from detlint.syntax.outline import Chunk

_MODE_WORDS = frozenset({"eval(", "train(", "self.eval(", "self.train(", ".training="})
_IDLE_SWITCH = re.compile(r"\.(?:eval|train)[ \t]*(?:;|$)", re.MULTILINE)
_ARGUMENTS = r"\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)"
_BUILT_AND_CALLED = re.compile(rf"\b[A-Z]\w*{_ARGUMENTS}(?:\.\w+{_ARGUMENTS})*\(")
_BUILT = re.compile(r"(\w+) *= *[\w.]*?\b[A-Z]\w*\(")
_PLAIN_VALUE = r" *(?::[^=\n]+)?= *(?:[\[{(]|(?:list|tuple|dict|[\w.]*OrderedDict)\()"
_PLAIN_ATTRIBUTE = re.compile(rf"self\.(\w+){_PLAIN_VALUE}")
_FROM_LOCAL = re.compile(r"self\.(\w+) *= *(\w+) *\n")


def _called(names: Iterable[str]) -> frozenset[str]:
    return frozenset(f"{name}(" for name in names)


def _spelt(names: Iterable[str]) -> frozenset[str]:
    return frozenset(word for name in names for word in (name, f"{name}("))


def _is_at_best_low(row: Op) -> bool:
    if row.confidence == "low" or (row.varies == "unknown" and row.under_mode != "raises"):
        return True
    is_open = "unknown()" in row.when or "may_repeat(" in row.when
    return is_open and not any(older.when for older in row.older)


class Triggers:
    def __init__(self, catalog: Catalog) -> None:
        self.catalog = catalog
        # Words for ops, each with the options of which one must be in sight; none if it needs none.
        self._ops: dict[str, set[str]] = {}
        self._low_ops: set[str] = set()
        functions = catalog.last_names(catalog.all(Dropout))
        for row in catalog.ops:
            if row.report in ("call", "memory"):
                functions |= self._add_op(row)

        def with_role(*roles: str) -> set[str]:
            return catalog.last_names(entry for entry in catalog.all(Role) if entry.role in roles)

        self._dropout = _called(catalog.last_names(catalog.all(Dropout)))
        self._layers = _called(catalog.last_names(catalog.all(Layer)))
        self._gradients = _spelt(with_role("gradients-off", "gradients-on"))
        self._exports = _called(with_role("export"))
        settings = catalog.last_names([*catalog.all(Switch), *catalog.all(Seeder)])
        self._settings = _called(settings) | {f".{name}=" for name in settings}
        switches = _called(catalog.last_names(catalog.all(ModeSwitch)))
        self.switching = _MODE_WORDS | self._gradients | self._settings | switches
        plain_ops = {word for word, options in self._ops.items() if not options}
        self.worth_following = (
            self.switching | self._dropout | plain_ops | {"self.training", "training", "backward("}
        )
        self._listeners = [(kind, kind.trigger_words(catalog)) for kind in listener_classes()]
        self.renamable = frozenset(
            functions | with_role("gradients-off") | catalog.last_names(catalog.all(Layer))
        )

    def _add_op(self, row: Op) -> set[str]:
        names = set()
        for spelling in row.calls:
            name = spelling.rpartition(".")[2]
            # A class may be passed on without a call; `Tensor` is mostly an annotation.
            words = (
                {f"{name}(", name} if name[0].isupper() and row.report == "call" else {f"{name}("}
            )
            if _is_at_best_low(row):
                self._low_ops |= words
                continue
            options = self._options_needed(row, spelling)
            for word in words:
                known = self._ops.get(word)
                self._ops[word] = (
                    options if known is None else known | options if known and options else set()
                )
            # A layer under another name still has to be given its option.
            if row.report == "call" and not (options and name[0].isupper()):
                names.add(name)
        return names

    def _options_needed(self, row: Op, spelling: str) -> set[str]:
        """For a row such as `mode == 'reflect'`, the parameter and the strings that select it."""
        test = parse_condition(row.condition_for(spelling))
        if isinstance(test, ast.BoolOp) and isinstance(test.op, ast.And):
            test = test.values[0]
        if not isinstance(test, ast.Compare) or not isinstance(test.ops[0], ast.Eq | ast.In):
            return set()
        strings = {
            n.value
            for n in ast.walk(test)
            if isinstance(n, ast.Constant) and isinstance(n.value, str)
        }
        parameters = parameters_in(ast.unparse(test))
        defaults = self.catalog.signature(spelling).defaults
        if not strings or any(
            name not in defaults or defaults[name] in strings for name in parameters
        ):
            return set()
        return strings | parameters

    def is_renamable(self, name: str) -> bool:
        return name in self.renamable

    def has_import_effect(self, chunk: Chunk, text: str) -> bool:
        if any(kind.acts_on_import(self.catalog, chunk, text) for kind, _ in self._listeners):
            return True
        if not self._settings.isdisjoint(chunk.words):
            return True
        calls = (word for word in chunk.words if word.endswith("("))
        return any(self.catalog.suggests("seeding", word) for word in calls)

    def may_handle_models(self, chunk: Chunk) -> bool:
        """Whether a function builds or calls something that is named like a model."""
        suggests = self.catalog.suggests
        calls = [word for word in chunk.words if word.endswith("(")]
        return "self(" in calls or any(suggests("model", name) for name in (chunk.name, *calls))

    def seeds_in(self, chunks: list[Chunk], text: str, masked: str) -> dict[int, int]:
        seeds = {}
        for chunk in chunks:
            if chunk.members:
                seeds |= self.seeds_in(chunk.members, text, masked)
                for method in chunk.members:
                    if method.name == "__init__" and self._may_hide_layers(method, chunk, masked):
                        seeds[method.start] = seeds.get(method.start, 0) | Interest.LAYERS
            elif chunk.kind != "import" and (interest := self._interest(chunk, text, masked)):
                seeds[chunk.start] = interest
        return seeds

    def _interest(self, chunk: Chunk, text: str, masked: str) -> int:
        words = chunk.words
        interest = 0 if self._low_ops.isdisjoint(words) else Interest.LOW_OPS
        if not self._dropout.isdisjoint(words) or self._has_op(chunk, text):
            interest |= Interest.OPS
        if self._may_build_and_call(chunk, masked):
            interest |= Interest.LAYERS
        if self._may_run_a_model(chunk, masked):
            interest |= Interest.MODES
        for kind, triggers in self._listeners:
            if not triggers.isdisjoint(words) and kind.is_interested(self.catalog, chunk, text):
                interest |= Interest.OPS
        return interest

    def _has_op(self, chunk: Chunk, text: str) -> bool:
        for word in chunk.words & self._ops.keys():
            options = self._ops[word]
            quoted = (f"{quote}{option}{quote}" for option in options for quote in "'\"")
            if (
                not options
                or not options.isdisjoint(chunk.words)
                or any(one in text for one in quoted)
            ):
                return True
        return False

    def _may_run_a_model(self, chunk: Chunk, masked: str) -> bool:
        words = chunk.words
        if not _MODE_WORDS.isdisjoint(words) or not self._exports.isdisjoint(words):
            return True
        if not words.isdisjoint(("eval", "train", "self.eval", "self.train")):
            if _IDLE_SWITCH.search(masked, chunk.start, chunk.end):
                return True
        suggests = self.catalog.suggests
        if self._gradients.isdisjoint(words) and "load_state_dict(" not in words:
            is_evaluation = suggests("evaluation", chunk.name) and not chunk.name.startswith(
                "test_"
            )
            return is_evaluation and self.may_handle_models(chunk)
        return not suggests("initialization", chunk.name) or chunk.name == "__init__"

    def _may_build_and_call(self, chunk: Chunk, masked: str) -> bool:
        if chunk.name == "__init__" or (
            chunk.name != "forward" and self._layers.isdisjoint(chunk.words)
        ):
            return False
        code = masked[chunk.start : chunk.end]
        if any(
            word in chunk.words
            for name in _BUILT.findall(code)
            for word in (f"{name}(", f"self.{name}(")
        ):
            return True
        return ")(" in code and _BUILT_AND_CALLED.search(code) is not None

    def _may_hide_layers(self, initializer: Chunk, cls: Chunk, masked: str) -> bool:
        """Whether `__init__` stores a plain list or dict that another method loops over or indexes."""
        code = masked[initializer.start : initializer.end]
        names = set(_PLAIN_ATTRIBUTE.findall(code))
        for name, local in _FROM_LOCAL.findall(code):
            if name != local or f"{local} = " in code:
                names |= {name} if re.search(rf"(?<![\w.]){local}{_PLAIN_VALUE}", code) else set()
        if not names or not any(member.name == "forward" for member in cls.members):
            return False
        others = masked[cls.start : initializer.start] + masked[initializer.end : cls.end]
        held = rf"self\.(?:{'|'.join(sorted(names))})\b"
        return bool(re.search(rf"\bin [^\n]*{held}|{held}\[[^\n]*\]\(|= {held}\[", others))
