"""The project as a whole, from its indexes: which files are programs, and who may call whom."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from itertools import accumulate
from posixpath import basename, dirname
from typing import NamedTuple

from detlint.base.request import ImportMap
from detlint.catalog import Catalog
from detlint.index.entries import TOP_LEVEL
from detlint.index.file_index import FileIndex
from detlint.index.layout import in_test_location, is_run_in_place, layout_of
from detlint.index.registrants import Registrant
from detlint.syntax.outline import Chunk, spellings_of
from detlint.triggers.randomness import mentions_a_seed

# Python and torch call these without naming them, so their callers are their class's users.
_IMPLICIT = ("__init__", "forward", "__call__")
# A method name defined this rarely identifies its class.
_RARE = 3
# For this few names, searching the text is quicker than splitting it into words.
_FEW_NAMES = 8


class Unit(NamedTuple):
    """A chunk with its file and qualified name."""

    path: str
    name: str
    chunk: Chunk

    @property
    def owner(self) -> str:
        """The name of the class that it is a member of."""
        qualified = self.name if not self.chunk.name else self.name.rpartition(".")[0]
        return qualified.rpartition(".")[2]

    @property
    def root(self) -> tuple[str, int]:
        """Where an analysis of it starts."""
        return self.path, self.chunk.start if self.chunk.kind == "def" else TOP_LEVEL


def _reachable(start: str, neighbours: Callable[[str], list[str]]) -> set[str]:
    found, pending = {start}, [start]
    while pending:
        new = set(neighbours(pending.pop())) - found
        found |= new
        pending += new
    return found


class Survey:
    def __init__(
        self,
        indexes: Mapping[str, FileIndex],
        root_name: str,
        catalog: Catalog,
        import_map: ImportMap,
    ) -> None:
        self.indexes = indexes
        self.catalog = catalog
        self.search_paths = [
            (path, folder)
            for path, index in indexes.items()
            for folder in index.search_paths
            if folder
        ]
        self.script_folders = sorted(
            {
                dirname(path)
                for path, index in indexes.items()
                if index.has_main_guard and is_run_in_place(path, index.imports, indexes)
            }
        )
        self.layout = layout_of(
            tuple(indexes),
            root_name,
            frozenset(catalog.libraries),
            tuple(self.search_paths),
            tuple(self.script_folders),
            import_map,
        )
        self.units = [
            Unit(path, *unit) for path, index in indexes.items() for unit in index.units()
        ]
        self.at = {(unit.path, unit.chunk.start): unit for unit in self.units}
        self._imports: dict[str, list[str]] = {}
        self._closures: dict[str, set[str]] = {}
        self._users: dict[str, set[str]] = {}
        self._mentions: dict[str, list[Unit]] = {}

    def imports_of(self, path: str) -> list[str]:
        if path not in self._imports:
            self._imports[path] = self.layout.imported_by(path, self.indexes[path].imports)
        return self._imports[path]

    def closure(self, path: str) -> set[str]:
        """A file and all that it imports, directly or not."""
        if path not in self._closures:
            self._closures[path] = _reachable(path, self.imports_of)
        return self._closures[path]

    def importers_of(self, path: str) -> set[str]:
        """The other files that import a file, directly or not."""
        if path not in self._users:
            self._users[path] = _reachable(path, lambda one: self._importers.get(one, []))
        return self._users[path] - {path}

    @cached_property
    def _importers(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for path in self.indexes:
            for imported in self.imports_of(path):
                found.setdefault(imported, []).append(path)
        return found

    @cached_property
    def imported(self) -> set[str]:
        return set(self._importers)

    def import_effects(self) -> dict[str, list[str]]:
        """For each file, those that set switches or seeds when it is imported, in import order."""
        effects: dict[str, list[str]] = {}
        acting = [path for path, index in self.indexes.items() if index.effects]
        affected = {path: {path, *self.importers_of(path)} for path in acting}
        # A file that another imports reaches more files than that one, and runs before it.
        for path in sorted(acting, key=lambda one: -len(affected[one])):
            for importer in sorted(affected[path]):
                effects.setdefault(importer, []).append(path)
        return effects

    def registrants(self) -> dict[str, list[Registrant]]:
        """The code that may fill a registry, by a name that the registry may go by."""
        found: dict[str, list[Registrant]] = {}
        for index in self.indexes.values():
            for name, registrant in index.registrants:
                found.setdefault(name, []).append(registrant)
        for hook in self._definitions.get("__init_subclass__", ()):
            if base := self.class_of(hook):
                heirs = (Registrant(one.path, one.name) for one in self.subclasses(base))
                found.setdefault(base.name, []).extend(heirs)
        return found

    def subclasses(self, cls: Unit) -> list[Unit]:
        """The classes whose headers name it, or one of those, nearest first."""
        found, seen = [cls], {cls}
        for base in found:
            name = base.chunk.name
            heirs = self._seeing(name, base.path, self._headers.get(name, []))
            found += [one for one in heirs if one not in seen]
            seen.update(heirs)
        return found[1:]

    @cached_property
    def _headers(self) -> dict[str, list[Unit]]:
        """The classes by the names in their headers."""
        found: dict[str, list[Unit]] = {}
        for unit in self.units:
            for word in unit.chunk.spelt.split() if unit.chunk.kind == "class" else ():
                found.setdefault(word.removesuffix("("), []).append(unit)
        return found

    @cached_property
    def programs(self) -> list[str]:
        """The scripts and notebooks that use a framework, or that may prepare its data."""
        scripts = filter(self._is_script, self.indexes)
        return [path for path in scripts if self._uses_framework(path) or self._may_pick_data(path)]

    def _may_pick_data(self, path: str) -> bool:
        """Whether a script seeds, or has top-level code that a trigger selects, as a listing is."""
        index = self.indexes[path]
        if basename(path) == "setup.py" or not (index.does_work or index.has_main_guard):
            return False
        return any(mentions_a_seed(chunk) for _, chunk in index.units()) or any(
            chunk.kind == "code" and chunk.start in index.seeds for chunk in index.chunks
        )

    def _is_script(self, path: str) -> bool:
        index = self.indexes[path]
        if index.is_notebook or index.has_main_guard or index.serves:
            return True
        top_level = [chunk for chunk in index.chunks if chunk.kind == "code"]
        has_only_code = all(chunk.kind in ("code", "import") for chunk in index.chunks)
        does_work = index.does_work or any(
            chunk.start in index.seeds and "def" not in chunk.words for chunk in top_level
        )
        if (
            basename(path) in ("__init__.py", "conftest.py")
            or not top_level
            or not (does_work or has_only_code)
        ):
            return False
        return path not in self.imported

    def _uses_framework(self, path: str) -> bool:
        def imports_one(file: str) -> bool:
            return any(
                n.partition(".")[0] in self.catalog.libraries for n in self.indexes[file].imports
            )

        return imports_one(path) or any(map(imports_one, self.closure(path)))

    def is_trial(self, path: str) -> bool:
        """Whether a file only tries code out: a test, or a library module's `__main__` block."""
        return in_test_location(path) or (
            self.indexes[path].has_main_guard and path in self.imported
        )

    def look_for(self, names: Iterable[str]) -> None:
        """Finds the mentions of many names in one pass over the project."""
        wanted = {
            word: name
            for name in names
            if name not in self._mentions
            for word in spellings_of(name)
        }
        self._mentions.update({name: [] for name in wanted.values()})
        if not wanted:
            return
        words, units = frozenset(wanted), self.units
        if len(names := set(wanted.values())) <= _FEW_NAMES:
            units = [units[at] for at in sorted({at for n in names for at in self._holding(n)})]
        for unit in units:
            for name in {wanted[word] for word in words.intersection(unit.chunk.spelt.split())}:
                self._mentions[name].append(unit)

    def _holding(self, name: str) -> Iterator[int]:
        """The positions of the units that have a name in one of their words."""
        text, ends = self._all_words
        at = text.find(name) if name else -1
        while at >= 0:
            yield (position := bisect_right(ends, at))
            at = text.find(name, ends[position])

    @cached_property
    def _all_words(self) -> tuple[str, list[int]]:
        lines = [unit.chunk.spelt + "\n" for unit in self.units]
        return "".join(lines), list(accumulate(map(len, lines)))

    def mentions(self, name: str) -> list[Unit]:
        self.look_for([name])
        return self._mentions[name]

    @cached_property
    def _definitions(self) -> dict[str, list[Unit]]:
        found: dict[str, list[Unit]] = {}
        for unit in self.units:
            if unit.chunk.name:
                found.setdefault(unit.chunk.name, []).append(unit)
        return found

    def names_to_look_for(self, unit: Unit) -> list[str]:
        is_implicit = unit.chunk.name in _IMPLICIT and unit.owner
        return [name for name in (unit.owner, "" if is_implicit else unit.chunk.name) if name]

    def users(self, name: str, path: str) -> list[Unit]:
        """The code that may mean the top-level `name` of a file, under that name or another."""
        mentions = self.mentions(name)
        found = [u for u in self._seeing(name, path, mentions) if u.chunk.kind != "import"]
        found = [u for u in found if not u.chunk.words.isdisjoint((name, f"{name}("))]
        for unit in mentions:
            if unit.chunk.kind == "import" and name in self.indexes[unit.path].renamed:
                inside = (u for u in self.units_in(unit.path) if u.chunk.kind != "import")
                found += [
                    u for u in inside if u.chunk.mentions(self.indexes[unit.path].renamed[name])
                ]
        return found

    def _seeing(self, name: str, path: str, units: list[Unit]) -> list[Unit]:
        """Where other files define the name too, only those that import this one can mean it."""
        rivals = {unit.path for unit in self._definitions.get(name, ())} - {path}
        found = [unit for unit in dict.fromkeys(units) if unit.path not in rivals]
        if rivals and any(unit.path != path for unit in found):
            importers = self.importers_of(path)
            found = [unit for unit in found if unit.path == path or unit.path in importers]
        return found

    def units_in(self, path: str) -> list[Unit]:
        return [Unit(path, *unit) for unit in self.indexes[path].units()]

    def methods(self, cls: Unit, names: Iterable[str]) -> list[Unit]:
        return [
            self.at[cls.path, m.start]
            for m in cls.chunk.members
            if m.name in names and m.kind == "def"
        ]

    def class_of(self, unit: Unit) -> Unit | None:
        classes = (c for c in self._definitions.get(unit.owner, ()) if c.path == unit.path)
        return next((c for c in classes if c.chunk.start < unit.chunk.start < c.chunk.end), None)

    def bases(self, cls: Unit) -> list[Unit]:
        """The project's classes that its header may name."""
        words = sorted(word.removesuffix("(") for word in cls.chunk.words)
        named = (one for word in words for one in self.definitions_of(word) if one != cls)
        classes = [one for one in named if one.chunk.kind == "class"]
        return [one for one in classes if one.path in self.closure(cls.path)]

    def definitions_of(self, name: str) -> list[Unit]:
        return self._definitions.get(name, [])

    def callers(self, unit: Unit) -> list[Unit]:
        """The code that may call a function, judged by names."""
        name, cls = unit.chunk.name, self.class_of(unit)
        if cls is None:
            found = self.users(name, unit.path)
        elif name in _IMPLICIT:
            found = self.methods(cls, ["forward"]) if name == "__init__" else []
            for user in self.users(cls.chunk.name, unit.path):
                holder = user if user.chunk.kind == "class" else self.class_of(user)
                is_built_early = holder is not None and (
                    user is holder or user.chunk.name == "__init__"
                )
                if holder and is_built_early:
                    found += self.methods(holder, [name, "forward"]) or self._users_of_parts(
                        user, holder
                    )
                found += (
                    []
                    if user.chunk.kind == "class" or (is_built_early and name != "__init__")
                    else [user]
                )
        else:
            found = self._method_callers(unit, cls)
        callers = [
            user for user in found if user.chunk is not unit.chunk and user.chunk.kind != "class"
        ]
        return list({user.root: user for user in callers}.values())

    def _users_of_parts(self, builder: Unit, holder: Unit) -> list[Unit]:
        """The methods that call an attribute which another one sets."""
        calls = {f"self{word[:-1]}(" for word in builder.chunk.words if word.endswith("=")}
        methods = (one for one in holder.chunk.members if not calls.isdisjoint(one.words))
        return self.methods(holder, [one.name for one in methods])

    def _method_callers(self, unit: Unit, cls: Unit) -> list[Unit]:
        name = unit.chunk.name
        users = self.users(cls.chunk.name, unit.path)
        family = {
            cls.chunk.name,
            *(user.chunk.name for user in users if user.chunk.kind == "class"),
        }
        files = {unit.path, *(user.path for user in users)}
        is_rare = len(self._definitions[name]) <= _RARE and not self.catalog.knows(
            f"torch.nn.Module.{name}", True
        )
        found = []
        for user in self.mentions(name):
            if not user.chunk.words.isdisjoint((f"self.{name}", f"self.{name}(")):
                is_related = (user.owner in family and user.path in files) or cls.chunk.mentions(
                    user.owner
                )
                found += [user] if is_related else []
            elif user.chunk.kind != "import" and f"{name}(" in user.chunk.words:
                found += [user] if is_rare or user.path in files else []
        return found
