"""What an entry can ask about the project as a whole: its files, and what ties them together."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from typing import Any, NamedTuple, TypeVar, cast

from detlint.base.request import ImportMap
from detlint.catalog import Catalog
from detlint.configs.launchers import Exported
from detlint.index.layout import Layout
from detlint.index.registrants import Registrant
from detlint.index.stars import Offer, Stars
from detlint.source.context import is_configuration

Method = TypeVar("Method", bound=Callable[..., object])


class Links(NamedTuple):
    """What an atlas is made from."""

    sources: list[str]
    # The configuration and launch files.
    context: list[str]
    import_effects: dict[str, list[str]]
    search_paths: list[tuple[str, str]]
    script_folders: list[str]
    environments: dict[str, list[Exported]]
    registrants: dict[str, list[Registrant]]
    import_map: ImportMap
    offers: dict[str, Offer]


def _question(method: Method) -> Method:
    """Notes each call, so that a later run can tell whether the answer is still the same."""

    @wraps(method)
    def ask(atlas: Atlas, *arguments: str) -> Any:
        atlas.asked.add((method.__name__, *arguments))
        return method(atlas, *arguments)

    return cast(Method, ask)


class Atlas:
    def __init__(self, links: Links, root_name: str, catalog: Catalog) -> None:
        self.asked: set[tuple[str, ...]] = set()
        self._links = links
        self._layout = Layout(
            links.sources,
            root_name,
            catalog.libraries,
            links.search_paths,
            links.script_folders,
            links.import_map,
        )
        self._stars = Stars(links.offers, self._layout)
        self._configurations = dict.fromkeys(filter(is_configuration, links.context))

    def answer(self, question: tuple[str, ...]) -> object:
        return getattr(self, question[0])(*question[1:])

    @_question
    def resolve(self, importer: str, dotted: str) -> str | None:
        return self._layout.resolve(importer, dotted)

    @_question
    def submodule(self, stem: str, name: str) -> str | None:
        return self._layout.submodule(stem, name)

    @_question
    def files_imported(self, importer: str, dotted: str) -> list[str]:
        return self._layout.files_imported(importer, dotted)

    @_question
    def stars_with(self, importer: str, name: str) -> frozenset[str]:
        """The modules that a file imports with `*` and that may bring a name, as they are spelt."""
        return self._stars.with_name(importer, name)

    @_question
    def path_of(self, stem: str) -> str | None:
        return self._layout.files.get(stem)

    @_question
    def modules(self) -> dict[str, str]:
        """The path of every module, by its stem."""
        return self._layout.files

    @_question
    def sources(self) -> list[str]:
        return self._links.sources

    @_question
    def configurations(self) -> dict[str, None]:
        return self._configurations

    @_question
    def has_configurations(self) -> bool:
        return bool(self._configurations)

    @_question
    def has_import_effects(self) -> bool:
        return bool(self._links.import_effects)

    @_question
    def import_effects(self, path: str) -> list[str]:
        """The files that set switches or seeds when this one is imported, in import order."""
        return self._links.import_effects.get(path, [])

    @_question
    def environment(self, program: str) -> list[Exported]:
        return self._links.environments.get(program, [])

    @_question
    def registrants(self, name: str) -> list[Registrant]:
        return self._links.registrants.get(name, [])
