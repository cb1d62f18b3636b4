"""detlint's reading of Hydra configurations, against what Hydra makes of the same files."""

import itertools
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest
import yaml
from hydra import compose, initialize_config_dir
from hydra.core.global_hydra import GlobalHydra
from hydra.errors import ConfigCompositionException
from hydra.types import RunMode
from hypothesis import HealthCheck, Phase, assume, given, reject, settings
from hypothesis import strategies as st
from omegaconf import OmegaConf

from detlint.configs import sections
from detlint.configs.composing import Composition
from detlint.configs.shelf import RefusedError, Shelf
from detlint.configs.tree import OPEN, look_up

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@contextmanager
def hydra_in(files, version_base="1.3"):
    with tempfile.TemporaryDirectory() as root:
        for stem, text in files.items():
            path = Path(root, f"{stem}.yaml")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        with initialize_config_dir(root, version_base=version_base):
            yield GlobalHydra.instance().config_loader()


def hydras(files, *overrides, name="main", version_base="1.3"):
    with hydra_in(files, version_base):
        return OmegaConf.to_container(compose(name, list(overrides)), resolve=True)


def shelf_of(files):
    texts = {f"conf/{stem}.yaml": text for stem, text in files.items()}
    return Shelf(texts.keys, texts.__getitem__)


def plain(root, keys=()):
    node = look_up(root, keys)
    if isinstance(node.content, dict | list):
        parts = {key: plain(root, (*keys, key)) for key in node.children}
        return parts if isinstance(node.content, dict) else list(parts.values())
    return "???" if node.content is OPEN else node.content


def section_of(files, name="main"):
    return sections.composed(shelf_of(files), "conf", name)


OPTIONS = {
    "net/small": "width: 1\nrate: 0.1",
    "net/large": "width: 9",
    "net/deep": "defaults: [small, {head: linear}]\ndepth: 7",
    "net/head/linear": "classes: 2",
    "net/head/wide": "classes: 50",
    "data/toy": "rows: 10",
    "data/full": "rows: 1000",
}
SWITCH = "# @package _global_\ndefaults: [{override /net: %s}]\n"
# The main file's text, and any further files.
EXAMPLES = {
    "groups": "defaults: [{net: small}, {data: toy}]",
    "self last by default": "defaults: [{net: small}]\nnet: {width: 5}",
    "self first": "defaults: [_self_, {net: small}]\nnet: {width: 5, bias: true}",
    "no option": "defaults: [{net: null}]\nseed: 1",
    "optional and absent": "defaults: [{optional net: absent}, {optional data: toy}]",
    "several options": "defaults: [{net: [small, large]}]",
    "empty list of options": "defaults: [{net: []}]\nseed: 1",
    "nested list": "defaults: [{net: deep}]",
    "nested group": "defaults: [{net/head: wide}]",
    "file by its path": "defaults: [net/head/wide, /data/toy]",
    "option with its ending": "defaults: [{net: small.yaml}]",
    "option in a subfolder": (
        "defaults: [{net: old/first}]",
        {"net/old/first": "defaults: [small]", "net/old/small": "width: 0"},
    ),
    "absolute group": ("defaults: [{net: fed}]", {"net/fed": "defaults: [{/data: toy}]"}),
    "override": "defaults: [{net: deep}, {override net/head: wide}]",
    "override to nothing": "defaults: [{net: deep}, {override net/head: null}]",
    "override in an experiment": ("defaults: [{net: small}, {run: a}]", {"run/a": SWITCH % "deep"}),
    "later override wins": (
        "defaults: [{net: small}, run/a, run/b]",
        {"run/a": SWITCH % "deep", "run/b": SWITCH % "large"},
    ),
    "outer override wins": (
        "defaults: [{net: small}, {run: a}, {override net: large}]",
        {"run/a": SWITCH % "deep"},
    ),
    "override in an option that is replaced": (
        "defaults: [{net: small}, {run: a}, {more: quiet}]",
        {
            "run/a": SWITCH % "deep",
            "run/b": "name: b",
            "more/quiet": "# @package _global_\ndefaults: [{override /run: b}]",
        },
    ),
    "one group in two packages": "defaults: [{net@a: small}, {net@b.c: deep}]",
    "override by package": "defaults: [{net@a: small}, {net@b: small}, {override net@b: large}]",
    "here and global": (
        "defaults: [{net: mixed}]",
        {"net/mixed": "defaults: [{head@_here_: wide}, {/data@_global_.set: toy}]"},
    ),
    "empty package": "defaults: [{net@: small}, data/toy@]",
    "package of the group": (
        "defaults: [{net@other: mixed}]",
        {"net/mixed": "defaults: [{head@_group_.last: wide}]"},
    ),
    "header": ("defaults: [{net: own}]", {"net/own": "\n# @package a.b\ndefaults: [small]"}),
    "header after a comment": (
        "defaults: [{net: own}]",
        {"net/own": "# The usual one.\n# @package _global_\nwidth: 3"},
    ),
    "entry outranks header": ("defaults: [{net@a: own}]", {"net/own": "# @package b\nwidth: 3"}),
    "header of the main file": "# @package job\ndefaults: [{net: small}]\nseed: 1",
    "file that holds a list": ("defaults: [{steps: two}]", {"steps/two": "[flip, crop]"}),
    "option named after others": (
        "defaults: [{net: small}, {tuned: '${net}_${data}'}, {data: toy}, {override data: full}]",
        {"tuned/small_toy": "lr: 1", "tuned/small_full": "lr: 2"},
    ),
    "references": "defaults: [{net: small}]\na: ${net.width}\nb: w${a}-${net.rate}\nc: ${net}",
    "relative references": "a: {b: 1, c: '${.b}', d: {e: '${..b}', f: '${g[1]}'}}\ng: [3, 4]",
    "reference in a reference": "kind: b\nsizes: {a: 1, b: 2}\nsize: ${sizes.${kind}}",
    "missing value keeps the earlier": "defaults: [{net: small}]\nnet:\n  width: ???\nseed: ???",
    "lists and nulls replace": (
        "defaults: [base]\nsizes: [3]\nhead: null\nlr: 1e-3",
        {"base": "sizes: [1, 2]\nhead: {classes: 2}"},
    ),
}


