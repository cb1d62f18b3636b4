"""Finds the file that an import names, from the project's paths alone."""

from __future__ import annotations

import re
import sys
from collections.abc import Container, Iterable, Iterator
from functools import lru_cache
from posixpath import basename, commonprefix, dirname, join, normpath

from detlint.base.request import ImportMap
from detlint.source.run_magic import notebook_run_by

_TEST_FILE = re.compile(
    r"(?:^|/)(?:tests?/|testing/.*test|test_[^/]*$|[^/]*_test\.py$|conftest\.py$)"
)


def dotted_name(module: str, name: str | None) -> str:
    return (
        module
        if name in (None, "*")
        else module + ("" if module.endswith(".") else ".") + str(name)
    )


def stem_of(path: str) -> str:
    """A module's path without its extension; for a package, its folder."""
    stem = path.rpartition(".")[0] if "." in basename(path) else path
    return dirname(stem) if basename(stem) == "__init__" else stem


def in_test_location(path: str) -> bool:
    return _TEST_FILE.search(path) is not None


def is_run_in_place(script: str, imports: Iterable[str], paths: Container[str]) -> bool:
    """Whether a script imports its neighbours in a way that only works from its own folder."""

    def holds(folder: str, name: str) -> bool:
        return any(join(folder, name) + end in paths for end in (".py", "/__init__.py"))

    folder, *above = _ancestors(script)
    names = {dotted.partition(".")[0] for dotted in imports} - {"", *sys.stdlib_module_names}
    return any(holds(folder, n) and not any(holds(one, n) for one in above) for n in names)


