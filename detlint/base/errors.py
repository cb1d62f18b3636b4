"""Errors that reach the user as a message, never as a traceback."""


class DetlintError(Exception):
    """Wrong usage, bad configuration or a run that could not be made: exit status 2."""


class UnreadableSourceError(Exception):
    """A file that cannot be analysed. It becomes DET001 at the given line and column."""

    def __init__(self, reason: str, line: int = 1, column: int = 1) -> None:
        super().__init__(reason, line, column)
        self.reason = reason
        self.line = line
        self.column = column


class TooLargeError(UnreadableSourceError):
    """A file that is past a stated limit."""
