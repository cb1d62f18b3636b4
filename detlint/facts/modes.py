"""Facts about models: where they are called, in which mode, and what becomes of the result."""

from __future__ import annotations

from enum import Flag, auto
from typing import Literal, NamedTuple

from detlint.facts.spans import Span


class Purpose(Flag):
    """What the name of a function says that it is for."""

    EVALUATION = auto()
    # Evaluation that is the function's whole job, not a step that a caller has prepared for.
    WHOLE_EVALUATION = auto()
    TRAINING = auto()
    # It, or a function or class around it, is named for training.
    PART_OF_TRAINING = auto()
    # It, or a function or class around it, is named for keeping dropout on.
    SAMPLING = auto()
    TEST = auto()


class Part(Flag):
    """The part that a model plays, by what is done with it or by a name that was declared."""

    GENERATOR = auto()
    # It trains beside a discriminator.
    RIVAL = auto()
    # Its weights follow those of another model, as a momentum encoder's do.
    FOLLOWER = auto()
    # It is probably no model at all, but a loss, a transform or a class.
    STATELESS = auto()


class Routine(NamedTuple):
    """A running function, or the top level of a file."""

    path: str
    # Its qualified name, as in `Span.scope`.
    scope: str
    name: str
    called_at: Span | None
    is_function: bool
    is_method: bool
    is_private: bool
    # It is a method of the object whose method the entry is.
    is_of_subject: bool
    # Known only for a function that is named for evaluation.
    loops: bool
    purposes: Purpose


class Habits(NamedTuple):
    """What a function, or a top-level statement, does anywhere in its code."""

    loops: bool
    calls_eval: bool
    calls_backward: bool
    steps: bool
    # It reads `.grad`, or asks for the gradient of something.
    handles_gradients: bool


class ModelFacts(NamedTuple):
    # Tells the models of one entry apart.
    number: int
    built_at: Span | None
    loaded_at: Span | None
    # The line of a configuration that names its class.
    named_at: Span | None
    # It is of a class of the project's, and derives from no library's model.
    is_projects_own: bool
    is_copy: bool
    # It is called with gradients on, for a backward pass.
    is_trained: bool
    # An optimizer holds weights of it. None if no optimizer was seen.
    is_optimized: bool | None


class LayerFacts(NamedTuple):
    """A layer whose output depends, or may depend, on the mode."""

    number: int
    built_at: Span | None
    # The line of a configuration that gives its rate.
    rate_at: Span | None
    # Empty for a part whose layers the source does not show.
    description: str
    is_certain: bool
    is_random: bool
    # Its noise is how an agent explores.
    explores: bool


class Thaw(NamedTuple):
    """A part was put in eval mode on its own, and its parent's `train()` undid that."""

    frozen_at: Span | None
    part: int | None
    # It was a library's loader that had put it there.
    was_as_loaded: bool


class ModeFacts(NamedTuple):
    """A mode and its cause. `entry` is the mode that the entry's caller left."""

    kind: Literal["train", "eval", "entry", "unknown", "inherit"]
    # Each run of a switch gives another.
    number: int
    set_at: Span | None
    # The model that was switched; None if this is the mode that it was built in.
    target: int | None
    # It was set on chosen layers, or by a function that is named for sampling.
    is_selective: bool
    is_for_sampling: bool
    # It rests on a guess about code that could not be followed.
    is_presumed: bool
    # A library set it in order to run a validation pass of its own.
    is_for_validation: bool
    # A library's loader has left the model in it.
    is_as_loaded: bool
    # Another method of the entry's object set it, in an earlier call.
    is_left_by_sibling: bool
    thaw: Thaw | None
    # It was set on a part of the called model whose weights are kept from training too.
    freezes: bool


class Way(NamedTuple):
    """One way in which a model call can happen."""

    layer: LayerFacts
    mode: ModeFacts
    has_gradients: bool
    gradients_off_at: Span | None
    # The output reaches a backward pass on such a path: this time, or on any pass of its loop.
    is_trained: bool
    is_ever_trained: bool
    # It takes a training flag that is true.
    needs_training_flag: bool
    # It lies in a branch of `forward` that an unknown training flag has to be false for.
    needs_eval_flag: bool
    # For the mode of a loader: an optimizer holds the layer, and nothing may have frozen it.
    is_fine_tuned: bool


class Fate(NamedTuple):
    """What becomes of a model's output."""

    is_trained: bool
    shown_at: Span | None
    is_printed_whole: bool
    is_compared: bool
    is_measured_for_spread: bool
    is_discarded: bool
    shape_is_read: bool
    # It goes to code that is not followed.
    escapes: bool


class ModelCalled(NamedTuple):
    """A model that has, or may have, a layer that depends on the mode is called or exported."""

    span: Span
    # The code that gives the model, and the same if it can be written a second time.
    name: Span
    spelling: Span | None
    model: ModelFacts
    parts: Part
    # Outermost first.
    stack: tuple[Routine, ...]
    habits: Habits
    ways: tuple[Way, ...]
    fate: Fate
    is_export: bool
    # For a model of unknown class: the method that is taken to run it.
    method: str
    # A trainer makes the call, and steps the optimizer.
    is_driven: bool
    # A function further out on the stack takes a step, and none of them asks for gradients.
    is_stepped_by_caller: bool
    # Made by another module's `forward`, which is how models use their parts.
    is_nested: bool
    # In a loop that gives it the same input every time.
    is_repeated: bool
    # Another call in its function, and in its loop, is trained on the same batch.
    shares_a_training_batch: bool
    # Its file imports another framework, and not torch.
    is_foreign: bool


class GradientsLost(NamedTuple):
    """A backward pass starts from a loss that could not be traced to a model call."""


class Sibling(NamedTuple):
    """A method that puts something in eval mode, and that the entry did not run."""

    name: str
    purposes: Purpose
    loops: bool


class SubjectClass(NamedTuple):
    """The class whose method the entry is, if that method calls a model."""

    has_unknown_base: bool
    # The entry overrides a method of a base class.
    is_hooked: bool
    # Some method calls `train()` or `eval()`.
    switches: bool
    siblings: tuple[Sibling, ...]


class SwitchNamed(NamedTuple):
    """A statement names a model's `eval` or `train`, and does not call it."""

    span: Span
    expression: Span
    method: str
    spelling: Span | None
    is_surely_a_module: bool
    # All that runs until the next switch was seen, and would take no harm from the call.
    can_be_called: bool


class FlagAssigned(NamedTuple):
    """`.training` is assigned on a model that has, or may have, modules in it."""

    span: Span
    receiver: Span
    spelling: Span | None
    # None if it is no constant.
    value: object
    # The layers inside, which keep their mode. Certain ones come first.
    missed: tuple[LayerFacts, ...]
    is_in_constructor: bool
    # The same code also makes the call that the assignment means.
    is_also_switched: bool
    # The same function has called `train` or `eval` of something.
    is_among_calls: bool
    # Nothing shows that the object is torch's, and its file does not import torch.
    is_foreign: bool


class EvalFits(NamedTuple):
    """A program neither trains nor switches a model, and `eval()` can follow where it is built."""

    model: int
    built_at: Span
    spelling: Span
