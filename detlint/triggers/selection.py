"""Chooses, from words alone, the functions that are worth parsing. Most are not."""

from __future__ import annotations

import ast
import builtins
from collections.abc import Iterable
from typing import NamedTuple

from detlint.catalog import Catalog
from detlint.catalog.conditions import parameters_in, parse_condition
from detlint.catalog.schema import Dropout, Layer, ModeSwitch, Op, Role
from detlint.catalog.schema_randomness import Seeder
from detlint.catalog.schema_switches import Switch
from detlint.syntax.outline import Chunk
from detlint.triggers import harmless_calls, shapes
from detlint.triggers.frameworks import ForcedLayers, Updates
from detlint.triggers.interest import Interest
from detlint.triggers.order import UnorderedSources
from detlint.triggers.randomness import EvaluationTransforms, MaskDraws, MissingSeeds
from detlint.triggers.switches import Settings, Variables
from detlint.triggers.trigger import Trigger

_TRIGGERS: tuple[type[Trigger], ...] = (
    EvaluationTransforms,
    ForcedLayers,
    MissingSeeds,
    Variables,
    Updates,
    MaskDraws,
    UnorderedSources,
    Settings,
)
_EVAL_WORDS = frozenset({"eval(", "self.eval("})
# Names that are commonly both called and used bare, and are never a model.
_BUILT_IN = frozenset({*dir(builtins), "device", "size", "dim", "step", "mean", "norm"})
# A function this short that turns gradients off is analysed whatever it seems to call.
_SHORT = 700
_LONG = 2_500
_MODE_WORDS = _EVAL_WORDS | {"train(", "self.train(", ".training="}


class OpWord(NamedTuple):
    """What it takes for a word to call for analysis."""

    # The library that the file must import; none for one whose methods need no import.
    library: str
    # A parameter's name, and the strings that select the op; one of them must be in sight.
    options: frozenset[str]
    is_at_best_low: bool
    allocates: bool
    # It is more than low only where the source shows an argument to be a tensor, which is rare.
    needs_known_tensor: bool


class File(NamedTuple):
    text: str
    masked: str
    libraries: frozenset[str]
    is_test: bool
    # Names that it defines, or imports from the package that it is in.
    own_names: frozenset[str]


def _called(names: Iterable[str]) -> frozenset[str]:
    return frozenset(f"{name}(" for name in names)


def _is_class_name(name: str) -> bool:
    return name[0].isupper() and not name.isupper()


def _is_at_best_low(row: Op) -> bool:
    if row.confidence == "low" or (row.varies == "unknown" and row.under_mode != "raises"):
        return True
    is_open = "unknown()" in row.when or "may_repeat(" in row.when
    return is_open and not any(older.when for older in row.older)