@pytest.mark.parametrize("title", EXAMPLES)
def test_example(title):
    example = EXAMPLES[title]
    main, others = (example, {}) if isinstance(example, str) else example
    files = OPTIONS | others | {"main": main}
    assert plain(section_of(files).node) == hydras(files)


@pytest.mark.parametrize("header", ["_group_", "_group_._name_", "top._name_"])
def test_keywords_that_hydra_1_1_takes_in_a_header(header):
    files = {"main": "defaults: [{net@a: outer}]", "net/outer": "defaults: [{head: own}]"}
    files["net/head/own"] = f"# @package {header}\nwidth: 3"
    assert plain(section_of(files).node) == hydras(files, version_base="1.1")


def test_a_main_file_in_a_subfolder():
    files = OPTIONS | {"run/a": "defaults: [b, {/net: small}]", "run/b": "seed: 1"}
    assert plain(section_of(files, "run/a").node) == hydras(files, name="run/a")


def test_the_variants_are_those_that_one_argument_gives():
    files = OPTIONS | {"main": "defaults: [{net: deep}, {data@set: toy}]"}
    arguments = [[], ["net=small"], ["net=large"], ["net/head=wide"], ["data@set=full"]]
    usual, *others = [plain(variant.node) for variant in section_of(files).variants()]
    wanted = [hydras(files, *given) for given in arguments]
    assert usual == wanted[0]
    assert sorted(others, key=wanted.index) == wanted[1:]


def test_a_variant_names_an_option_after_the_one_chosen():
    files = {"main": "defaults: [{net: a}, {optional tuned: '${net}'}]"}
    files |= {"net/a": "width: 1", "net/b": "width: 2", "tuned/b": "lr: 2"}
    variants = [plain(variant.node) for variant in section_of(files).variants()]
    assert hydras(files, "net=b") in variants


