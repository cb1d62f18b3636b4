"""Finds the directory listings that `sorted` can go round without breaking their users."""

from __future__ import annotations

from detlint.catalog.schema_randomness import OrderUse, Unordered
from detlint.domains.common import bindings
from detlint.domains.common.surroundings import statements_around, walk
from detlint.domains.common.tags import Tags
from detlint.interp.domain import Domain
from detlint.interp.run import Run
from detlint.state.objects import Frame
from detlint.state.sites import Site
from detlint.state.values import Arguments, External, Unknown, Value, leaves
from detlint.syntax import ir


class Listings(Domain):
    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self._classes = {c for entry in run.catalog.all(Unordered) for c in entry.sortable_on}
        # Values that are worked out from a path. One that can list a folder is a path too.
        self._paths: Tags[bool] = Tags()
        # Method calls whose receiver may be of another class, with items that have no order.
        self._on_other_objects: set[Site] = set()

    def called_method(
        self, receiver: Value, name: str, arguments: Arguments, site: Site, result: Value
    ) -> None:
        if isinstance(receiver, External):
            return
        if self._is_path(receiver):
            self._paths.put(result, True)
        else:
            self._on_other_objects.add(site)

    def operated(self, operator: str, operands: list[Value], site: Site, result: Value) -> None:
        if operator == "Divide" and any(map(self._is_path, operands)):
            self._paths.put(result, True)

    def _is_path(self, value: Value) -> bool:
        return all(map(self._stems_from_path, leaves(value)))

    def _stems_from_path(self, value: Value | None) -> bool:
        classes = self._classes
        while type(value) is Unknown:
            if value in self._paths or value.annotation in classes:
                return True
            if (maker := value.maker) and (maker in classes or maker.rpartition(".")[0] in classes):
                return True
            value = value.owner
        return False

    def can_be_sorted(self, name: str, site: Site, frame: Frame) -> bool:
        """Whether the call at `site`, of the catalog's `name`, may become `sorted(call)`."""
        entry = self.run.catalog.find(Unordered, name)[0]
        nodes = list(walk(statements_around(frame, site)[-1:]))
        calls = (node for node in nodes if isinstance(node, ir.Call))
        call = next((one for one in calls if (one.start, one.end) == site[1:3]), None)
        if call is None or entry.gives == "unknown":
            return False
        if entry.sortable_on:
            is_known = site not in self._on_other_objects
        else:
            is_known = bindings.is_imported(frame, call.function)
        return (
            is_known
            and (entry.gives == "list" or any(self._goes_through(n, call, frame) for n in nodes))
            and bindings.is_builtin(self.run, frame, "sorted")
        )

    def _goes_through(self, node: ir.Node, listing: ir.Call, frame: Frame) -> bool:
        """Whether `node` takes the listing's items one by one, so that a list serves as well."""
        if isinstance(node, ir.Loop):
            return node.target is not None and node.subject is listing
        if isinstance(node, ir.Clause):
            return node.iterable is listing
        if isinstance(node, ir.Starred):
            return node.value is listing
        return (
            isinstance(node, ir.Call)
            and isinstance(node.function, ir.Name)
            and any(argument.value is listing for argument in node.arguments)
            and bool(self.run.catalog.find(OrderUse, f"builtins.{node.function.id}"))
            and bindings.is_builtin(self.run, frame, node.function.id)
        )
