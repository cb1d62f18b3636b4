"""Tells which classes and objects are torch modules."""

from __future__ import annotations

from detlint.catalog.schema import Layer, Model
from detlint.domains.modes.switching import MODULE_CLASS
from detlint.interp import definitions, instances
from detlint.interp.domain import Domain
from detlint.interp.run import Run
from detlint.state.objects import Class, Function, Instance
from detlint.state.values import Collection, Const, External, Holder, Unknown, Value


class ModuleClasses(Domain):
    def inheriting(self, cls: Class, base: str) -> bool | None:
        catalog = self.run.catalog
        cls.is_module |= "module" in catalog.roles(base) or bool(catalog.find(Model, base))
        is_layer = bool(catalog.find(Layer, base))
        cls.is_module |= is_layer
        return is_layer or base.startswith("torch.nn.") or None

    def inherited(self, cls: Class, name: str) -> Value | None:
        """A library's loader builds the class that it is called on."""
        loaders = (f"{base}.{name}" for base in cls.library_bases)
        found = next((one for one in loaders if self.run.catalog.find(Model, one)), None)
        return None if found is None else External(found, cls)

    def defined_class(self, cls: Class) -> None:
        if cls.has_unknown_base and not cls.is_module:
            cls.is_module = any(_defines(one, "forward") for one in cls.order) and not any(
                "not-a-module" in self.run.catalog.roles(base) for base in cls.library_bases
            )

    def annotated(self, value: Unknown, name: str) -> None:
        roles = self.run.catalog.roles(name)
        value.is_module |= "module" in roles and "tensor-type" not in roles

    def declared_as(self, value: Unknown, cls: Class) -> None:
        if cls.is_module and not value.sources and value.site is not None:
            value.is_module = value.is_of_unknown_class = True

    def stand_in(self, annotation: Class) -> Value | None:
        if not annotation.is_module:
            return None
        model = instances.symbolic_instance(self.run, annotation)
        return model if _can_be_called(self.run, model) else None

    def is_instance(self, value: Value, name: str) -> bool | None:
        if name == MODULE_CLASS and isinstance(value, Holder) and value.is_module:
            return True
        if not name.startswith("torch."):
            return None
        if not isinstance(value, Instance):
            return False if isinstance(value, Const | Collection) else None
        # Private classes such as `_BatchNorm` are the bases of the layers that share their name.
        last = name.rpartition(".")[2]
        if name.startswith("torch.nn.") and last.startswith("_") and value.cls is None:
            return last.strip("_").removesuffix("Nd") in value.maker
        return None if value.cls and value.cls.has_unknown_base else False

    def has_attribute(self, owner: Value, name: str) -> bool | None:
        if name in ("eval", "train") and isinstance(owner, Holder) and owner.is_module:
            return True
        if name == "module" and isinstance(owner, Instance) and (cls := owner.cls):
            # Code asks this to tell a parallel wrapper from the model itself.
            instances.materialize(self.run, owner)
            if name not in owner.cells and not definitions.find_member(self.run, cls, name):
                return None if cls.has_unknown_base or owner.is_symbolic else False
        return None


def _defines(cls: Class, name: str) -> bool:
    return name in cls.scope.cells or any(chunk.name == name for chunk in cls.scope.members)


def _can_be_called(run: Run, instance: Instance) -> bool:
    """Whether its class is more than a base for others, so that its layers are those that run."""
    forward = definitions.find_member(run, instance.cls, "forward") if instance.cls else None
    return isinstance(forward, Function) and not forward.chunk.mentions("NotImplementedError")
