"""A 64-bit fingerprint of a tensor's type, shape and bits.

It changes with one bit, and with the order of the elements. It reads bits, so NaN equals NaN.
"""

from __future__ import annotations

import ctypes
import functools
import zlib
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

# A device works through this many words at a time, in two 64-bit temporaries.
CHUNK_WORDS = 1 << 21
# CPU memory of this size is folded before its CRC: each width, and the dimensions to sum along.
FOLD_BYTES = 1 << 17
_FOLDS = ((509, (0, 1)), (503, (0,)))
_MASK = (1 << 64) - 1
_WEIGHT_SEED = 0x5EED
_ODD_MULTIPLIER = 0x9E3779B97F4A7C15
# Nothing writes through such a view, but `torch.frombuffer` warns about a read-only one.
_WRITABLE = 0x200
_WORTH_REMEMBERING = 4096
_PLAIN_DISPATCH = Tensor.__torch_dispatch__

_view_memory = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.c_ssize_t, ctypes.c_int)(
    ("PyMemoryView_FromMemory", ctypes.pythonapi)
)

Known = Callable[[Tensor], dict[tuple[int, int], int]]


class _Layout(NamedTuple):
    digest: int
    # The dimensions from the widest stride to the narrowest, without those that only repeat.
    sizes: tuple[int, ...]
    strides: tuple[int, ...]
    elements: int
    has_gaps: bool


@functools.lru_cache(maxsize=4096)
def _layout(shape: Sequence[int], strides: Sequence[int], dtype: torch.dtype) -> _Layout:
    order = [d for d, size in enumerate(shape) if size == 0 or (size > 1 and strides[d])]
    order.sort(key=lambda d: -strides[d])
    elements, has_gaps = 1, False
    for d in reversed(order):
        has_gaps |= strides[d] != elements
        elements *= shape[d]
    digest = zlib.crc32(repr((tuple(shape), order, dtype)).encode()) << 32
    sizes, steps = tuple(shape[d] for d in order), tuple(strides[d] for d in order)
    return _Layout(digest, sizes, steps, elements, has_gaps)


def has_own_dispatch(kind: Any) -> bool:
    """Whether a tensor class, such as DTensor, keeps its values in other tensors."""
    return kind.__torch_dispatch__ is not _PLAIN_DISPATCH


def fingerprint(tensor: Tensor, known: Known | None = None) -> int:
    """`known` gives the digests already taken of a large tensor's memory, and gets the new one."""
    if type(tensor) is not Tensor and has_own_dispatch(type(tensor)):
        return 0
    if tensor.layout is not torch.strided or tensor.is_nested or tensor.is_quantized:
        return hash(tuple(map(fingerprint, _parts(tensor)))) & _MASK
    layout = _layout(tensor.shape, tensor.stride(), tensor.dtype)
    if not layout.elements or tensor.is_meta or not tensor.data_ptr():
        return layout.digest
    if known is None or layout.has_gaps or layout.elements < _WORTH_REMEMBERING:
        return layout.digest ^ _memory_digest(tensor, layout)
    digests = known(tensor)
    span = (tensor.data_ptr(), layout.elements * tensor.element_size())
    if span not in digests:
        digests[span] = _memory_digest(tensor, layout)
    return layout.digest ^ digests[span]


def _memory_digest(tensor: Tensor, layout: _Layout) -> int:
    on_cpu = tensor.is_cpu
    if layout.has_gaps or not on_cpu:
        tensor = tensor.detach().as_strided(layout.sizes, layout.strides).contiguous()
    if not on_cpu:
        return device_digest(tensor)
    memory = _view_memory(tensor.data_ptr(), layout.elements * tensor.element_size(), _WRITABLE)
    if len(memory) < FOLD_BYTES:
        return zlib.crc32(memory)
    return _folded_digest(bytearray(memory) if tensor.data_ptr() % 8 else memory)


def _folded_digest(memory: Any) -> int:
    """A CRC of the words' sums by row and by column, which is several times faster than their own.

    To get past it, changes must cancel in every row, and in every column at both widths. That takes
    at least four words, in a pattern that no usual shape shares with two primes.
    """
    words = torch.frombuffer(memory, dtype=torch.int64, count=len(memory) // 8)
    count, digest = len(memory) // 8, 0
    for width, dimensions in _FOLDS:
        table = words.as_strided((count // width, width), (width, 1))
        digest = zlib.crc32(memory[(count - count % width) * 8 :], digest)
        for dimension in dimensions:
            sums = table.sum(dimension)
            digest = zlib.crc32(_view_memory(sums.data_ptr(), sums.numel() * 8, _WRITABLE), digest)
    return digest


def _parts(tensor: Tensor) -> Sequence[Tensor]:
    if tensor.is_nested:
        return tensor.unbind()
    if tensor.is_quantized:
        return [tensor.int_repr()]
    if tensor.layout is torch.sparse_coo:
        return [tensor._indices(), tensor._values()]
    if tensor.layout in (torch.sparse_csr, torch.sparse_bsr):
        return [tensor.crow_indices(), tensor.col_indices(), tensor.values()]
    if tensor.layout in (torch.sparse_csc, torch.sparse_bsc):
        return [tensor.ccol_indices(), tensor.row_indices(), tensor.values()]
    return [tensor.to_dense()]


def device_digest(contiguous: Tensor) -> int:
    """A sum of the words, each times a random odd weight, computed where the tensor is.

    Integer sums wrap around exactly, so the order of a parallel reduction cannot matter. Words are
    widened from 32 bits, or two changes of a top bit would cancel.
    """
    data = contiguous.resolve_conj().resolve_neg()
    data = data.as_strided((data.numel(),), (1,)).view(torch.uint8)
    if data.storage_offset() % 4 or len(data) % 4:
        data = torch.cat([data, data.new_zeros(-len(data) % 4)])
    weights = _weights(data.device)
    chunks = data.view(torch.int32).split(CHUNK_WORDS)  # type: ignore[no-untyped-call]
    sums = [(chunk.to(torch.int64) * weights[: len(chunk)]).sum() for chunk in chunks]
    digest = 0
    for value in torch.stack(sums).tolist():
        digest = ((digest ^ (digest >> 29)) * _ODD_MULTIPLIER + value) & _MASK
    return digest


@functools.cache
def _weights(device: torch.device) -> Tensor:
    generator = torch.Generator().manual_seed(_WEIGHT_SEED)
    weights = torch.empty(CHUNK_WORDS, dtype=torch.int64, device="cpu")
    return (weights.random_(generator=generator) * 2 + 1).to(device)
