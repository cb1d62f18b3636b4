"""Facts about what is random in eval mode: dropout, masks, stray layers and augmented data."""

from __future__ import annotations

from enum import Enum, auto
from typing import NamedTuple

from detlint.catalog.schema import Dropout
from detlint.facts.spans import Span


class Caller(NamedTuple):
    """The call that led into a function."""

    function: str
    span: Span


class Occasion(NamedTuple):
    """How the code came to a place while a model may be in eval mode."""

    # None at the top level, and in the entry's own function.
    caller: Caller | None
    depth: int
    # It is reached only if a caller sets a flag that is off by default.
    is_on_request: bool
    # A function, a class or a tested option is named after a method that wants the randomness.
    is_named_deliberate: bool


class Rate(NamedTuple):
    """A value that a rate may have in eval mode."""

    is_known: bool
    # If it is not known: its default, if it has one.
    value: object
    # It is a parameter of the entry.
    is_given: bool
    # It stands for an argument that `**options` may or may not hold.
    is_omitted: bool
    # It is worked out from the mode, in a way that could not be followed.
    follows_mode: bool


class OpenFlag(NamedTuple):
    """A mode argument that is a parameter, and is on only by default."""

    name: str
    # Users call the model without it, so the default decides.
    is_default_used: bool


class Home(Enum):
    """The code that a call belongs to, if that is no model's."""

    SCRIPT = auto()
    FUNCTION = auto()
    # A decorated or nested function, or one that is handed a model, as registered backends are.
    BACKEND = auto()
    METHOD = auto()


class Rewritable(NamedTuple):
    """A call that always means one library function, and has `training` to hand."""

    # The rate's argument, if leaving it unevaluated changes nothing.
    pure_rate: Span | None


class DropoutCall(NamedTuple):
    """A dropout function or layer can run in eval mode, and no mode argument turns it off."""

    entry: Dropout
    # As the catalog spells what was called.
    spelling: str
    span: Span
    occasion: Occasion
    is_layer: bool
    # Empty if the function takes no rate.
    rates: tuple[Rate, ...]
    # The rate's expression, if it is a short name or number.
    plain_rate: Span | None
    is_mode_given: bool
    # The function that makes the call chooses its mode itself.
    is_mode_fixed: bool
    open_flag: OpenFlag | None
    # None in a model.
    home: Home | None
    # It is the model whose method the entry is.
    is_in_subject: bool
    # The entry is a test, and this is no code of a model in another file.
    is_in_test: bool
    # It stands directly in a torch module's method.
    is_in_method: bool
    # The parameter whose `training` attribute is sure to be that module's mode.
    mode_owner: str | None
    rewritable: Rewritable | None
    gradients: bool
    # The forward pass that it is in has turned gradients off around it.
    is_detached: bool
    # It runs in training, or else if an option is set, as under `self.training or self.keep_on`.
    is_opt_in: bool
    # Its function lets a graph choose between two results, where no `if` shows.
    is_near_graph_branch: bool
    # The entry declares the inputs of a model's graph.
    is_in_graph: bool
    # Outside a model: what it is given is random already, or its function prepares or trains.
    is_perturbation: bool


class FrozenFlag(NamedTuple):
    """A dropout function is given its module's mode in a symbolic trace, where that is train."""

    span: Span
    # What a message calls the two functions.
    callee: Span | str
    traced_at: Span
    tracer: Span | str


class EvalDraw(NamedTuple):
    """Random numbers are drawn where a model may be in eval mode."""

    spelling: str
    span: Span
    # What a message calls the function.
    callee: Span | str
    occasion: Occasion
    # The method through which a layer was called; None in a function that is judged on its own.
    forward: str | None
    # It stands directly in the forward pass of a layer that is named after dropping.
    is_whole_layer: bool
    # They are turned into zeros and ones, and the cut-off is a fraction or is named as a rate.
    is_cut_at_rate: bool
    # They multiply, fill or select from other values, or choose a branch.
    is_applied: bool
    # They choose a branch, as in layer drop and in most augmentations.
    is_tested: bool
    # They are indices, picked and not masked.
    is_picked: bool
    # They choose between two versions, as in `mask * a + (1 - mask) * b`.
    is_blended: bool
    # A value that they are combined with depends on the mode.
    follows_mode: bool
    # Their function looks at the mode somewhere.
    reads_mode: bool
    # The forward pass is given a rate with each call.
    takes_rate: bool
    # What the names of their functions, their guards and their rate speak of.
    is_named_dropout: bool
    is_named_for_training: bool
    # The forward pass works out an objective, or its file is one of augmentations.
    is_near_training: bool


class ModeLayerAt(NamedTuple):
    """A layer whose output depends on the mode, and which nothing has switched."""

    description: str
    span: Span | None


class FreshLayer(NamedTuple):
    """A module's method builds a module and then calls it, so no `eval()` can come between."""

    span: Span
    layer: ModeLayerAt
    called_at: Span
    occasion: Occasion
    # It is built on first use only, and kept as a part of the module.
    is_kept: bool


class HiddenLayer(NamedTuple):
    """A module holds a layer that it built only in a plain container, and uses that container."""

    span: Span
    attribute: str
    container: str
    layer: ModeLayerAt
    # The module's own `train` or `eval` deals with the container.
    is_switched_by_hand: bool
    is_in_subject: bool


class Zeroing(Enum):
    """What shows that a rate is set to 0 for evaluation."""

    # A test of the mode leads there.
    UNDER_TEST = auto()
    # The module's own `eval` or `train` does it.
    IN_SWITCH = auto()
    # A method does it that a trainer calls for validation, or that is named after validation.
    IN_HOOK = auto()
    IN_VALIDATION = auto()
    # A program runs the model in eval mode next, and goes on training afterwards.
    BETWEEN_EPOCHS = auto()


class ZeroedRate(NamedTuple):
    """A module's dropout rate is set to 0 for evaluation, and no code gives it another."""

    span: Span
    rate: Span
    reason: Zeroing
    trained_at: Span | None


class Purpose(Enum):
    """A sign of what a data set is for."""

    # Its own arguments choose such a split.
    EVALUATION_SPLIT = auto()
    TRAINING_SPLIT = auto()
    # It is kept under a key or an attribute of such a name, or such a function gives it out.
    KEPT_FOR_EVALUATION = auto()
    # It goes to such a function or parameter, or to a model in eval mode or without gradients.
    EVALUATED = auto()
    # A model learns from it, it is joined to other data, or it goes by such a name.
    TRAINED_ON = auto()
    # It is shuffled, passed to a function that is named after training, or read with gradients.
    READ_AS_IN_TRAINING = auto()


class RandomStep(NamedTuple):
    """A draw that fetching a sample makes."""

    callee: Span | str
    span: Span
    is_augmentation: bool
    is_certain: bool


class RandomData(NamedTuple):
    """A data set whose samples go through random steps."""

    span: Span
    steps: tuple[RandomStep, ...]
    purposes: frozenset[Purpose]
    # It is one of the parts that a data set is split into.
    is_part: bool
    # The data sets that it takes its samples from.
    sources: frozenset[Span]
    # Its names speak of several random views of a sample.
    is_named_deliberate: bool
    is_in_tests: bool
    depth: int
