"""ATen ops as JAX: torchax's lowerings, and those that it lacks or that need the result's shape."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import torch
from jax import lax

from systola._torch import internals, solvers, windows

aten = torch.ops.aten

# Each takes the result's `ShapeDtypeStruct`, and then the op's arguments.
_OWN = windows.LOWERINGS | solvers.LOWERINGS
_PLACEMENT = ("device", "layout", "memory_format", "non_blocking", "pin_memory")

# The arguments of which only the shape matters, so that no backward pass keeps them.
_UNREAD_ARGUMENT = {
    **dict.fromkeys([aten.copy, aten.empty_like, aten.full_like, aten.new_empty_strided], 0),
    **dict.fromkeys(windows.LINEAR, 1),
}


def _own(*ops: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    def register(function: Callable[..., Any]) -> Callable[..., Any]:
        _OWN.update(dict.fromkeys(ops, function))
        return function

    return register


def _find(table: internals.Table, op: Any) -> Callable[..., Any] | None:
    return table.get(op) or table.get(getattr(op, "overloadpacket", None))


def is_own(op: Any) -> bool:
    return _find(_OWN, op) is not None


def has(op: Any) -> bool:
    # torchax's random ops have a generator of their own, or a fixed seed.
    if torch.Tag.nondeterministic_seeded in getattr(op, "tags", ()):
        return False
    if op is aten.polygamma.default:  # torchax's is wrong below zero.
        return False
    return is_own(op) or _find(internals.torchax_lowerings(), op) is not None


def lower(op: Any, result: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    kwargs = {name: value for name, value in kwargs.items() if name not in _PLACEMENT}
    if own := _find(_OWN, op):
        return own(result, *args, **kwargs)
    function = _find(internals.torchax_lowerings(), op)
    assert function is not None
    return function(*args, **kwargs)


def random(result: Any, seed: Any, kind: str, salt: int) -> Any:
    words = jnp.pad(seed + np.array([0, salt], np.uint32), (0, 2))
    key = jax.random.wrap_key_data(words, impl="rbg")
    if kind == "bits":
        return jax.random.bits(key, result.shape, np.uint32) >> 1
    return getattr(jax.random, kind)(key, result.shape, result.dtype)


@_own(aten.view.default, aten._unsafe_view, aten.squeeze, aten.unsqueeze)
def _reshape(result: Any, x: Any, *_: Any) -> Any:
    return lax.reshape(x, result.shape)


@_own(aten.t.default, aten.transpose.int)
def _transpose(result: Any, x: Any, first: int = 0, second: int = -1) -> Any:
    """Tracing these as they are is faster than making each a `permute`."""
    return jnp.swapaxes(x, first, second) if x.ndim else x


@_own(aten.view.dtype)
def _bitcast(result: Any, x: Any, dtype: Any) -> Any:
    return x.view(result.dtype)


@_own(aten._to_copy, aten.alias, aten.clone, aten.expand, aten.lift_fresh_copy)
def _broadcast(result: Any, x: Any, *_: Any, **__: Any) -> Any:
    return jnp.broadcast_to(x, result.shape)


@_own(aten.copy)
def _copy(result: Any, target: Any, source: Any, non_blocking: bool = False) -> Any:
    return jnp.broadcast_to(source, result.shape)


@_own(aten.full, aten.full_like)
def _full(result: Any, size: Any, value: Any, dtype: Any = None) -> Any:
    return lax.full(result.shape, _scalar(result, value))


@_own(aten.scalar_tensor)
def _scalar(result: Any, value: Any, dtype: Any = None) -> Any:
    if result.dtype == np.int32:  # Such as the least int64, as a mask.
        value = min(max(value, -(2**31)), 2**31 - 1)
    with np.errstate(over="ignore"):
        return np.asarray(value).astype(result.dtype)


@_own(
    aten._efficientzerotensor,
    aten.empty,
    aten.empty_like,
    aten.empty_permuted,
    aten.empty_strided,
    aten.new_empty_strided,
)
def _empty(result: Any, *_: Any, **__: Any) -> Any:
    return jnp.zeros(result.shape, result.dtype)


@_own(aten.arange.start_step)
def _arange(result: Any, start: Any, end: Any, step: Any = 1, dtype: Any = None) -> Any:
    counts = lax.iota(np.int32, result.shape[0])
    return counts if (start, step) == (0, 1) else start + step * counts


@_own(aten.slice_scatter)
def _slice_scatter(
    result: Any, x: Any, part: Any, dim: int = 0, start: Any = None, end: Any = None, step: int = 1
) -> Any:
    """As a pad, which fuses. It is the gradient of every slice."""
    first = slice(start, end, step).indices(x.shape[dim])[0]
    span = max(0, (part.shape[dim] - 1) * step + 1)
    margins = [(0, 0, 0)] * x.ndim
    margins[dim] = first, x.shape[dim] - first - span, step - 1
    inside = lax.pad(jnp.ones(part.shape, bool), False, margins)
    return lax.select(inside, lax.pad(part.astype(x.dtype), x.dtype.type(0), margins), x)


@_own(aten.diagonal_scatter)
def _diagonal_scatter(
    result: Any, x: Any, part: Any, offset: int = 0, dim1: int = 0, dim2: int = 1
) -> Any:
    steps, planes = np.arange(part.shape[-1]), jnp.moveaxis(x, (dim1, dim2), (-2, -1))
    planes = planes.at[..., steps + max(0, -offset), steps + max(0, offset)].set(part)
    return jnp.moveaxis(planes, (-2, -1), (dim1, dim2))


@_own(aten.searchsorted.Tensor)
def _searchsorted(
    result: Any,
    edges: Any,
    x: Any,
    right: bool = False,
    side: Any = None,
    sorter: Any = None,
    **_: Any,
) -> Any:
    edges = edges if sorter is None else jnp.take_along_axis(edges, sorter, -1)
    search = functools.partial(jnp.searchsorted, side=side or ("right" if right else "left"))
    return (
        search(edges, x)
        if edges.ndim == 1
        else jnp.vectorize(search, signature="(n),(m)->(m)")(edges, x)
    )


@_own(aten.embedding)
def _embedding(result: Any, table: Any, indices: Any, *_: Any) -> Any:
    return table.at[indices].get(mode="fill", wrap_negative_indices=False)


@_own(aten.index.Tensor)
def _index(result: Any, x: Any, indices: Sequence[Any]) -> Any:
    places = tuple(slice(None) if index is None else index for index in indices)
    return jnp.asarray(x).at[places].get(mode="fill")


@_own(aten.index_select)
def _index_select(result: Any, x: Any, dim: int, indices: Any) -> Any:
    x = jnp.atleast_1d(x)
    at = x.at[(slice(None),) * (dim % x.ndim) + (indices,)]
    return at.get(mode="fill", wrap_negative_indices=False).reshape(result.shape)


@_own(aten.gather)
def _gather(result: Any, x: Any, dim: int, indices: Any, sparse_grad: bool = False) -> Any:
    x, indices = jnp.atleast_1d(x, indices)
    limits = [x.shape[d] if d == dim % x.ndim else size for d, size in enumerate(indices.shape)]
    x = lax.slice(x, [0] * x.ndim, limits)
    return jnp.take_along_axis(x, indices, dim, mode="fill", wrap_negative_indices=False).reshape(
        result.shape
    )


@_own(aten.nonzero_static)
def _nonzero(result: Any, x: Any, size: int, fill_value: int = -1) -> Any:
    if not x.ndim or not x.size:
        return jnp.full(result.shape, fill_value)
    places = jnp.where(x != 0, jnp.cumsum(x != 0).reshape(x.shape) - 1, size)
    coordinates = jnp.stack(jnp.indices(x.shape), -1)
    return jnp.full(result.shape, fill_value).at[places].set(coordinates, mode="drop")


@_own(aten.put)
def _put(result: Any, x: Any, places: Any, values: Any, accumulate: bool = False) -> Any:
    at = x.ravel().at[places.ravel()]
    return (at.add if accumulate else at.set)(values.ravel()).reshape(result.shape)


@_own(aten.masked_scatter_backward)
def _masked_scatter_backward(result: Any, gradient: Any, mask: Any, sizes: Any) -> Any:
    mask, size = jnp.broadcast_to(mask, gradient.shape).ravel(), math.prod(result.shape)
    places = jnp.where(mask, jnp.cumsum(mask) - 1, size)
    packed = jnp.zeros(size, result.dtype).at[places].set(gradient.ravel(), mode="drop")
    return packed.reshape(result.shape)


def unread_argument(op: Any, args: Sequence[Any]) -> int | None:
    """The place of an argument that the lowering does without, and takes as None."""
    if op is aten.max_pool2d_with_indices_backward.default and max(args[5]) == 1:
        return 7  # Undilated, it is a select-and-scatter, as in any TPU program.
    return _UNREAD_ARGUMENT.get(getattr(op, "overloadpacket", None))
