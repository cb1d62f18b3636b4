"""Blind spots: the places where the analysis lost track of something that a rule needed."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from detlint.base.finding import BlindKind
from detlint.facts.blind_spots import (
    BudgetSpent,
    DoubtfulSeed,
    EscapedModel,
    RefusedFile,
    UnknownModel,
)
from detlint.facts.generators import FreshSeed
from detlint.facts.spans import Span
from detlint.facts.store import Facts
from detlint.facts.switches import SwitchChanged

_CONFIRM = "run `detlint --confirm -- COMMAND`"
_COMPARE = "run `detlint --compare-runs -- COMMAND`"


class Lapse(NamedTuple):
    """A blind spot whose code is yet to be quoted."""

    span: Span
    kind: BlindKind
    message: str
    help: str


def lapses(facts: Facts) -> list[Lapse]:
    """One for each cause, however often it is met."""
    found = [*_of_files(facts), *_of_models(facts), *_of_seeds(facts), *_of_switches(facts)]
    for spent in facts.of(BudgetSpent):
        message = (
            "the analysis ran out of steps here, so this call and later ones were not followed"
        )
        found.insert(0, Lapse(spent.span, "budget", message, f"{_CONFIRM}, or split the program"))
    return list({one.span[:3]: one for one in reversed(found)}.values())[::-1]


def _of_files(facts: Facts) -> Iterator[Lapse]:
    for file in facts.of(RefusedFile):
        yield Lapse(
            file.span,
            "budget" if file.is_too_large else "unknown-setting",
            f"{file.path}:{file.line} was not read, so its values are unknown: {file.reason}",
            "keep the settings in a smaller file" if file.is_too_large else "correct the file",
        )


def _of_models(facts: Facts) -> Iterator[Lapse]:
    for model in facts.of(UnknownModel):
        if model.maker:
            message = f"`{model.maker}` gives a model of unknown class, whose layers go unchecked"
            advice = f"{_CONFIRM}, or declare `{model.maker}` in the catalog"
        else:
            message = "the class of this model is chosen at run time, so its layers are not checked"
            advice = f"{_CONFIRM}, or name the class in the source or in a YAML file of the project"
        yield Lapse(model.span, "unknown-model", message, advice)
    for escape in facts.of(EscapedModel):
        callee = f"`{escape.callee}`" if escape.callee else "this call"
        yield Lapse(
            escape.span,
            "escaped-model",
            f"{callee} is given a model and cannot be read, so its use of the mode is unknown",
            f"{_CONFIRM}, or declare it in the catalog",
        )


def _of_seeds(facts: Facts) -> Iterator[Lapse]:
    fresh = {seed.call.span for seed in facts.of(FreshSeed)}
    for seed in facts.of(DoubtfulSeed):
        cause = f"{seed.setting.path}:{seed.line}" if seed.setting else "the default of an option"
        if seed.doubt == "skipped":
            message = f"{cause} leads round this call, so a run has this seed only if the user asks"
            advice = "give the seed a value by default"
        elif seed.doubt == "missing":
            message = "this seed comes from outside the project, and may be missing"
            advice = f"give it a default, or {_COMPARE}"
        else:
            message = "this call cannot be read, and is taken to seed every generator"
            advice = f"declare it in the catalog, or {_COMPARE}"
        if seed.span not in fresh:
            yield Lapse(seed.span, "unknown-setting", message, advice)


def _of_switches(facts: Facts) -> Iterator[Lapse]:
    for change in facts.of(SwitchChanged) if facts.entry.is_program else ():
        kind = change.kind
        if not kind or kind.purpose == "other" or change.restores or change.is_scoped:
            continue
        is_option = change.is_computed and not change.guards.ask_for_gpu
        if change.value is None or is_option or change.guards.may_be_unmet:
            yield Lapse(
                change.span,
                "unknown-setting",
                f"whether {kind.title} is on depends on a value that only a run can tell",
                f"set it to a constant, or {_COMPARE}",
            )
