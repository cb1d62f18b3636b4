"""What detlint knows about libraries: the files in `rules/catalog/`, validated and indexed."""

from detlint.catalog.loader import Catalog, load_catalog

__all__ = ["Catalog", "load_catalog"]
