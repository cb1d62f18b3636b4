"""DET303: a layer that depends on the mode, and that `eval()` cannot reach."""

from __future__ import annotations

from collections.abc import Iterator

from detlint.checks.check import Fault, Hinge, Standing, check
from detlint.facts.dropout import FreshLayer, HiddenLayer
from detlint.facts.store import Facts


@check("DET303", hinge=Hinge.GUARD, is_local=True)
def unregistered_layer(facts: Facts) -> Iterator[Fault]:
    yield from (_built_anew(one) for one in facts.of(FreshLayer) if not one.is_kept)
    yield from (_in_container(one) for one in facts.of(HiddenLayer) if not one.is_switched_by_hand)


def _built_anew(fresh: FreshLayer) -> Fault:
    layer, occasion = fresh.layer, fresh.occasion
    is_deliberate = occasion.is_on_request or occasion.is_named_deliberate
    return Fault(
        fresh.span,
        "low" if is_deliberate else "high",
        f"this {layer.description} is built on every call, so it is always in train mode",
        "build it in `__init__` and keep it as an attribute",
        [(layer.span, "this layer depends on the mode"), (fresh.called_at, "called here")],
        deliberate=is_deliberate,
        standing=Standing(depth=occasion.depth),
    )


def _in_container(hidden: HiddenLayer) -> Fault:
    remedy = "ModuleDict" if hidden.container == "dict" else "ModuleList"
    return Fault(
        hidden.span,
        "high",
        f"`eval()` cannot reach the {hidden.layer.description} in `self.{hidden.attribute}`, "
        f"which is a plain {hidden.container}",
        f"hold the layers in an `nn.{remedy}`",
        [(hidden.layer.span, "this layer depends on the mode")],
        standing=Standing(is_final=hidden.is_in_subject),
    )
