"""The ops that PyTorch rewrites into simpler ones while it traces."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import torch

from systola._torch import internals, ops, reads, solvers
from systola._torch.sources import RANDOM

aten = torch.ops.aten

# torchax lacks these, or leaves out the running statistics, or sums in a narrow type.
_BETTER_IN_PYTORCH = [
    aten._log_softmax,
    aten._native_batch_norm_legit,
    aten._native_batch_norm_legit_no_training,
    aten._softmax,
    aten.elu.default,
    aten.gelu,
    aten.native_batch_norm,
    aten.native_group_norm,
    aten.native_layer_norm,
    aten.native_layer_norm_backward,
]


def _random(kind: str, size: Sequence[int], generator: Any = None) -> Any:
    if generator is not None:
        raise NotImplementedError("a random op was given a torch.Generator of its own")
    # From PyTorch's generator, which `checkpoint` winds back so that its second run draws the same.
    with internals.untraced():
        salt = int(torch.randint(2**31, (), device="cpu"))
    return RANDOM(kind, list(size), salt)


def _fresh(
    kind: str, size: Sequence[int], dtype: Any = None, generator: Any = None, **_: Any
) -> Any:
    dtype = dtype or torch.get_default_dtype()
    values = _random(kind, size, generator)
    if kind == "uniform" and dtype.itemsize < 4:  # Rounding must not reach 1.
        values = values.clamp(max=1 - torch.finfo(dtype).eps / 2)
    return values.to(dtype)


def _like(kind: str, x: Any, dtype: Any = None, **options: Any) -> Any:
    return _fresh(kind, x.shape, dtype or x.dtype, **options)


def _rand(size: Sequence[int], **options: Any) -> Any:
    values = _fresh("uniform", size, **options)
    values.systola_is_uniform = True
    return values


def _less(x: Any, bound: Any) -> Any:
    """LayerDrop branches on `torch.rand([]) < p`, whose answer is known when it is turned off."""
    if getattr(x, "systola_is_uniform", False) and x._version == x.ndim == 0 and bound <= 0:
        return torch.tensor(False)
    return NotImplemented


def _bernoulli(x: Any, p: Any = None, generator: Any = None) -> Any:
    return (_random("uniform", x.shape, generator) < (x if p is None else p)).to(x.dtype)


def _dropout(x: Any, p: float, train: bool | None) -> Any:
    if train is False:
        return x.clone(), torch.ones_like(x, dtype=torch.bool)
    kept = _random("uniform", x.shape) >= p
    return x * kept * (1 / (1 - p) if p < 1 else 0), kept


def _randint(low: int, high: int, size: Sequence[int], dtype: Any = None, **options: Any) -> Any:
    bits = _random("bits", size, options.get("generator"))
    return (bits % (high - low) + low).to(dtype or torch.int64)


def _normal(mean: Any, std: Any = 1.0, generator: Any = None) -> Any:
    size = torch.broadcast_shapes(*(getattr(x, "shape", ()) for x in (mean, std)))
    return (mean + std * _random("normal", size, generator)).to(torch.result_type(mean, std))


def _multinomial(odds: Any, count: int, replacement: bool = False, generator: Any = None) -> Any:
    """A race of exponential clocks."""
    shape = [*odds.shape[:-1], count, odds.shape[-1]] if replacement else odds.shape
    waits = -torch.log1p(-_random("uniform", shape, generator).clamp(min=2**-24))
    return (odds[..., None, :] / waits).argmax(-1) if replacement else (odds / waits).topk(count)[1]


def _rrelu(
    x: Any, noise: Any, low: float = 1 / 8, high: float = 1 / 3, training: bool = False, **k: Any
) -> Any:
    slopes = low + (high - low) * (_like("uniform", x, **k) if training else 0.5)
    return x * noise.copy_(torch.where(x > 0, 1, slopes))


_RANDOM_OPS: internals.Table = {
    aten.bernoulli.default: _bernoulli,
    aten.bernoulli.p: _bernoulli,
    aten.bernoulli_.Tensor: lambda x, p, **k: x.copy_(_bernoulli(x, p, **k)),
    aten.bernoulli_.float: lambda x, p=0.5, **k: x.copy_(_bernoulli(x, p, **k)),
    aten.exponential_.default: lambda x, rate=1, **k: x.copy_(
        -torch.log1p(-_random("uniform", x.shape, **k).clamp(min=2**-24)) / rate
    ),
    aten.lt.Scalar: _less,
    aten.multinomial.default: _multinomial,
    aten.native_dropout.default: _dropout,
    aten.normal.Tensor_Tensor: _normal,
    aten.normal.Tensor_float: _normal,
    aten.normal.float_Tensor: _normal,
    aten.normal.float_float: lambda mean, std, size, **k: mean + std * _fresh("normal", size, **k),
    aten.normal_.default: lambda x, mean=0, std=1, **k: x.copy_(
        mean + std * _like("normal", x, **k)
    ),
    aten.rand.default: _rand,
    aten.rand_like.default: functools.partial(_like, "uniform"),
    aten.randint.default: functools.partial(_randint, 0),
    aten.randint.low: _randint,
    aten.randn.default: functools.partial(_fresh, "normal"),
    aten.randn_like.default: functools.partial(_like, "normal"),
    aten.randperm.default: lambda n, dtype=torch.int64, **_: (
        _random("bits", [n]).argsort().to(dtype)
    ),
    aten.rrelu_with_noise.default: _rrelu,
    aten.uniform_.default: lambda x, low=0, high=1, **k: x.copy_(
        low + (high - low) * _like("uniform", x, **k)
    ),
}


def _weight_norm_backward(gradient: Any, v: Any, g: Any, norms: Any, dim: int) -> Any:
    direction = v / norms
    along = (gradient * direction).sum([d for d in range(v.ndim) if d != dim], keepdim=True)
    return g / norms * (gradient - direction * along), along


def _distances_backward(gradient: Any, x: Any, y: Any, p: float, distances: Any) -> Any:
    differences, distances = x[..., None, :] - y[..., None, :, :], distances[..., None]
    shares = differences.abs() / distances
    slopes = differences.sign() * (shares == 1 if p == math.inf else shares ** (p - 1))
    return (gradient[..., None] * torch.where(differences == 0, 0, slopes) * (p != 0)).sum(-2)


def _window(level: float, size: int, periodic: bool = True, dtype: Any = None, **_: Any) -> Any:
    angles = torch.arange(size, dtype=dtype) * (2 * math.pi / max(1, size - 1 + periodic))
    return level - (1 - level) * angles.cos() if size > 1 else torch.ones_like(angles)


def _renormalise(table: Any, indices: Any, most: float, p: float) -> Any:
    rows = table[indices.flatten()]
    norms = torch.linalg.vector_norm(rows, p, 1, keepdim=True)
    rows = torch.where(norms > most, rows * (most / (norms + 1e-7)), rows)
    return table.index_put_([indices.flatten()], rows)


def _as_strided(x: Any, *layout: Any) -> Any:
    """From a base in the order of its storage, which is how a lowering sees it."""
    stored = sorted(range(x.ndim), key=x.stride, reverse=True)
    if x.is_contiguous() or not x.permute(stored).is_contiguous():
        return NotImplemented
    return x.permute(stored).as_strided(*layout)


_MISSING_FROM_BOTH: internals.Table = {
    aten._cdist_backward.default: _distances_backward,
    aten._weight_norm_interface_backward.default: _weight_norm_backward,
    aten.as_strided.default: _as_strided,
    aten.embedding_renorm_.default: _renormalise,
    aten.hamming_window.default: functools.partial(_window, 0.54),
    aten.hamming_window.periodic: functools.partial(_window, 0.54),
    aten.hann_window.default: functools.partial(_window, 0.5),
    aten.hann_window.periodic: functools.partial(_window, 0.5),
}


def table() -> internals.Table:
    return _for_aten() | internals.custom_op_bodies()


@functools.cache
def _for_aten() -> internals.Table:
    fallbacks = {op: f for op, f in internals.other_decompositions().items() if not ops.has(op)}
    core = {op: f for op, f in internals.core_decompositions().items() if not ops.is_own(op)}
    better = internals.decompositions_of(_BETTER_IN_PYTORCH)
    return (
        fallbacks
        | core
        | better
        | _MISSING_FROM_BOTH
        | _RANDOM_OPS
        | reads.DECOMPOSITIONS
        | solvers.DECOMPOSITIONS
    )
