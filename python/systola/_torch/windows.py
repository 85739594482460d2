"""Convolutions, pools and their gradients as JAX. Each takes what those of `ops` do."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import torch
from jax import lax

from systola._torch import internals

aten = torch.ops.aten


def _convolution(
    result: Any,
    x: Any,
    weight: Any,
    bias: Any,
    stride: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int],
    transposed: bool,
    output_padding: Sequence[int],
    groups: int,
) -> Any:
    def each(values: Sequence[int]) -> list[int]:
        return [*values] * int((x.ndim - 2) // len(values))

    def convolve(image: Any) -> Any:
        margins = [
            (p, p - extra) for p, extra in zip(each(padding), each(output_padding), strict=True)
        ]
        return lax.conv_general_dilated(
            image, weight, each(stride), margins, None, each(dilation), None, groups
        )

    y = jax.linear_transpose(convolve, result)(x)[0] if transposed else convolve(x)
    return y if bias is None else y + bias.reshape(-1, *[1] * (x.ndim - 2))


def _convolution_backward(
    result: Any, gradient: Any, x: Any, weight: Any, bias_sizes: Any, *options: Any
) -> Any:
    shape = jax.ShapeDtypeStruct(gradient.shape, gradient.dtype)
    pull_back = jax.vjp(lambda x, w: _convolution(shape, x, w, None, *options[:-1]), x, weight)[1]
    return *pull_back(gradient), gradient.sum((0, *range(2, gradient.ndim)))


def _pull_back(linear: Callable[[Any], Any], result: Any, gradient: Any) -> Any:
    zeros = jnp.zeros(result.shape, result.dtype)
    return jax.vjp(lambda x: linear(x).astype(x.dtype), zeros)[1](gradient)[0]


def _average_backward(pool: Any, result: Any, gradient: Any, _: None, *options: Any) -> Any:
    return _pull_back(lambda x: internals.torchax_lowerings()[pool](x, *options), result, gradient)


def _adaptive_average_backward(rank: int, result: Any, gradient: Any, _: None) -> Any:
    pool = aten._adaptive_avg_pool2d if rank == 2 else aten._adaptive_avg_pool3d
    return _average_backward(pool, result, gradient, None, gradient.shape[-rank:])


def _replication_backward(result: Any, gradient: Any, _: None, padding: Sequence[int]) -> Any:
    def replicate(x: Any) -> Any:
        for i, low in enumerate(padding[::2], 1):
            x = jnp.take(x, np.arange(gradient.shape[-i]) - low, -i, mode="clip")
        return x

    return _pull_back(replicate, result, gradient)


def _adaptive_max(result: Any, x: Any, sizes: Sequence[int]) -> Any:
    # For each output, the places of its window in a plane. A short window repeats its last.
    places = np.zeros((1, 1), np.int32)
    for length, size in zip(x.shape[-len(sizes) :], sizes, strict=True):
        cells = np.arange(size)[:, None]
        first, last = cells * length // size, ((cells + 1) * length - 1) // size
        window = np.minimum(first + np.arange((last - first).max() + 1), last)
        places = places[:, None, :, None] * length + window[None, :, None, :]
        places = places.reshape(places.shape[0] * size, -1)
    windows = x.reshape(*x.shape[: -len(sizes)], -1)[..., places]
    best = jnp.asarray(places)[np.arange(len(places)), windows.argmax(-1)]
    return windows.max(-1).reshape(result[0].shape), best.reshape(result[1].shape)


def _to_indices(rank: int, result: Any, gradient: Any, _: Any, indices: Any) -> Any:
    planes = math.prod(result.shape[:-rank])
    places = jnp.arange(planes)[:, None], indices.reshape(planes, -1)
    sums = jnp.zeros((planes, math.prod(result.shape[-rank:])), result.dtype)
    return sums.at[places].add(gradient.reshape(planes, -1)).reshape(result.shape)


def _max_backward(rank: int, result: Any, gradient: Any, x: Any, *options: Any) -> Any:
    if options[-1] is not None:
        return _to_indices(rank, result, gradient, x, options[-1])
    pool = internals.torchax_lowerings()[aten.max_pool2d_with_indices]
    return jax.vjp(lambda x: pool(x, *options[:-1])[0], x)[1](gradient)[0]


# The gradients that need only the shape of the input, their second argument.
LINEAR: internals.Table = {
    aten._adaptive_avg_pool2d_backward: functools.partial(_adaptive_average_backward, 2),
    aten._adaptive_avg_pool3d_backward: functools.partial(_adaptive_average_backward, 3),
    aten.adaptive_max_pool2d_backward: functools.partial(_to_indices, 2),
    aten.adaptive_max_pool3d_backward: functools.partial(_to_indices, 3),
    aten.avg_pool2d_backward: functools.partial(_average_backward, aten.avg_pool2d),
    aten.avg_pool3d_backward: functools.partial(_average_backward, aten.avg_pool3d),
    aten.replication_pad1d_backward: _replication_backward,
    aten.replication_pad2d_backward: _replication_backward,
    aten.replication_pad3d_backward: _replication_backward,
}

LOWERINGS: internals.Table = LINEAR | {
    aten.adaptive_max_pool2d: _adaptive_max,
    aten.adaptive_max_pool3d: _adaptive_max,
    aten.convolution: _convolution,
    aten.convolution_backward: _convolution_backward,
    aten.max_pool2d_with_indices_backward: functools.partial(_max_backward, 2),
    aten.max_pool3d_with_indices_backward: functools.partial(_max_backward, 3),
}
