"""Sources and notebooks become the same clean text, however they were saved."""

import ast
import codecs
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from snippets import BAD, notebook

from detlint.base.errors import UnreadableSourceError
from detlint.base.finding import Place
from detlint.source.clean import decode_source

TEXT = "# coding: cp1252\nnamé = 'é€'\n"
SAVED = {
    "utf-8 with a mark": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16 big-endian": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
    "utf-32": lambda text: text.encode("utf-32"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "cr": lambda text: text.replace("\n", "\r").encode("utf-8-sig"),
    "no last line end": lambda text: text.rstrip().encode("utf-8-sig"),
}
each_way = pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)


def cells(*texts, **metadata):
    return decode_source("a.ipynb", notebook(*texts, **metadata).encode())


@each_way
def test_a_mark_wins_over_the_cookie(save):
    assert decode_source("a.py", save(TEXT)).text == TEXT


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_cookie_on_the_second_line(line_end):
    text = "# é\n" + TEXT
    assert decode_source("a.py", text.replace("\n", line_end).encode("cp1252")).text == text


@pytest.mark.parametrize(
    ("data", "reason", "line"),
    [
        (b"a = 1\r\nb = '\xe9'\n", "0xe9 is not valid utf-8", 2),
        (b"# coding: klingon\n", "unknown encoding", 1),
        (b"# coding: rot13\n", "cannot be decoded", 1),
    ],
)
def test_undecodable(data, reason, line):
    with pytest.raises(UnreadableSourceError, match=reason) as caught:
        decode_source("a.py", data)
    assert caught.value.line == line


def test_a_form_feed_keeps_indentation_and_columns():
    source = decode_source("a.py", b"if a:\n    pass\n\x0cf(x)\n")
    assert source.text == "if a:\n    pass\nf(x)\n"
    assert source.locate(Place("a.py", 3, 1, 3, 5)) == Place("a.py", 3, 2, 3, 6)


@pytest.mark.parametrize(
    ("cell", "python"),
    [
        ("!pip install x \\\n  y\na = 1", "pass\n\na = 1"),
        ("if a:\n    %matplotlib inline", "if a:\n    pass"),
        ("a, b = !ls", "a, b = get_ipython()"),
        ("a = %time f(x)", "a =       f(x)"),
        ("a = %timeit -o f(x)", "a = get_ipython()"),
        ("%time for a in b: f(a)", "for a in b: f(a)"),
        ("%timeit -n 10 -r3 -q f(x)", "f(x)"),
        ("%time f($x)", "pass"),
        ("torch.nn.Dropout??\n?len", "pass\npass"),
        ("#@title Train\n%%capture out\n%%time\nf(x)", "#@title Train\npass\npass\nf(x)"),
        ("%%bash\nfor a in (; do", "\n"),
        ("%env A=:4096:8", """__import__("os").environ["A"] = ':4096:8'"""),
        ("%env A $b", """__import__("os").environ["A"] = get_ipython()"""),
        ("pip install torch\ncd ..", "pass\npass"),
        ("  a = 1\n  if a:\n      b = 2", "a = 1\nif a:\n    b = 2"),
        (">>> if a:\n...     b = 2", "if a:\n    b = 2"),
    ],
)
def test_magics(cell, python):
    assert cells(cell).text == python + "\n"
    ast.parse(python)


@pytest.mark.parametrize(
    "cell",
    [
        "a = (b\n% c\n!= d)",
        "a = b \\\n% c",
        "a = '''\n%%bash\n!ls \\'''\n'''",
        "a = 1  # really?",
        "a = '(' + b % c\nrun = 1\nrun -= 1\ntime in b",
        "a = b if c else'?'",
    ],
)
def test_python_that_looks_like_a_magic_stays(cell):
    assert cells(cell + "\n%pwd").text == cell + "\npass\n"


def test_every_cell_counts_and_columns_are_the_editors():
    source = cells("md:# Title", "a = 1\nb = 2", "", "%%sql\nselect", "c = 3\n%time f(x)")
    line = source.lines.index("f(x)") + 1
    assert source.locate(Place("a", line, 1, line, 5)) == Place("a", 2, 7, 2, 11, cell=5)
    assert source.lines_of(5) == ["c = 3", "%time f(x)"]


def test_other_languages_are_passed_over():
    assert cells("x <- 1", kernelspec={"language": "R"}).text == "\n"


def test_the_old_notebook_format():
    document = {"worksheets": [{"cells": [{"cell_type": "code", "input": ["a = 1"]}]}]}
    assert decode_source("a.ipynb", json.dumps(document).encode()).text == "a = 1\n"


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.text("ab %!?=(['\"\\#\n\r\f;>time\ud800", max_size=30), max_size=4))
def test_translation_keeps_the_number_of_lines(texts):
    document = {"cells": [{"cell_type": "code", "source": text} for text in texts]}
    source = decode_source("a.ipynb", json.dumps(document).encode())
    assert len(source.text.encode().split(b"\n")) == len(source.shown.split("\n"))


@each_way
def test_saved_files_give_the_same_findings(project, save):
    files = {
        "a.py": BAD,
        "b.py": BAD.replace("0.5)", "0.5)  # noqa: DET301"),
        "c.ipynb": notebook("md:é", "%%time\n" + BAD),
        "d.py": BAD,
        "pyproject.toml": '[tool.detlint]\nexclude = ["d.py"]  # é\n',
    }
    project.write({name: save(text) for name, text in files.items()})
    found = [(f["path"], f["cell"], f["line"], f["column"]) for f in project.findings()]
    assert found == [("a.py", None, 7, 16), ("c.ipynb", 2, 8, 16)]


def test_a_notebook_as_colab_saves_it(project):
    code = {"cell_type": "code", "source": "#@title Model\n!pip install x\n" + BAD}
    metadata = {"colab": {}, "kernelspec": {"name": "python3", "display_name": "Python 3"}}
    project.write({"a.ipynb": json.dumps({"metadata": metadata, "cells": [code]})})
    assert project.sites() == [("a.ipynb", 9, "DET301")]


@pytest.mark.parametrize(
    "text",
    [
        "",
        '{"cells": [',
        "[]",
        '{"cells": [1]}',
        '{"cells": [{"cell_type": "code", "source": [1]}]}',
        "version https://git-lfs.github.com/spec/v1\n",
        pytest.param("[" * 100_000, id="deep"),
    ],
)
def test_a_malformed_notebook_is_reported_and_the_rest_is_linted(project, text):
    project.write({"a.ipynb": text, "b.py": BAD})
    assert [(f["path"], f["code"]) for f in project.findings()] == [
        ("a.ipynb", "DET001"),
        ("b.py", "DET301"),
    ]
    assert "error[DET001]" in project.run().stdout
