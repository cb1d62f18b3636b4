"""Rewrites of a Python file that keep its meaning and its line numbers."""

import ast
import builtins
import io
import re
import symtable
import tokenize
from collections.abc import Callable, Iterator, Mapping
from itertools import accumulate, pairwise
from pathlib import PurePosixPath

# A start, an end, and what replaces the bytes between them.
Edit = tuple[int, int, str]

UNTRUE = (
    "# mc dropout on purpose, teacher, ema; if self.training: net.eval(); names.sort(); "
    "sorted(x), manual_seed(0), no_grad, 'reflect', sys.path.append('lib')"
)
DIRECTIVE = re.compile(r"^#!|coding[:=]|detlint:|noqa")
REFLECTION = re.compile(r"(?<![\w.])(?:globals|locals|eval|exec)\(|vars\(\)|__all__|sys\.modules")
OPERATORS = {*"+-*/%<>,|&", "==", "!="}
FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)


class Module:
    def __init__(self, path: str, files: Mapping[str, str]) -> None:
        self.text = files[path]
        self.path = path
        self.others = [text for other, text in files.items() if other != path]
        self.own = {part for one in files for part in PurePosixPath(one).with_suffix("").parts}
        self.tree = ast.parse(self.text)
        self.lines = self.text.encode().splitlines(keepends=True)
        self.starts = [0, *accumulate(map(len, self.lines))]

    def span(self, node: ast.AST) -> tuple[int, int]:
        start = self.starts[node.lineno - 1] + node.col_offset
        return start, self.starts[node.end_lineno - 1] + node.end_col_offset

    def tokens(self) -> Iterator[tuple[tokenize.TokenInfo, int, int]]:
        """The tokens outside f-strings, with their offsets."""
        depth = 0
        for token in tokenize.generate_tokens(io.StringIO(self.text).readline):
            kind = tokenize.tok_name[token.type]
            depth += kind.endswith("STRING_START") - kind.endswith("STRING_END")
            if token.string and not depth:
                yield token, self._offset(*token.start), self._offset(*token.end)

    def _offset(self, line: int, column: int) -> int:
        return self.starts[line - 1] + len(self.lines[line - 1].decode()[:column].encode())

    def edited(self, edits: list[Edit]) -> str:
        data = self.text.encode()
        for start, end, new in sorted(edits, reverse=True):
            data = data[:start] + new.encode() + data[end:]
        return data.decode()

    def may_export(self, name: str) -> bool:
        stem = PurePosixPath(self.path.removesuffix("/__init__.py")).stem
        imported = rf"(?:\b{stem}|\.) import (?:\*|(?:\([^)]*|.*)\b{name}\b)"
        reached = rf"""\b(?:{stem}|import_module|__import__)\b[\s\S]*[."']{name}\b"""
        return any(re.search(f"{imported}|{reached}", text) for text in self.others)


def _scoped(node: ast.AST, scopes: tuple[ast.AST, ...]) -> Iterator[tuple[ast.AST, tuple]]:
    """Each node, with the module and the functions whose bodies hold it."""
    yield node, scopes
    for field, value in ast.iter_fields(node):
        inner = (*scopes, node) if isinstance(node, FUNCTIONS) and field == "body" else scopes
        for child in value if isinstance(value, list) else [value]:
            if isinstance(child, ast.AST):
                yield from _scoped(child, inner)


def _bindings(module: Module) -> dict[tuple[ast.AST, str], set[str]]:
    """How each scope binds each name: as a `variable`, by a foreign `import`, or `fixed`."""
    found: dict[tuple[ast.AST, str], set[str]] = {}
    for node, scopes in _scoped(module.tree, (module.tree,)):
        bound = []
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            bound = [(scopes[-1], node.id, "variable")]
        elif isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                top = (getattr(node, "module", None) or alias.name).partition(".")[0]
                is_own = getattr(node, "level", 0) or top in {*module.own, "__future__"}
                is_fixed = is_own or ("." in alias.name and not alias.asname)
                name = alias.asname or alias.name.partition(".")[0]
                bound.append((scopes[-1], name, "fixed" if is_fixed else "import"))
        elif isinstance(getattr(node, "name", None), str) and not isinstance(node, ast.alias):
            bound = [(scopes[-1], node.name, "fixed")]
        if isinstance(node, FUNCTIONS):
            names = (one.arg for one in ast.walk(node.args) if isinstance(one, ast.arg))
            bound += [(node, name, "fixed") for name in names]
        for scope, name, kind in bound:
            found.setdefault((scope, name), set()).add(kind)
    return found


def _pinned_names(module: Module) -> set[str]:
    """Names that are declared in a class, shared between scopes or printed."""
    pinned = {*dir(builtins), *re.findall(r"(\w+)=[}!:]", module.text)}
    for node in ast.walk(module.tree):
        pinned.update(node.names if isinstance(node, ast.Global | ast.Nonlocal) else ())
    tables = [symtable.symtable(module.text, module.path, "exec")]
    for table in tables:
        tables += table.get_children()
        if isinstance(table, symtable.Class):
            pinned.update(one.get_name() for one in table.get_symbols() if one.is_local())
    return pinned


