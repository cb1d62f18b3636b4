"""The form of catalog entries about generators, seeds and the order of data.

Here the spelling `<any>.name` stands for a method of an object whose class is unknown.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from detlint.catalog.schema import Condition, Entry

Gives = Literal["numbers", "uniform", "mask", "order", "weights", "augmentation", "dropout"]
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


@dataclass(frozen=True, kw_only=True)
class Seeder(Entry):
    """A call that seeds global generators."""

    generators: tuple[str, ...]
    # Generators that it seeds in some configurations.
    may_cover: tuple[str, ...] = ()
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


@dataclass(frozen=True, kw_only=True)
class Reseeder(Entry):
    """A method that gives a generator object the seed or state in its argument."""

    # Attributes of the object whose assignment does the same.
    attributes: tuple[str, ...] = ()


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


@dataclass(frozen=True, kw_only=True)
class Draw(Entry):
    """A call that draws from a global generator."""

    generator: str
    gives: Gives = "numbers"
    # It builds an object that draws when it is used.
    later: bool = False
    # Keywords with which it may draw from elsewhere, or not at all.
    unless_given: tuple[str, ...] = ()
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
