"""What a project does with its code, judged by names: whether it trains, and what nothing uses."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import cached_property
from posixpath import basename

from detlint.catalog.schema import Role, RoleName
from detlint.index.environments import context_text
from detlint.index.layout import in_test_location
from detlint.index.setting import Setting
from detlint.index.survey import Survey, Unit
from detlint.triggers import callers as hints


class Usage:
    def __init__(self, survey: Survey, setting: Setting, context: Iterable[str]) -> None:
        self._survey = survey
        self.is_installable = setting.is_installable
        self._context_texts = (context_text(setting, path) for path in context)
        self._mentioned: dict[RoleName, list[Unit]] = {}
        self._used: dict[Unit, bool] = {}

    @cached_property
    def scripts(self) -> list[str]:
        """The programs that may train or run a model, and do more than try one out."""
        survey = self._survey
        programs = [path for path in survey.programs if not survey.is_trial(path)]
        if not programs:
            return []
        inferring = self._mentions("gradients-off") + survey.mentions("eval")
        busy = {unit.path for unit in (*self._mentions("trains"), *inferring)}
        return [path for path in programs if not busy.isdisjoint(survey.closure(path))]

    @cached_property
    def only_infers(self) -> bool:
        return bool(self.scripts) and not self._mentions("trains")

    def mentions_training(self, path: str) -> bool:
        return any(unit.path == path for unit in self._mentions("trains"))

    def is_outermost_model(self, method: Unit) -> bool:
        """Whether it is the `forward` of a class of which no other class of the project is made."""
        survey, cls = self._survey, self._survey.class_of(method)
        if not self.scripts or cls is None or not hints.is_forward(method.chunk.name):
            return False
        return all(
            user.path in survey.programs or in_test_location(user.path) or user.chunk is cls.chunk
            for user in survey.users(cls.chunk.name, cls.path)
            if survey.class_of(user) != cls
        )

    def is_unused(self, unit: Unit, may_be_hook: bool) -> bool:
        """Whether a project of scripts neither uses, exports nor registers a function."""
        if not self.scripts:
            return False
        top = self._top_of(unit)
        if not self._is_used(top):
            return True
        name = unit.chunk.name
        if top == unit or may_be_hook or name.startswith("__") or hints.is_called_implicitly(name):
            return False
        is_named = any(one != unit for one in self._survey.mentions(name))
        return not (is_named or unit.chunk.decorated or self._is_offered(top))

    def is_in_unused_class(self, method: Unit) -> bool:
        return bool(self.scripts and method.owner) and not self._is_used(self._top_of(method))

    def may_be_found(self, unit: Unit) -> bool:
        """Whether a script can get at a definition without importing its file."""
        top = self._top_of(unit).chunk
        is_listed = top.decorated or top.name in self._configured_words
        return is_listed or self.is_installable or bool(self._mentions("finds-by-name"))

    def _top_of(self, unit: Unit) -> Unit:
        chunks = self._survey.indexes[unit.path].chunks
        start = next(one.start for one in chunks if one.start <= unit.chunk.start < one.end)
        return self._survey.at[unit.path, start] if start != unit.chunk.start else unit

    def _is_used(self, top: Unit) -> bool:
        if top not in self._used:
            found = [top]
            for one in found:
                if not one.chunk.name or self._used.get(one) or self._is_offered(one):
                    self._used[top] = True
                    break
                users = map(self._top_of, self._survey.users(one.chunk.name, one.path))
                found += [user for user in dict.fromkeys(users) if user not in found]
        return self._used.setdefault(top, False)

    def _is_offered(self, top: Unit) -> bool:
        """Whether something can get a definition without naming it in the project's code."""
        name = top.chunk.name
        is_exported = any(
            one.chunk.kind == "import" and basename(one.path) == "__init__.py"
            for one in self._survey.mentions(name)
        )
        is_reachable = top.chunk.decorated or is_exported or self._is_open(top.path)
        return is_reachable or name in self._configured_words

    @cached_property
    def _configured_words(self) -> set[str]:
        return {word for text in self._context_texts for word in re.findall(r"\w+", text)}

    def _is_open(self, path: str) -> bool:
        """Whether any name of a file may be asked for."""
        if in_test_location(path) or basename(path) == "__init__.py":
            return True
        if path in self._open_files and (path in self._survey.imported or path in self.scripts):
            return True
        chunks = self._survey.indexes[path].chunks
        registers = any(one.kind == "class" and one.decorated for one in chunks)
        is_for_others = self.is_installable or bool(self._mentions("finds-by-name"))
        return is_for_others and not registers and path not in self._run_by_scripts

    @cached_property
    def _open_files(self) -> set[str]:
        """Those that are imported as a whole, that list their names, or that look them up."""
        survey, layout = self._survey, self._survey.layout
        stems = (
            layout.resolve(path, dotted)
            for path, index in survey.indexes.items()
            for dotted in index.imports
        )
        looking = (*self._mentions("finds-by-name"), *survey.mentions("__all__"))
        whole = (layout.files[stem] for stem in stems if stem in layout.files)
        return {*whole, *(unit.path for unit in looking)}

    @cached_property
    def _run_by_scripts(self) -> set[str]:
        return set[str]().union(*map(self._survey.closure, self.scripts))

    def _mentions(self, role: RoleName) -> list[Unit]:
        if role not in self._mentioned:
            survey = self._survey
            entries = (one for one in survey.catalog.all(Role) if one.role == role)
            survey.look_for(names := sorted(survey.catalog.last_names(entries)))
            self._mentioned[role] = [
                unit
                for name in names
                for unit in (*survey.mentions(name), *survey.definitions_of(name))
            ]
        return self._mentioned[role]
