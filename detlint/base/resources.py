"""Finds the data files, in a wheel or in a checkout."""

from pathlib import Path


def rules_folder() -> Path:
    """The folder of rule pages, with the catalog in `catalog/`."""
    package = Path(__file__).parent.parent
    installed = package / "_rules"
    return installed if installed.is_dir() else package.parent / "rules"
