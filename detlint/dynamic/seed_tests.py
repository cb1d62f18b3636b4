"""Chooses how a run tests a finding about seeds or hand-written randomness."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from detlint.base.finding import Finding
from detlint.catalog import Catalog
from detlint.catalog.schema_randomness import Draw, Loader, OwnGenerator, Transform

SEED_CODES = ("DET304", "DET501", "DET502")
_OBSERVED = ("torch", "python", "numpy")


class SeedTest(NamedTuple):
    watcher: str
    functions: Sequence[str]
    unreached: str = "the run never made this call"


def choose_seed_test(finding: Finding, catalog: Catalog) -> SeedTest | str:
    """The test, or the reason why there is none."""
    subject = finding.subject
    if not subject:
        return "the source settles this, and a run has nothing to add"
    if finding.code == "DET304":
        if not subject.startswith("torch.") or subject.endswith(".sample"):
            return "a run tests masks that torch's own functions draw, and this is another"
        return SeedTest("dropout", [subject])
    if finding.code == "DET502":
        if any(entry.implicit or entry.seed for entry in catalog.find(OwnGenerator, subject)):
            name = subject.rpartition(".")[2]
            return f"a run cannot watch the generator inside `{name}`. Try --compare-runs"
        return SeedTest("fresh-seed", []) if _is_function(subject) else _unwatchable(subject)
    entries = [e for e in catalog.about(subject) if isinstance(e, Draw | Loader | Transform)]
    generator = entries[0].generator if entries else ""
    if generator not in _OBSERVED:
        return f"runs observe torch only, and this is {generator or subject}"
    if generator != "torch":
        watcher = f"unseeded-{generator}"
        return SeedTest(watcher, []) if _is_function(subject) else _unwatchable(subject)
    draws = (entry for entry in catalog.all(Draw) if entry.generator == "torch")
    calls = [call for entry in draws for call in entry.calls]
    # Layers and loaders draw through these, and torch announces them by their last names.
    functions = [f"torch.{call.rpartition('.')[2]}" for call in calls if _is_function(call)]
    is_later = not isinstance(entries[0], Draw) or entries[0].later
    watcher = "unseeded-torch-object" if is_later else "unseeded-torch"
    return SeedTest(watcher, functions, "the run never drew random numbers here")


def _is_function(spelling: str) -> bool:
    *owners, name = spelling.split(".")
    is_method = owners[-1:] != ["Tensor"] and not all(owner.islower() for owner in owners)
    return name.islower() and not is_method and all(map(str.isidentifier, [*owners, name]))


def _unwatchable(subject: str) -> str:
    return f"a run cannot watch `{subject.rpartition('.')[2]}`, which is not a plain function"
