"""A fingerprint sees every change of bits or order, and nothing else."""

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from detlint.dynamic.observer.tracing import fingerprint as module
from detlint.dynamic.observer.tracing.fingerprint import device_digest, fingerprint

DTYPES = [torch.uint8, torch.bfloat16, torch.float32, torch.int64, torch.complex64]
# `device_digest` is what a GPU runs. Here its arithmetic is checked on the CPU.
each_digest = pytest.mark.parametrize("digest", [fingerprint, device_digest])
seeded = settings(derandomize=True, deadline=None, max_examples=150)


@each_digest
@seeded
@given(dtype=st.sampled_from(DTYPES), size=st.integers(1, 40), data=st.data())
def test_one_or_two_bits_change_it(digest, dtype, size, data):
    size *= torch.empty(0, dtype=dtype).element_size()
    raw = data.draw(st.binary(min_size=size, max_size=size))
    original = torch.tensor(list(raw), dtype=torch.uint8)
    changed = original.clone()
    assert digest(changed.view(dtype)) == digest(original.view(dtype))
    for bit in data.draw(st.sets(st.integers(0, size * 8 - 1), min_size=1, max_size=2)):
        changed[bit // 8] ^= 1 << bit % 8
    assert digest(changed.view(dtype)) != digest(original.view(dtype))


@each_digest
@seeded
@given(order=st.permutations(range(12)))
def test_order_changes_it(digest, order):
    same = digest(torch.eye(12)[order]) == digest(torch.eye(12))
    assert same == (order == sorted(order))


@each_digest
def test_two_changes_of_sign_do_not_cancel(digest):
    assert digest(torch.ones(4)) != digest(torch.tensor([1.0, -1.0, 1.0, -1.0]))


@seeded
@given(dtype=st.sampled_from(DTYPES), offset=st.integers(0, 1), data=st.data())
def test_a_few_bits_change_a_large_tensor(dtype, offset, data):
    size = module.FOLD_BYTES + 8 * data.draw(st.integers(0, 600))
    original = torch.zeros(size + 8, dtype=torch.uint8).view(dtype)[offset:]
    changed = original.clone()
    assert fingerprint(changed) == fingerprint(original)
    raw = changed.view(torch.uint8)
    for bit in data.draw(st.sets(st.integers(-len(raw) * 8, -1), min_size=1, max_size=3)):
        raw[bit // 8] ^= 1 << bit % 8
    assert fingerprint(changed) != fingerprint(original)


@pytest.mark.parametrize("classes", [2, 64, 503, 509, 1018])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_any_swap_of_one_hot_rows_changes_a_large_tensor(classes, dtype):
    rows = torch.zeros(module.FOLD_BYTES // classes, classes, dtype=dtype)
    rows[0, 0], rows[1:, -1] = 1, 1
    digests = [fingerprint(rows), fingerprint(-rows)]
    for row in range(1, min(len(rows), 1100)):
        rows[[row - 1, row]] = rows[[row, row - 1]]
        digests.append(fingerprint(rows))
    assert len(set(digests)) == len(digests)


def test_the_order_of_a_devices_chunks_changes_it():
    ones, zeros = torch.ones(module.CHUNK_WORDS), torch.zeros(module.CHUNK_WORDS)
    assert device_digest(torch.cat([ones, zeros])) != device_digest(torch.cat([zeros, ones]))


def test_a_device_reads_a_view_at_any_offset():
    view = torch.arange(20, dtype=torch.uint8)[3:11]
    assert device_digest(view) == device_digest(view.clone())


def test_shape_type_and_transposition_change_it():
    square = torch.arange(4.0).view(2, 2)
    tensors = [square, square.t(), square.view(4), square.view(torch.int32)]
    assert len(set(map(fingerprint, tensors))) == len(tensors)


def test_only_the_elements_of_a_view_count():
    one, other = torch.zeros(3, 4), torch.zeros(3, 4)
    other[:, 3] = 1
    assert fingerprint(one[:, :3]) == fingerprint(other[:, :3])
    assert fingerprint(one[:, 1:]) != fingerprint(other[:, 1:])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "convert",
    [
        torch.Tensor.to_sparse,
        torch.Tensor.to_sparse_csr,
        torch.Tensor.to_sparse_csc,
        lambda x: torch.quantize_per_tensor(x, 1.0, 0, torch.quint8),
        lambda x: torch.nested.nested_tensor(list(x)),
        lambda x: x.expand(1 << 40, 2, 2),
        lambda x: (x * 1j).conj(),
        lambda x: x / x - x,
        torch.nn.Parameter,
    ],
)
def test_every_kind_of_tensor(convert):
    one, same, other = (convert(torch.eye(2) * scale) for scale in (1, 1, 2))
    assert fingerprint(one) == fingerprint(same) != fingerprint(other)
