"""Properties of the observer's building blocks, and of the merging of evidence."""

import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from detlint.dynamic.evidence import Evidence
from detlint.dynamic.observer.confirming.copies import Copier
from detlint.dynamic.observer.confirming.tensors import difference, tensors_in
from detlint.dynamic.observer.strength import STRENGTH

seeded = settings(derandomize=True, deadline=None, max_examples=60, database=None)
DTYPES = [torch.float16, torch.bfloat16, torch.float32, torch.float64, torch.complex64, torch.int64]


class Box:
    def __init__(self, content):
        self.content = content


@seeded
@given(st.sampled_from(DTYPES), st.binary(min_size=32, max_size=32), st.integers(0, 255))
def test_any_bits_equal_themselves_and_one_flipped_bit_is_seen(dtype, data, bit):
    raw = torch.tensor(list(data), dtype=torch.uint8)
    flipped = raw.clone()
    flipped[bit // 8] ^= 1 << bit % 8
    assert difference([raw.view(dtype)], [raw.clone().view(dtype)]) is None
    assert difference([raw.view(dtype)], [flipped.view(dtype)]) >= 0


def containers(items):
    lists = st.lists(items, max_size=3)
    return lists | lists.map(tuple) | st.dictionaries(st.text(max_size=1), items, max_size=3)


@seeded
@given(st.recursive(st.builds(torch.zeros, st.integers(1, 3)), containers, max_leaves=6))
def test_changing_a_copy_never_changes_the_original(value):
    original = [Box(value), value]
    duplicate = Copier().copy(original)
    assert duplicate[0].content is duplicate[1]
    for tensor in tensors_in(duplicate, depth=20):
        tensor.add_(1)
    pairs = zip(tensors_in(original, depth=20), tensors_in(duplicate, depth=20), strict=True)
    assert all(not old.any() and new.all() for old, new in pairs)


@seeded
@given(st.lists(st.sampled_from(list(STRENGTH)), min_size=1, max_size=12), st.randoms())
def test_the_verdict_does_not_depend_on_which_rank_reports_first(statuses, random):
    common = {"kind": "evidence", "site": 0, "synthesis": None, "device": "cpu", "torch": "2"}
    records = [
        {
            **common,
            "status": status,
            "strength": STRENGTH[status],
            "evidence": "",
            "rank": str(rank),
        }
        for rank, status in enumerate(statuses)
    ]
    verdicts = set()
    for _ in range(3):
        random.shuffle(records)
        evidence = Evidence()
        for record in records:
            evidence.add(record)
        verdicts.add(evidence.verdict(0))
    [verdict] = verdicts
    assert (verdict.status == "confirmed") == ("confirmed" in statuses)
