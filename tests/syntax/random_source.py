"""Writes valid Python that is laid out to mislead anything short of a parser."""

import random
import re

# Names that hide in keywords, soft keywords, string prefixes, and names that NFKC changes.
NAMES = (
    *("a", "f", "r", "t", "i", "n", "_", "se", "self", "myself", "match", "case", "type"),
    *("define", "classes", "imports", "from_", "else_", "x1", "größe", "模型", "\ufb01t", "\u00b5"),
)
LITERALS = (
    *("1", "0x1f", "1e-3", ".5", "1_0", "2j", "...", "None", "True", "''", '"#"', "'(['", r"'\''"),
    *(r'"\\"', r'r"\""', "b')'", '"a" "b"', "'one\\\ndef two(): pass'", '""""a"""', "'é → ü'"),
    *("'''\ndef hidden():\n    x = (\n'''", '"""\nclass A:\n@x\n\'\'\'#"""', "f'{{'", "f'#{a}'"),
    *('f"{a!r:>{n}} {{r}}"', "rf'\\d{f(i)}'", "f\"{a['#']:#x}\"", "f'''{n}\nimport {t.r}'''"),
    *('f"{a=}"', r'f"\N{BULLET} {r}"', "f'{a:\"^9}'", "F'{(lambda i: i)(1)}'", "f'{a != n}'"),
)
# `E` is an expression, `A` an atom, `N` a name, `T` a target and `B` a block. A `~` is a gap in
# which a line may break, and `^` is the statement's indentation.
ATOMS = (
    *("N", "N", "N.N", "self.N", "N(~)", "N (E)", "A.N(~E~,~N=E~)", "A(*A, **A)", "A[~E~]"),
    *("A[E:E]", "A[::A, ...]", "A[E,]", "(~E~)", "((E))", "()", "(~E,~E~)", "[~E,~*A~]", "[]"),
    *("{~E:~E,~**A~}", "{E}", "[~E for N in A ~if A~]", "{E: E for N, N in A}", "(N := E)"),
    *("N(E for N in A)", "(yield)", "(yield from E)", "(await A)", "(A~+~A)", "(A~.N~.N())"),
)
EXPRESSIONS = (
    *("A", "A", "A", "L", "L", "A - -A", "+A + +A", "A ** -A * A", "(not A)", "A @ A", "A<=A"),
    *("A if A else E", "A and not A or A", "A is not A not in A", "A == A", "A + \\\nA"),
    *("(lambda: E)", "(lambda N=E, *rest: E)", "(await A + A)", "A if L else-A"),
)
SIMPLE_STATEMENTS = (
    *("E", "L", "T = E", "T = T = E", "N=N(E)", "N = N(E)[1] = N = E", "N: A = E", "N: A"),
    *("N -= -A", "N.N **= E", "N >>= E", "N.N: A = E", "pass", "del N, N[E]", "assert E, E"),
    *("return", "return E", "raise A from A", "global N", "import N", "import N.N as N, N"),
    *("from . import N", "from N import (~N as N,~N~)", "from ..N import *", "N = \\\nE"),
    *("from N \\\nimport N, \\\nN", "import N; N = E", "N = E; N()", "N();"),
)
TARGETS = ("N", "N", "N.N", "self.N", "N[E]", "N, N", "(~N,~*N~)", "[N, (N, N)]")
COMPOUND_STATEMENTS = (
    *("if E:B", "if(E):B^elif E:B^else :B", "while E:B^else:B", "for T in E:B", "for(N)in A:B"),
    *("try:B^except A as N:B^except:B^else:B^finally:B", "with A as N, A:B", "with A as (N, N):B"),
    *("with (~A as N,~A~):B", "async with A:B", "def N():B", "async  def N(~N=E,~*rest~)->A:B"),
    *("def \\\nN (one, /, two: A = E, *, three, **more):B", "@A\n^def N(self):B", "class N:B"),
    *(
        "@N(~E~)\n# def no():\n\n^@N\n^class N(~A,~N=E~):B",
        "class N(N[{1:\n 2}]) :B",
        "class N():B",
    ),
    "match A:\n^ case 1 | 'a': N\n^ case [N, *_] if A: N\n^ case []: [N].N\n^ case _: N",
)
GAPS = ("", "", "", " ", "\n", "\n    ", "\n\t", "  # it's (a) def x():\n", '\n\n# ]"\n')
LINE_ENDS = (
    "\n",
    "\n",
    "\n",
    "  # \\\n",
    "\n\n",
    "\n# class X: '''\n",
    " \n   \n",
    "\n      # (\n",
)
INDENTS = ("    ", "    ", "  ", " ", "\t")
SLOT = re.compile(r"(?<![A-Z])[EANTBL](?![A-Z])|[~^]")


class Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.step = self.random.choice(INDENTS)

    def module(self):
        return "".join(self.statement("", 3) for _ in range(self.random.randint(1, 5)))

    def statement(self, indent, depth):
        choose = self.random.choice
        if depth > 0 and self.random.random() < 0.5:
            return indent + self.fill(choose(COMPOUND_STATEMENTS), indent, depth) + "\n"
        return indent + self.fill(choose(SIMPLE_STATEMENTS), indent, 2) + choose(LINE_ENDS)

    def block(self, indent, depth):
        if self.random.random() < 0.15:
            return " " + self.statement("", 0)
        count = self.random.randint(1, 3)
        body = "".join(self.statement(indent + self.step, depth) for _ in range(count))
        return self.random.choice(LINE_ENDS) + body

    def fill(self, template, indent, depth):
        def filling(slot):
            choose = self.random.choice
            if slot[0] == "^":
                return indent
            if slot[0] == "B":
                return self.block(indent, depth - 1)
            if slot[0] in "~L":
                return choose(GAPS if slot[0] == "~" else LITERALS)
            if slot[0] == "N" or depth <= 0:
                return choose(NAMES)
            choices = {"E": EXPRESSIONS, "A": ATOMS, "T": TARGETS}[slot[0]]
            return self.fill(choose(choices), indent, min(depth, 3) - choose((0, 1, 1)))

        return SLOT.sub(filling, template)


def random_source(seed):
    return Writer(seed).module()
