"""Modules, names and callers across files, known without parsing."""
