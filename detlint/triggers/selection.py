"""Chooses, from words alone, the functions that are worth parsing. Most are not."""

from __future__ import annotations

import ast
import builtins
from collections.abc import Iterable
from typing import NamedTuple

from detlint.catalog import Catalog
from detlint.catalog.conditions import parameters_in, parse_condition
from detlint.catalog.schema import Dropout, Layer, ModeSwitch, Op, Role
from detlint.catalog.schema_construction import App
from detlint.catalog.schema_randomness import Seeder
from detlint.catalog.schema_switches import Switch
from detlint.syntax.outline import Chunk
from detlint.triggers import harmless_calls, shapes
from detlint.triggers.code import Code
from detlint.triggers.frameworks import ForcedLayers, Updates
from detlint.triggers.interest import Interest
from detlint.triggers.order import UnorderedSources
from detlint.triggers.randomness import EvaluationTransforms, MaskDraws, MissingSeeds
from detlint.triggers.repeats import EpochLoops, KeyDraws, StoredRates
from detlint.triggers.switches import Settings, Variables
from detlint.triggers.trigger import Trigger, called_words

_TRIGGERS: tuple[type[Trigger], ...] = (
    EvaluationTransforms,
    ForcedLayers,
    MissingSeeds,
    Variables,
    Updates,
    MaskDraws,
    UnorderedSources,
    Settings,
    KeyDraws,
    EpochLoops,
    StoredRates,
)
_EVAL_WORDS = frozenset({"eval(", "self.eval("})
_BUILT_IN = frozenset(dir(builtins))
# A function this short that turns gradients off is analysed whatever it seems to call.
_SHORT = 42
_MODE_WORDS = _EVAL_WORDS | {"train(", "self.train(", ".training="}


class OpWord(NamedTuple):
    """What it takes for a word to call for analysis."""

    # The library that the file must import; none for one whose methods need no import.
    library: str
    # A parameter's name, and the strings that select the op; one of them must be in sight.
    options: frozenset[str]
    is_at_best_low: bool
    allocates: bool
    # A parameter that the source must show to be a tensor, which is rare, for more than low.
    known_tensor: str


def _called(names: Iterable[str]) -> frozenset[str]:
    return frozenset(f"{name}(" for name in names)


def _is_class_name(name: str) -> bool:
    return name[0].isupper() and not name.isupper()


