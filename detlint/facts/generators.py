"""Facts about generators, their seeds and their draws."""

from __future__ import annotations

from typing import NamedTuple

from detlint.catalog.schema_randomness import Generator
from detlint.facts.spans import Span
from detlint.facts.uses import Use


class Seeding(NamedTuple):
    """A call gives global generators, or a generator object, a seed; see also `FreshSeed`."""

    generators: tuple[str, ...]
    span: Span
    line: int
    # For a generator object: the global generators that its seed speaks for.
    stands_for: tuple[str, ...] | None
    is_in_loop: bool
    follows_training: bool
    is_in_entry_file: bool
    # Its function goes on to draw from the generator, and trains nothing.
    is_used_on_the_spot: bool
    # Its function, or its module's top level, seeds more than one generator.
    is_one_of_several: bool
    # It is an argument, as `random_state` is.
    is_for_one_call: bool
    # The file and qualified name of the application's handler that it runs in.
    handler: tuple[str, str] | None


class UnseededDraw(NamedTuple):
    """A program draws from a global generator that has no seed by then."""

    generator: str
    entry: Generator
    gives: str
    # The catalog's name for the call, and the one to show.
    subject: str
    callee: Span | str
    span: Span
    line: int
    # The file and the qualified name of each scope on the stack.
    stack: tuple[tuple[str, str], ...]
    # The last call in the program's own file on the way there.
    way_in: Span | None
    is_conditional: bool
    is_in_loop: bool
    # It stands at the top level of a notebook.
    is_in_cell: bool
    # A loader shuffles, or seeds its workers.
    is_by_loader: bool
    # The loader that makes it happen, and whether that may do so in workers, which it seeds.
    loader: Span | None
    may_be_in_workers: bool
    is_by_sampler: bool
    # It is part of a module's variable, a class's attribute or a function's default.
    is_at_import: bool
    # The call that starts the process in which it happens, and whether the parent has a seed.
    worker: Span | None
    is_left_in_parent: bool
    # The parameter with which the call could be given a seed of its own.
    seed_option: str
    # For weights: a checkpoint or a seeded draw replaces them, always or on some paths.
    is_replaced: bool
    may_be_replaced: bool
    # For weights: the program builds the same layer again, elsewhere, once it has the seed.
    is_rebuilt: bool
    # Some call seeds the generator in certain configurations.
    is_perhaps_seeded: bool
    # The generator is seeded only on a path that a run on a GPU does not take.
    is_skipped_on_gpu: bool
    uses: frozenset[Use]
    # A function or class on the stack is named for work that gives no result, such as a plot.
    is_in_side_work: bool


class EntropySource(NamedTuple):
    """A call whose result differs in every run."""

    description: str
    span: Span
    # It draws from a global generator that has no seed.
    is_draw: bool
    is_hash: bool


class NamedCall(NamedTuple):
    span: Span
    callee: Span | str


class FreshSeed(NamedTuple):
    """A generator takes a seed that differs in every run."""

    call: NamedCall
    subject: str
    depth: int
    # None if the call is given no seed, and so asks the system for one.
    source: EntropySource | None
    # The call that passes the source's value on to a helper.
    handover: NamedCall | None
    # The seed is a variable that holds None on the way that was followed, which ends in `caller`.
    is_given_none: bool
    # The line of a configuration that makes the seed None.
    configured_at: Span | None
    caller: NamedCall | None
    is_global: bool
    is_secure: bool
    # The generator is a part of some other object, and what to do about it.
    is_implicit: bool
    remedy: str
    # On some other path the seed, or the generator, is one that was given.
    is_fallback: bool
    # The seed is printed or made part of a text, so the run can be repeated.
    is_reported: bool
    # The new generator object is seeded afterwards, or replaced with one that is.
    is_seeded_later: bool
    # The entry hands the new generator object to its caller.
    is_returned: bool
    uses: frozenset[Use]
    is_in_tests: bool
    # Its file, or a function or class on the stack, is named for work that gives no result.
    is_in_side_work: bool
    # The entry calls or trains a model.
    is_beside_models: bool


class UnreadSeedOption(NamedTuple):
    """A program declares an option for a seed, and no code that can be read uses it."""

    flag: str
    span: Span
    # A library gets the parsed options, or the program imports modules by name.
    may_be_read_unseen: bool


class DrawnForSeed(NamedTuple):
    """A call's result may become a seed."""

    span: Span
