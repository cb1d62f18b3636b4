"""DET201: inference on a model that may be in train mode."""

from __future__ import annotations

import re
from collections.abc import Iterator

from detlint.base.finding import Confidence
from detlint.checks.deliberate_train_mode import is_deliberately_in_train_mode
from detlint.checks.inference import evaluating_function, inference_sign
from detlint.checks.mode_fixes import insert_eval
from detlint.checks.story import Step, finding_at, last_call, method_call
from detlint.checks.unported import Observation
from detlint.domains.common.journal import Exposure, ModelCall, journal
from detlint.index.layout import in_test_location
from detlint.interp import definitions
from detlint.interp.run import Run
from detlint.state.formulas import needs_training
from detlint.state.objects import Instance
from detlint.state.values import Holder

# A parameter that is named like this is a class, and calling it builds a model.
_CLASS_NAME = re.compile(r"[A-Z][A-Za-z0-9]{2,}")


def check(run: Run) -> Iterator[Observation]:
    for call in journal(run).model_calls:
        for exposure in call.exposures:
            if exposure.mode.kind == "eval" or (call.is_nested and exposure.mode.kind != "train"):
                continue
            sign = inference_sign(run, call, exposure)
            if sign is not None and (exposure.mode.kind == "train" or sign != "output"):
                yield _observe(run, call, exposure, sign)


def _observe(run: Run, call: ModelCall, exposure: Exposure, sign: str) -> Observation:
    mode = exposure.mode
    is_deliberate = is_deliberately_in_train_mode(run, call, exposure)
    confidence = "low" if is_deliberate else _confidence(run, call, exposure, sign)
    is_as_built = mode.kind == "train" and mode.target is None and not mode.presumed
    fix = insert_eval(run, call.model) if is_as_built and confidence != "low" else None
    finding = finding_at(
        call.site,
        "DET201",
        confidence,
        _story(run, call, exposure, sign),
        message=_message(call, exposure),
        help=_help(call, exposure),
        deliberate=is_deliberate,
        fix=fix,
    )
    is_open = not run.entry.is_program and (mode.kind == "entry" or _belongs_to_subject(run, call))
    is_loaded = any(model is call.model for model, _ in journal(run).loaded)
    is_trial = not is_loaded and not journal(run).backward_passes
    return Observation(finding, is_open=is_open, depth=len(call.stack), may_be_trial=is_trial)


def _belongs_to_subject(run: Run, call: ModelCall) -> bool:
    return run.subject is not None and any(frame.receiver is run.subject for frame in call.stack)


def _confidence(run: Run, call: ModelCall, exposure: Exposure, sign: str) -> Confidence:
    mode, layer = exposure.mode, exposure.layer
    if mode.kind == "unknown" or _may_be_prepared_by_a_sibling(run, call, exposure):
        return "low"
    is_in_a_test = run.is_test or (
        in_test_location(run.entry.path)
        and any(f.short_name.startswith("test_") for f in call.stack)
    )
    if is_in_a_test and not _makes_a_test_flaky(call, exposure):
        return "low"
    if _switches_if_training(call):
        return "low"
    # The caller asked for train mode, as in `export(model, training=True)`.
    if mode.target is not None and needs_training(exposure.assumed):
        return "low"
    if mode.kind == "entry":
        return "medium" if _is_evidently_evaluation(run, call, sign) else "low"
    if call.is_nested and not (mode.undid and layer.is_certain):
        return "low"
    # Two guesses, about the layers and about the purpose, are one too many.
    if not layer.description and _is_the_projects_own(call.model):
        # A part that nothing was seen to build is too weak a guess, whatever the purpose.
        if sign == "output" or layer.module.site is None:
            return "low"
    if sign == "output" and _is_a_first_try(run, call):
        return "low"
    is_settled = layer.is_certain and not mode.presumed and not call.is_nested
    return (
        "high"
        if is_settled and sign in ("no-grad", "export") and not _belongs_to_subject(run, call)
        else "medium"
    )


def _is_the_projects_own(model: Holder) -> bool:
    return isinstance(model, Instance) and model.maker in ("", "torch.nn.Module")


def _switches_if_training(call: ModelCall) -> bool:
    """`if model.training: model.eval()`, which is lost among too many possible models."""
    chunk, name = call.stack[-1].chunk, re.escape(call.name)
    if (
        chunk is None
        or call.stack[-1].function is None
        or call.stack[-1].file is not call.site.file
    ):
        return False
    before = call.site.file.text.code[chunk.start : call.site.start]
    idiom = rf"if {name}\.training:\s*(?:\w+ = True\s*)?{name}\.eval\(\)"
    return re.search(idiom, before) is not None and f"{call.name}.train(" not in before


def _is_a_first_try(run: Run, call: ModelCall) -> bool:
    """Whether a program prints the output of fresh weights, and trains only further down."""
    facts = journal(run)
    if call.site.scope or call.is_compared or not _is_the_projects_own(call.model):
        return False
    is_printed_whole = call.site.file.text.code.endswith("print(", 0, call.site.start)
    if not is_printed_whole or not facts.backward_passes:
        return False
    earlier = facts.model_calls[: facts.model_calls.index(call)]
    has_weights = any(model is call.model for model, _ in facts.loaded) or any(
        other.trained_when and other.model is call.model for other in earlier
    )
    return not has_weights