class Triggers:
    def __init__(self, catalog: Catalog) -> None:
        self.catalog = catalog
        self._ops: dict[str, set[OpWord]] = {}
        for row in catalog.ops:
            for spelling in row.calls if row.report in ("call", "memory") and row.triggers else ():
                self._add_op(row, spelling)

        def with_role(*roles: str) -> set[str]:
            return catalog.last_names(entry for entry in catalog.all(Role) if entry.role in roles)

        dropout, layers = (catalog.last_names(catalog.all(kind)) for kind in (Dropout, Layer))
        self._dropout = _called(dropout)
        self._dropout_calls: dict[str, list[tuple[str, Dropout]]] = {}
        for entry in catalog.all(Dropout):
            for spelling in entry.calls:
                word = f"{spelling.rpartition('.')[2]}("
                self._dropout_calls.setdefault(word, []).append((spelling, entry))
        self._layers = _called(layers)
        self._gradient_names = frozenset(with_role("gradients-off", "gradients-on"))
        self._gradients = _called(self._gradient_names)
        self._exports = _called(with_role("export"))
        settings = catalog.last_names([*catalog.all(Switch), *catalog.all(Seeder)])
        self._settings = _called(settings) | {f".{name}=" for name in settings}
        self.switching = _MODE_WORDS | self._gradients | self._gradient_names | self._settings
        self.switching |= _called(catalog.last_names(catalog.all(ModeSwitch)))
        self.op_words = {
            word
            for word, uses in self._ops.items()
            if any(
                not (use.options or use.is_at_best_low or use.library or use.allocates)
                for use in uses
            )
        }
        self.worth_following = self.switching | self._dropout
        self.worth_following |= {"self.training", "training", "backward("}
        self._triggers = [(kind, kind.trigger_words(catalog)) for kind in _TRIGGERS]
        # A layer under another name still has to be given its option, so it is left out.
        functions = {
            word.removesuffix("(")
            for word, uses in self._ops.items()
            if any(
                not (u.is_at_best_low or u.allocates or (u.options and word[0].isupper()))
                for u in uses
            )
        }
        self.renamable = frozenset(functions | dropout | with_role("gradients-off"))

    def _add_op(self, row: Op, spelling: str) -> None:
        library, name = spelling.partition(".")[0], spelling.rpartition(".")[2]
        if (
            library == "torch"
            or library not in self.catalog.libraries
            or spelling in self.catalog.user_spellings
        ):
            library = ""
        use = OpWord(
            library,
            self._options_needed(row, spelling),
            _is_at_best_low(row),
            row.report == "memory",
            row.when.startswith("is_tensor("),
        )
        # A class or a decorator may stand without a call, but a bare `Tensor` is an annotation.
        is_class = name[0].isupper() and not use.allocates
        for word in (f"{name}(", name) if is_class or row.deferred else (f"{name}(",):
            self._ops.setdefault(word, set()).add(use)

    def _options_needed(self, row: Op, spelling: str) -> frozenset[str]:
        """For a row such as `mode == 'reflect'`, the parameter and the strings that select it."""
        test = parse_condition(row.condition_for(spelling))
        if isinstance(test, ast.BoolOp) and isinstance(test.op, ast.And):
            test = test.values[0]
        if not isinstance(test, ast.Compare) or not isinstance(test.ops[0], ast.Eq | ast.In):
            return frozenset()
        constants = [node.value for node in ast.walk(test) if isinstance(node, ast.Constant)]
        strings = {value for value in constants if isinstance(value, str)}
        parameters = parameters_in(ast.unparse(test))
        defaults = self.catalog.signature(spelling).defaults
        if not strings or any(
            name not in defaults or defaults[name] in constants for name in parameters
        ):
            return frozenset()
        return frozenset(strings | parameters)

    def is_renamable(self, name: str) -> bool:
        return name in self.renamable

    def has_import_effect(self, chunk: Chunk, text: str) -> bool:
        if any(kind.acts_on_import(self.catalog, chunk, text) for kind, _ in self._triggers):
            return True
        if not self._settings.isdisjoint(chunk.words):
            return True
        calls = (word for word in chunk.words if word.endswith("("))
        return any(self.catalog.suggests("seeding", word) for word in calls)

    def may_switch_modes(self, chunk: Chunk) -> bool:
        return chunk.mentions("eval") or chunk.mentions("train")

    def may_handle_models(self, chunk: Chunk) -> bool:
        """Whether a function builds or calls something that is named like a model."""
        calls = [word for word in chunk.words if word.endswith("(")]
        return "self(" in calls or any(
            self.catalog.suggests("model", n) for n in (chunk.name, *calls)
        )

    def seeds_in(self, chunks: list[Chunk], file: File, cls: Chunk | None = None) -> dict[int, int]:
        seeds: dict[int, int] = {}
        for chunk in chunks:
            if chunk.members:
                seeds |= self.seeds_in(chunk.members, file, chunk)
            elif chunk.kind != "import" and (interest := self._interest(chunk, file, cls)):
                seeds[chunk.start] = interest
        return seeds

    def _interest(self, chunk: Chunk, file: File, cls: Chunk | None) -> int:
        words = chunk.words
        interest = self._interest_in_ops(chunk, file, cls)
        if "torch" in words and shapes.assigns_an_item(chunk, file.masked):
            interest |= Interest.LOW_OPS
        if any(self._may_drop_in_eval(word, chunk, file) for word in self._dropout & words):
            interest |= Interest.OPS
        if self._may_hide_layers(chunk, file, cls):
            interest |= Interest.LAYERS
        interest |= self._interest_in_modes(chunk, file, cls)
        for kind, triggers in self._triggers:
            if not triggers.isdisjoint(words) and kind.is_interested(
                self.catalog, chunk, file.text
            ):
                interest |= Interest.OPS
        return interest

    def _interest_in_ops(self, chunk: Chunk, file: File, cls: Chunk | None) -> int:
        interest = 0
        for word in chunk.words & self._ops.keys():
            if word.removesuffix("(") in file.own_names:
                # The bare name is the project's own function, which has its own entry.
                if f".{word}" not in file.masked[chunk.start : chunk.end]:
                    continue
            for use in self._ops[word]:
                if (
                    use.library
                    and use.library not in file.libraries
                    and f".{use.library}." not in file.text
                ):
                    continue
                if use.allocates and not harmless_calls.may_leave_unfilled(
                    word, chunk, cls, file.text, file.masked
                ):
                    continue
                quoted = (f"{quote}{option}{quote}" for option in use.options for quote in "'\"")
                if (
                    not use.options
                    or use.options & chunk.words
                    or any(q in file.text for q in quoted)
                ):
                    is_long_shot = use.needs_known_tensor and (
                        chunk.end - chunk.start > _LONG
                        or not harmless_calls.may_pass_a_tensor(word, chunk, file.masked)
                    )
                    interest |= (
                        Interest.LOW_OPS if use.is_at_best_low or is_long_shot else Interest.OPS
                    )
        return interest

    def _may_drop_in_eval(self, word: str, chunk: Chunk, file: File) -> bool:
        """False if the calls are right for one of the functions by that name."""
        return not any(
            harmless_calls.follows_the_mode(
                word, entry, self.catalog.signature(spelling), chunk, file.masked
            )
            for spelling, entry in self._dropout_calls[word]
            if spelling.partition(".")[0] in file.libraries
        )

    def _may_hide_layers(self, chunk: Chunk, file: File, cls: Chunk | None) -> bool:
        if chunk.name == "__init__":
            has_layers = not self._layers.isdisjoint(chunk.words)
            return cls is not None and shapes.calls_items_of_a_plain_container(
                chunk, cls, file.masked, has_layers
            )
        if chunk.name != "forward" and self._layers.isdisjoint(chunk.words):
            return False
        return shapes.builds_and_calls(chunk, file.masked)

    def _interest_in_modes(self, chunk: Chunk, file: File, cls: Chunk | None) -> int:
        words, suggests = chunk.words, self.catalog.suggests
        if ".training=" in words or shapes.names_a_switch_without_calling(chunk, file.masked):
            return Interest.MODES
        if not self._exports.isdisjoint(words) and "torch" in file.libraries:
            return Interest.MODES
        is_test = file.is_test and chunk.name.startswith("test")
        is_evaluation = suggests("evaluation", chunk.name) and not (
            is_test or suggests("builder", chunk.name)
        )
        controls_gradients = not self._gradients.isdisjoint(words) or (
            chunk.decorated and not self._gradient_names.isdisjoint(words)
        )
        if not (is_evaluation or controls_gradients or "load_state_dict(" in words):
            if _EVAL_WORDS.isdisjoint(words):
                return 0
        if suggests("initialization", chunk.name) and chunk.name != "__init__":
            return 0
        is_lenient = is_evaluation or (controls_gradients and chunk.end - chunk.start < _SHORT)
        if is_lenient and controls_gradients:
            if is_evaluation or not _BUILT_IN.issuperset(shapes.called_values(chunk, file.masked)):
                return Interest.MODES
        if chunk.name == "__call__" and cls and not self._builds_a_model(chunk, cls, file):
            # A pipeline's models are in whatever mode its user chose.
            return Interest.LOW_MODES
        called = [word[:-1] for word in words if word[-1] == "(" and word not in _MODE_WORDS]
        if any(self._may_be_a_model(name, chunk, file, cls, is_lenient) for name in called):
            return Interest.MODES
        return Interest.LOW_MODES if controls_gradients else 0

    def _builds_a_model(self, method: Chunk, cls: Chunk, file: File) -> bool:
        """Whether a method may build or switch a model, or uses one that its class builds."""
        if "load_state_dict(" in method.words or not _MODE_WORDS.isdisjoint(method.words):
            return True
        used = {word[5:].removesuffix("(") for word in method.words if word.startswith("self.")}
        return any(
            _is_construction(value)
            for name in used
            if f"self.{name}(" in method.words or self.catalog.suggests("model", name)
            if not self.catalog.suggests("not-a-model", name)
            for value in shapes.assignments_to(name, cls, file.masked)
        )

    def _may_be_a_model(
        self, called: str, chunk: Chunk, file: File, cls: Chunk | None, is_lenient: bool
    ) -> bool:
        """Whether a call may run a model whose mode the source could show."""
        suggests, name = self.catalog.suggests, called.removeprefix("self.")
        if suggests("stateless", name) or suggests("not-a-model", name) or _is_class_name(name):
            return False
        if name in ("self", "forward"):
            return True
        if called.startswith("self."):
            # A pipeline is handed its models from outside, in a mode that is its user's business.
            return is_lenient or _assigns(cls, name, file)
        if suggests("model", name):
            return not suggests("builder", name)
        if suggests("forward", name) or suggests("evaluation", name):
            owners = shapes.receivers_of(name, chunk, file.masked)
            return any(
                suggests("model", owner)
                and (is_lenient or owner[:5] != "self." or _assigns(cls, owner[5:], file))
                for owner in owners
            )
        # A local or a parameter that is called.
        return (is_lenient or cls is None) and name in chunk.words and name not in _BUILT_IN


def _assigns(cls: Chunk | None, attribute: str, file: File) -> bool:
    return cls is not None and bool(shapes.assignments_to(attribute, cls, file.masked))


def _is_construction(value: str) -> bool:
    called, bracket, _ = value.partition("(")
    return bool(bracket) and called.replace(".", "_").isidentifier() and called not in _BUILT_IN
