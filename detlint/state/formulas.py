"""Conditions that the source leaves open, so that a flag tested twice means the same twice."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Mapping
from itertools import count
from typing import Any

# What a path has learnt: formulas with their truth, and subjects with the constant they equal.
Assumed = Mapping[Any, Any]
# Assuming this makes every training flag false.
IN_EVAL = "in eval"
_LARGEST = 24
_NUMBERS = count()


class Formula:
    """Compared by identity; `Formulas` makes sure that equal ones are the same object."""

    __slots__ = ("about_training", "number", "size")
    about_training: bool
    # It grows with each formula that is made.
    number: int
    size: int


class Atom(Formula):
    """An unknown truth. If it says `subject == constant`, other constants exclude it."""

    __slots__ = ("constant", "label", "subject", "test")

    def __init__(self, label: str = "", about_training: bool = False) -> None:
        self.label = label
        self.about_training = about_training
        self.number, self.size = next(_NUMBERS), 1
        self.subject: Hashable = None
        self.constant: object = None
        # For a comparison such as `subject > 0`: how it comes out for a number.
        self.test: Callable[[float], bool] | None = None


class Choice(Formula):
    """`yes if test else no`, which also spells not, and, and or."""

    __slots__ = ("no", "test", "yes")

    def __init__(self, test: Formula, yes: Truth, no: Truth) -> None:
        self.test, self.yes, self.no, self.number = test, yes, no, next(_NUMBERS)
        self.about_training, self.size = test.about_training, test.size
        for part in (yes, no):
            if not isinstance(part, bool):
                self.about_training |= part.about_training
                self.size += part.size


Truth = Formula | bool


class Formulas:
    def __init__(self) -> None:
        self._known: dict[Hashable, Formula] = {}

    def atom(self, key: Hashable, label: str = "", about_training: bool = False) -> Formula:
        if key not in self._known:
            self._known[key] = Atom(label, about_training)
        return self._known[key]

    def equals(self, subject: Hashable, constant: object, label: str, training: bool) -> Formula:
        atom = self.atom((subject, "==", constant), label, training)
        assert isinstance(atom, Atom)
        atom.subject, atom.constant = ("value of", subject), constant
        return atom

    def bound(self, atom: Formula, subject: Hashable, test: Callable[[float], bool]) -> None:
        assert isinstance(atom, Atom)
        atom.subject, atom.test = ("value of", subject), test

    def choice(self, test: Truth, yes: Truth, no: Truth) -> Truth:
        if isinstance(test, bool):
            return yes if test else no
        yes, no = True if yes is test else yes, False if no is test else no
        if isinstance(yes, Choice) and yes.test is test:
            yes = yes.yes
        if isinstance(no, Choice) and no.test is test:
            no = no.no
        if yes is no:
            return yes
        if yes is True and no is False:
            return test
        if isinstance(test, Choice) and test.yes is False and test.no is True:
            return self.choice(test.test, no, yes)
        key = (test, yes, no)
        if key not in self._known:
            choice = Choice(test, yes, no)
            self._known[key] = choice if choice.size <= _LARGEST else Atom()
        return self._known[key]

    def negation(self, truth: Truth) -> Truth:
        return self.choice(truth, False, True)


def decide(truth: Truth, assumed: Assumed) -> bool | None:
    """What the assumptions make of a formula; None if they leave it open."""
    while truth is not True and truth is not False:
        known: bool | None = assumed.get(truth)
        if known is not None:
            return known
        if type(truth) is Atom:
            if truth.about_training and IN_EVAL in assumed:
                return False
            if truth.subject is None or truth.subject not in assumed:
                return None
            value = assumed[truth.subject]
            if truth.test is None:
                return bool(value == truth.constant)
            return truth.test(value) if isinstance(value, int | float) else None
        assert type(truth) is Choice
        test = decide(truth.test, assumed)
        if test is None:
            yes = decide(truth.yes, assumed)
            return yes if yes is not None and yes is decide(truth.no, assumed) else None
        truth = truth.yes if test else truth.no
    return truth


def consequences(truth: Truth, holds: bool, assumed: Assumed) -> list[tuple[Any, Any]]:
    """The assumptions that follow from a formula's being true, or false."""
    found: list[tuple[Any, Any]] = []
    while type(truth) is Choice:
        found.append((truth, holds))
        test = decide(truth.test, assumed)
        if test is None:
            if decide(truth.no, assumed) is (not holds):
                test = True
            elif decide(truth.yes, assumed) is (not holds):
                test = False
            else:
                return found
            found += consequences(truth.test, test, assumed)
        truth = truth.yes if test else truth.no
    if type(truth) is Atom:
        found.append((truth, holds))
        if holds and truth.subject is not None and truth.test is None:
            found.append((truth.subject, truth.constant))
    return found


def extended(assumed: Assumed, truth: Truth, holds: bool) -> Assumed:
    wider = dict(assumed)
    wider.update(consequences(truth, holds, assumed))
    return wider


def atoms(truth: object) -> Iterator[Atom]:
    if isinstance(truth, Atom):
        yield truth
    elif isinstance(truth, Choice):
        for part in (truth.test, truth.yes, truth.no):
            yield from atoms(part)


def needs_training(assumed: Assumed) -> bool:
    """Whether a path can be taken only while some training flag is true."""
    for formula, holds in assumed.items():
        if isinstance(formula, Formula) and formula.about_training:
            if decide(formula, {IN_EVAL: True}) is (not holds):
                return True
    return False
