"""Plans the entries in which a method starts from the modes that its siblings can leave."""

from __future__ import annotations

from collections.abc import Iterator

from detlint.driver.results import EntryResult
from detlint.index.families import Family
from detlint.index.survey import Survey, Unit
from detlint.triggers import callers as hints

_MOST_SIBLINGS = 3


def sequels(
    survey: Survey, family: Family, method: Unit, result: EntryResult
) -> Iterator[tuple[Unit, tuple[str, ...]]]:
    """The methods to run for what `method` does, each with those that may run before it."""
    outer = family.outer_methods
    leading = [one for one, words in outer.items() if f"self.{method.chunk.name}" in words]
    training = [one for one, words in outer.items() if hints.may_train(words)]
    if result.leaves_own_model_in_eval:
        yield from _pairs(survey, family, training, leading, "train")
    if result.relies_on_constructor:
        yield from _pairs(survey, family, leading, training, "eval")


def _pairs(
    survey: Survey, family: Family, later: list[Unit], earlier: list[Unit], cure: str
) -> Iterator[tuple[Unit, tuple[str, ...]]]:
    # A method that is only there to switch tells its users to call it in between.
    is_offered = any(hints.only_switches(words, cure) for words in family.outer_methods.values())
    for method in later[:_MOST_SIBLINGS]:
        yield method, ()
        before = tuple(one.chunk.name for one in earlier if one != method)[:_MOST_SIBLINGS]
        if before and not is_offered and not _users_may_switch(survey, family, method, cure):
            yield method, before


def _users_may_switch(survey: Survey, family: Family, method: Unit, cure: str) -> bool:
    name = method.chunk.name
    files = {one.path for one in survey.mentions(name) if f"{name}(" in one.chunk.words}
    own = {(one.path, one.chunk.name) for one in family.classes}
    return any(
        f"{cure}(" in unit.chunk.words and (unit.path, unit.owner) not in own
        for path in files
        for unit in survey.units_in(path)
    )
