"""Has the kernel keep a run from changing the user's files. docs/guard.md describes the levels.

The keeper imports this package, so it uses only the standard library. What must happen inside the
program's own Python is in `observer.guard`.
"""
