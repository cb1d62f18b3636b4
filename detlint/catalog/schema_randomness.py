"""The form of catalog entries about generators, seeds and the order of data.

Here the spelling `<any>.name` stands for a method of an object whose class is unknown.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from detlint.catalog.schema import Condition, Entry

Gives = Literal[
    "numbers", "uniform", "mask", "order", "weights", "augmentation", "dropout", "samples"
]
# Draws that no hand-written dropout is made of.
NOT_BY_HAND = ("weights", "dropout", "samples")
NEVER = Condition("False")


@dataclass(frozen=True, kw_only=True)
class Generator(Entry):
    """A global generator, spelt `<generator>.name`."""

    title: str
    # The call to recommend for seeding it.
    remedy: str
    # The generator that it takes its seed from, unless it is given one.
    follows: str = ""
    # The generator that serves the same functions on a GPU.
    on_gpu: str = ""
    # What a reader may not know of it, to end a message with.
    note: str = ""
    # A forked process seeds it anew from the system.
    lost_on_fork: bool = False
    # False if some of the calls that use it draw nothing.
    certain: bool = True


@dataclass(frozen=True, kw_only=True)
class Seeder(Entry):
    """A call that seeds global generators."""

    generators: tuple[str, ...]
    # Generators that it seeds in some configurations.
    may_cover: tuple[str, ...] = ()
    # Libraries whose generator objects take the seed, if they are built afterwards.
    reaches: tuple[str, ...] = ()
    # The parameter that holds the seed; none if the call finds it elsewhere.
    seed: str = "input"
    # When the call takes its seed from the system.
    fresh: Condition = NEVER


@dataclass(frozen=True, kw_only=True)
class OwnGenerator(Entry):
    """A call that builds or seeds a generator object, which no global seed reaches."""

    fresh: Condition = NEVER
    # The global generators that a program which seeds this one evidently wants seeded too.
    stands_for: tuple[str, ...] = ()
    # The name under which it counts as a program's seed, for a library with no global generator.
    counts_as: str = ""
    # It exists to be unpredictable.
    secure: bool = False
    # The parameter that holds the seed, if that is not the first.
    seed: str = ""
    # The seed holds for this call alone, which draws from a global generator without one.
    for_one_call: bool = False
    # The generator is a part of some other object, so only a program that seeds is held to it.
    implicit: bool = False
    # It counts only if its object `holds` a random transform, or `is` one and gets called.
    transform: Literal["holds", "is"] | None = None
    # The name by which a seeder `reaches` it, or a loader `reseeds` it.
    library: str = ""
    remedy: str = "pass it a seed"


@dataclass(frozen=True, kw_only=True)
class LazyGenerator(Entry):
    """A call whose result asks the system for a seed at its first draw, unless it has one."""

    generator: str
    # The methods that draw, and the keyword with which they, or the call, take a seed.
    draws: tuple[str, ...]
    seed: str = "seed"
    # Attributes with a generator of their own, each with what it is for, and their class.
    parts: dict[str, str] = field(default_factory=dict)
    class_of_parts: str = ""
    # It draws through the objects that it is given, or that functions which it is given build.
    wraps: bool = False


@dataclass(frozen=True, kw_only=True)
class DrawingAttribute(Entry):
    """An attribute whose `value` makes its object draw from a global generator."""

    generator: str
    # The method that then draws.
    method: str
    # An attribute that gives the object a generator of its own.
    unless_set: str = ""


@dataclass(frozen=True, kw_only=True)
class Family(Entry):
    """A call whose result is of the class `name`, as are its items and its methods' results."""

    name: str


@dataclass(frozen=True, kw_only=True)
class Launcher(Entry):
    """A call that runs the user's code in another process."""

    # The parameter, or a path from one, with the start method. Without one the default holds.
    method: str = ""
    # It uses the processes that its receiver has started.
    joins: bool = False


@dataclass(frozen=True, kw_only=True)
class StartMethod(Entry):
    """A call that sets the default way of starting processes."""


@dataclass(frozen=True, kw_only=True)
class Reseeder(Entry):
    """A method that gives a generator object the seed or state in its argument."""

    # Attributes of the object whose assignment does the same.
    attributes: tuple[str, ...] = ()
    of_transforms: bool = False


@dataclass(frozen=True, kw_only=True)
class Sink(Entry):
    """A call at which a value's way ends, with what it does with the value."""

    use: Literal["names", "waits", "plots", "prints", "traces", "saves"]
    # The position of an argument that only names a file. A method's receiver is at 0.
    path: int | None = None


@dataclass(frozen=True, kw_only=True)
class Entropy(Entry):
    """A call whose result differs in every run."""

    source: str
    # It varies only if it is given text.
    of_text: bool = False


