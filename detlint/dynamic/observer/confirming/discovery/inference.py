"""DET201 and DET301 to DET303: why did a call act as in training, and is that a fault?"""

from __future__ import annotations

from typing import Any

from ...frames import stack
from ..calls import Call
from ..devices import device_of
from ..sites import module_of
from ..tensors import describe
from .effects import Effect
from .histories import PLAIN_CONTAINERS, Histories
from .spots import Spots, Trail
from .stories import story
from .uses import Visit

_CONTAINER_DEPTH = 3


class InferenceJudge:
    def __init__(self, spots: Spots, histories: Histories) -> None:
        self._spots = spots
        self._histories = histories

    def spoils(self, visit: Visit, call: Call, effect: Effect, running: list[Any]) -> bool:
        """Whether a missing `eval()` caused the effect. One that `eval()` cannot stop is sent."""
        model = visit.use.model()
        if visit.effect and not visit.is_by_hand and all(m.training for m in (model, *running)):
            return True
        owners = {id(m): m for m in map(module_of, stack(call.frame)) if m is not None}
        # Innermost first. It starts with the modules that are in train mode.
        chain = list(owners.values()) or running[::-1]
        trained = next((index for index, m in enumerate(chain) if not m.training), len(chain))
        if not trained:
            if effect.is_random and not effect.is_by_hand:
                self._report_forced(visit, call, effect, chain)
            return False
        part = chain[trained - 1]
        if not self._is_missing_eval(visit, call, effect, part, chain[trained:]):
            return False
        if not visit.effect or visit.is_by_hand:
            visit.effect, visit.is_by_hand = _describe(effect, chain[0], call), effect.is_by_hand
            visit.device = device_of(call.values)
            visit.part = None if model.training else type(part).__name__
            visit.story = story(model if model.training else part, self._histories)
        return True

    def report_read(self, visit: Visit, call: Call) -> None:
        use = visit.use
        if not visit.effect or use.has_suspected("DET201", use.trail):
            return
        reads = [(spot, "the result is read here") for spot in self._spots.trail(call.frame)[:1]]
        use.suspect(
            "DET201",
            use.trail,
            model=use.name,
            part=visit.part,
            evidence=f"in train mode, {visit.effect}. Its result was read, not trained on",
            device=visit.device,
            related=[*visit.story, *reads],
        )

    def _is_missing_eval(
        self, visit: Visit, call: Call, effect: Effect, part: Any, holders: list[Any]
    ) -> bool:
        """`part` is in train mode, and was called by the first of `holders`, which is not."""
        history = self._histories.of(part)
        is_layer = not part._modules
        if not holders:
            # A single layer that was itself switched on is Monte Carlo dropout.
            is_chosen = history.switch is not None and history.switch.is_direct
            return not (is_layer and is_chosen and type(part).__module__.startswith("torch."))
        if not any(part is module for holder in holders for module in holder.modules()):
            trail = self._hiding_place(visit, call, part, holders)
            if trail:
                self._report_unregistered(visit, call, effect, part, holders[0], trail)
            return not trail
        if history.switch is not None:
            return not is_layer
        # It was added after `eval()`, unless it refuses the switch or came from a file like this.
        was_switched = self._histories.of(holders[0]).switch is not None
        return was_switched and not any(map(_overrides_train, (part, holders[0])))

    def _hiding_place(self, visit: Visit, call: Call, part: Any, holders: list[Any]) -> Trail:
        """Where a layer was put out of `eval()`'s reach. Nowhere for a model of its own."""
        history = self._histories.of(part)
        if history.switch is not None:
            return ()
        if history.built_during is visit:
            return history.trail
        for holder in (module for outer in holders for module in outer.modules()):
            for name, value in vars(holder).items():
                if _contains(value, part, _CONTAINER_DEPTH):
                    spot = self._histories.of(holder).containers.get(name)
                    trail = self._spots.trail(call.frame)
                    return (spot, *trail) if spot else trail
        # After `model.forward(x)`, a layer that it builds is called on the same path.
        here = self._spots.trail(call.frame)
        return history.trail if history.trail[1:] == here[1:] and len(here) > 1 else ()

    def _report_unregistered(
        self, visit: Visit, call: Call, effect: Effect, part: Any, holder: Any, trail: Trail
    ) -> None:
        called = [(spot, "the layer is called here") for spot in self._spots.trail(call.frame)[:1]]
        visit.use.suspect(
            "DET303",
            trail,
            model=type(holder).__name__,
            part=type(part).__name__,
            is_new=trail == self._histories.of(part).trail,
            evidence=f"with {type(holder).__name__} in eval mode, {_describe(effect, part, call)}",
            device=device_of(call.values),
            related=[*called, *story(visit.use.model(), self._histories)],
        )

    def _report_forced(self, visit: Visit, call: Call, effect: Effect, chain: list[Any]) -> None:
        code, trail = "DET301" if effect.takes_mode else "DET302", self._spots.trail(call.frame)
        if visit.use.has_suspected(code, trail):
            return
        name = type(chain[0]).__name__
        visit.use.suspect(
            code,
            trail,
            model=name,
            part=None,
            function=effect.function,
            holders=[type(module).__name__ for module in chain],
            evidence=f"with {name} in eval mode, {_describe(effect, None, call)}",
            device=device_of(call.values),
            related=story(visit.use.model(), self._histories),
        )


def _describe(effect: Effect, layer: Any, call: Call) -> str:
    subject = f"`{effect.function}`" + ("" if layer is None else f" in {type(layer).__name__}")
    if not effect.is_random:
        return f"{subject} normalised {describe(call.args[:1])} by the batch's own statistics"
    rate = "" if effect.rate is None else f" at a rate of {effect.rate:g}"
    return f"{subject} drew random numbers{rate}"


def _overrides_train(module: Any) -> bool:
    return "train" in vars(module) or any(
        "train" in vars(base) and not base.__module__.startswith("torch.")
        for base in type(module).__mro__
    )


def _contains(value: Any, module: Any, depth: int) -> bool:
    if not depth or not isinstance(value, PLAIN_CONTAINERS):
        return False
    items = value.values() if isinstance(value, dict) else value
    return any(item is module or _contains(item, module, depth - 1) for item in items)
