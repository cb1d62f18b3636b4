"""Reads from a data set's arguments which split of the data it is."""

from __future__ import annotations

from detlint.domains.common import guesses
from detlint.domains.common.origins import Origins
from detlint.facts.dropout import Purpose
from detlint.interp.run import Run
from detlint.state.values import Unknown, Value, constant, settled


def split_chosen_by(run: Run, name: object, value: Value) -> Purpose | None:
    """The split that an argument or attribute chooses, as `train=False` and `split="val"` do."""
    setting = constant(value)
    if not isinstance(name, str):
        return None
    if isinstance(setting, str):
        return _split_named(run, setting)
    if isinstance(setting, bool) and guesses.named(run, "training-flag", name):
        return Purpose.TRAINING_SPLIT if setting else Purpose.EVALUATION_SPLIT
    return None


def split_of_folder(run: Run, path: Value) -> Purpose | None:
    """The split that the end of a path names, or else the parameter or key that gives the path."""
    origins, seen = run.domain(Origins), set()
    path = settled(path, run.assumed)
    while path not in seen and (parts := origins.inputs_of(path)):
        seen.add(path)
        path = settled(parts[-1], run.assumed)
    text = constant(path)
    if isinstance(text, str):
        return _split_named(run, text.replace("\\", "/").rstrip("/").rpartition("/")[2])
    return _split_named(run, path.label) if isinstance(path, Unknown) else None


def _split_named(run: Run, name: str) -> Purpose | None:
    if guesses.named(run, "training-data", name):
        return Purpose.TRAINING_SPLIT
    return Purpose.EVALUATION_SPLIT if guesses.named(run, "evaluation-data", name) else None
