import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from detlint.base.errors import UnreadableSourceError
from detlint.configs.tree import OPEN, look_up
from detlint.configs.yaml_text import DEEPEST, parse

WORDS = st.text("abcé日😀 _-", min_size=1).map("k{}".format)
SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | WORDS
VALUES = st.recursive(SCALARS, lambda inner: st.lists(inner) | st.dictionaries(WORDS, inner))


def plain(node):
    if isinstance(node.content, dict):
        return {key: plain(child) for key, child in node.content.items()}
    return list(map(plain, node.content)) if isinstance(node.content, list) else node.content


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.dictionaries(WORDS, VALUES, max_size=4), st.booleans())
def test_a_tree_holds_what_was_written_and_knows_where(document, is_flow):
    text = yaml.safe_dump(document, allow_unicode=True, default_flow_style=is_flow, width=10**6)
    tree = parse("a.yaml", text)
    assert plain(tree) == document
    for key, node in tree.children.items():
        assert text[node.start :].lstrip("'\"").startswith(key.partition("😀")[0])


def test_anchors_and_merge_keys():
    tree = parse("a.yaml", "base: &base {rate: 0.1, size: 2}\nown:\n  <<: *base\n  rate: 1e-3\n")
    assert plain(tree)["own"] == {"rate": 0.001, "size": 2}


def test_a_tag_constructs_nothing(tmp_path):
    tree = parse("a.yaml", f"made: !!python/object/apply:os.mkdir ['{tmp_path / 'new'}']\nsize: 2")
    assert plain(tree) == {"made": OPEN, "size": 2}
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("text", "content"),
    [
        ("a: ${b.c}\nb: {c: 3}", 3),
        ("a: run-${b}\nb: 3", "run-3"),
        ("a: ${b}\nb: ${a}", OPEN),
        ("a: ${oc.env:HOME}", OPEN),
        ("a: ???", OPEN),
    ],
)
def test_references(text, content):
    assert look_up(parse("a.yaml", text), ("a",)).content == content


BOMB = "a0: &a0 [x, x]\n" + "".join(
    f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 30)
)


@pytest.mark.parametrize(
    ("text", "reason", "line"),
    [
        (BOMB, "more than 50,000 values", 6),
        ("a: 1\nb: " + "[" * 2 * DEEPEST + "]" * 2 * DEEPEST, "more than 50 levels", 2),
        ("a: 1\nb: [\n", "not valid YAML", 3),
    ],
    ids=["aliases", "depth", "invalid"],
)
def test_a_refusal_names_its_cause(text, reason, line):
    with pytest.raises(UnreadableSourceError, match=reason) as refusal:
        parse("a.yaml", text)
    assert refusal.value.line == line
