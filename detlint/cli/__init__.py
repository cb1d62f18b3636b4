"""The command line: options in, exit statuses out."""

try:
    from detlint.cli.arguments import main
except KeyboardInterrupt:
    # Importing is much of a short run, and `main` cannot handle a Ctrl-C that comes before it.
    raise SystemExit(130) from None

__all__ = ["main"]
