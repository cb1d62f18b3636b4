"""Turns the recorded model calls into facts."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cache, partial

from detlint.domains.common import guesses
from detlint.domains.common.journal import ModeLayer, journal
from detlint.domains.modes import batches, purposes, safe_switches, switching
from detlint.domains.modes.parts import Parts
from detlint.domains.modes.records import Exposure, ModelCall, records
from detlint.facts.modes import (
    EvalFits,
    Fate,
    GradientsLost,
    Habits,
    LayerFacts,
    ModeFacts,
    ModelCalled,
    ModelFacts,
    Thaw,
    Way,
)
from detlint.facts.spans import Span
from detlint.facts.store import Fact
from detlint.interp.domain import Domain
from detlint.interp.instances import unwrapped
from detlint.interp.run import Run
from detlint.state.formulas import Assumed, Atom, Formula, decide, needs_training
from detlint.state.objects import Frame, Instance
from detlint.state.sites import Site
from detlint.state.values import Holder, Mode, Unknown, Value


class CallFacts(Domain):
    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self._numbers: dict[Value, int] = {}
        self._facts: list[Fact] = []

    def concluding(self) -> None:
        run = self.run
        # A loss or a transform can be of unknown class too.
        records(run).calls = [call for call in records(run).calls if _is_of_a_model(run, call)]
        if not records(run).calls:
            return
        self._facts += _Describer(run, self.number).calls()
        if journal(run).has_untraced_backward:
            self._facts.append(GradientsLost())
        if run.subject and run.subject.cls and any(map(_may_be_unprepared, records(run).calls)):
            self._facts.append(purposes.subject_class(run, run.subject.cls))
        for model in dict.fromkeys(c.model for c in records(run).calls if _predicts_as_built(c)):
            if model.site and (spelling := safe_switches.place_for_eval(run, model)):
                self._facts.append(EvalFits(self.number(model), model.site.span, spelling.span))

    def facts(self) -> Iterator[Fact]:
        return iter(self._facts)

    def number(self, module: Value) -> int:
        return self._numbers.setdefault(module, len(self._numbers))


def _is_of_a_model(run: Run, call: ModelCall) -> bool:
    """An object of unknown class has to show that it, or the part that was called, is a model."""
    part: Holder | None = call.model
    while isinstance(part, Unknown) and not switching.is_evidently_a_model(run, part):
        if part.is_of_unknown_class:
            return False
        part = part.owner
    return True


def _may_be_unprepared(call: ModelCall) -> bool:
    """Whether it may be inference in a mode that the entry did not set to eval."""
    return any(
        one.mode.kind in ("train", "entry")
        and (call.shown_at or call.is_export or not one.gradients)
        for one in call.exposures
    )


def _predicts_as_built(call: ModelCall) -> bool:
    return _may_be_unprepared(call) and any(
        one.mode.kind == "train" and one.mode.target is None and not one.mode.presumed
        for one in call.exposures
    )


def layer_facts(run: Run, layer: ModeLayer) -> LayerFacts:
    module = layer.module
    kind = module.cls.name if isinstance(module, Instance) and module.cls else module.maker
    return LayerFacts(
        run.domain(CallFacts).number(module),
        span_of(module.site),
        span_of(layer.rate_at),
        layer.description,
        layer.is_certain,
        layer.is_random,
        explores=bool(layer.description) and guesses.named(run, "exploration", kind),
    )


def span_of(site: Site | None) -> Span | None:
    return site.span if site else None


class _Describer:
    def __init__(self, run: Run, number: Callable[[Value], int]) -> None:
        self._run, self._number = run, number
        self._calls = records(run).calls
        # Two passes of one loop are one call; a helper that two callers share is two.
        self._trained_when: dict[tuple[Site, tuple[Frame, ...]], list[Assumed]] = {}
        self._trained_in: dict[tuple[str, str], dict[Site, ModelCall]] = {}
        self._trained: set[Holder] = set()
        for call in (call for call in self._calls if call.trained_when):
            self._trained_when.setdefault((call.site, call.stack), []).extend(call.trained_when)
            self._trained_in.setdefault((call.site.file.path, call.site.scope), {})[call.site] = (
                call
            )
            if any(one.gradients for one in call.exposures):
                self._trained.add(call.model)
        self._parts = Parts(run, self._trained)
        self._routine = cache(partial(purposes.routine, run))
        self._model = cache(self._describe_model)
        self._submodules = cache(lambda one: {*switching.submodules(run, one, materializing=False)})
        self._habits: dict[int, Habits] = {}

    def calls(self) -> list[ModelCalled]:
        return [self._call(call) for call in self._calls]

    def _call(self, call: ModelCall) -> ModelCalled:
        site, mention = call.site, call.mention
        frameworks = (site.file.packages & self._run.catalog.libraries.keys()) - {"numpy"}
        return ModelCalled(
            site.span,
            (site.at(mention.node) if mention else site).span,
            span_of(mention.spelling) if mention else None,
            self._model(call.model),
            self._parts.of(call),
            tuple(map(self._routine, call.stack)),
            self._habits_around(call.stack[-1], call.site),
            tuple(self._way(call, exposure) for exposure in call.exposures),
            Fate(
                bool(call.trained_when),
                span_of(call.shown_at),
                call.is_printed_whole,
                call.is_compared,
                call.is_measured_for_spread,
                call.is_discarded,
                call.shape_is_read,
                call.escapes,
            ),
            call.is_export,
            call.method,
            any(frame.call in records(self._run).trainers for frame in call.stack),
            bool(call.trained_when) and self._is_stepped_by_caller(call),
            call.is_nested,
            batches.is_repeated(call),
            self._shares_a_training_batch(call),
            is_foreign=bool(frameworks) and "torch" not in frameworks,
        )

    def _is_stepped_by_caller(self, call: ModelCall) -> bool:
        sites = [*(frame.call for frame in call.stack[1:]), call.site]
        for frame, site in reversed(list(zip(call.stack, sites, strict=True))):
            habits = self._habits_around(frame, site) if site else None
            if habits is None or habits.handles_gradients or habits.steps:
                return habits is not None and not habits.handles_gradients
        return False

    def _habits_around(self, frame: Frame, site: Site) -> Habits:
        code = purposes.code_around(frame, site)
        key = id(code[0]) if code else 0
        if key not in self._habits:
            self._habits[key] = purposes.habits_of(code)
        return self._habits[key]

    def _shares_a_training_batch(self, call: ModelCall) -> bool:
        trained = self._trained_in.get((call.site.file.path, call.site.scope), {})
        return _may_be_unprepared(call) and any(
            batches.shares_a_batch(call, other)
            for site, other in trained.items()
            if site != call.site
        )

    def _describe_model(self, model: Holder) -> ModelFacts:
        notes = records(self._run)
        return ModelFacts(
            self._number(model),
            span_of(model.site),
            next((load.site.span for load in notes.loads if load.model is model), None),
            span_of(journal(self._run).named_at.get(getattr(model, "cls", None) or model.maker)),
            isinstance(model, Instance) and model.maker in ("", switching.MODULE_CLASS),
            getattr(unwrapped(model), "is_copy", False),
            model in self._trained,
            self._is_optimized(model) if notes.optimized else None,
        )

    def _is_optimized(self, model: Holder) -> bool:
        """Whether an optimizer holds the model, a part of it, or a whole that it is part of."""
        return self._overlaps(model, records(self._run).optimized)

    def _overlaps(self, model: Holder, others: list[Holder]) -> bool:
        within = self._submodules
        return any(model in within(one) or one in within(model) for one in set(others))

    def _way(self, call: ModelCall, exposure: Exposure) -> Way:
        assumed = exposure.assumed
        on_any_pass = self._trained_when.get((call.site, call.stack), ())
        return Way(
            layer_facts(self._run, exposure.layer),
            self._mode(exposure.mode, call),
            exposure.gradients,
            span_of(exposure.gradients_site),
            is_trained=any(_compatible(path, assumed) for path in call.trained_when),
            is_ever_trained=any(_compatible(path, assumed) for path in on_any_pass),
            needs_training_flag=needs_training(assumed),
            needs_eval_flag=call.is_nested
            and any(
                isinstance(f, Atom) and f.about_training and not on for f, on in assumed.items()
            ),
            is_fine_tuned=exposure.mode.is_as_loaded and self._is_fine_tuned(exposure.layer.module),
        )

    def _is_fine_tuned(self, layer: Holder) -> bool:
        return self._is_optimized(layer) and not self._overlaps(layer, records(self._run).frozen)

    def _mode(self, mode: Mode, call: ModelCall) -> ModeFacts:
        run, earlier = self._run, self._run.entry.after
        undid, switched = mode.undid, mode.site if mode.target else None
        return ModeFacts(
            mode.kind,
            self._number(mode),
            span_of(mode.site),
            self._target(mode),
            mode.selective,
            switched is not None and guesses.named(self._run, "deliberate", switched.scope),
            mode.presumed,
            mode.is_for_validation,
            mode.is_as_loaded,
            mode.method in earlier and switching.outermost_method(run, call.stack) not in earlier,
            Thaw(span_of(undid.site), self._target(undid), undid.is_as_loaded) if undid else None,
            freezes=mode.target is not call.model and mode.target in records(run).frozen,
        )

    def _target(self, mode: Mode) -> int | None:
        return self._number(mode.target) if mode.target else None


def _compatible(left: Assumed, right: Assumed) -> bool:
    return not any(
        decide(formula, right) is (not holds)
        for formula, holds in left.items()
        if isinstance(formula, Formula)
    )
