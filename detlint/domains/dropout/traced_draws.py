"""What became of a draw in eval mode, and what the declared names around it say of its purpose."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from detlint.domains.common import guesses
from detlint.domains.common.origins import Origins
from detlint.domains.common.surroundings import walk
from detlint.domains.common.tags import callee_of
from detlint.domains.dropout.occasions import Occasions, Visit
from detlint.facts.dropout import EvalDraw
from detlint.interp.library_call import LibraryCall
from detlint.interp.run import Run
from detlint.state.objects import Frame
from detlint.state.values import Value, constant
from detlint.syntax import ir


@dataclass(eq=False)
class TracedDraw:
    """The flags mean what they do in `EvalDraw`."""

    call: LibraryCall
    result: Value
    visit: Visit
    forward: Frame | None
    is_uniform: bool
    # What is added to the numbers before they are cut, and all that decides where they are cut.
    shifts: list[Value] = field(default_factory=list)
    cut_offs: list[Value] = field(default_factory=list)
    # The arguments of the methods that work on the numbers, such as the count in `topk`.
    settings: list[Value] = field(default_factory=list)
    # The keywords under which the outcome of a comparison is passed on.
    passed_as: set[str] = field(default_factory=set)
    is_cut: bool = False
    is_scaled: bool = False
    is_complemented: bool = False
    is_blended: bool = False
    is_applied: bool = False
    is_tested: bool = False
    follows_mode: bool = False


def describe_draw(run: Run, draw: TracedDraw, calls: Mapping[Frame, set[str]]) -> EvalDraw | None:
    """None for numbers that are neither applied as a mask nor named as one, such as noise."""
    call, stack, forward = draw.call, draw.visit.stack, draw.forward
    origins = run.domain(Origins)
    cut_offs = origins.behind(draw.cut_offs, through_tensors=2)
    settings = origins.behind([*draw.settings, *call.arguments.values()], through_tensors=0)
    around = [*origins.names_of([*cut_offs, *settings]), *draw.visit.guards]
    is_named_dropout = guesses.named(run, "dropout", stack[-1].name, *around)
    if not is_named_dropout and not (draw.is_cut and draw.is_applied):
        return None
    # The innermost layer, and the helpers that it calls.
    layers = [i for i, frame in enumerate(stack) if frame.is_forward or frame is forward]
    frames = stack[layers[-1] if layers else -1 :]
    layer = frames[0]
    return EvalDraw(
        call.name,
        call.site.span,
        callee_of(call),
        run.domain(Occasions).describe(draw.visit, forward.receiver if forward else None),
        forward.short_name if forward else None,
        is_whole_layer=forward is stack[-1] and guesses.within(run, "dropout", stack[-1:]),
        is_cut_at_rate=any(map(_is_fraction, cut_offs))
        or guesses.named(run, "mask-rate", *origins.names_of(cut_offs)),
        is_applied=draw.is_applied,
        is_tested=draw.is_tested,
        is_picked="picks" in call.roles,
        is_blended=draw.is_blended,
        follows_mode=draw.follows_mode or any(map(origins.follows_mode, draw.cut_offs)),
        reads_mode=guesses.named(run, "training-flag", *_declared_in(stack[-1])),
        takes_rate=guesses.named(run, "rate", *_parameters_of(layer)[2:]),
        is_named_dropout=is_named_dropout,
        is_named_for_training=guesses.named(run, "objective-mask", *around, *draw.passed_as)
        or guesses.within(run, "objective-mask", frames)
        or guesses.within(run, "augmentation", frames),
        is_near_training=guesses.named(
            run, "objective-mask", *_declared_in(layer), *calls.get(layer, ())
        )
        or guesses.named(run, "augmentation", layer.file.path.rpartition("/")[2]),
    )


def _is_fraction(value: Value) -> bool:
    number = constant(value)
    return isinstance(number, float) and 0 < number < 1


def _parameters_of(frame: Frame) -> list[str]:
    node = frame.function.node if frame.function else None
    return [parameter.name for parameter in node.parameters] if node else []


def _declared_in(frame: Frame) -> set[str]:
    """The parameters, attributes, keywords and keys that a function uses."""
    node = frame.function.node if frame.function else None
    found = set(_parameters_of(frame))
    for one in walk(node.body if node else ()):
        if isinstance(one, ir.Attribute):
            found.add(one.name)
        elif isinstance(one, ir.Argument) and one.keyword:
            found.add(one.keyword)
        elif isinstance(one, ir.Mapping | ir.Subscript):
            keys = one.keys if isinstance(one, ir.Mapping) else [one.index]
            found.update(str(key.value) for key in keys if isinstance(key, ir.Constant))
    return found
