"""A linter for ML code that gives different answers on different runs."""

# Not imported from `typing`: `__main__` must clean `sys.path` before anything is imported.
TYPE_CHECKING = False

if TYPE_CHECKING:
    from detlint.api import lint_paths, lint_source

__version__ = "0.2.0"
__all__ = ["DetlintError", "Diagnostic", "Place", "Related", "Verdict", "lint_paths", "lint_source"]

if not TYPE_CHECKING:

    def __getattr__(name):
        # Imported on first use, so that worker processes load only the modules that they need.
        if name not in __all__:
            raise AttributeError(f"module 'detlint' has no attribute {name!r}")
        from detlint import api

        return getattr(api, name)
