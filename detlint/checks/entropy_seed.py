"""DET502: a generator that is seeded from the clock or the system."""

from __future__ import annotations

import re
from collections.abc import Iterator

from detlint.base.finding import Confidence
from detlint.checks.intent import is_for_a_search, is_incidental
from detlint.checks.story import Step, finding_at, last_call
from detlint.checks.unported import Observation
from detlint.domains.common.journal import journal
from detlint.domains.common.surroundings import guards_text, target_text
from detlint.domains.generators.entropy import FreshSeed, FreshSeeds
from detlint.domains.generators.seeding import Generators
from detlint.index.layout import in_test_location
from detlint.interp.run import Run
from detlint.state.sites import Site
from detlint.state.values import constant
from detlint.syntax import ir


def check(run: Run) -> Iterator[Observation]:
    drawn: set[Site] = set()
    for seed in run.domain(FreshSeeds).found:
        if seed.source is not None and seed.source.is_draw:
            # One drawn seed mostly goes to several calls, and a generator object may follow it.
            if seed.source.site in drawn or not seed.is_global:
                continue
            drawn.add(seed.source.site)
        yield _observe(run, seed)


def _observe(run: Run, seed: FreshSeed) -> Observation:
    site, name, source = seed.call.site, seed.name, seed.source
    steps: list[Step] = []
    if source is not None:
        steps = [(source.site, "the seed comes from here")]
        if (handover := _handover(seed)) is not None:
            site, name = handover, handover.callee
            steps.append((seed.call.site, "it is used here"))
        message = f"`{name}` gets its seed from {source.description}, so every run differs"
        advice = "pass a fixed seed, or one from an option"
    elif seed.is_global:
        message = (
            f"`{name}` without a seed discards any earlier one, and asks the system for a new one"
        )
        advice = "pass a fixed seed, or remove the call"
    else:
        message = f"`{name}` without a seed asks the system for one, and no global seed reaches it"
        advice = "pass it a seed"
    if _is_given_none(seed):
        steps += last_call(seed.stack)
    is_deliberate = seed.is_secure or _is_fallback(run, seed)
    finding = finding_at(
        site,
        "DET502",
        "low" if is_deliberate else _confidence(run, seed),
        steps,
        message=message,
        help=advice,
        subject=seed.call.name,
        deliberate=is_deliberate,
    )
    is_trial = not (journal(run).backward_passes or journal(run).model_calls)
    return Observation(finding, is_final=True, depth=len(seed.stack), may_be_trial=is_trial)


def _handover(seed: FreshSeed) -> Site | None:
    """The call that passes the seed to a helper, which is not itself at fault."""
    assert seed.source is not None
    shared = [frame for frame in seed.stack if frame in seed.source.stack]
    return next((frame.call for frame in seed.stack[len(shared) :]), None)


def _is_given_none(seed: FreshSeed) -> bool:
    """Whether the seed is a variable that holds None on the way that was followed."""
    node = seed.call.arguments.node
    written = [argument.value for argument in node.arguments] if node else []
    is_variable = any(not isinstance(value, ir.Constant) for value in written)
    return seed.source is None and is_variable and constant(seed.call.argument("input"), 0) is None


def _is_fallback(run: Run, seed: FreshSeed) -> bool:
    """Whether the code takes a fresh seed only when it is given none."""
    if seed.is_fallback:
        return True
    places = [(seed.stack[-1], seed.call.site)]
    places += [(seed.source.stack[-1], seed.source.site)] if seed.source else []
    return any(run.catalog.suggests("seed-source", guards_text(*place)) for place in places)


def _confidence(run: Run, seed: FreshSeed) -> Confidence:
    site = seed.call.site
    if in_test_location(site.file.path) or in_test_location(run.entry.path):
        return "low"
    is_test_helper = "testing" in site.file.module_name.split("_")
    if is_test_helper or is_incidental(run, site, seed.stack):
        return "low"
    if is_for_a_search(run, site):
        return "low"
    seedings = run.domain(Generators).seedings
    if _is_given_none(seed):
        # An optional seed that is left out matters only where something else is seeded.
        is_seeded = any(one.generators for one in seedings) and run.entry.is_program
        return "medium" if is_seeded and not _is_seeded_later(seed) else "low"
    if seed.source is None and not seed.is_global and _is_seeded_later(seed):
        return "low"
    return "high" if run.entry.is_program and seedings else "medium"


def _is_seeded_later(seed: FreshSeed) -> bool:
    """Whether the same file seeds the new generator, or replaces it with a seeded one."""
    site = seed.call.site
    name = re.escape(target_text(seed.stack[-1], site).rpartition(".")[2])
    if not name:
        return False
    code = site.file.text.code
    if re.search(rf"\b{name}\.(?:(?:seed|set_?state)\([^)]|bit_generator\.state *=)", code):
        return True
    is_shared = seed.stack[-1].function is None or "." in target_text(seed.stack[-1], site)
    replaced = re.finditer(rf"\.{name} *= *[\w.]+\(\w", code)
    return is_shared and any(not found.start() < site.start < found.end() for found in replaced)
