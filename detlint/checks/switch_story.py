"""What the checks of switches share: whose choice a setting is, and who reports it."""

from __future__ import annotations

from detlint.index.layout import in_test_location
from detlint.interp.run import Run
from detlint.state.formulas import Assumed, Atom
from detlint.state.sites import Site


def _guards(assumed: Assumed) -> list[tuple[Atom, bool]]:
    return [(key, holds) for key, holds in assumed.items() if isinstance(key, Atom)]


def _asks_to_repeat(run: Run, atom: Atom, holds: bool) -> bool:
    """Whether a guard reads `if deterministic` or `if seed is not None`."""
    suggests = run.catalog.suggests
    if not suggests("repeat-option", atom.label) or suggests("negation", atom.label):
        return False
    if atom.subject is not None:
        return atom.constant is None and not holds
    return holds and atom.label.isidentifier()


def is_asked_to_repeat(run: Run, assumed: Assumed) -> bool:
    return any(_asks_to_repeat(run, atom, holds) for atom, holds in _guards(assumed))


def is_left_to_the_user(run: Run, assumed: Assumed) -> bool:
    """Whether a path is taken only when an option gives up repeatable runs."""
    suggests = run.catalog.suggests
    return any(
        (suggests("speed-option", atom.label) or suggests("repeat-option", atom.label))
        and not _asks_to_repeat(run, atom, holds)
        for atom, holds in _guards(assumed)
    )


def is_in_a_test(site: Site) -> bool:
    """Tests try switches both ways."""
    return in_test_location(site.file.path)


def is_part_of_unseen_program(run: Run, site: Site) -> bool:
    """Top-level code of an imported file lacks nothing until its importers have had their turn."""
    return not run.entry.is_program and not site.scope


def libraries_in_use(run: Run) -> set[str]:
    """The frameworks that the files of this run import, by their canonical names."""
    files = (run.project.file(path) for path in {*run.modules, *run.imported})
    names = {name.partition(".")[0] for file in files for name in file.index.imports}
    return {run.catalog.canonical(name) for name in names if name in run.catalog.libraries}
