"""How the audit measures a probe, and judges it against its row."""

import itertools
from dataclasses import replace

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from detlint.catalog import load_catalog
from detlint.dynamic.audit.judge import judge
from detlint.dynamic.audit.runs import Audit, torch_rows
from detlint.dynamic.audit.table import render
from detlint.dynamic.observer.audit.bench import Bench
from detlint.dynamic.observer.audit.measure import measure
from detlint.dynamic.observer.audit.probes import PROBES
from detlint.dynamic.observer.audit_record import Seen

ROWS = {row.id: row for row in torch_rows(load_catalog())}
AVG_POOL = "avg_pool3d_backward_cuda"


@pytest.fixture(autouse=True)
def own_generator():
    with torch.random.fork_rng(devices=[]):
        yield


@pytest.mark.parametrize(
    ("row", "seen", "status"),
    [
        ("avg_pool3d.overlap", Seen(varies=True, alert=AVG_POOL), "agrees"),
        ("avg_pool3d.overlap", Seen(alert=AVG_POOL), "not contradicted"),
        ("avg_pool3d.overlap", Seen(varies=True), "disagrees"),
        ("avg_pool3d.overlap", Seen(varies=True, alert="another_kernel"), "disagrees"),
        ("avg_pool3d.no_overlap", Seen(alert=AVG_POOL), "agrees"),
        ("avg_pool3d.no_overlap", Seen(varies=True, alert=AVG_POOL), "disagrees"),
        ("index_add", Seen(varies=True), "agrees"),
        ("index_add", Seen(), "not contradicted"),
        ("index_add", Seen(varies=True, varies_in_mode=True), "disagrees"),
        ("index_add", Seen(varies=True, alert="index_add_cuda"), "disagrees"),
        ("adaptive_max_pool3d", Seen(varies=True, varies_in_mode=True), "agrees"),
        ("adaptive_max_pool3d", Seen(varies=True), "not contradicted"),
        ("kthvalue.old", Seen(), "agrees"),
        ("kthvalue.old", Seen(varies=True), "disagrees"),
        ("sdpa.flash", Seen(unavailable="this GPU lacks the backend"), "skipped"),
        ("index_add", Seen(rehearsal=True, error="TypeError: no"), "failed"),
    ],
)
def test_judgement(row, seen, status):
    result = judge(ROWS[row], seen)
    assert result.status == status
    assert result.passes == (status not in ("disagrees", "failed"))


@settings(derandomize=True, deadline=None)
@given(st.sampled_from(list(ROWS)), st.builds(Seen, varies=st.booleans(), alert=st.text()))
def test_a_cpu_run_says_nothing_about_cuda(row, seen):
    assert judge(ROWS[row], replace(seen, rehearsal=True)).status == "needs a GPU"


def test_an_error_stays_in_its_cell():
    result = judge(ROWS["index_add"], Seen(error="TypeError: int | str"))
    assert r"**failed**: TypeError: int \| str |" in render(Audit(), [result])


def test_variation_is_told_apart_by_mode():
    counter = itertools.count()

    def fixed_by_the_mode(bench):
        return bench.floats(3) + (
            0 if torch.are_deterministic_algorithms_enabled() else next(counter)
        )

    assert measure(fixed_by_the_mode, "cpu", rehearsal=False) == Seen("cpu", varies=True)
    assert not torch.are_deterministic_algorithms_enabled()


def test_nan_equals_nan():
    assert measure(lambda bench: bench.zeros(3) / 0, "cpu", rehearsal=False) == Seen("cpu")


def test_a_leaf_is_judged_by_its_gradient():
    counter = itertools.count(1)
    assert not measure(lambda bench: bench.leaf(3) + next(counter), "cpu", rehearsal=False).varies
    assert measure(lambda bench: bench.leaf(3) * next(counter), "cpu", rehearsal=False).varies


# Compiled probes make their leaves only where they can run a backward pass.
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("row", [r for r in ROWS if not r.startswith(("inductor", "flex"))])
def test_a_probe_tests_its_rows_phase(row):
    bench = Bench("cpu", rehearsal=True)
    PROBES[row](bench)
    assert bool(bench.leaves) == (ROWS[row].phase == "backward")
