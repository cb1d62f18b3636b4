"""A call of a library function, with its arguments bound to the catalog's parameter names."""

from __future__ import annotations

from detlint.catalog import Catalog
from detlint.state.sites import Site
from detlint.state.values import (
    NONE,
    Arguments,
    Collection,
    Const,
    Holder,
    Items,
    Unknown,
    Value,
    comes_from_caller,
)


class LibraryCall:
    """`arguments` begin with the receiver, if it `has_receiver`."""

    __slots__ = (
        "_bound",
        "_given",
        "arguments",
        "has_receiver",
        "name",
        "roles",
        "signature",
        "site",
    )

    def __init__(
        self,
        catalog: Catalog,
        name: str,
        arguments: Arguments,
        site: Site,
        has_receiver: bool = False,
    ) -> None:
        self.name = name
        self.arguments = arguments
        self.site = site
        self.has_receiver = has_receiver
        self.signature = catalog.signature(name)
        self.roles = catalog.roles(name)
        self._given: dict[str, Value] | None = None
        self._bound: dict[str, Value] | None = None

    def has_parameter(self, name: str) -> bool:
        """Whether `bound` has a name, at less cost than working that out."""
        is_possible = name in self.signature.keywords or name in self.arguments.keywords
        return is_possible and name in self.bound

    @property
    def given(self) -> dict[str, Value]:
        """The arguments that the call spells out, by parameter."""
        if self._given is not None:
            return self._given
        signature, arguments = self.signature, self.arguments
        given = self._given = dict(zip(signature.positional, arguments.positional, strict=False))
        for keyword, value in arguments.keywords.items():
            given[signature.keywords.get(keyword, keyword)] = value
        if signature.rest and signature.rest not in given:
            rest = tuple(arguments.positional[len(signature.positional) :])
            exact = arguments.more_positional is None
            given[signature.rest] = Collection("tuple", Items(rest, (), exact))
        return given

    @property
    def bound(self) -> dict[str, Value]:
        """A value for every parameter: the one given, the default, or an unknown one."""
        if self._bound is not None:
            return self._bound
        bound = self._bound = dict(self.given)
        arguments = self.arguments
        for name in self.signature.keywords.values():
            if name in bound:
                continue
            by_position = arguments.more_positional if name in self.signature.positional else None
            more = arguments.more_keywords or by_position
            default = (
                Const(self.signature.defaults[name]) if name in self.signature.defaults else None
            )
            if more is None and default is not None:
                bound[name] = default
            else:
                from_caller = more is not None and comes_from_caller([more])
                bound[name] = Unknown(from_caller=from_caller, default=default, is_omitted=True)
        return bound

    @property
    def fits(self) -> bool:
        """Whether the arguments suit the signature; if not, the callee is only a namesake."""
        signature, arguments = self.signature, self.arguments
        if arguments.more_positional is None and arguments.more_keywords is None:
            required = set(signature.keywords.values()) - signature.defaults.keys()
            if not required <= self.given.keys():
                return False
        return signature.open or arguments.keywords.keys() <= signature.keywords.keys()

    def argument(self, path: str) -> Value:
        """The argument for a parameter, or a part of one, as in `input.model`."""
        name, *parts = path.split(".")
        value = self.bound.get(name, NONE)
        if name == "input" and name not in self.given and self.arguments.values():
            value = self.arguments.values()[0]
        for part in parts:
            value = value.cells.get(part, NONE) if isinstance(value, Holder) else NONE
        return value

    def site_of(self, parameter: str) -> Site | None:
        """Where the argument for a parameter stands, if the call spells it out."""
        node, position = self.arguments.node, int(self.has_receiver)
        for argument in node.arguments if node and node.start == self.site.start else ():
            if argument.star == "*":
                return None
            if argument.keyword is None and not argument.star:
                position += 1
                names = self.signature.positional[position - 1 : position]
            else:
                names = (self.signature.keywords.get(argument.keyword or "", ""),)
            if parameter in names:
                return self.site.at(argument)
        return None