@dataclass(frozen=True, kw_only=True)
class Draw(Entry):
    """A call that draws from a global generator."""

    generator: str
    gives: Gives = "numbers"
    # It builds an object that draws when it is used.
    later: bool = False
    # Keywords with which it may draw from elsewhere, or not at all.
    unless_given: tuple[str, ...] = ()
    # Keywords of which one must be given.
    if_given: tuple[str, ...] = ()
    # The weights show only after training, or a checkpoint may bring them along.
    needs_training: bool = False
    # It chooses among the elements that it is given.
    picks: bool = False


@dataclass(frozen=True, kw_only=True)
class WeightReset(Entry):
    """A call that replaces the weights of its first argument."""

    by: Literal["loading", "drawing"]


@dataclass(frozen=True, kw_only=True)
class Option(Entry):
    """A call that declares a command-line option, with its names as the first arguments."""


@dataclass(frozen=True, kw_only=True)
class OptionParser(Entry):
    """A call that returns the parsed options."""


@dataclass(frozen=True, kw_only=True)
class Transform(Entry):
    """A class whose objects change samples: at random, if it names a generator.

    Without one it applies the transforms that it is given.
    """

    generator: str = ""


@dataclass(frozen=True, kw_only=True)
class DataSet(Entry):
    """A call that makes data sets, from the transforms and data sets that it is given."""

    shape: Literal["one", "parts", "union"] = "one"


@dataclass(frozen=True, kw_only=True)
class Loader(Entry):
    """A class that reads a data set, in the main process or in workers that it seeds."""

    generator: str
    workers: str = "num_workers"
    # The parameters that hold the user's code, apart from the first.
    runs: tuple[str, ...] = ()
    # The parameters that hold samplers, which run in the main process.
    samplers: tuple[str, ...] = ()
    # The parameter with the function that each worker begins with.
    initializer: str = ""
    # The library whose transforms it seeds from its own generator.
    reseeds: str = ""


@dataclass(frozen=True, kw_only=True)
class Sampler(Entry):
    """A class that gives a loader its indices, or passes on those of another sampler."""

    # It takes only the rows that it is given.
    takes_some: bool = False
    # When it shuffles by a `seed` and an epoch that it has to be told.
    needs_epoch: Condition = NEVER


@dataclass(frozen=True, kw_only=True)
class EpochSetter(Entry):
    """A call that tells the samplers or loaders which it is given each epoch."""

    # For a method that tells them one epoch: the attribute whose assignment does the same.
    attribute: str = ""


@dataclass(frozen=True, kw_only=True)
class KeyUse(Entry):
    """A pure function of a `key`, its first argument."""

    # `derives` gives other keys, and the same ones for the same arguments.
    use: Literal["draws", "derives"]


@dataclass(frozen=True, kw_only=True)
class StateRestore(Entry):
    """A call that puts a saved state back in global generators."""

    generators: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class OptimizerMethod(Entry):
    """A method that gives or takes an optimizer's state, or shows that its object is one."""

    use: Literal["saves", "loads", "steps"]


@dataclass(frozen=True, kw_only=True)
class Unordered(Entry):
    """A call whose results come in no fixed order."""

    order: Literal["set", "listing", "walk", "workers"]
    # For a listing of items that can be sorted: what holds them.
    gives: Literal["list", "iterator", "unknown"] = "unknown"
    # For a method of any object: the classes for which `gives` is known to hold.
    sortable_on: tuple[str, ...] = ()
    # A switch that fixes the order.
    fixed_by: str = ""


@dataclass(frozen=True, kw_only=True)
class OrderUse(Entry):
    """What a call does with the order of its arguments."""

    # `sorts` works in place, `sorted` gives a copy, and `counts` gives the numbers from 0 up.
    use: Literal[
        "keeps",
        "counts",
        "numbers",
        "pairs",
        "sorts",
        "sorted",
        "shuffles",
        "splits",
        "batches",
        "groups",
    ]


@dataclass(frozen=True, kw_only=True)
class Elements(Entry):
    """What a call's result is, or is a collection of."""

    are: Literal["text", "numbers"]


TABLES: dict[str, type[Entry]] = {
    "generator": Generator,
    "seeder": Seeder,
    "own_generator": OwnGenerator,
    "lazy_generator": LazyGenerator,
    "drawing_attribute": DrawingAttribute,
    "family": Family,
    "launcher": Launcher,
    "start_method": StartMethod,
    "sampler": Sampler,
    "epoch_setter": EpochSetter,
    "key_use": KeyUse,
    "state_restore": StateRestore,
    "optimizer_method": OptimizerMethod,
    "reseeder": Reseeder,
    "sink": Sink,
    "entropy": Entropy,
    "draw": Draw,
    "weight_reset": WeightReset,
    "option": Option,
    "option_parser": OptionParser,
    "transform": Transform,
    "data_set": DataSet,
    "loader": Loader,
    "unordered": Unordered,
    "order_use": OrderUse,
    "elements": Elements,
}
