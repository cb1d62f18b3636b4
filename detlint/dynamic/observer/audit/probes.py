"""A call for each torch row of the op catalog, by the row's id.

Each is shaped to vary if its kernel can: many float32 values meet in few places. A probe that makes
a `leaf` is judged by that leaf's gradient.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .bench import Bench, Probe, Unavailable

MANY = 500_000
FEW = 100
LINE, IMAGE, VOLUME = (4, 8, 1000), (4, 8, 45, 45), (2, 4, 15, 15, 15)
HEADS = (1, 4, 1024, 64)


def repeating(b: Bench) -> Tensor:
    return b.integers(FEW, MANY)


def indexed(call: Callable[..., Tensor], *more: str, **options: str) -> Probe:
    """Many values into few slots, for calls shaped like `index_add(input, dim, index, source)`."""
    return lambda b: call(b.near_one(FEW), 0, repeating(b), b.near_one(MANY), *more, **options)


def overwrite_index_put(b: Bench) -> Tensor:
    return b.zeros(MANY // 10).index_put_((b.integers(MANY // 10, MANY),), b.floats(MANY))


def accumulate_put(b: Bench) -> Tensor:
    return b.zeros(FEW).put_(repeating(b), b.floats(MANY), accumulate=True)


def take(b: Bench) -> Tensor:
    return torch.take(b.leaf(FEW), repeating(b))


def unpool(call: Callable[..., Tensor], shape: tuple[int, ...], unique: bool) -> Probe:
    def probe(b: Bench) -> Tensor:
        values = b.floats(*shape)
        order = torch.arange(values[0, 0].numel(), device=b.device).view(shape[2:]).expand(shape)
        return call(values, order.contiguous() if unique else b.integers(FEW, *shape), 2)

    return probe


def resize(shape: tuple[int, ...], mode: str, antialias: bool = False) -> Probe:
    return lambda b: F.interpolate(b.leaf(*shape), scale_factor=2.7, mode=mode, antialias=antialias)


def sample(shape: tuple[int, ...], align_corners: bool) -> Probe:
    def probe(b: Bench) -> Tensor:
        grid = b.floats(shape[0], *shape[2:], len(shape) - 2) / 4
        return F.grid_sample(b.leaf(*shape), grid, align_corners=align_corners)

    return probe


def pad(shape: tuple[int, ...], mode: str) -> Probe:
    """So wide that the two mirrored parts overlap."""
    return lambda b: F.pad(b.leaf(*shape), [shape[-1] - 1] * 2 * (len(shape) - 2), mode=mode)


def ctc_loss(b: Bench) -> Tensor:
    # Padded int64 targets keep it off cuDNN's path.
    scores, targets = b.leaf(200, 16, 128).log_softmax(2), b.integers(4, 16, 50) + 1
    return F.ctc_loss(scores, targets, torch.full((16,), 200), torch.full((16,), 50))


def only_backend(b: Bench, name: str) -> AbstractContextManager[Any]:
    attention = b.module("torch.nn.attention")
    if not hasattr(getattr(attention, "SDPBackend", None), name):
        raise Unavailable("needs a newer torch")
    allowed = [getattr(attention.SDPBackend, name)]
    # The mode rules cuDNN out, which would leave no backend.
    if b.rehearsal or (name == "CUDNN_ATTENTION" and torch.are_deterministic_algorithms_enabled()):
        allowed.append(attention.SDPBackend.MATH)
    context: AbstractContextManager[Any] = attention.sdpa_kernel(allowed)
    return context


def attend(backend: str) -> Probe:
    def probe(b: Bench) -> Tensor:
        query, key, value = (b.leaf(*HEADS, dtype=b.half) for _ in range(3))
        with only_backend(b, backend):
            try:
                return F.scaled_dot_product_attention(query, key, value)
            except RuntimeError as error:
                if "No available kernel" in str(error):
                    raise Unavailable("this GPU lacks the backend") from None
                raise

    return probe


def multihead_attention(b: Bench) -> Any:
    x = b.leaf(1024, 1, 64)
    return nn.MultiheadAttention(64, 2).to(b.device)(x, x, x, need_weights=False)[0]


def flex(b: Bench, **options: Any) -> Any:
    flex_attention = b.module("torch.nn.attention.flex_attention").flex_attention
    # It has no backward pass on the CPU.
    make: Callable[..., Tensor] = b.floats if b.rehearsal else b.leaf
    query, key, value = (make(1, 2, 512, 64).to(b.half) for _ in range(3))
    if "kernel_options" not in options:
        bias = make(512)
        options["score_mod"] = lambda score, batch, head, row, column: score + bias[column]
    return b.compiled(flex_attention)(query, key, value, **options)


def flex_flash(b: Bench) -> Any:
    if b.rehearsal:
        return flex(b, kernel_options={})
    b.module("flash_attn.cute")
    return flex(b, kernel_options={"BACKEND": "FLASH"})


def sparse(b: Bench, *shape: int) -> Tensor:
    return (b.floats(*shape) * (b.integers(4, *shape) == 0)).to_sparse()


def empty(b: Bench) -> Tensor:
    b.litter(1000)
    return torch.empty(1000, device=b.device)


def grow(b: Bench) -> Tensor:
    small = b.zeros(1)
    b.litter(1000)
    return small.resize_(1000)


def grow_quantized(b: Bench) -> Tensor:
    small = torch.quantize_per_tensor(b.zeros(1), 0.1, 0, torch.quint8)
    b.litter(1000)
    return small.resize_(4000).int_repr()


def write_overlapping(b: Bench) -> Tensor:
    memory = b.zeros(MANY // 100 + 99)
    memory.unfold(0, 100, 1).copy_(b.floats(MANY // 100, 100))
    return memory


def row_sums(x: Tensor, weight: Tensor) -> Tensor:
    return (x @ weight).square().sum(1)


def look_up(index: Tensor, table: Tensor) -> Tensor:
    return F.embedding(index, table)


def running_sum(x: Tensor) -> Tensor:
    return x.cumsum(0)


PROBES: dict[str, Probe] = {
    "conv.backward": lambda b: F.conv2d(b.leaf(8, 16, 45, 45), b.leaf(16, 16, 5, 5), stride=2),
    "conv_transpose.forward": lambda b: F.conv_transpose2d(b.floats(*IMAGE), b.floats(8, 8, 5, 5)),
    "conv.forward": lambda b: F.conv2d(b.floats(*IMAGE), b.floats(8, 8, 5, 5)),
    "index_put.overwrite": overwrite_index_put,
    "index_put.accumulate.cpu": lambda b: b.zeros(FEW).index_put_(
        (repeating(b),), b.floats(MANY), accumulate=True
    ),
    "getitem.backward.cpu": lambda b: b.leaf(FEW)[repeating(b)],
    "put.overwrite": lambda b: b.zeros(FEW).put_(repeating(b), b.floats(MANY)),
    "put.accumulate.cpu": accumulate_put,
    "put.accumulate.cuda": accumulate_put,
    "take.backward.cuda": take,
    "take.backward.cpu": take,
    "index_copy": indexed(torch.index_copy),
    "index_add": indexed(torch.index_add),
    "index_reduce.prod_mean": indexed(torch.index_reduce, "mean"),
    "index_reduce.amax_amin": indexed(torch.index_reduce, "amax"),
    "index_select.backward": lambda b: b.leaf(FEW).index_select(0, repeating(b)),
    "repeat_interleave.backward": lambda b: b.leaf(FEW).repeat_interleave(b.integers(5000, FEW)),
    "gather.backward": lambda b: b.leaf(FEW).gather(0, repeating(b)),
    "cummax.backward": lambda b: b.leaf(MANY).cummax(0),
    "scatter_add": indexed(torch.scatter_add),
    "scatter.tensor_src": indexed(torch.scatter),
    "scatter.reduce_add": indexed(torch.scatter, reduce="add"),
    "scatter.reduce_multiply": indexed(torch.scatter, reduce="multiply"),
    "scatter_reduce.sum_mean": indexed(torch.scatter_reduce, "sum"),
    "scatter_reduce.prod": indexed(torch.scatter_reduce, "prod"),
    "avg_pool3d.overlap": lambda b: F.avg_pool3d(b.leaf(*VOLUME), 5, stride=2),
    "avg_pool3d.no_overlap": lambda b: F.avg_pool3d(b.leaf(*VOLUME), 3),
    "local_response_norm": lambda b: F.local_response_norm(b.leaf(*IMAGE), 5),
    "adaptive_avg_pool2d.overlap": lambda b: F.adaptive_avg_pool2d(b.leaf(*IMAGE), 31),
    "adaptive_avg_pool2d.no_overlap": lambda b: F.adaptive_avg_pool2d(b.leaf(*IMAGE), 3),
    "adaptive_avg_pool3d.overlap": lambda b: F.adaptive_avg_pool3d(b.leaf(*VOLUME), 11),
    "adaptive_avg_pool3d.no_overlap": lambda b: F.adaptive_avg_pool3d(b.leaf(*VOLUME), 3),
    "adaptive_max_pool2d.overlap": lambda b: F.adaptive_max_pool2d(b.leaf(*IMAGE), 31),
    "adaptive_max_pool2d.no_overlap": lambda b: F.adaptive_max_pool2d(b.leaf(*IMAGE), 3),
    "adaptive_max_pool3d": lambda b: F.adaptive_max_pool3d(b.leaf(*VOLUME), 11),
    "max_pool3d.overlap": lambda b: F.max_pool3d(b.leaf(*VOLUME), 3, stride=1),
    "max_pool3d.no_overlap": lambda b: F.max_pool3d(b.leaf(*VOLUME), 3),
    "max_pool3d.return_indices": lambda b: F.max_pool3d(
        b.leaf(*VOLUME), 3, stride=1, return_indices=True
    ),
    "fractional_max_pool2d": lambda b: F.fractional_max_pool2d(b.leaf(*IMAGE), 5, 31),
    "fractional_max_pool3d": lambda b: F.fractional_max_pool3d(b.leaf(*VOLUME), 3, 11),
    "max_unpool1d_2d.duplicates": unpool(F.max_unpool2d, (1, 1, 400, 400), unique=False),
    "max_unpool1d_2d.unique": unpool(F.max_unpool2d, IMAGE, unique=True),
    "max_unpool3d.duplicates": unpool(F.max_unpool3d, (1, 1, 50, 50, 50), unique=False),
    "max_unpool3d.unique": unpool(F.max_unpool3d, VOLUME, unique=True),
    "interpolate.linear": resize(LINE, "linear"),
    "interpolate.bilinear": resize(IMAGE, "bilinear"),
    "interpolate.trilinear": resize(VOLUME, "trilinear"),
    "interpolate.bicubic": resize(IMAGE, "bicubic"),
    "interpolate.bilinear.antialias": resize(IMAGE, "bilinear", antialias=True),
    "interpolate.bicubic.antialias": resize(IMAGE, "bicubic", antialias=True),
    "interpolate.area": resize(IMAGE, "area"),
    "grid_sample.3d": sample(VOLUME, align_corners=False),
    "grid_sample.cudnn": sample(IMAGE, align_corners=True),
    "grid_sample.2d": sample(IMAGE, align_corners=False),
    "pad.reflect.1d": pad(LINE, "reflect"),
    "stft.center": lambda b: torch.stft(b.leaf(4, 16_000), 256, return_complex=True).real,
    "pad.reflect.2d": pad(IMAGE, "reflect"),
    "pad.reflect.3d": pad(VOLUME, "reflect"),
    "pad.replicate": pad(IMAGE, "replicate"),
    "nll_loss2d": lambda b: F.cross_entropy(b.floats(8, 4, 200, 200), b.integers(4, 8, 200, 200)),
    "ctc_loss": ctc_loss,
    "embedding_bag.max": lambda b: F.embedding_bag(
        b.integers(FEW, 5000, 8), b.leaf(FEW, 32), mode="max"
    ),
    "embedding.backward": lambda b: F.embedding(b.integers(4, 16_384), b.leaf(4, 64)),
    "bincount.weights": lambda b: torch.bincount(repeating(b), weights=b.floats(MANY)),
    "histc.float": lambda b: torch.histc(b.floats(MANY)),
    "cumsum": lambda b: b.floats(2 * MANY).cumsum(0),
    "cumprod_logcumsumexp": lambda b: (b.near_one(MANY).cumprod(0), b.floats(MANY).logcumsumexp(0)),
    "median.dim": lambda b: b.ties(64, 4096).median(1),
    "kthvalue.old": lambda b: b.ties(64, 4096).kthvalue(2000),
    "topk.ties": lambda b: b.ties(64, 4096).topk(100),
    "topk.ties.cutedsl": lambda b: b.ties(256, 4096).topk(64),
    "sort.ties": lambda b: b.ties(64, 4096).sort(),
    "sdpa.flash": attend("FLASH_ATTENTION"),
    "sdpa.mem_efficient": attend("EFFICIENT_ATTENTION"),
    "sdpa.cudnn": attend("CUDNN_ATTENTION"),
    "multihead_attention": multihead_attention,
    "transformer": lambda b: nn.TransformerEncoderLayer(64, 2, 64, dropout=0.0).to(b.device)(
        b.leaf(1024, 1, 64)
    ),
    "flex_attention.captured_grad": flex,
    "flex_attention.flash": flex_flash,
    "cudnn_rnn": lambda b: nn.LSTM(64, 64, 2).to(b.device)(b.floats(50, 16, 64))[0],
    "cublas.old": lambda b: torch.mm(b.floats(256, 256), b.floats(256, 256)),
    "bmm.sparse": lambda b: torch.bmm(sparse(b, 2, 16, 4096), b.floats(2, 4096, 16)),
    "sparse_mm": lambda b: torch.sparse.mm(sparse(b, 16, 4096), b.floats(4096, 16)),
    "empty": empty,
    "resize.grow": grow,
    "resize.quantized": grow_quantized,
    "inplace.self_overlap": write_overlapping,
    "inductor.autotune": lambda b: b.compiled(row_sums)(b.floats(255, 255), b.floats(255, 255)),
    "inductor.atomics": lambda b: b.compiled(look_up)(b.integers(FEW, 16_384), b.leaf(FEW, 64)),
    "inductor.cumsum.old": lambda b: b.compiled(running_sum)(b.floats(2 * MANY)),
}
