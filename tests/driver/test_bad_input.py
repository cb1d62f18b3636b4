"""However a file is saved, and however deep it is, the run ends with the right findings."""

import codecs

import pytest
from projects import FILES, MODEL, PLANTED, lint, sites

from detlint.syntax.limits import MAX_CHARACTERS, MAX_DEPTH

SAVED_AS = {
    "byte order mark": lambda text: codecs.BOM_UTF8 + text.encode(),
    "UTF-16": lambda text: text.encode("utf-16"),
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "mixed line ends": lambda text: text.replace(":\n", ":\r\n").replace(")\n", ")\r\n"),
    "no last line end": lambda text: text.rstrip(),
    "cookie": lambda text: f"# coding: latin-1\n{text}é = 1\n".replace("\n\n\n", "\n\n", 1).encode(
        "latin-1"
    ),
    "tabs": lambda text: text.replace("    ", "\t"),
    "form feeds": lambda text: text.replace("\n\n\n", "\n\f\n\n\f").replace("    def", "\f    def"),
    "non-ASCII names": lambda text: text.replace("Net", "网络").replace("net", "größe"),
    "names equal under NFKC": lambda text: text.replace("def forward", "def \uff46orward"),
    "line separators in a comment": lambda text: text.replace("\n", "  # \u2028\x85\x0b\n", 1),
    "newer syntax": lambda text: (
        text.replace("def evaluate(", "def evaluate[T = int](")
        + 'type Pair[T] = tuple[T, T]\nlabel = f"{ {"#": t\'{1}\'}["#"] }"\n'
    ),
    "spaces before brackets": lambda text: text.replace("(", " ("),
}


@pytest.mark.parametrize("way", SAVED_AS)
def test_findings_do_not_depend_on_how_files_are_saved(tmp_path, way):
    files = {name: SAVED_AS[way](text) for name, text in FILES.items()}
    assert sites(lint(tmp_path, files)) == PLANTED


def test_columns_count_characters(tmp_path):
    line = "        return ('→😀', self.drop(F.dropout(x, 0.1)))[1]"
    (finding,) = lint(tmp_path, {"model.py": MODEL.replace(MODEL.splitlines()[-1], line)})
    assert line[finding.place.column - 1 : finding.place.end_column - 1] == "F.dropout(x, 0.1)"


DEEP = {
    "sum": lambda n: "y = " + " + ".join(["x"] * n),
    "or": lambda n: "y = " + " or ".join(["x"] * n),
    "method chain": lambda n: "y = x" + ".abs()" * n,
    "signs": lambda n: "y = " + "-" * n + "x",
    "powers": lambda n: "y = " + " ** ".join(["x"] * n),
    "lists": lambda n: "y = " + "[" * n + "x" + "]" * n,
    "conditionals": lambda n: "y = " + "x if x else " * n + "x",
    "elif": lambda n: (
        "if x == 0: y = 0" + "".join(f"\n    elif x == {i}: y = {i}" for i in range(n))
    ),
}


@pytest.mark.parametrize("shape", DEEP)
def test_a_thousand_terms_are_linted(tmp_path, shape):
    source = MODEL + "        " + DEEP[shape](1000).replace("\n", "\n    ") + "\n"
    lines = source.splitlines(keepends=True)
    # The planted call goes last, so that the analysis has to get through the deep statement.
    source = "".join([*lines[:10], *lines[11:], lines[10]])
    expected = [("model.py", len(lines), "DET301")]
    # An edit makes the second run store the summaries, or find them too deep to store.
    for _ in range(2):
        assert sites(lint(tmp_path, {"model.py": source}, cache_dir=tmp_path / "cache")) == expected
        source += "\n"


UNREADABLE = {
    **{shape: (f"def f(x):\n    {DEEP[shape](5 * MAX_DEPTH)}\n", "more than") for shape in DEEP},
    "size": ("x = 1\n" * (MAX_CHARACTERS // 6 + 1), "more than"),
    "Python 2": ("print 'a'\n", "invalid syntax"),
    "open bracket": ("def f(:\n", "invalid syntax"),
    "open string": ("x = '''\n" + "'a' " * 1000, "invalid syntax"),
    "open f-string": ("x = " + 'f"{' * 500, "invalid syntax"),
    "dangling decorator": ("@a\n", "invalid syntax"),
    "empty block": ("def f():\n", "invalid syntax"),
    "dangling backslash": ("x = \\\n", "invalid syntax"),
    "NUL": ("x = \0\n", "invalid syntax"),
    "not UTF-8": (b"x = '\xe9'\n", "not valid utf-8"),
    "unknown cookie": ("# coding: nonesuch\n", "nonesuch"),
}


def test_each_unreadable_file_is_reported_and_the_rest_is_linted(tmp_path):
    names = {name: f"bad {name}.py" for name in UNREADABLE}
    findings = lint(tmp_path, FILES | {names[name]: UNREADABLE[name][0] for name in UNREADABLE})
    reasons = {found.place.path: found.message for found in findings if found.code == "DET001"}
    assert sorted(reasons) == sorted(names.values())
    for name, (_, reason) in UNREADABLE.items():
        assert reason in reasons[names[name]], name
    assert sites(found for found in findings if found.code != "DET001") == PLANTED


def test_wide_code_is_not_mistaken_for_deep_code(tmp_path):
    table = "TABLE = [" + "(-1.5, a.b + 2), " * (2 * MAX_DEPTH) + "]\n"
    statements = "a = b.c + 1\n" * (2 * MAX_DEPTH)
    assert sites(lint(tmp_path, FILES | {"wide.py": table + statements})) == PLANTED


def test_empty_files_are_clean(tmp_path):
    files = {"empty.py": "", "comment.py": "# a", "mark.py": codecs.BOM_UTF8, "blank.py": " \n\t\n"}
    assert sites(lint(tmp_path, FILES | files)) == PLANTED


def test_a_chain_of_calls_too_deep_to_follow_is_a_blind_spot(project):
    steps = "".join(f"def f{n}(net):\n    return f{n + 1}(net)\n" for n in range(99))
    last = "def f99(net):\n    return net(1)\nwith torch.no_grad():\n    print(f0(Net()))\n"
    project.write({"a.py": f"import torch\n{MODEL}{steps}{last}"})
    assert '"kind": "budget"' in project.run("--output-format=json").stdout