def _known_tensor(row: Op) -> str:
    test, _, rest = row.when.partition("(")
    return rest.partition(")")[0] if test == "is_tensor" else ""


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

        self._op_words = frozenset(self._ops)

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
        exports = [e for e in catalog.all(Role) if e.role in ("export", "traces-symbolically")]
        self._exports = _called(catalog.last_names(exports))
        self._exporters = {call.partition(".")[0] for entry in exports for call in entry.calls}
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
            _known_tensor(row),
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

    def has_import_effect(self, code: Code) -> bool:
        if any(kind.acts_on_import(self.catalog, code) for kind, _ in self._triggers):
            return True
        if not self._settings.isdisjoint(code.words):
            return True
        calls = (word for word in code.words if word.endswith("("))
        return any(self.catalog.suggests("seeding", word) for word in calls)

    def builds_an_app(self, code: Code) -> bool:
        return not called_words(self.catalog, App, is_part=False).isdisjoint(code.words)

    def may_switch_modes(self, chunk: Chunk) -> bool:
        return chunk.mentions("eval") or chunk.mentions("train")

    def may_handle_models(self, code: Code) -> bool:
        """Whether a function calls a variable of its own, or what is declared like a model."""
        calls = [word[:-1] for word in code.words if word.endswith("(")]
        if "self" in calls or any(self.catalog.suggests("model", n) for n in (code.name, *calls)):
            return True
        if not any(name in code.words or name in code.file.variables for name in calls):
            return False
        own = code.called_variables - code.parameters.keys()
        return any(shapes.may_hold_a_model(name, code) for name in own)

    def seeds_in(self, codes: list[Code]) -> dict[int, int]:
        seeds: dict[int, int] = {}
        for code in codes:
            if code.chunk.members:
                seeds |= self.seeds_in(code.members)
            elif code.chunk.kind != "import" and (interest := self._interest(code)):
                seeds[code.chunk.start] = interest
        return seeds

    def _interest(self, code: Code) -> int:
        words = code.words
        interest = self._interest_in_ops(code)
        if "torch" in words and shapes.assigns_an_item(code):
            interest |= Interest.LOW_OPS
        if any(self._may_drop_in_eval(word, code) for word in self._dropout & words):
            interest |= Interest.OPS
        if self._may_hide_layers(code):
            interest |= Interest.LAYERS
        interest |= self._interest_in_modes(code)
        for kind, triggers in self._triggers if not interest & Interest.OPS else ():
            if not triggers.isdisjoint(words) and kind.is_interested(self.catalog, code):
                return interest | Interest.OPS
        return interest

    def _interest_in_ops(self, code: Code) -> int:
        interest, file = 0, code.file
        for word in code.words & self._op_words:
            # The bare name is the project's own function, which has its own entry.
            if word.removesuffix("(") in file.own_names and not _is_attribute(word, code):
                continue
            for use in self._ops[word]:
                if use.library and use.library not in file.libraries:
                    continue
                if use.allocates and not harmless_calls.may_leave_unfilled(word, code):
                    continue
                if use.options and use.options.isdisjoint(code.words):
                    if not any(map(file.has_string, use.options)):
                        continue
                is_long_shot = use.known_tensor and not harmless_calls.may_pass_a_tensor(
                    word, use.known_tensor, code
                )
                interest |= Interest.LOW_OPS if use.is_at_best_low or is_long_shot else Interest.OPS
        return interest

    def _may_drop_in_eval(self, word: str, code: Code) -> bool:
        """False if the calls are right for one of the functions by that name."""
        return not any(
            harmless_calls.follows_the_mode(word, entry, self.catalog.signature(spelling), code)
            for spelling, entry in self._dropout_calls[word]
            if spelling.partition(".")[0] in code.file.libraries
        )

    def _may_hide_layers(self, code: Code) -> bool:
        has_layers = not self._layers.isdisjoint(code.words)
        if code.name == "__init__":
            return code.cls is not None and shapes.calls_items_of_a_plain_container(
                code, code.cls, has_layers
            )
        return (code.name == "forward" or has_layers) and shapes.builds_and_calls(code)

    def _interest_in_modes(self, code: Code) -> int:
        words, chunk, suggests = code.words, code.chunk, self.catalog.suggests
        if ".training=" in words or shapes.names_a_switch_without_calling(code):
            return Interest.MODES
        if not self._exports.isdisjoint(words) and code.file.libraries & self._exporters:
            return Interest.MODES
        is_test = code.file.is_test and chunk.name.startswith("test")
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
        is_lenient = is_evaluation or (controls_gradients and chunk.size < _SHORT)
        if is_lenient and controls_gradients and (is_evaluation or shapes.calls_a_value(code)):
            return Interest.MODES
        if chunk.name == "__call__" and code.cls and not self._builds_a_model(code, code.cls):
            # A pipeline's models are in whatever mode its user chose.
            return Interest.LOW_MODES
        called = sorted(word[:-1] for word in words if word[-1] == "(" and word not in _MODE_WORDS)
        if any(self._may_be_a_model(name, code, is_lenient) for name in called):
            return Interest.MODES
        return Interest.LOW_MODES if controls_gradients else 0

    def _builds_a_model(self, method: Code, cls: Code) -> bool:
        """Whether a method may build or switch a model, or uses one that its class builds."""
        if "load_state_dict(" in method.words or not _MODE_WORDS.isdisjoint(method.words):
            return True
        used = {word[5:].removesuffix("(") for word in method.words if word.startswith("self.")}
        return any(
            _is_construction(value)
            for name in used
            if f"self.{name}(" in method.words or self.catalog.suggests("model", name)
            if not self.catalog.suggests("not-a-model", name)
            for value in shapes.assignments_to(name, cls)
        )

    def _may_be_a_model(self, called: str, code: Code, is_lenient: bool) -> bool:
        """Whether a call may run a model whose mode the source could show."""
        suggests, name = self.catalog.suggests, called.removeprefix("self.")
        is_variable = called in code.called_variables
        if is_variable and called not in code.parameters:
            return shapes.may_hold_a_model(called, code) and (is_lenient or _is_own(called, code))
        if suggests("stateless", name) or suggests("not-a-model", name) or _is_class_name(name):
            return False
        if name in ("self", "forward"):
            return True
        if called.startswith("self."):
            # A pipeline is handed its models from outside, in a mode that is its user's business.
            return is_lenient or _assigns(code.cls, name)
        if suggests("model", name):
            return not suggests("builder", name)
        if suggests("forward", name) or suggests("evaluation", name):
            owners = shapes.receivers_of(name, code)
            return any(self._may_own_a_model(owner, code, is_lenient) for owner in owners)
        return is_variable and (is_lenient or code.cls is None)

    def _may_own_a_model(self, owner: str, code: Code, is_lenient: bool) -> bool:
        if owner.isidentifier() and owner not in code.parameters:
            return owner not in code.file.packages and (is_lenient or _is_own(owner, code))
        return self.catalog.suggests("model", owner) and (
            is_lenient or not owner.startswith("self.") or _assigns(code.cls, owner[5:])
        )


def _is_attribute(word: str, code: Code) -> bool:
    """Whether a word is used after a dot that is no part of the name that it is imported by."""
    name = word.removesuffix("(")
    return f".{word}" in code.plain.replace(code.file.imported.get(name, name), name)


def _is_own(variable: str, code: Code) -> bool:
    """False if a variable only stands for attributes that the class is handed from outside."""
    attributes = shapes.attributes_behind(variable, code)
    return not attributes or any(_assigns(code.cls, name) for name in attributes)


def _assigns(cls: Code | None, attribute: str) -> bool:
    return cls is not None and bool(shapes.assignments_to(attribute, cls))


def _is_construction(value: str) -> bool:
    called, bracket, _ = value.partition("(")
    return bool(bracket) and called.replace(".", "_").isidentifier() and called not in _BUILT_IN
