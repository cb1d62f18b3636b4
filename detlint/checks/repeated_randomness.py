"""DET504: a sampler that is not told the epoch, and one key that is used for two draws."""

from __future__ import annotations

from collections.abc import Iterator

from detlint.base.finding import Confidence
from detlint.checks.check import Fault, Standing, Step, check
from detlint.checks.stakes import is_incidental
from detlint.facts.repeats import RepeatedShuffle, ReusedKey
from detlint.facts.store import Facts


@check("DET504")
def repeated_randomness(facts: Facts) -> Iterator[Fault]:
    faults = [_shuffle_fault(facts, shuffle) for shuffle in facts.of(RepeatedShuffle)]
    for fault in faults + [_key_fault(key) for key in facts.of(ReusedKey)]:
        yield fault._replace(confidence="low") if facts.entry.is_in_tests else fault


def _shuffle_fault(facts: Facts, shuffle: RepeatedShuffle) -> Fault:
    is_settled = shuffle.is_certain and facts.entry.is_program
    return Fault(
        shuffle.span,
        "low" if shuffle.may_be_told_unseen else "high" if is_settled else "medium",
        f"`{shuffle.callee}` is not told the epoch, so every epoch gets the same batches",
        "call its `set_epoch(epoch)` at the start of each epoch",
        [
            (shuffle.epochs, "each pass of this loop reads it again"),
            (shuffle.told_once_at, "this sets one epoch for all of them"),
        ],
        # A caller may give the arguments that turn the shuffle off, or tell it by a callback.
        standing=Standing(is_final=facts.entry.is_program, depth=shuffle.depth),
    )


def _key_fault(key: ReusedKey) -> Fault:
    steps: list[Step]
    if key.loop is not None:
        message = f"`{key.callee}` gets the same key in each pass, so it draws the same numbers"
        advice = "carry the key on, with `key, subkey = jax.random.split(key)`, or fold the step in"
        steps = [(key.loop, "this loop does not change the key")]
    else:
        message = f"`{key.callee}` gets a key that was drawn from, so the draws are not independent"
        advice = "give each draw a key of its own, from `jax.random.split`"
        first, second = key.calls or (key.first, key.span)
        steps = [(first, "the key is used here")]
        steps += [(second, "and again here")] if second != key.span else []
    return Fault(
        key.span,
        _key_confidence(key),
        message,
        advice,
        steps,
        subject=key.subject,
        standing=Standing(is_final=True, depth=key.depth),
    )


def _key_confidence(key: ReusedKey) -> Confidence:
    if key.is_doubtful or key.is_in_side_work or is_incidental(key.uses):
        return "low"
    # Scores are compared on the same noise, and the cells of a notebook are separate examples.
    if key.is_for_evaluation or key.is_across_cells:
        return "low"
    return "high" if key.is_in_one_call else "medium"
