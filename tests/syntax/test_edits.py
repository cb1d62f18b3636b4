"""Each kind of fix makes its edit and touches nothing else."""

import ast

import pytest
from snippets import notebook

from detlint.base.finding import Fix, Place
from detlint.pipeline.fixing import apply_fixes
from detlint.source.clean import decode_source


def fix_at(text, target, kind, argument):
    before = text[: text.index(target)]
    spans = [
        (part.count("\n") + 1, len(part) - part.rfind("\n")) for part in (before, before + target)
    ]
    return Fix(kind, Place("", *spans[0], *spans[1]), argument)


def apply(path, data, *wanted):
    text = decode_source(path, data).text
    return apply_fixes(path, data, [fix_at(text, *fix) for fix in wanted])


@pytest.mark.parametrize(
    ("kind", "argument", "marked", "fixed"),
    [
        ("add-keyword", "t=s", "«f()»", "f(t=s)"),
        ("add-keyword", "t=s", "é = «f(x, (p))»  # é", "é = f(x, (p), t=s)  # é"),
        ("add-keyword", "t=s", "«f(x,)»", "f(x, t=s,)"),
        ("add-keyword", "t=s", "«f(a for a in b)»", "f((a for a in b), t=s)"),
        ("add-keyword", "t=s", "«f(\n\tx,\n\tp,  # c\n)»", "f(\n\tx,\n\tp,  # c\n\tt=s,\n)"),
        ("add-keyword", "t=s", "«f(\n  x,\n  p\n)»", "f(\n  x,\n  p,\n  t=s\n)"),
        ("add-keyword", "t=s", "«f(\n  x, p  # c\n)»", "f(\n  x, p, t=s  # c\n)"),
        ("add-keyword", "t=s", "«f(x,\n  p)»", "f(x,\n  p, t=s)"),
        ("guard", "s", "f(p=«a.p»)", "f(p=a.p if s else 0.0)"),
        ("guard", "s", "f(p=«a if b else c»)", "f(p=(a if b else c) if s else 0.0)"),
        ("guard", "s", "f(«(a)» * 2)", "f((a if s else 0.0) * 2)"),
        ("guard", "s", "f(«a» * 2)", "f((a if s else 0.0) * 2)"),
        ("call", "", "«m.eval»  # c", "m.eval()  # c"),
        ("wrap", "sorted", "for a in«{b}»: pass", "for a in sorted({b}): pass"),
        ("wrap", "sorted", "a = «(b for b in c)»", "a = sorted((b for b in c))"),
        ("replace", "a.right", "«a.wrong» = True", "a.right = True"),
        (
            "insert-after",
            "e()",
            "if a:\n\tm = «N(\n)»  # c\nb",
            "if a:\n\tm = N(\n)  # c\n\te()\nb",
        ),
        ("insert-after", "e()", "m = «N()».to(d)", "m = N().to(d)\ne()"),
        ("insert-after", "e()", "m = «N()»; m(x)", "m = N(); e(); m(x)"),
        ("insert-after", "e()", "if a: m = «N()»", "if a: m = N(); e()"),
    ],
)
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_edit(kind, argument, marked, fixed, line_end):
    target = marked[marked.index("«") + 1 : marked.index("»")]
    code = marked.replace("«", "").replace("»", "")

    def save(text):
        return f"# coding: latin-1\n{text}".replace("\n", line_end).encode("latin-1")

    text = decode_source("a.py", save(code)).text
    start = len("# coding: latin-1\n") + marked.index("«")
    fix = fix_at(text[:start] + "\0" + target[1:], "\0" + target[1:], kind, argument)
    assert apply_fixes("a.py", save(code), [fix]) == (save(fixed), [fix], [])
    ast.parse(fixed)


@pytest.mark.parametrize(
    ("code", "wanted", "reason"),
    [
        ("f(x, **k)", ("f(x, **k)", "add-keyword", "t=s"), "may already pass `t`"),
        ("f(t=True)", ("f(t=True)", "add-keyword", "t=s"), "may already pass `t`"),
        ("with N() as m: pass", ("N()", "insert-after", "e()"), "no statement can follow"),
        ("a + b + c", ("b + c", "call", ""), "no whole expression"),
        ("a.b = 1", ("a.b", "replace", "("), "would not parse"),
    ],
)
def test_an_unsafe_fix_is_declined(code, wanted, reason):
    data, applied, (declined,) = apply("a.py", code.encode(), wanted)
    assert (data, applied) == (code.encode(), [])
    assert reason in declined


def test_nested_fixes_apply_together_and_touching_ones_wait():
    fixes = [("f(g(x))", "wrap", "h"), ("g(x)", "wrap", "h"), ("g(x)", "wrap", "k")]
    data, applied, declined = apply("a.py", b"a = [f(g(x)) ]", *fixes[1:])
    assert (data, len(applied), declined) == (b"a = [f(h(g(x))) ]", 1, [])
    assert apply("a.py", b"a = f(g(x))", *fixes[:2])[0] == b"a = h(f(h(g(x))))"


@pytest.mark.parametrize(
    "save", [str.encode, lambda text: text.replace("\n", "\r\n").encode("utf-16")]
)
def test_a_notebook_keeps_every_other_byte(save):
    def document(first, second):
        text = notebook("md:é", first, "!ls", second)
        return save(text.replace('"outputs": []', '"outputs": [ 1.50, "\\u003c" ]'))

    before = document("é = 1\n%time f(x)", "  m = N()")
    fixes = [("f(x)", "add-keyword", "t=s"), ("N()", "insert-after", "e()")]
    assert apply("a.ipynb", before, *fixes)[0] == document(
        "é = 1\n%time f(x, t=s)", "  m = N()\n  e()"
    )


def test_the_stand_in_for_a_magic_is_not_edited():
    data = notebook("%env WRONG=1").encode()
    fixed, _, (declined,) = apply("a.ipynb", data, ('"WRONG"', "replace", '"RIGHT"'))
    assert fixed == data
    assert declined == "cell 1, line 1 was not fixed: it stands in a magic or an invalid statement"