def test_a_group_that_must_be_chosen_has_no_usual_form():
    files = OPTIONS | {"main": "defaults:\n  - data: ???"}
    with pytest.raises(ConfigCompositionException, match="must specify 'data'"):
        hydras(files)
    section = section_of(files)
    assert section.usual is None
    wanted = [hydras(files, "data=toy"), hydras(files, "data=full")]
    assert [plain(node) for node in section.nodes()] == wanted


def test_a_cycle_is_refused():
    with pytest.raises(RefusedError):
        section_of({"main": "defaults: [other]", "other": "defaults: [main]"})


# A file names only the groups after its own, so there is no cycle.
GROUPS = ["run", "net", "net/head", "data"]
NAMES = st.sampled_from(["a", "b"])
PACKAGES = st.sampled_from([""] * 5 + ["@p", "@p.q", "@_here_", "@_global_", "@_global_.p"])
HEADERS = st.sampled_from([""] * 3 + ["# @package _global_\n", "# @package p\n"])


@st.composite
def file_texts(draw, stem):
    home = stem.rpartition("/")[0]
    later = GROUPS[GROUPS.index(home) + 1 :] if home else GROUPS
    entries, overrides = [], []
    for group in draw(st.permutations(later))[: draw(st.integers(0 if home else 2, 3))]:
        is_below = not home or group.startswith(f"{home}/")
        spelt = group.removeprefix(f"{home}/") if is_below else f"/{group}"
        package, name = draw(PACKAGES), draw(NAMES)
        form = draw(st.sampled_from(["option"] * 4 + ["list", "path", "null", "override"]))
        if form == "path":
            entries.append(f"{spelt}/{name}{package}")
        elif form == "override":
            overrides.append({f"override {spelt}": name})
        else:
            entries.append({spelt + package: {"option": name, "list": ["b", "a"]}.get(form)})
    if draw(st.booleans()):
        entries.insert(draw(st.integers(0, len(entries))), "_self_")
    # Each value names its file, so the result shows which one came last.
    content = {"x": stem, "y": {stem[-1]: stem}, "net": {"x": stem}, "p": {"x": stem}}
    content = {key: value for key, value in content.items() if key == "x" or draw(st.booleans())}
    return draw(HEADERS) + yaml.safe_dump({"defaults": entries + overrides, **content})


STEMS = ["main", *map("/".join, itertools.product(GROUPS, "ab"))]


@settings(
    max_examples=15,
    derandomize=True,
    database=None,
    deadline=None,
    # Shrinking a failure takes minutes.
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)
@given(st.fixed_dictionaries({stem: file_texts(stem) for stem in STEMS}), st.data())
def test_random_projects(files, data):
    shelf = shelf_of(files)
    groups = list(Composition(shelf, "conf", "conf/main.yaml").groups)
    choices = (
        data.draw(st.dictionaries(st.sampled_from(groups), NAMES, max_size=1)) if groups else {}
    )
    arguments = [f"{group.key}={name}" for group, name in choices.items()]
    try:
        with hydra_in(files) as loader:
            used = loader.compute_defaults_list("main", arguments, RunMode.RUN).defaults
            wanted = OmegaConf.to_container(compose("main", arguments))
    except ConfigCompositionException as error:
        # Hydra refuses an override that finds no entry, and an entry that comes twice.
        assert not choices or "To append" not in str(error)
        reject()
    # Hydra's copy of a file that it merges into the top level picks up later values, which show
    # where the file is used again.
    paths = [one.config_path for one in used]
    assume(all(one.package or one.config_path not in paths[at:] for at, one in enumerate(used, 1)))
    assert plain(Composition(shelf, "conf", "conf/main.yaml", choices).tree) == wanted


@pytest.mark.parametrize("reference", ["${shared}", "${..shared}", "${shared.size}"])
def test_a_mapping_that_is_merged_over_a_reference(reference):
    files = {
        "base": f"shared:\n  size: 4\n  rate: 0.1\nmodel:\n  head: {reference}",
        "main": "defaults: [base, _self_]\nmodel:\n  head:\n    rate: 0.5",
    }
    assert plain(Composition(shelf_of(files), "conf", "conf/main.yaml").tree) == hydras(files)
