"""Finds positions without libcst's metadata, which would cost three times the parse."""

from __future__ import annotations

_PLAIN_GAPS = frozenset({"", ".", " ", ", ", "=", " = ", ": "})


class Cursor:
    """Follows a walk over a tree in source order, locating each name, literal and bracket.

    The walk must take every string, name and opening bracket, so that what lies between the
    cursor and the next token is only keywords, punctuation and comments.
    """

    def __init__(self, text: str, position: int) -> None:
        self.text = text
        self.position = position

    def take(self, token: str) -> int:
        """Moves past the next occurrence of `token` outside comments, and returns its start."""
        text = self.text
        while True:
            start = text.index(token, self.position)
            comment = text.find("#", self.position, start)
            if comment < 0:
                self.position = start + len(token)
                return start
            self.position = text.index("\n", comment)

    def take_word(self, word: str) -> int:
        """Like `take`, but passes over keywords that contain the word, as `for` contains `r`."""
        text = self.text
        origin = self.position
        start = text.index(word, origin)
        end = start + len(word)
        # Most words follow the last token with no room for a keyword or a comment between.
        if text[origin:start] in _PLAIN_GAPS and not text[end].isalpha():
            self.position = end
            return start
        while True:
            start = self.take(word)
            joined_before = start > origin and text[start - 1].isalpha()
            if not joined_before and not text[self.position].isalpha():
                return start
            self.position = start + 1
