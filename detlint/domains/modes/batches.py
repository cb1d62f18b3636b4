"""Tells from the variables of model calls which of them are given the same data."""

from __future__ import annotations

from detlint.domains.modes.records import ModelCall


def is_repeated(call: ModelCall) -> bool:
    """Whether it is in a loop that assigns none of its variables."""
    if call.loop is None or call.node is None:
        return False
    return call.variables.isdisjoint(call.loop)


def shares_a_batch(call: ModelCall, other: ModelCall) -> bool:
    """Whether two calls in one function work on one batch. Validation has a loop of its own."""
    if call.loop is not other.loop or call.node is None or other.node is None:
        return False
    own, others = call.given_variables, other.given_variables
    if call.loop is None or (own == others and call.shown_at is None):
        return not own.isdisjoint(others)
    # Held-out data is commonly run without gradients, and a batch's second half with them.
    has_gradients = all(exposure.gradients for exposure in call.exposures)
    return not (own if has_gradients else own & others).isdisjoint(call.loop)
