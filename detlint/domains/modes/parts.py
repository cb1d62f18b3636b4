"""The part that a called model plays in training: a GAN's generator, or a momentum copy."""

from __future__ import annotations

from detlint.domains.common import guesses
from detlint.domains.common.journal import journal
from detlint.domains.common.surroundings import walk
from detlint.domains.modes import switching
from detlint.domains.modes.records import ModelCall, records
from detlint.facts.modes import Part
from detlint.interp.instances import unwrapped
from detlint.interp.run import Run
from detlint.state.objects import Instance
from detlint.state.values import Holder, Unknown, Value
from detlint.syntax import ir


class Parts:
    """`trained` are the models that are called with gradients on, for a backward pass."""

    def __init__(self, run: Run, trained: set[Holder]) -> None:
        self._run, self._trained = run, trained
        notes = records(run)
        backward_passes = set(journal(run).backward_passes)
        # A GAN's two models have a backward pass each.
        self._generators = _generators(run) & trained if len(backward_passes) > 1 else set()
        names = {n for call in notes.calls if call.trained_when for n in declared_names(call)}
        if backward_passes:
            # A discriminator without a layer that depends on the mode leaves no call behind.
            names |= {one.cls.name for one in journal(run).instances if one.cls and one.is_module}
        self._has_adversary = guesses.named(run, "adversary", *names)

    def of(self, call: ModelCall) -> Part:
        run, model = self._run, call.model
        names = declared_names(call)
        kinds = [model.cls.name] if isinstance(model, Instance) and model.cls else []
        is_generator = model in self._generators
        played = {
            Part.GENERATOR: is_generator or guesses.named(run, "sampler", *names, *kinds),
            Part.RIVAL: is_generator or self._has_adversary,
            Part.FOLLOWER: self._follows_another(model) or guesses.named(run, "momentum", *names),
            Part.STATELESS: guesses.named(run, "stateless", *names) or call.is_construction,
        }
        return Part(sum(part.value for part, holds in played.items() if holds))

    def _follows_another(self, model: Holder) -> bool:
        """It takes the weights of a trained model, or is the twin of one and loads none."""
        loads = [load for load in records(self._run).loads if load.model is model]
        if loads:
            return any(load.source in self._trained for load in loads)
        kind = _kind_of(model)
        return bool(kind) and any(
            other is not model and _kind_of(other) == kind for other in self._trained
        )


def _kind_of(model: Value) -> object:
    """Twins have one class, or one place of birth, whatever they are wrapped in."""
    model = unwrapped(model)
    return getattr(model, "cls", None) or getattr(model, "site", None)


def _generators(run: Run) -> set[Holder]:
    """A discriminator is given a generator's output at one time, and real data at another."""
    return {
        feeder
        for judge, feeds in records(run).feeds.items()
        if frozenset() in feeds
        for feed in feeds
        if len(feed) == 1
        for feeder in feed
        if not switching.is_part_of(run, judge, feeder)
    }


def declared_names(call: ModelCall) -> list[str]:
    """The parameter, attributes and keys by which a call gets at its model."""
    function = call.stack[-1].function
    parameters = (
        [one.name for one in function.node.parameters] if function and function.node else []
    )
    names = [call.model.label] if isinstance(call.model, Unknown) else []
    for node in walk([call.mention.node] if call.mention else []):
        if isinstance(node, ir.Attribute):
            names.append(node.name)
        elif isinstance(node, ir.Constant) and isinstance(node.value, str):
            names.append(node.value)
        elif isinstance(node, ir.Name) and node.id in parameters:
            names.append(node.id)
    return names