def _rename(module: Module, kind: str) -> list[Edit]:
    if REFLECTION.search(module.text):
        return []
    bindings, pinned = _bindings(module), _pinned_names(module)
    has_star = any(name == "*" for _, name in bindings)
    new_names = {
        (scope, name): f"{kind[0]}_{number}"
        for number, ((scope, name), kinds) in enumerate(bindings.items())
        if kinds == {kind} and name not in pinned and not name.startswith("__")
        if scope is not module.tree or not (has_star or module.may_export(name))
    }
    edits = []
    for node, scopes in _scoped(module.tree, (module.tree,)):
        if isinstance(node, ast.alias):
            if new := new_names.get((scopes[-1], node.asname or node.name)):
                edits.append((*module.span(node), f"{node.name} as {new}"))
        elif isinstance(node, ast.Name):
            owner = next((one for one in reversed(scopes) if (one, node.id) in bindings), None)
            if new := new_names.get((owner, node.id)):
                edits.append((*module.span(node), new))
    return edits


def alias_imports(module: Module) -> list[Edit]:
    return _rename(module, "import")


def rename_variables(module: Module) -> list[Edit]:
    return _rename(module, "variable")


def add_brackets(module: Module) -> list[Edit]:
    """Writes `x = f(a, b=1)` as `x = (f((a), b=(1)))`."""
    holders = (ast.Assign, ast.AugAssign, ast.keyword, ast.Return, ast.If, ast.IfExp, ast.While)
    pending, edits = [module.tree], []
    for node in pending:
        if not isinstance(node, ast.JoinedStr):
            pending += ast.iter_child_nodes(node)
        held = list(node.args) if isinstance(node, ast.Call) else []
        if isinstance(node, (*holders, ast.For, ast.comprehension)):
            held = [getattr(node, field, None) for field in ("value", "test", "iter")]
        for value in held:
            if value and not isinstance(value, ast.Starred | ast.GeneratorExp):
                start, end = module.span(value)
                edits += [(start, start, "("), (end, end, ")")]
    return edits


def respace(module: Module) -> list[Edit]:
    """Writes `x = f(a * b, c=d[0])` as `x=f ( a*b,c = d [0] )`."""
    tokens, edits, depth = list(module.tokens()), [], 0
    for (left, _, start), (right, end, _) in pairwise(tokens):
        if left.type == tokenize.OP:
            depth += (left.string in "([{") - (left.string in ")]}")
        marks = {one.string for one in (left, right) if one.type == tokenize.OP}
        is_code = {left.type, right.type} <= {tokenize.OP, tokenize.NAME, tokenize.NUMBER}
        if left.end[0] != right.start[0] or left.type in (tokenize.INDENT, tokenize.COMMENT):
            continue
        if "=" in marks and right.type != tokenize.COMMENT:
            edits.append((start, end, " " if depth else ""))
        elif left.string == "(" or (right.string in ("(", "[", ")") and is_code):
            edits.append((start, end, " "))
        elif is_code and len(marks - {*")]"}) == 1 and marks & OPERATORS:
            edits.append((start, end, ""))
    return edits


def blank_comments(module: Module) -> list[Edit]:
    """Empties comments and docstrings, but for directives."""
    comments = (one for one in module.tokens() if one[0].type == tokenize.COMMENT)
    edits = [(a, b, "#") for token, a, b in comments if not DIRECTIVE.search(token.string)]
    if not any("__doc__" in text for text in (module.text, *module.others)):
        for node in ast.walk(module.tree):
            if isinstance(node, ast.Expr) and isinstance(getattr(node.value, "value", 0), str):
                lines = "\n" * (node.end_lineno - node.lineno)
                edits.append((*module.span(node), f'"""{lines}"""'))
    return edits


def mislead(module: Module) -> list[Edit]:
    """Ends every line with a comment that says nothing true of it."""
    tokens = list(module.tokens())
    kept = {
        token.start[0]
        for token, _, _ in tokens
        if token.type == tokenize.COMMENT and DIRECTIVE.search(token.string)
    }
    return [
        (start, start, f"  {UNTRUE}")
        for token, start, _ in tokens
        if token.type in (tokenize.NEWLINE, tokenize.NL) and token.start[0] not in kept
    ]


Rewrite = Callable[[Module], list[Edit]]
REWRITES: tuple[Rewrite, ...] = (
    alias_imports,
    rename_variables,
    add_brackets,
    respace,
    blank_comments,
    mislead,
)


def rewritten(files: Mapping[str, str], *rewrites: Rewrite) -> dict[str, str]:
    """The files after each rewrite in turn. Those that this Python cannot parse are kept."""
    result = dict(files)
    for path in (path for path in files if path.endswith(".py")):
        try:
            compile(files[path], path, "exec", dont_inherit=True)
        except SyntaxError:
            continue
        for rewrite in rewrites:
            module = Module(path, {**files, path: result[path]})
            result[path] = module.edited(rewrite(module))
        assert result[path].count("\n") == files[path].count("\n"), path
    return result
