"""Random edits of a project, of the kinds that people make between two runs."""

import ast
import io
import tokenize


def _statements(text):
    """Each statement's first and last line, decorators included, counted from 0."""
    return [
        (min([node.lineno, *(d.lineno for d in getattr(node, "decorator_list", ()))]) - 1, node)
        for node in ast.walk(ast.parse(text))
        if isinstance(node, ast.stmt)
    ]


def _tokens(text, *kinds):
    return [t for t in tokenize.generate_tokens(io.StringIO(text).readline) if t.type in kinds]


def add_comment(text, random):
    lines = text.split("\n")
    row, column = random.choice(_tokens(text, tokenize.NEWLINE, tokenize.NL)).start
    addition = random.choice(["  # model.eval()", "\n", "\n# note\n\n", "  "])
    lines[row - 1] = lines[row - 1][:column] + addition
    return "\n" * random.randrange(2) + "\n".join(lines)


def drop_statement(text, random):
    first, node = random.choice(_statements(text))
    lines = text.split("\n")
    lines[first : node.end_lineno] = [" " * node.col_offset + "pass"] * bool(node.col_offset)
    return "\n".join(lines)


def move_statement(text, random):
    spans = [(first, node.end_lineno) for first, node in _statements(text) if not node.col_offset]
    (first, last), (target, _) = random.choice(spans), random.choice(spans)
    lines = text.split("\n")
    moved, lines[first:last] = lines[first:last], [""] * (last - first)
    lines[target:target] = moved
    return "\n".join(lines)


def change_constant(text, random):
    """The outline of a function stays as it was."""
    token = random.choice(_tokens(text, tokenize.NUMBER, tokenize.STRING))
    (row, start), (end_row, end) = token.start, token.end
    lines = text.split("\n")
    other = '"other"' if token.type == tokenize.STRING else "0.0" if token.string != "0" else "1"
    lines[row - 1 : end_row] = [lines[row - 1][:start] + other + lines[end_row - 1][end:]]
    return "\n".join(lines)


def redefine(text, random):
    name = random.choice(_tokens(text, tokenize.NAME)).string
    addition = random.choice(["def {}(*args):\n    pass\n", "{} = None\n", "{}.eval()\n"])
    return f"{text}\n{addition.format(name)}"


EDITS = [add_comment, add_comment, drop_statement, move_statement, change_constant, redefine]


def edited(files, original, random):
    """`files` after one change. Sometimes a file goes, or returns to what it first was."""
    path = random.choice(sorted(original))
    others = {name: text for name, text in files.items() if name != path}
    chance = random.random()
    if path not in files or chance < 0.1:
        return others | {path: original[path]}
    if chance < 0.2 and others:
        return others
    if not path.endswith(".py"):
        return others | {path: f"\n{files[path]}"}
    try:
        return others | {path: random.choice(EDITS)(files[path], random)}
    except (SyntaxError, IndexError, tokenize.TokenError):
        return others | {path: original[path]}
