"""DET501: a program that seeds something draws from a generator that has no seed by then."""

from __future__ import annotations

from collections.abc import Iterator

from detlint.base.finding import CONFIDENCE_RANK, Confidence
from detlint.catalog.schema_randomness import Loader
from detlint.checks.intent import is_incidental
from detlint.checks.story import Step, finding_at
from detlint.checks.unported import Observation
from detlint.domains.common.journal import journal
from detlint.domains.generators.data_sets import DataSets
from detlint.domains.generators.entropy import FreshSeeds
from detlint.domains.generators.seeding import Drawing, Generators, Seeding, generator_entry
from detlint.index.layout import in_test_location
from detlint.interp.run import Run

# In a notebook, cells with this many lines between them are about different things.
_FAR_APART = 200


def check(run: Run) -> Iterator[Observation]:
    generators = run.domain(Generators)
    if not run.entry.is_program or not generators.seedings:
        return
    run.domain(DataSets).read_remaining_loaders()
    for draw in generators.postponed:
        generators.judge(draw)
    # Drawing a seed is DET502's business.
    for_seeds = {seed.source.site for seed in run.domain(FreshSeeds).found if seed.source}
    best: dict[str, tuple[int, Drawing, Seeding, Confidence]] = {}
    for draw in generators.unseeded:
        rank = best[draw.generator][0] if draw.generator in best else -1
        if rank > 0 or draw.site in for_seeds or _is_overwritten(run, draw):
            continue
        seeding = max(generators.seedings, key=lambda one: _weight(run, one, draw))
        confidence = _confidence(run, draw, seeding)
        if CONFIDENCE_RANK[confidence] > rank:
            best[draw.generator] = CONFIDENCE_RANK[confidence], draw, seeding, confidence
    for _, draw, seeding, confidence in best.values():
        yield _observe(run, draw, seeding, confidence)


def _is_overwritten(run: Run, draw: Drawing) -> bool:
    """Weights that a checkpoint may replace matter only if training may start from them."""
    if draw.gives != "weights":
        return False
    return draw.is_replaced or (draw.may_be_replaced and not journal(run).backward_passes)


def _weight(run: Run, seeding: Seeding, draw: Drawing) -> int:
    """How clearly a seeding shows that the author wants this draw to repeat."""
    if seeding.stands_for is not None and draw.generator not in seeding.stands_for:
        return 0
    if seeding.is_in_loop and not draw.is_in_loop and draw.generator in seeding.generators:
        # A seed for each step or sample is mostly there to line ranks or pictures up.
        return 0
    functions = [frame for frame in seeding.stack if frame.function]
    is_named = any(run.catalog.suggests("seeding", frame.short_name) for frame in functions)
    # Data set classes and helpers in other files often fix one split, and mean no more by it.
    is_named |= not functions and run.catalog.suggests(
        "set-up-module", seeding.site.file.module_name
    )
    is_local = seeding.site.file.path != run.entry.path
    is_local |= any(run.catalog.suggests("one-purpose", frame.name) for frame in functions)
    if is_local and not is_named and not _seeds_several(run, seeding):
        return 0
    return 1 if seeding.stands_for is not None else 3 if draw.generator in seeding.generators else 2


def _seeds_several(run: Run, seeding: Seeding) -> bool:
    beside = (s for s in run.domain(Generators).seedings if s.stack[-1] is seeding.stack[-1])
    return len({name for one in beside for name in one.generators}) > 1


def _confidence(run: Run, draw: Drawing, seeding: Seeding) -> Confidence:
    weight = _weight(run, seeding, draw)
    if not weight or in_test_location(run.entry.path) or draw.may_be_in_workers:
        return "low"
    if draw.is_rebuilt or draw.generator in run.domain(Generators).perhaps_seeded:
        return "low"
    if draw.gives != "weights" and is_incidental(run, draw.site, draw.stack):
        return "low"
    if _is_a_try_out(run, draw, seeding):
        return "low"
    is_settled = weight > 1 and not draw.may_be_replaced and draw.generator != "keras"
    return "high" if is_settled and draw.loader is None and not draw.conditions else "medium"


def _is_a_try_out(run: Run, draw: Drawing, seeding: Seeding) -> bool:
    """Whether a draw before the seed only shows something, and the seed is in time for the rest."""
    if draw.generator not in seeding.generators or draw.gives == "weights":
        return False
    if run.catalog.find(Loader, draw.subject):
        # A look at a batch. Each later pass shuffles anew.
        return not seeding.follows_training
    lines_apart = seeding.site.place.line - draw.site.place.line
    is_unrelated = not journal(run).backward_passes or lines_apart > _FAR_APART
    return run.entry.path.endswith(".ipynb") and is_unrelated and not draw.site.scope


def _observe(run: Run, draw: Drawing, seeding: Seeding, confidence: Confidence) -> Observation:
    entry = generator_entry(run, draw.generator)
    assert entry is not None
    seedings = run.domain(Generators).seedings
    late = next(
        (one for one in seedings if {draw.generator, entry.follows} & {*one.generators}), None
    )
    what = "draws its initial weights" if draw.gives == "weights" else "draws"
    steps: list[Step]
    if late is not None and draw.generator in run.domain(Generators).skipped_on_gpu:
        message = f"`{draw.name}` {what} from {entry.title}, which is not seeded in a run on a GPU"
        advice = f"call `{entry.remedy}` on every device; it seeds the GPU too"
        steps = [(late.site, "a run on a GPU skips this")]
    elif late is not None:
        message = f"`{draw.name}` {what} from {entry.title} before that is seeded"
        advice = "move the seeding to the start of the program"
        steps = [(late.site, "it is seeded here, too late")]
    else:
        message = f"`{draw.name}` {what} from {entry.title}, which this program never seeds"
        message += f": {entry.note}" if entry.note else ""
        advice = f"call `{entry.remedy}` at the start of the program"
        steps = [(seeding.site, f"this seed does not reach {entry.title}")]
    if draw.loader is not None:
        steps.append((draw.loader, "without workers, this loader draws in the main process"))
    else:
        calls = [f.call for f in draw.stack if f.call and f.call.file.path == run.entry.path]
        steps += [(call, "the program gets there from here") for call in calls[-1:]]
    finding = finding_at(
        draw.site, "DET501", confidence, steps, message=message, help=advice, subject=draw.subject
    )
    return Observation(finding, is_final=True, depth=len(draw.stack))
