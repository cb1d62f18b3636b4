"""Runs the Keras and Flax models that a program builds, since only their library calls them."""

from __future__ import annotations

from detlint.domains.common.journal import journal
from detlint.domains.modes import model_classes
from detlint.interp.domain import Domain
from detlint.state.objects import Class
from detlint.state.values import Value


class BuiltModels(Domain):
    def finished(self, result: Value) -> None:
        """A model that is built is taken to be used, with the switches as the program left them."""
        run = self.run
        seen: set[Class | None] = set()
        # The list grows while a model builds its parts, and those are run too.
        for model in journal(run).instances if run.entry.is_program else ():
            if model.cls not in seen and (base := model_classes.model_base(run, model.cls)):
                seen.add(model.cls)
                model_classes.run_methods(run, model, (*base.set_up, *base.methods), model.site)
