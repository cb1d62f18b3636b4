"""DET304: hand-written dropout that ignores the mode, and random transforms of evaluation data."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

from detlint.base.finding import Confidence
from detlint.checks.story import finding_at, last_call, says_it_is_deliberate, suggests_anywhere
from detlint.checks.unported import Observation
from detlint.domains.common.surroundings import guards_text, statement_text
from detlint.domains.common.tags import spelt
from detlint.domains.dropout.evaluation_data import EvaluationData, EvaluationSets
from detlint.domains.dropout.masks import EvalDraw, Masks
from detlint.index.layout import in_test_location
from detlint.interp.run import Run
from detlint.state.objects import Frame

# `mask * a + (1 - mask) * b` chooses between two versions, and drops nothing.
_BLEND = re.compile(r"\(1(?:\.0?)? - \w*mask\w*\)")


def check(run: Run) -> Iterator[Observation]:
    for draw in run.domain(Masks).draws:
        if not draw.follows_mode and _is_dropout(run, draw):
            observation = _observe_dropout(run, draw)
            yield observation
            if draw.forward is draw.stack[-1] and run.catalog.suggests(
                "dropout", draw.forward.name
            ):
                # The guard of a dropout layer may belong where it is used, so ask for those places.
                doubtful = replace(observation.finding, confidence="low")
                yield observation._replace(finding=doubtful, is_open=True)
    for data in run.domain(EvaluationSets).evaluation_data:
        yield _observe_data(run, data)


def _code_of(frame: Frame) -> str:
    node = frame.function.node if frame.function else None
    return frame.file.text.code[node.start : node.end] if node else ""


def _names_around(draw: EvalDraw) -> str:
    place = draw.stack[-1], draw.call.site
    return " ".join([statement_text(*place), guards_text(*place), draw.threshold])


def _is_named_dropout(run: Run, draw: EvalDraw) -> bool:
    return run.catalog.suggests("dropout", f"{draw.stack[-1].name} {_names_around(draw)}")


def _is_dropout(run: Run, draw: EvalDraw) -> bool:
    suggests = run.catalog.suggests
    if _is_named_dropout(run, draw):
        asks_for_the_mode = suggests("training-flag", _code_of(draw.stack[-1]))
        return draw.is_applied or not asks_for_the_mode
    has_rate = suggests("mask-rate", draw.threshold) or re.search(
        r"\b0\.[0-9]*[1-9]", draw.threshold
    )
    return draw.forward is not None and draw.is_applied and bool(has_rate)


def _observe_dropout(run: Run, draw: EvalDraw) -> Observation:
    call = draw.call
    owner = draw.forward.receiver if draw.forward else None
    names = " ".join([getattr(getattr(owner, "cls", None), "name", ""), *draw.guards])
    is_deliberate = run.catalog.suggests("deliberate", names) or says_it_is_deliberate(
        run, call.site, draw.stack
    )
    flag = "training" if draw.forward and draw.forward.short_name == "call" else "self.training"
    finding = finding_at(
        call.site,
        "DET304",
        "low" if is_deliberate else _dropout_confidence(run, draw),
        last_call(draw.stack) if draw.stack[-1].call else (),
        message=f"`{spelt(call)}` draws a dropout mask in eval mode too, so predictions vary",
        help=f"drop only `if {flag}`",
        subject=call.name,
        deliberate=is_deliberate,
    )
    # The story that includes a call tells where the guard is missing.
    depth = -min(sum(frame.function is not None for frame in draw.stack), 2)
    return Observation(finding, is_open=draw.forward is None, depth=depth)


def _dropout_confidence(run: Run, draw: EvalDraw) -> Confidence:
    suggests, forward, names = run.catalog.suggests, draw.forward, _names_around(draw)
    if forward is None or run.is_test or any(suggests("mode-flag", g) for g in draw.guards):
        return "low"
    frames = draw.stack[draw.stack.index(forward) :]
    inner = [frame for frame in frames if frame.is_forward or frame is forward][-1]
    frames = frames[frames.index(inner) :]
    if suggests("objective-mask", names) or suggests_anywhere(run, "objective-mask", frames):
        return "low"
    # Indices that are picked, not masked, are mostly the views of a contrastive objective.
    is_picked = not draw.threshold and suggests("picking", draw.call.name.rpartition(".")[2])
    if is_picked or suggests_anywhere(run, "augmentation", frames):
        return "low"
    if not _is_named_dropout(run, draw) and (
        draw.is_tested
        or _BLEND.search(_code_of(draw.stack[-1]))
        or suggests("objective-mask", _code_of(inner))
        or suggests("augmentation", inner.file.path.rpartition("/")[2])
    ):
        return "low"
    # A rate or a switch that comes with each call is the caller's to set.
    node = inner.function.node if inner.function else None
    given = [p.name for p in node.parameters[2:] if suggests("rate", p.name)] if node else []
    if any(
        re.search(rf"(?<![\w.]){name}\b", _code_of(inner).partition(":\n")[2]) for name in given
    ):
        return "low"
    return "high" if _is_named_dropout(run, draw) and draw.is_applied else "medium"


def _observe_data(run: Run, data: EvaluationData) -> Observation:
    step = max(data.steps, key=lambda one: (one.draw.gives == "augmentation", one.is_certain))
    draw = step.draw
    is_deliberate = run.catalog.suggests("random-views", data.name) or says_it_is_deliberate(
        run, data.site, data.stack
    )
    is_likely = step.is_certain and draw.gives == "augmentation"
    is_likely &= not is_deliberate and not in_test_location(data.site.file.path)
    if data.is_part:
        message = (
            f"every part of this split, also that for evaluation, goes through `{draw.site.callee}`"
        )
        advice = (
            "build the data set twice, with and without augmentation, and take a `Subset` of each"
        )
    else:
        message = (
            f"this evaluation data goes through `{draw.site.callee}`, so it changes at each pass"
        )
        advice = "give evaluation data a transform of its own, with no random step"
    finding = finding_at(
        data.site,
        "DET304",
        "medium" if is_likely else "low",
        [(draw.site, "this is random")],
        message=message,
        help=advice,
        deliberate=is_deliberate,
    )
    return Observation(finding, is_final=True, depth=len(data.stack))
