"""Checks the code that a finding's help quotes."""

import ast
import re

# Help quotes a statement, an argument or the head of a block.
FRAMES = ("{}", "f({})", "{} pass", "{}: pass", "try: pass\n{}: pass")
# It also quotes flags, values of environment variables and shell commands.
NOT_PYTHON = re.compile(r"--|:\d|(\w+=\S+ )*python ")


def bad_code_in(advice):
    quoted = re.findall(r"`([^`]*)`", advice)
    return [code for code in quoted if not NOT_PYTHON.match(code) and not _parses(code)]


def _parses(code):
    for frame in FRAMES:
        try:
            ast.parse(frame.format(code))
        except SyntaxError:
            continue
        return True
    return False
