"""DET105: memory that is read and never filled."""

from __future__ import annotations

from collections.abc import Iterator

from detlint.checks.story import finding_at
from detlint.checks.unported import Observation
from detlint.domains.common.journal import journal
from detlint.index.layout import in_test_location
from detlint.interp import definitions
from detlint.interp.run import Run
from detlint.state.objects import Class, Instance


def check(run: Run) -> Iterator[Observation]:
    allocations = journal(run).allocations
    filled = {allocation.site for allocation in allocations if allocation.is_filled}
    for allocation in allocations:
        holder, site = allocation.holder, allocation.site
        if allocation.read_at is None or site in filled or run.was_cut_short:
            continue
        # Only a run of all an object's methods can tell that none of them fills what it keeps.
        is_own = holder is run.subject and run.entry.name.endswith(".__init__")
        if holder is not None and not (is_own and isinstance(holder, Instance) and holder.cls):
            continue
        cls = holder.cls if isinstance(holder, Instance) else None
        name = f"`self.{allocation.attribute}`" if cls else "this tensor"
        finding = finding_at(
            site,
            "DET105",
            "low"
            if in_test_location(site.file.path) or (cls and cls.has_unknown_base)
            else "medium"
            if cls
            else "high",
            [(allocation.read_at, "it is read here")],
            message=f"{name} is read but never filled, so {allocation.row.why}",
            help=allocation.row.remedy,
            subject=allocation.spelling,
            row=allocation.row.id,
        )
        held_as = (cls.name, allocation.attribute) if cls else ()
        yield Observation(
            finding,
            is_final=cls is not None,
            held_as=held_as,
            may_be_loaded=cls is not None and not _initializes_anything(run, cls),
        )


def _initializes_anything(run: Run, cls: Class) -> bool:
    for method in definitions.method_chunks(cls):
        if method.name == "__init__":
            if any(word.endswith("_(") and not word.endswith("__(") for word in method.words):
                return True
        elif run.catalog.suggests("initialization", method.name):
            return True
    return False
