"""DET501: a program that seeds something draws from a generator that has no seed by then."""

from __future__ import annotations

from collections.abc import Iterator

from detlint.base.finding import CONFIDENCE_RANK, Confidence
from detlint.checks.check import Fault, Standing, Step, check
from detlint.checks.stakes import fixed_seedings, is_incidental
from detlint.facts.generators import DrawnForSeed, Seeding, UnseededDraw
from detlint.facts.gradients import BackwardPass
from detlint.facts.store import Facts

# In a notebook, cells with this many lines between them are about different things.
_FAR_APART = 200


@check("DET501")
def unseeded_rng(facts: Facts) -> Iterator[Fault]:
    seedings, trains = fixed_seedings(facts), bool(facts.of(BackwardPass))
    # Drawing a seed is DET502's business.
    for_seeds = {one.span for one in facts.of(DrawnForSeed)}
    best: dict[str, tuple[int, UnseededDraw, Seeding, Confidence]] = {}
    for draw in facts.of(UnseededDraw) if seedings else ():
        rank = best[draw.generator][0] if draw.generator in best else -1
        # Weights that a checkpoint may replace matter only if training may start from them.
        is_overwritten = draw.is_replaced or (draw.may_be_replaced and not trains)
        if rank > 0 or draw.span in for_seeds or is_overwritten:
            continue
        seeding = max(seedings, key=lambda one: _weight(one, draw))
        confidence = "low" if facts.entry.is_in_tests else _confidence(draw, seeding, trains)
        if CONFIDENCE_RANK[confidence] > rank:
            best[draw.generator] = CONFIDENCE_RANK[confidence], draw, seeding, confidence
    for _, draw, seeding, confidence in best.values():
        own = {draw.generator, draw.entry.follows}
        late = next((one for one in seedings if not own.isdisjoint(one.generators)), None)
        yield _fault(draw, seeding, late, confidence)


def _weight(seeding: Seeding, draw: UnseededDraw) -> int:
    """How clearly a seeding shows that the author wants this draw to repeat."""
    if seeding.stands_for is not None and draw.generator not in seeding.stands_for:
        return 0
    if seeding.handler is not None and seeding.handler not in draw.stack:
        # It serves another request.
        return 0
    if seeding.is_for_one_call and draw.seed_option:
        return 1
    if seeding.is_in_loop and not draw.is_in_loop and draw.generator in seeding.generators:
        # A seed for each step or sample is mostly there to line ranks or pictures up.
        return 0
    if _is_for_one_job(seeding, draw) and not seeding.is_one_of_several:
        return 0
    return 1 if seeding.stands_for is not None else 3 if draw.generator in seeding.generators else 2


def _is_for_one_job(seeding: Seeding, draw: UnseededDraw) -> bool:
    """Data sets, helpers and imported modules often fix one split, and mean no more by it."""
    if not seeding.span.scope:
        return not seeding.is_in_entry_file
    has_returned = (seeding.span.path, seeding.span.scope) not in draw.stack
    if seeding.stands_for is not None:
        return has_returned or not seeding.is_in_entry_file
    return has_returned and seeding.is_used_on_the_spot


def _confidence(draw: UnseededDraw, seeding: Seeding, trains: bool) -> Confidence:
    weight = _weight(seeding, draw)
    if not weight or draw.may_be_in_workers or draw.is_rebuilt or draw.is_perhaps_seeded:
        return "low"
    if draw.gives != "weights" and (
        draw.is_in_side_work or is_incidental(draw.uses) or _is_a_try_out(draw, seeding, trains)
    ):
        return "low"
    entry = draw.entry
    is_settled = weight > 1 and entry.certain and not (draw.may_be_replaced or entry.follows)
    return "high" if is_settled and draw.loader is None and not draw.is_conditional else "medium"


def _is_a_try_out(draw: UnseededDraw, seeding: Seeding, trains: bool) -> bool:
    """Whether a draw before the seed only shows something, and the seed is in time for the rest."""
    if draw.generator not in seeding.generators or draw.is_left_in_parent or draw.is_at_import:
        return False
    if draw.is_by_loader:
        # A look at a batch. Each later pass shuffles anew.
        return not seeding.follows_training
    return draw.is_in_cell and (not trains or seeding.line - draw.line > _FAR_APART)


def _fault(
    draw: UnseededDraw, seeding: Seeding, late: Seeding | None, confidence: Confidence
) -> Fault:
    entry = draw.entry
    what = "draws its initial weights" if draw.gives == "weights" else "draws"
    start = f"`{draw.callee}` {what} from {entry.title}"
    steps: list[Step]
    if late is not None and draw.is_skipped_on_gpu:
        message = f"{start}, which is not seeded in a run on a GPU"
        advice = f"call `{entry.remedy}` on every device; it seeds the GPU too"
        steps = [(late.span, "a run on a GPU skips this")]
    elif late is not None and draw.is_at_import:
        message = f"{start} on import, before that is seeded"
        advice = "draw in code that runs after the seeding, not where a name is defined"
        steps = [(late.span, "it is seeded here, too late")]
    elif late is not None and draw.is_left_in_parent:
        message = f"{start} in a new process, and the seed stays in the parent"
        advice = f"call `{entry.remedy}` at the start of the function that the process runs"
        steps = [(late.span, "this seeds only the parent")]
    elif late is not None:
        message = f"{start} before that is seeded"
        advice = "move the seeding to the start of the program"
        steps = [(late.span, "it is seeded here, too late")]
    else:
        message = f"{start}, which this program never seeds"
        message += f": {entry.note}" if entry.note else ""
        where = "each process" if draw.worker else "the program"
        advice = f"call `{entry.remedy}` at the start of {where}"
        advice += f", or pass `{draw.seed_option}`" if draw.seed_option else ""
        steps = [(seeding.span, f"this seed does not reach {entry.title}")]
    steps.append((draw.worker, "the process is started here"))
    if draw.is_by_sampler:
        steps.append((draw.loader, "this loader runs its sampler in the main process"))
    elif draw.loader is not None:
        steps.append((draw.loader, "without workers, this loader draws in the main process"))
    elif draw.way_in != draw.worker:
        steps.append((draw.way_in, "the program gets there from here"))
    standing = Standing(is_final=True, depth=len(draw.stack))
    return Fault(
        draw.span, confidence, message, advice, steps, subject=draw.subject, standing=standing
    )
