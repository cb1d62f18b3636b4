"""The project's Keras and Flax models, which take their mode as an argument and keep none."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from detlint.catalog.schema import ModelBase
from detlint.interp import definitions, functions
from detlint.interp.primitives import unknown_arguments
from detlint.interp.run import Run
from detlint.state.objects import Class, Frame, Function, Instance
from detlint.state.sites import Site


def model_base(run: Run, cls: Class | None) -> ModelBase | None:
    bases = cls.library_bases if cls else ()
    return next((entry for base in bases for entry in run.catalog.find(ModelBase, base)), None)


def model_methods(run: Run, stack: Sequence[Frame]) -> Iterator[tuple[Frame, ModelBase]]:
    """The methods of such models that are running, or that defined a function that is."""
    for frame in stack:
        scope: Frame | None = frame
        while scope is not None and scope.function is not None:
            receiver = scope.receiver
            if isinstance(receiver, Instance) and (base := model_base(run, receiver.cls)):
                yield scope, base
            scope = scope.parent


def run_methods(run: Run, model: Instance, names: Sequence[str], site: Site | None) -> None:
    """Calls those of the methods that the model has, with unknown arguments."""
    for name in names:
        method = definitions.find_member(run, model.cls, name) if model.cls else None
        if isinstance(method, Function):
            bound = method.bound_to(model)
            functions.invoke(run, bound, unknown_arguments(), site)
