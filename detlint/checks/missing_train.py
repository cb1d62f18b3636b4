"""DET202: training that goes on in the eval mode that a validation pass left."""

from __future__ import annotations

from collections.abc import Iterator

from detlint.checks.inference import inference_sign, is_trained
from detlint.checks.story import finding_at, last_call, method_call
from detlint.checks.unported import Observation
from detlint.domains.common.journal import Exposure, ModelCall, journal
from detlint.domains.modes import switching
from detlint.interp.run import Run


def check(run: Run) -> Iterator[Observation]:
    calls = journal(run).model_calls
    for index, call in enumerate(calls):
        for exposure in call.exposures:
            mode = exposure.mode
            # A mode without a site was only read from `.training`, and nothing here left it.
            if mode.kind != "eval" or mode.site is None or mode.selective or not exposure.gradients:
                continue
            if not is_trained(call, exposure) or not _is_meant_to_train(run, call, calls[:index]):
                continue
            if run.catalog.suggests("frozen", call.name):
                continue
            validation = _validation_before(
                run, exposure, [c for c in calls[:index] if c.site != call.site]
            )
            if validation is None and not mode.is_for_validation:
                continue
            layer = exposure.layer
            effect = (
                f"its {layer.description}"
                if layer.description
                else "any dropout or BatchNorm in it"
            )
            state = "off" if layer.is_random else "frozen"
            finding = finding_at(
                call.site,
                "DET202",
                "low" if run.is_test else "high" if layer.is_certain else "medium",
                [
                    (mode.site, "put in eval mode here"),
                    (
                        validation.site if validation else None,
                        "validation runs here, and nothing switches back",
                    ),
                    *last_call(call.stack),
                ],
                message=f"`{call.name}` trains in the eval mode that validation left, "
                f"so {effect} is {state}",
                help=f"call {method_call(call.spelling, 'train()')} after each validation pass",
            )
            yield Observation(finding, depth=len(call.stack))


def _validation_before(run: Run, exposure: Exposure, earlier: list[ModelCall]) -> ModelCall | None:
    """A call that the same `eval()` was made for, and that trains nothing."""
    for call in reversed(earlier):
        for other in call.exposures:
            is_same_switch = other.mode.kind == "eval" and other.mode.site == exposure.mode.site
            if (
                is_same_switch
                and other.mode.target is exposure.mode.target
                and not call.trained_when
                and (call.shown_at or call.escapes or inference_sign(run, call, other))
            ):
                return call
    return None


def _is_meant_to_train(run: Run, call: ModelCall, earlier: list[ModelCall]) -> bool:
    """Attacks and saliency maps also run backward in eval mode, but update no weights."""
    twins = [other for other in earlier if other.site == call.site and other.model is call.model]
    if any(
        e.mode.kind in ("train", "entry")
        for twin in twins
        for e in twin.exposures
        if twin.trained_when
    ):
        return True
    words = call.nearby_words
    parts = switching.submodules(run, call.model, materializing=False)
    if journal(run).optimized:
        return "step(" in words and any(model in parts for model in journal(run).optimized)
    is_alone = all(
        other.model is call.model for other in journal(run).model_calls if other.trained_when
    )
    reads_gradients = any("grad" in word and "_grad(" not in word for word in words)
    return is_alone and not reads_gradients and "backward(" in words and "for" in words
