"""The outline and the summaries, against `ast` and against each other."""

import pytest
from random_source import random_source
from syntax_oracles import Reference, all_faults, lazy_faults, outline_faults, position_faults

from detlint.base.errors import UnreadableSourceError
from detlint.base.serial import decode, encode
from detlint.syntax import ir
from detlint.syntax.masking import mask
from detlint.syntax.outline import Outliner
from detlint.syntax.parsing import check_syntax, lower_text
from detlint.syntax.text import Text

SEEDS_PER_TEST = 50


def clean(code):
    return Text("module.py", code.encode()).code


def only_chunk(code):
    (chunk,) = Outliner(clean(code)).chunks()
    return chunk


@pytest.mark.parametrize("first_seed", range(0, 300, SEEDS_PER_TEST))
def test_random_modules(first_seed):
    for seed in range(first_seed, first_seed + SEEDS_PER_TEST):
        text = clean(random_source(seed))
        check_syntax(text)
        reference, whole = Reference(text), lower_text(text)
        assert outline_faults(reference) == [], seed
        assert lazy_faults(text, whole) == [], seed
        assert position_faults(reference, whole) == [], seed
        assert decode(list[ir.Stmt], encode(whole)) == whole, seed


def test_the_quick_syntax_check_agrees_with_a_full_parse_of_cut_modules():
    def is_accepted(function, text):
        try:
            function(text)
        except UnreadableSourceError:
            return False
        return True

    outcomes = set()
    for seed in range(150):
        source = random_source(seed)[:600]
        text = clean(source[: (seed * 37) % len(source)])
        accepted = is_accepted(check_syntax, text)
        assert accepted == is_accepted(lower_text, text), seed
        assert len(Outliner(text).masked) == len(text), seed
        outcomes.add(accepted)
    assert outcomes == {True, False}


@pytest.mark.parametrize(
    "code",
    [
        "if(a)[0]:\n    b()\n",
        "if(a) and b: pass\nelif(a).b: pass\n",
        "x = [a for a in(b)if(c)[0]]\n",
        "x = a if[b][0]else{c: d}[e]\n",
        "x = 1if a else-2\n",
        "x = a - -b\nx -= -a\n",
        "(a): int = 1\n",
        "if a.b: a.c = d\n",
        "x = [\n(yield)\n]\ny = {\n(yield): 1}\n",
        "\\\nx = 1\n\\\n\\\ny = 2\n",
        "match a:\n    case _:\n        _.b()\n",
        "def f[T: (int, str) = int](x: T) -> T:\n    return g(x)\n",
        "class A[T](B[T]):\n    type X = list[T]\n    def f(self): return f'{self.a['#']}'\n",
        'x = f"{a["k"]} {f"{b}"} {c  # }"\n}"\ndef f(): return x\n',
        "x = t'{a!r:>{b}}'\ndef f(): return x\n",
        "try:\n    a()\nexcept A, B:\n    b()\ntry:\n    a()\nexcept* (A, B):\n    b()\n",
    ],
)
def test_awkward_and_newer_syntax(code):
    text = clean(code)
    check_syntax(text)
    assert all_faults(text) == []


def test_masking_keeps_offsets_and_finds_fields():
    text = "a = 'b#' + f'c{d(\"}\")}{{e}}'  # it's\n"
    masked, fields = mask(text)
    assert masked == 'a = """" + f""""""""""""""""        \n'
    assert [text[start:end] for start, end in fields] == ['{d("}")}']


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("self.a.b(myself.c, 1e3, 2.5)", "self.a b( myself c"),
        ("self.a (b)", "self.a( b"),
        ("for (a, b) in c: pass", "for a b in c pass"),
        ("a.b += c.d == 1", "a b c d .b="),
        ("a.b >>= c.d <= 1", "a b c d .b="),
        ("a.b, *a.c, d = e", "a b c d e .b= .c="),
        ("(a.b, a.c) = d", "a b c d .b= .c="),
        ("a[b.c, d], e.f = g(h.i, j=1)", "a b c d e f g( h i j .f="),
        ("a(\n    b.c, d=1\n)", "a( b c d"),
        ("a(f'class def {b(c)}')", "a( f b( c"),
        ("\ufb01t(größe)", "fit( größe"),
    ],
)
def test_words(code, words):
    assert only_chunk(code).words == set(words.split())


@pytest.mark.parametrize(
    ("code", "names"),
    [
        ("a = b(c=1, d=e[0])", "a"),
        ("a: B = c", "a"),
        ("a.b = c[d.e] = f <= g", ""),
        ("(\n    a,\n    *b,\n) = c(d=1)", "a b"),
        ("a = b()[0] = d = 1", "a d"),
        ("try:\n    from a import *\nexcept B as c:\n    d = e(f=1)", "* c d"),
    ],
)
def test_bound_names(code, names):
    assert only_chunk(code).binds == sorted(names.split())
