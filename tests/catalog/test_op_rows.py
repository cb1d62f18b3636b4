"""The op rows against real torch, and against their own rules."""

import functools
import inspect
import pkgutil

import pytest
import torch

from detlint.catalog import load_catalog
from detlint.catalog.conditions import parameters_in
from detlint.catalog.schema import version_key
from detlint.catalog.signature import DEFAULT_SIGNATURE

CATALOG = load_catalog()
ROWS = {row.id: row for row in CATALOG.ops if row.switch == "torch.mode"}
SPELLINGS = sorted({c for row in ROWS.values() for c in row.calls if c.startswith("torch.")})
RELEASES = [(2, minor) for minor in range(CATALOG.newest_torch[1] + 1)]
# Their arguments are parsed by hand, so torch has no parameter list to compare with.
WITHOUT_SCHEMA = ("Tensor", ".new", "__getitem__", "__setitem__", "RNN", "LSTM", "GRU")
# It hands its keywords on to `torch.compile`.
WITHOUT_SCHEMA += ("Module.compile",)
SCHEMA_NAMES = {"spmm": "mm", "__matmul__": "matmul"}
NO_DEFAULT = inspect.Parameter.empty


def overloads(spelling):
    """Each of torch's parameter lists for a name, as (name, is positional, default)."""
    target = pkgutil.resolve_name(spelling)
    if inspect.isclass(target) or inspect.isfunction(target):
        # `max_pool3d` and its like only choose between two functions with one parameter list.
        if "boolean_dispatch" in target.__qualname__:
            target = pkgutil.resolve_name(spelling + "_with_indices")
        if inspect.isclass(target):
            target = functools.partial(target.__init__, None)
        parameters = inspect.signature(target).parameters.values()
        return [[(p.name, p.kind != p.KEYWORD_ONLY, p.default) for p in parameters]]
    name = spelling.rpartition(".")[2]
    if spelling.startswith("torch.sparse."):
        name = f"_sparse_{name}"
    schemas = torch._C._jit_get_schemas_for_operator(f"aten::{SCHEMA_NAMES.get(name, name)}")
    return [
        [
            (a.name, not a.kwarg_only, a.default_value if a.has_default_value() else NO_DEFAULT)
            for a in schema.arguments
        ]
        for schema in schemas
    ]


def fits(signature, real):
    """The positions that both have hold the same names, and what has a default has the same one."""
    positional = [name for name, is_positional, _ in real if is_positional]
    for ours, theirs in zip(signature.positional, positional, strict=False):
        if signature.keywords.get("input" if theirs == "self" else theirs) != ours:
            return False
    return all(
        signature.defaults[name] == (None if default == [] else default)
        for name, _, default in real
        if name in signature.defaults and default is not NO_DEFAULT
    )


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_signature_is_torchs(spelling):
    assert callable(pkgutil.resolve_name(spelling))
    if spelling.endswith(WITHOUT_SCHEMA):
        return
    signature, real = CATALOG.signature(spelling), overloads(spelling)
    fitting = [overload for overload in real if fits(signature, overload)]
    assert fitting, real
    for name in signature.names - {"input"}:
        spelt = {keyword for keyword, meant in signature.keywords.items() if meant == name}
        assert any((spelt | {name}) & {p[0] for p in overload} for overload in real), name
    if not signature.open:
        # Otherwise a valid call would be taken for a namesake's.
        assert any({p[0] for p in o} - {"self"} <= {*signature.keywords} for o in fitting)


def test_ids_are_unique():
    ids = [row.id for row in CATALOG.ops]
    assert len(ids) == len(set(ids))


@pytest.mark.parametrize("row", ROWS.values(), ids=ROWS)
def test_row_is_consistent(row):
    signatures = [CATALOG.signature(call) for call in row.calls]
    assert DEFAULT_SIGNATURE not in signatures
    known = {"input"}.union(*(signature.names for signature in signatures))
    assert known >= set(row.gradient)
    for spellings, condition in row.when_for.items():
        for spelling in spellings.split():
            assert spelling in row.calls
            assert parameters_in(condition) <= {"input"} | CATALOG.signature(spelling).names
    bounds = [version_key(older.before) for older in row.older]
    assert bounds == sorted(set(bounds))
    assert all(bound in RELEASES[1:] for bound in bounds)
    for release in RELEASES:
        then = row.in_version(release)
        assert parameters_in(then.when) <= known
        assert then.alert or then.under_mode != "raises"


@pytest.mark.parametrize(
    ("row", "release", "before", "after"),
    [
        ("interpolate.bilinear", 1, "raises", "switches"),
        ("scatter_reduce.sum_mean", 1, "raises", "switches"),
        ("pad.replicate", 2, "raises", "switches"),
        ("sdpa.flash", 3, "silent", "switches"),
        ("cumsum", 6, "raises", "switches"),
        ("pad.reflect.2d", 7, "raises", "switches"),
        ("interpolate.trilinear", 9, "raises", "switches"),
        ("cublas.old", 10, "raises", "harmless"),
        ("embedding.backward", 11, "harmless", "switches"),
        ("grid_sample.cudnn", 13, "silent", "raises"),
        ("interpolate.bicubic", 15, "raises", "switches"),
        ("ctc_loss", 16, "raises", "switches"),
        ("median.dim", 16, "raises", "harmless"),
        ("sparse_mm", 16, "silent", "switches"),
    ],
)
def test_the_release_decides(row, release, before, after):
    assert ROWS[row].in_version((2, release - 1)).under_mode == before
    assert ROWS[row].in_version((2, release)).under_mode == after
