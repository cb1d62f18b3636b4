"""DET203: `model.eval` without a call, and `.training` assigned on a module with children."""

from __future__ import annotations

from collections.abc import Iterator

from detlint.base.finding import Confidence, Finding
from detlint.checks.mode_fixes import call_switch
from detlint.checks.story import finding_at, method_call
from detlint.checks.unported import Observation
from detlint.domains.common.journal import IdleSwitch, journal
from detlint.domains.common.surroundings import function_at
from detlint.domains.modes import switching
from detlint.interp.run import Run
from detlint.state.objects import Instance
from detlint.state.values import constant


def check(run: Run) -> Iterator[Observation]:
    for switch in journal(run).idle_switches:
        finding = _uncalled(run, switch) if switch.assigned is None else _assigned(run, switch)
        if finding is not None:
            yield Observation(finding, is_final=switch.assigned is None)


def _uncalled(run: Run, switch: IdleSwitch) -> Finding:
    code = switch.expression.code
    return finding_at(
        switch.site,
        "DET203",
        "high" if switch.model.is_module else "medium",
        message=f"`{code}` names the method without calling it, so the mode does not change",
        help=f"write `{switch.spelling}.{switch.method}()`" if switch.spelling else "add `()`",
        fix=call_switch(run, switch),
    )


def _assigned(run: Run, switch: IdleSwitch) -> Finding | None:
    model, flag = switch.model, constant(switch.assigned)
    if isinstance(model, Instance) and not switching.children(run, model):
        return None
    missed = [
        layer
        for layer in switch.layers
        if layer.module is not model or not isinstance(model, Instance)
    ]
    confidence: Confidence = "high" if any(layer.is_certain for layer in missed) else "medium"
    # In `__init__` it is mostly a flag of the author's own that happens to share the name.
    # A flag that is copied is mostly being restored, module by module.
    if flag is not False and (
        switch.site.scope.endswith("__init__") or (flag is None and confidence != "high")
    ):
        confidence = "low"
    if (flag is None and _switches_parts_itself(run, switch)) or _is_also_switched(switch, flag):
        confidence = "low"
    # Keras models have no mode to switch, and an unknown object may be one.
    if not model.is_module and not any(
        name.startswith("torch") for name in switch.site.file.index.imports
    ):
        confidence = "low"
    name = switch.receiver.code
    call = "train(flag)" if flag is None else "train()" if flag else "eval()"
    return finding_at(
        switch.site,
        "DET203",
        confidence,
        [
            (layer.module.site, "this layer keeps its mode")
            for layer in missed[:1]
            if layer.is_certain
        ],
        message=f"assigning `{name}.training` switches that module alone, not the layers in it",
        help=f"call {method_call(switch.spelling, call)}",
    )


def _switches_parts_itself(run: Run, switch: IdleSwitch) -> bool:
    """Whether the same function calls, on some part, a method such as `train(flag)`."""
    function = function_at(switch.site)
    words = function.words if function else ()
    return any(word.endswith("(") and run.catalog.suggests("switch", word) for word in words)


def _is_also_switched(switch: IdleSwitch, flag: object) -> bool:
    """Whether the same function, or top level, also makes the call that the assignment means."""
    site = switch.site
    function = function_at(site)
    start, end = (function.start, function.end) if function else (site.start, None)
    meant = f"{switch.receiver.code}.{'train' if flag else 'eval'}()"
    lines = site.file.text.code[start:end].split("\n")
    return isinstance(flag, bool) and any(line.strip() == meant for line in lines)
