"""Checks the outline and the summaries of one text against `ast`, and against each other.

Each function returns the disagreements. benchmarks/consistency.py runs them on the corpus.
"""

import ast
import dataclasses
import warnings
from bisect import bisect_right
from itertools import accumulate

from detlint.syntax import ir
from detlint.syntax.outline import Outliner
from detlint.syntax.parsing import lower_chunk, lower_text

DEFINITIONS = {ast.FunctionDef: "def", ast.AsyncFunctionDef: "def", ast.ClassDef: "class"}
SCOPES = (*DEFINITIONS, ast.Lambda, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
PLACED = {
    ir.Name: (ast.Name,),
    ir.Call: (ast.Call,),
    ir.Attribute: (ast.Attribute,),
    ir.Subscript: (ast.Subscript,),
    ir.Unary: (ast.UnaryOp,),
    ir.Arithmetic: (ast.BinOp,),
    ir.Logical: (ast.BoolOp,),
    ir.Comparison: (ast.Compare,),
    ir.Conditional: (ast.IfExp,),
    ir.Lambda: (ast.Lambda,),
    ir.Mapping: (ast.Dict,),
}


class Reference:
    """What `ast` makes of a text. Raises SyntaxError if this Python cannot parse it."""

    def __init__(self, text):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            self.tree = ast.parse(text)
        self.text = text
        self.lines = text.split("\n")
        self.line_starts = [0, *accumulate(len(line) + 1 for line in self.lines)]

    def offset(self, line, byte):
        return self.line_starts[line - 1] + len(self.lines[line - 1].encode()[:byte].decode())

    def span(self, node):
        start = self.offset(node.lineno, node.col_offset)
        return start, self.offset(node.end_lineno, node.end_col_offset)

    def at(self, offset):
        return f"line {bisect_right(self.line_starts, offset)}"


def outline_faults(reference):
    return list(_block_faults(reference, reference.tree.body, Outliner(reference.text).chunks()))


def _block_faults(reference, statements, chunks):
    starts = [chunk.start for chunk in chunks]
    unused = set(starts)
    for statement in statements:
        start, end = reference.span(statement)
        where = reference.at(start)
        index = bisect_right(starts, start) - 1
        if index < 0 or chunks[index].end < end:
            if not isinstance(statement, ast.Expr) or any(_words_in(statement)):
                yield f"{where}: no chunk holds the statement"
            continue
        chunk = chunks[index]
        unused.discard(chunk.start)
        if type(statement) in DEFINITIONS:
            expected = DEFINITIONS[type(statement)], statement.name, bool(statement.decorator_list)
            if (chunk.kind, chunk.name, chunk.decorated) != expected:
                yield f"{where}: {expected} is outlined as {chunk.kind} {chunk.name}"
        elif chunk.kind == "import" and not isinstance(statement, ast.Import | ast.ImportFrom):
            yield f"{where}: code is outlined as an import"
        elif chunk.name:
            yield f"{where}: code is outlined as part of {chunk.name}"
        if missing := set(_names_bound(statement)) - set(chunk.binds):
            yield f"{where}: binds {sorted(missing)} unnoticed"
        if chunk.members:
            yield from _block_faults(reference, statement.body, chunk.members)
        elif missing := [w for w in _words_in(statement) if chunk.words.isdisjoint(w)]:
            yield f"{where}: mentions {missing[0][0]} unnoticed"
    for start in sorted(unused):
        yield f"{reference.at(start)}: a chunk holds no statement"


def _words_in(statement):
    """For each name in a statement, the spellings of which its chunk must have one."""
    for node in ast.walk(statement):
        if isinstance(node, ast.Name) and node.id != "self":
            yield node.id, f"{node.id}("
        elif isinstance(node, ast.Attribute):
            yield node.attr, f"{node.attr}(", f"self.{node.attr}", f"self.{node.attr}("
        elif isinstance(node, ast.Call) and _bracket_follows(node):
            name = node.func.id if isinstance(node.func, ast.Name) else node.func.attr
            yield f"{name}(", f"self.{name}("
        elif isinstance(node, ast.Assign | ast.AugAssign):
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            yield from ((f".{t.attr}=",) for t in targets if isinstance(t, ast.Attribute))


def _bracket_follows(call):
    is_bare = (call.lineno, call.col_offset) == (call.func.lineno, call.func.col_offset)
    return is_bare and isinstance(call.func, ast.Name | ast.Attribute)


def _names_bound(node):
    if type(node) in DEFINITIONS:
        yield node.name
    elif isinstance(node, ast.alias):
        yield node.asname or node.name.partition(".")[0]
    elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
        yield node.id
    elif not isinstance(node, SCOPES) and not (isinstance(node, ast.AnnAssign) and not node.value):
        for child in ast.iter_child_nodes(node):
            yield from _names_bound(child)


def summary_nodes(value):
    pending = [value]
    while pending:
        value = pending.pop()
        if isinstance(value, list):
            pending += value
        elif isinstance(value, ir.Node):
            yield value
            pending += [getattr(value, field.name) for field in dataclasses.fields(value)]


def position_faults(reference, summary):
    """Each expression of the summary must span just what the same kind of node spans in `ast`."""
    spans, unreliable = set(), []
    for node in ast.walk(reference.tree):
        # Before Python 3.12, `ast` misplaces the fields of f-strings. Summaries omit `await`.
        if isinstance(node, ast.JoinedStr | ast.pattern | ast.Await):
            unreliable.append(range(*reference.span(node)) if node.lineno else range(0))
        elif isinstance(node, ast.ExceptHandler) and node.name:
            # `ast` gives the name after `as` no place. It lies between the type and the body.
            unreliable.append(range(reference.span(node.type)[1], reference.span(node.body[0])[0]))
        elif isinstance(node, ast.expr):
            try:
                spans.add((type(node), *reference.span(node)))
            except (IndexError, UnicodeDecodeError):
                continue
    return [
        f"{reference.at(node.start)}: {type(node).__name__} spans "
        f"{reference.text[node.start : node.end]!r}"
        for node in summary_nodes(summary)
        if type(node) in PLACED
        and not any((kind, node.start, node.end) in spans for kind in PLACED[type(node)])
        and not any(node.start in span for span in unreliable)
        and not _stands_for_a_match(reference, node)
    ]


def _stands_for_a_match(reference, node):
    is_subject = isinstance(node, ir.Name) and node.id == "<subject>"
    return is_subject or reference.text.startswith("case", node.start)


def lazy_faults(text, whole):
    """Chunks lowered one by one must equal `whole`, the summary of all the text."""
    lazy = _lower_one_by_one(text, Outliner(text).chunks())
    ours, theirs = _comparable(lazy), _comparable(whole)
    if ours == theirs:
        return []
    start = next((b.start for a, b in zip(ours, theirs, strict=False) if a != b), len(text))
    line = text.count("\n", 0, start) + 1
    return [f"line {line}: lazy and whole-file summaries differ"]


def _lower_one_by_one(text, chunks):
    statements = []
    for chunk in chunks:
        statements += lower_chunk(text, chunk)
        if chunk.members:
            statements[-1].body += _lower_one_by_one(text, chunk.members)
    return statements


def _comparable(statements):
    """Drops what the outline rightly leaves out: statements such as `...`, and a class's end."""
    return [
        dataclasses.replace(statement, end=0, body=_comparable(statement.body))
        if isinstance(statement, ir.ClassDef)
        else statement
        for statement in statements
        if not isinstance(statement, ir.Evaluate)
        or any(isinstance(node, ir.Name) for node in summary_nodes(statement))
    ]


def all_faults(text):
    """Every check that this Python can make of a text that libcst accepts."""
    whole = lower_text(text)
    faults = lazy_faults(text, whole)
    try:
        reference = Reference(text)
    except SyntaxError:
        return faults
    return faults + outline_faults(reference) + position_faults(reference, whole)
