"""The one interface between the interpreter and the domains.

Domains hear of an event in a fixed order. Where a method has a result, None means no opinion, and
the first other answer ends the round.
"""

from __future__ import annotations

from detlint.interp.library_call import LibraryCall
from detlint.state.formulas import Truth
from detlint.state.objects import Class, Frame, Function, Instance
from detlint.state.sites import Site
from detlint.state.values import Arguments, Collection, External, Holder, Unknown, Value
from detlint.syntax import ir


class Events:
    # The kinds of expression that `evaluated` is told of. Names and constants are too common.
    expressions: tuple[type[ir.Expr], ...] = ()

    # Library calls.

    def calling(self, call: LibraryCall) -> None:
        """A library function or builtin is about to be called."""

    def keeps_in_sight(self, call: LibraryCall) -> bool | None:
        """True if all that the call can do with its arguments is described."""

    def perform_method(self, receiver: Holder, call: LibraryCall) -> Value | None:
        """The result of a library method of an object."""

    def perform(self, call: LibraryCall) -> Value | None:
        """The result of a call that the catalog mentions."""

    def initialize_base(self, instance: Instance, call: LibraryCall) -> bool | None:
        """True after running a library class's `__init__` on an object of a subclass."""

    def called(self, call: LibraryCall, result: Value) -> None:
        """A library function or builtin has returned."""

    def library_attribute(self, name: str) -> Value | None:
        """The value of a library's variable."""

    def library_method(self, receiver: Holder, name: str, arguments: Arguments) -> str | None:
        """The catalog's spelling of a method that the object's class does not show."""

    def is_active_decorator(self, name: str) -> bool | None:
        """True if a library's decorator changes what its function does."""

    def decorated(self, function: Function, head: Value, node: ir.Expr) -> None:
        """A function is about to get the decorator `node`, which is `head` or a call of it."""

    # Other calls.

    def call_object(self, callee: Value, arguments: Arguments, site: Site) -> Value | None:
        """The result of calling an object, or a bound method of the project."""

    def call_part(
        self, receiver: Unknown, name: str, arguments: Arguments, site: Site
    ) -> Value | None:
        """The result of a method of an unknown object, which the catalog does not describe."""

    def called_method(
        self, receiver: Value, name: str, arguments: Arguments, site: Site, result: Value
    ) -> None:
        """`receiver.name(...)` has returned, whatever the receiver is."""

    def follows(self, function: Function, arguments: Arguments) -> bool | None:
        """False if a call is not worth the parsing of its callee."""

    def entering(self, frame: Frame, arguments: Arguments) -> Value | None:
        """A function is about to run. An answer stands in for its result, and it does not run."""

    def entered(self, frame: Frame) -> None:
        """The function's frame is on the stack, and its decorators' settings are in force."""

    def stand_in(self, annotation: Class) -> Value | None:
        """The argument for a parameter of the entry, from the project's class that annotates it."""

    def bound(self, frame: Frame, value: Unknown, position: int) -> None:
        """A parameter without an annotation gets a value of which nothing is known."""

    def annotated(self, value: Unknown, name: str) -> None:
        """An unknown value is annotated with a library's class."""

    def declared_as(self, value: Unknown, cls: Class) -> None:
        """An unknown value is annotated with a class of the project."""

    # Classes and objects.

    def inheriting(self, cls: Class, base: str) -> bool | None:
        """A class derives from a library's. True if that base does nothing out of sight."""

    def inherited(self, cls: Class, name: str) -> Value | None:
        """A class method that a class takes from a library's base."""

    def defined_class(self, cls: Class) -> None:
        """A `class` statement has run."""

    def created(self, instance: Instance) -> None:
        """An object exists, and its `__init__` has yet to run."""

    def puts_off(self, cls: Class, arguments: Arguments) -> bool | None:
        """True if an `__init__` can wait until its result is needed."""

    def initializing_late(self, instance: Instance) -> None:
        """An `__init__` that was put off is about to run."""

    def initialized_late(self, instance: Instance) -> None:
        """It has run."""

    def given(self, value: Holder) -> None:
        """A value stands for whatever the entry's caller provides."""

    def took_part(self, part: Unknown) -> None:
        """An unknown attribute or element of `part.owner` is used for the first time."""

    def copied(self, original: Holder, copy: Holder) -> None:
        """A deep copy has been made."""

    def is_instance(self, value: Value, name: str) -> bool | None:
        """The outcome of `isinstance` for a library's class."""

    def has_attribute(self, owner: Value, name: str) -> bool | None:
        """The outcome of `hasattr`."""

    # Attributes and items.

    def attribute(self, owner: Holder, name: str) -> Value | None:
        """The value of an attribute that is no plain cell."""

    def item(self, owner: Unknown, index: Value, site: Site) -> Value | None:
        """The value of `owner[index]`."""

    def member(self, owner: Value, name: Value, site: Site) -> Value | None:
        """The value of `getattr(owner, name)`, for a name that is no constant."""

    def look_up(self, table: Collection, key: Value) -> Value | None:
        """The value for a key in a dict, if its items do not show it."""

    def assigned_variable(self, scope: Frame, name: str, value: Value) -> None:
        """A module or a class has assigned a variable."""

    def reading(self, owner: Value, key: Value | str, site: Site, result: Value) -> None:
        """`owner.key` or `owner[key]` has been read."""

    def assigning(self, owner: Value, target: ir.Attribute, value: Value, site: Site) -> None:
        """The statement `owner.name = value` is about to run."""

    def store(self, owner: Holder | External, name: str, value: Value, site: Site) -> bool | None:
        """One object gets an attribute, by any means. True if no plain cell is to hold it."""

    def assigning_item(self, owner: Value, key: Value, value: Value, site: Site) -> None:
        """The statement `owner[key] = value` is about to run."""

    def storing_item(self, owner: Value, key: Value, value: Value, site: Site) -> None:
        """One object that is no plain collection gets an item."""

    # Expressions and statements.

    def compute(self, operator: str, operands: list[Value], site: Site) -> Unknown | None:
        """The result of an operator, by libcst's name, on unknown operands; "" for any other."""

    def operated(self, operator: str, operands: list[Value], site: Site, result: Value) -> None:
        """A binary operator or a comparison has been applied."""

    def formatted(self, parts: list[Value], result: Value) -> None:
        """An f-string has joined some values, not all of them constants."""

    def evaluated(self, node: ir.Expr, result: Value) -> None:
        """An expression of one of the kinds in `expressions` has been evaluated."""

    def testing(self, truth: Truth) -> None:
        """An `if`, an `assert` or a conditional expression is about to go by this truth."""

    def is_training_flag(self, name: str) -> bool | None:
        """True if a test of this name or text holds only in training."""

    def iterating(self, subject: Value, node: ir.Loop | ir.Comprehension) -> None:
        """A loop or comprehension is about to go through `subject`."""

    def naming(self, owner: Value, node: ir.Attribute, site: Site) -> bool | None:
        """A statement is only `owner.name`. True if the attribute need not be read."""

    def discarded(self, value: Value, site: Site, expression: Site) -> None:
        """An expression statement has thrown its value away."""

    # What becomes of values.

    def measuring(self, value: Value) -> None:
        """Only its size is read."""

    def showing(self, values: list[Value], site: Site) -> None:
        """They are printed, compared, or turned into plain numbers or text."""

    def keeping(self, values: list[Value]) -> None:
        """They are put in a container whose later use is out of sight."""

    def escaping(self, values: list[Value], callee: str, site: Site | None) -> None:
        """They go to code that is not followed."""

    # The entry.

    def starting(self) -> None:
        """Nothing of the entry has run yet."""

    def preparing(self, receiver: Instance, method: Function) -> None:
        """A method is about to be called on its own, as a framework would call it."""

    def built_subject(self, instance: Instance) -> None:
        """An `__init__` has been run on its own."""

    def returning(self, result: Value) -> None:
        """A function that was called on its own hands its result to an unknown caller."""

    def ending(self) -> None:
        """A program's top level has run. What it has set up to run later can run now."""

    def finished(self, result: Value) -> None:
        """The entry's own code has ended, with this result."""

    def concluding(self) -> None:
        """The nested code that nothing called has run too. Facts are asked for next."""