class Layout:
    """`libraries` are import names that a stray file of the same name must not hide.

    `search_paths` pairs a file with a relative folder that it adds to `sys.path`.
    `script_folders` are packages that come first on the path, as they do for a script in them.
    """

    def __init__(
        self,
        paths: Iterable[str],
        root_name: str,
        libraries: Iterable[str],
        search_paths: Iterable[tuple[str, str]],
        script_folders: Iterable[str],
        import_map: ImportMap,
    ) -> None:
        paths = list(paths)
        sources = sorted(path for path in paths if path.endswith(".py"))
        self.files = {stem_of(path): path for path in sources}
        self._packages = {dirname(path) for path in sources if basename(path) == "__init__.py"}
        self._folders = {folder for path in sources for folder in _ancestors(path)}
        self._root_name = root_name
        self._script_folders = set(script_folders)
        self._libraries = set(libraries)
        self._reserved = {*libraries, *sys.stdlib_module_names}
        # The folders that hold a top-level package, by its name: `src`, or one of a monorepo.
        self._homes: dict[str, list[str]] = {}
        for package in sorted(self._packages):
            if package and dirname(package) not in self._packages:
                self._homes.setdefault(basename(package), []).append(dirname(package))
        # The folder may count from the working directory, which is any above the file.
        added = (
            normpath(join(base, folder))
            for path, folder in search_paths
            for base in _ancestors(path)
        )
        self._added = [folder for folder in dict.fromkeys(added) if folder in self._folders]
        self._declared = import_map.roots
        self._links = {link.removesuffix(".py"): to for link, to in import_map.links}
        for link, target in self._links.items():
            if target in self._packages and dirname(link) not in self._packages:
                self._homes.setdefault(basename(link), []).append(dirname(link))
        self._names = {root_name, *map(basename, [*self.files, *self._links])}
        # No import names these, but `%run` does.
        self.files |= {path: path for path in paths if path.endswith(".ipynb")}
        self._imported: dict[tuple[str, str], list[str]] = {}
        self._resolved: dict[tuple[str, str], str | None] = {}

    def submodule(self, stem: str, name: str) -> str | None:
        child = self._below(stem, name)
        return child if child in self.files or child in self._folders else None

    def _below(self, folder: str, relative: str) -> str:
        """The stem at a path from a folder, by way of the links on it."""
        if not self._links:
            return join(folder, relative)
        for part in relative.split("/"):
            folder = join(folder, part)
            if folder in self._links:
                folder = self._links[folder].removesuffix(".py")
        return folder

    def resolve(self, importer: str, dotted: str) -> str | None:
        """The stem of the module that `importer` means by `dotted`, if it is in the project."""
        return self._resolve(dirname(importer), dotted)

    def _resolve(self, folder: str, dotted: str) -> str | None:
        key = (folder, dotted)
        if key not in self._resolved:
            # Python sees a linked file where the link is, and looks for its imports there.
            stems = (self._search(one, dotted) for one in (folder, *self._seen_at(folder)))
            self._resolved[key] = next((stem for stem in stems if stem is not None), None)
        return self._resolved[key]

    def _seen_at(self, folder: str) -> Iterator[str]:
        for link, target in self._links.items():
            if target.endswith(".py") and dirname(target) == folder:
                yield dirname(link)
            elif f"{folder}/".startswith(f"{target}/"):
                yield link + folder[len(target) :]

    def _notebook(self, folder: str, written: str) -> str | None:
        """An absolute path is one of a workspace, which holds the project at some depth."""
        path = normpath(join(folder, written)).removesuffix(".py").removesuffix(".ipynb")
        parts = path.split("/")
        tails = ["/".join(parts[cut:]) for cut in range(1, len(parts))] if not parts[0] else [path]
        stems = (tail + suffix for tail in tails for suffix in ("", ".ipynb"))
        return next((stem for stem in stems if stem in self.files), None)

    def _search(self, folder: str, dotted: str) -> str | None:
        if written := notebook_run_by(dotted):
            return self._notebook(folder, written)
        name = dotted.lstrip(".")
        relative = name.replace(".", "/")
        if name != dotted:
            for _ in range(len(dotted) - len(name) - 1):
                folder = dirname(folder)
            return self.submodule(folder, relative) if relative else folder
        top, _, rest = relative.partition("/")
        is_reserved = top in self._reserved
        if top == self._root_name and "" in self._packages and top not in self.files:
            return self.submodule("", rest) if rest else ""
        above = _ancestors(join(folder, "_"))
        on_path = self._script_folders | {""}
        roots = [one for one in above if one not in self._packages or one in on_path]
        declared = sorted(self._declared, key=lambda root: -len(commonprefix([root, folder])))
        roots += [
            # Within the project, its own modules hide those of other packages.
            *(one for one in declared if folder.startswith("..") or not one.startswith("..")),
            *self._homes.get(top, ()),
            "src",
            *(one for one in above if one in self._packages),
        ]
        roots += declared
        roots += sorted(self._added, key=lambda root: -len(commonprefix([root, folder])))
        if is_reserved:
            # From outside it, a library is known by the catalog even if its source is at hand.
            roots = [r for r in roots if join(r, top) in self._packages and r not in self._packages]
            roots = [r for r in roots if top not in self._libraries or join(r, top) in above]
        # A module anywhere on the path wins over a folder without `__init__.py`.
        for known in (self.files, self._folders):
            for root in roots:
                if (stem := self._below(root, relative)) in known:
                    return stem
        return None

    def files_imported(self, importer: str, dotted: str) -> list[str]:
        """The files that importing a module, or a name in one, runs; outermost first."""
        return self._files_imported(dirname(importer), dotted)

    def _files_imported(self, folder: str, dotted: str) -> list[str]:
        if (folder, dotted) not in self._imported:
            parent, _, last = dotted.rpartition(".")
            if dotted.startswith(".") and not parent.strip("."):
                parent = parent + "." if last else ""
            found = self._files_imported(folder, parent) if parent else []
            # Most imports name a class or function, or a library: no file is called that.
            if not last or last in self._names or notebook_run_by(dotted):
                stem = self._resolve(folder, dotted)
                found = (
                    [*found, self.files[stem]] if stem is not None and stem in self.files else found
                )
            self._imported[folder, dotted] = found
        return self._imported[folder, dotted]

    def imported_by(self, importer: str, imports: list[str]) -> list[str]:
        folder = dirname(importer)
        found = (path for dotted in imports for path in self._files_imported(folder, dotted))
        return [path for path in dict.fromkeys(found) if path != importer]


@lru_cache(maxsize=4)
def layout_of(
    paths: tuple[str, ...],
    root_name: str,
    libraries: frozenset[str],
    search_paths: tuple[tuple[str, str], ...],
    script_folders: tuple[str, ...],
    import_map: ImportMap,
) -> Layout:
    """Most edits leave the layout as it is, so an editor's server resolves each import once."""
    return Layout(paths, root_name, libraries, search_paths, script_folders, import_map)


def _ancestors(path: str) -> list[str]:
    """The folders that hold a path, nearest first, ending with the root."""
    found = []
    while path:
        path = dirname(path)
        found.append(path)
    return found
