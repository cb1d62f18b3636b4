"""The values that need no gradient: data from a loader, and what frozen layers make of it."""

from __future__ import annotations

from detlint.catalog.schema_randomness import Loader
from detlint.domains.common.traits import LEARNS, tensors_among
from detlint.domains.modes import switching
from detlint.interp.domain import Domain, only_for
from detlint.interp.library_call import LibraryCall
from detlint.state.sites import Site
from detlint.state.values import (
    OWNER,
    TRUE,
    Arguments,
    Const,
    External,
    Gated,
    Holder,
    Unknown,
    Value,
    constant,
    greatest_need,
    leaves,
)


class GradientNeeds(Domain):
    def given(self, value: Holder) -> None:
        # An attribute that a method finds may hold anything that its siblings have computed.
        if isinstance(value, Unknown) and value.owner is None:
            value.needs_gradient = "given"

    @only_for(Loader, "gives-data")
    def called(self, call: LibraryCall, result: Value) -> None:
        if isinstance(result, Unknown) and result not in call.arguments.positional:
            if "gives-data" in call.roles or self.run.catalog.find(Loader, call.name):
                result.needs_gradient = False

    def store(self, owner: Holder | External, name: str, value: Value, site: Site) -> bool | None:
        if name == "requires_grad" and isinstance(owner, Unknown):
            self._set(owner, value)
        return None

    def called_method(
        self, receiver: Value, name: str, arguments: Arguments, site: Site, result: Value
    ) -> None:
        if name == "requires_grad_":
            for one in leaves(receiver):
                if isinstance(one, Holder):
                    self._set(one, next(iter(arguments.values()), TRUE))
        elif type(receiver) in (Unknown, Gated) and not getattr(result, "kind", None):
            data = [one for one in leaves(receiver) if type(one) is Unknown]
            if data and all(one.needs_gradient in (False, "given") for one in data):
                if all(self._only_rearranges(one, name, arguments) for one in data):
                    self._pass_on(data, receiver, result)

    def _pass_on(self, data: list[Unknown], receiver: Value, result: Value) -> None:
        if all(one in data or isinstance(one, Const) for one in leaves(receiver)):
            for one in leaves(result):
                if type(one) is Unknown and not one.kind:
                    one.needs_gradient = greatest_need(data)

    def _only_rearranges(self, receiver: Unknown, method: str, arguments: Arguments) -> bool:
        """Whether a method of data gives data, as `reshape` does and `batch.get("image")` too."""
        if switching.may_be_model(self.run, receiver):
            return False
        if self.run.catalog.knows(f"torch.Tensor.{method}", exactly=True):
            return all(
                one.needs_gradient is not None or not one.kind
                for one in tensors_among(arguments.values())
            )
        # An argument may as well be a model, whose weights need a gradient.
        return receiver.needs_gradient is False and not tensors_among(arguments.values())

    def _set(self, holder: Holder, flag: Value) -> None:
        """`holder` is a module, stands for each of its weights, or is one of them."""
        whole = holder if holder.is_module else holder.cells.get(OWNER)
        if whole is None and holder.owner and constant(flag) is not False:
            whole = holder.owner
        for part in switching.submodules(self.run, whole, materializing=False) if whole else ():
            part.cells.setdefault(LEARNS, TRUE)
            self.run.write(part.cells, LEARNS, flag if isinstance(flag, Const) else TRUE)
