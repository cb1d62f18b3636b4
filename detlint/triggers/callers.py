"""Guesses, from words alone, whether a function's callers could change its findings."""

from __future__ import annotations

from detlint.catalog import Catalog
from detlint.syntax.outline import Chunk
from detlint.triggers.interest import Interest

_FORWARD = "forward"
_CALLED_AS_A_MODEL = (_FORWARD, "__call__")
_CALLED_IMPLICITLY = (*_CALLED_AS_A_MODEL, "__init__", "train", "eval")


def is_forward(method: str) -> bool:
    return method == _FORWARD


def is_called_as_a_model(method: str) -> bool:
    return method in _CALLED_AS_A_MODEL


def is_called_implicitly(method: str) -> bool:
    """Whether Python or a library calls it, so that the code that names it is not all its users."""
    return method in _CALLED_IMPLICITLY


def leaves_the_mode_to_its_user(caller: Chunk, interest: int) -> bool:
    """Whether it is the call of a pipeline that neither builds nor switches a model."""
    return caller.name == "__call__" and bool(interest & Interest.LOW_MODES)


def may_hold_a_guard(catalog: Catalog, caller: Chunk) -> bool:
    """A forward pass that never asks for the mode runs its callees in both."""
    return not is_forward(caller.name) or _has_word(catalog, caller, "training-flag")


def may_turn_gradients_off(catalog: Catalog, qualified_name: str, caller: Chunk) -> bool:
    is_named_so = catalog.suggests("without-gradients", qualified_name)
    return is_named_so or _has_word(catalog, caller, "gradient-control")


def _has_word(catalog: Catalog, chunk: Chunk, meaning: str) -> bool:
    return any(catalog.suggests(meaning, word) for word in chunk.words)


def may_train(words: frozenset[str]) -> bool:
    return "backward(" in words or "self.backward(" in words


def may_switch(words: frozenset[str]) -> bool:
    return not words.isdisjoint(("eval(", "self.eval(", "train(", "self.train("))


def only_switches(words: frozenset[str], switch: str) -> bool:
    """Whether code may call `train` or `eval`, and neither switches back nor trains."""
    other = "eval(" if switch == "train" else "train("
    is_both = other in words and "no_grad" in {word.removesuffix("(") for word in words}
    return f"{switch}(" in words and not is_both and not may_train(words)


def calls_a_part(words: frozenset[str]) -> bool:
    return "self(" in words or any(word.startswith("self.") and word[-1] == "(" for word in words)
