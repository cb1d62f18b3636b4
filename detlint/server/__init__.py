"""The language server. One process talks to the editor, and a second, the analyst, lints."""
