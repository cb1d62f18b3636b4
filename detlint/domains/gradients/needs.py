"""The values that need no gradient: data from a loader, and what frozen layers make of it."""

from __future__ import annotations

from detlint.catalog.schema_randomness import Loader
from detlint.domains.modes import switching
from detlint.interp.domain import Domain
from detlint.interp.library_call import LibraryCall
from detlint.interp.run import Run
from detlint.state.history import Cells
from detlint.state.objects import Instance
from detlint.state.sites import Site
from detlint.state.values import (
    OWNER,
    TRUE,
    Arguments,
    External,
    Holder,
    Unknown,
    Value,
    cases,
    constant,
    leaves,
)


class Needs(Domain):
    def __init__(self, run: Run) -> None:
        super().__init__(run)
        # By module: the `requires_grad` that its weights were last given on the present path.
        self._learns = Cells()

    def given(self, value: Holder) -> None:
        # An attribute that a method finds may hold anything that its siblings have computed.
        if isinstance(value, Unknown) and value.owner is None:
            value.needs_gradient = "given"

    def called(self, call: LibraryCall, result: Value) -> None:
        if isinstance(result, Unknown) and self.run.catalog.find(Loader, call.name):
            result.needs_gradient = False

    def store(self, owner: Holder | External, name: str, value: Value, site: Site) -> bool | None:
        if name == "requires_grad" and isinstance(owner, Unknown):
            self._set(owner, value)
        return None

    def called_method(
        self, receiver: Value, name: str, arguments: Arguments, site: Site, result: Value
    ) -> None:
        for one in leaves(receiver) if name == "requires_grad_" else ():
            if isinstance(one, Holder):
                self._set(one, next(iter(arguments.values()), TRUE))

    def _set(self, holder: Holder, flag: Value) -> None:
        """`holder` is a module, stands for each of its weights, or is one of them."""
        whole = holder if holder.is_module else holder.cells.get(OWNER)
        if whole is None and holder.owner and constant(flag) is not False:
            whole = holder.owner
        for part in switching.submodules(self.run, whole, materializing=False) if whole else ():
            self._learns.setdefault(part, TRUE)
            self.run.write(self._learns, part, flag)

    def may_learn(self, layer: Instance) -> bool:
        if "weightless" in self.run.catalog.roles(layer.maker):
            return False
        flags = cases(self._learns.get(layer, TRUE), self.run.assumed)
        return any(constant(flag) is not False for flag, _ in flags)
