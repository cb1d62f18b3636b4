"""The command line: options in, exit statuses out."""

from detlint.cli.arguments import main

__all__ = ["main"]
