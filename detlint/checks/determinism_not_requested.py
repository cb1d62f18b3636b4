"""DET104: a seeded program trains convolutions or fused attention on a GPU without the mode."""

from __future__ import annotations

from collections.abc import Iterator

from detlint.catalog.schema import Op
from detlint.checks.story import finding_at
from detlint.checks.unported import Observation
from detlint.domains.common.journal import journal
from detlint.domains.generators.seeding import seedings_of
from detlint.index.layout import in_test_location
from detlint.interp.run import Run

_TORCH_REQUEST = "call `torch.use_deterministic_algorithms(True)` next to the seed"


def check(run: Run) -> Iterator[Observation]:
    facts = journal(run)
    if not (run.entry.is_program and facts.backward_passes and facts.gpu_use):
        return
    used = [(use.row, use.site, use.spelling) for use in facts.op_uses if use.applies is not False]
    used += [(row, site, "") for row, site in facts.built_models]
    exposed = [use for use in used if use[0].report == "program" and _is_exposed(run, use[0])]
    seedings = [site for name, site in seedings_of(run) if name not in ("python", "numpy")]
    if not exposed or not seedings:
        return
    row, site, spelling = exposed[0]
    kind = "convolutions" if "conv" in row.id else "fused attention"
    library = run.catalog.libraries.get(row.calls[0].partition(".")[0])
    finding = finding_at(
        seedings[0],
        "DET104",
        "low" if in_test_location(run.entry.path) else "medium",
        [
            (site, "this varies on a GPU"),
            (facts.gpu_use, "the GPU is used here"),
            (facts.backward_passes[0], "the backward pass runs here"),
        ],
        message=(
            f"this program seeds, but trains {kind} on a GPU without deterministic mode,"
            " so its runs can still differ"
        ),
        help=(library and library.request) or _TORCH_REQUEST,
        subject=spelling,
        row=row.id,
    )
    yield Observation(finding, is_final=True)


def _is_exposed(run: Run, row: Op) -> bool:
    """A switch that the program sets anywhere, even behind an option, counts as asked for."""
    settings = journal(run).switch_settings
    asked = any(
        value != 0 for name in (row.switch, *row.fixed_by) for value, _ in settings.get(name, ())
    )
    return row.varies == "yes" and row.confidence != "low" and not asked