def _makes_a_test_flaky(call: ModelCall, exposure: Exposure) -> bool:
    mode, layer = exposure.mode, exposure.layer
    was_forgotten = mode.kind == "train" and mode.target is None
    return call.is_compared and was_forgotten and layer.is_certain and layer.is_random


def _is_evidently_evaluation(run: Run, call: ModelCall, sign: str) -> bool:
    """Whether a function that is given a model is usually at fault for not switching it."""
    name = evaluating_function(run, call)
    if (
        name is None
        or call.trained_when
        or run.catalog.suggests("stateless", call.name)
        or _CLASS_NAME.fullmatch(call.name)
        or any(other.mode.kind == "eval" for other in call.exposures)
    ):
        return False
    has_known_layer = any(exposure.layer.description for exposure in call.exposures)
    # A function that switches other models has probably left this one out for having no mode.
    if "eval(" in call.nearby_words and not has_known_layer:
        return False
    imported = {dotted.partition(".")[0] for dotted in call.site.file.index.imports}
    frameworks = (imported & run.catalog.libraries.keys()) - {"numpy"}
    if sign == "evaluation" and frameworks and "torch" not in frameworks:
        return False
    subject = run.subject
    if subject is None or subject.cls is None:
        return not name.startswith("_")
    # A method's object may have been prepared by a framework, or by whoever asks it to predict.
    is_whole = (
        run.catalog.suggests("whole-evaluation", name)
        and "step" not in name
        and not name.startswith("_")
    )
    if not has_known_layer:
        # A class that never switches its model probably has one without a mode.
        methods = definitions.method_chunks(subject.cls)
        if all(method.words.isdisjoint(("train(", "eval(")) for method in methods):
            return False
    chunk = next(frame.chunk for frame in call.stack if frame.short_name == name)
    return (
        is_whole and not subject.cls.has_unknown_base and chunk is not None and "for" in chunk.words
    )


def _may_be_prepared_by_a_sibling(run: Run, call: ModelCall, exposure: Exposure) -> bool:
    """Whether another method, which is neither training nor evaluation itself, calls `eval()`."""
    subject = run.subject
    if subject is None or subject.cls is None or not _belongs_to_subject(run, call):
        return False
    if exposure.mode.target is not None:
        return False
    ran = {name.rpartition(".")[2] for name in (*journal(run).reached, run.entry.name)}
    suggests = run.catalog.suggests
    # A base class calls its hooks from code that has switched, as a training loop's validation has.
    name = run.entry.name.rpartition(".")[2]
    is_hook = any(c.name == name for base in subject.cls.order[1:] for c in base.scope.members)
    return any(
        not chunk.words.isdisjoint(("eval(", "self.eval("))
        and chunk.name not in ran
        and (
            is_hook
            or chunk.name == "eval"
            or "for" not in chunk.words
            or not suggests("whole-evaluation", chunk.name)
        )
        and (is_hook or not suggests("training", chunk.name))
        for chunk in definitions.method_chunks(subject.cls)
    )


def _message(call: ModelCall, exposure: Exposure) -> str:
    layer = exposure.layer
    action = "is exported" if call.is_export else "predicts"
    if exposure.mode.kind != "train":
        return (
            f"`{call.name}` {action} in whatever mode it was left in; nothing here calls `eval()`"
        )
    if not layer.description:
        effect = "any dropout or BatchNorm in it is active"
    elif layer.is_random:
        effect = f"its {layer.description} is active"
    else:
        effect = f"its {layer.description} depends on the batch and updates its statistics"
    may = any(other.mode.kind == "eval" and other.layer is layer for other in call.exposures)
    verb = ("may be exported" if call.is_export else "may predict") if may else action
    return f"`{call.name}` {verb} in train mode, so {effect}"


def _help(call: ModelCall, exposure: Exposure) -> str:
    if exposure.mode.undid is not None:
        return "override the parent's `train()` to keep this frozen part in eval mode"
    again = ", and `train()` before training goes on" if exposure.mode.target else ""
    return f"call {method_call(call.spelling, 'eval()')} first{again}"


def _story(run: Run, call: ModelCall, exposure: Exposure, sign: str) -> list[Step]:
    mode, layer = exposure.mode, exposure.layer
    steps: list[Step] = []
    if mode.kind == "train":
        built = call.model.site or mode.site
        steps.append((built, "built here" if mode.target else "built here, in train mode"))
        if layer.description and layer.module.site is not None and layer.is_certain:
            steps.append((layer.module.site, "this layer depends on the mode"))
        loads = [site for model, site in journal(run).loaded if model is call.model]
        steps += [(site, "loading weights does not change the mode") for site in loads[:1]]
        if mode.undid is not None:
            steps.append((mode.undid.site, "put in eval mode here"))
        steps.append(
            (mode.site, "put in train mode here" if mode.target else "built here, in train mode")
        )
        steps += last_call(call.stack)
    if sign == "no-grad":
        steps.append((exposure.gradients_site, "this turns off gradients, but not train mode"))
    elif sign != "export":
        steps.append((call.shown_at, "the output is used here, and reaches no backward pass"))
    return steps
