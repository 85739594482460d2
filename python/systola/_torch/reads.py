"""Lets Python read a tensor's values while it is traced, as `if`, `.item()` and `x[mask]` do.

A trace stops at the first read whose answer it was not given. What it has recorded is run to find
that answer, and the next trace goes further.
"""

import contextlib
import contextvars
from collections.abc import Iterator, Sequence
from typing import Any

import torch

from systola._torch import internals

aten = torch.ops.aten


class Unanswered(BaseException):
    """Not an `Exception`, which the module's own code might catch."""

    def __init__(self, tensor: Any) -> None:
        self.tensor = tensor


class _Reader:
    def __init__(self, answers: Sequence[Any]) -> None:
        self.answers = iter(answers)
        # By the kind of read, the tensor and its version. The tensor is kept for its address.
        self.known: dict[tuple[str, int, int], tuple[Any, Any]] = {}


_reader: contextvars.ContextVar[_Reader] = contextvars.ContextVar("reader")


@contextlib.contextmanager
def answered_with(answers: Sequence[Any]) -> Iterator[None]:
    """Each is what `tolist` gives."""
    token = _reader.set(_Reader(answers))
    try:
        yield
    finally:
        _reader.reset(token)


def values_of(x: Any) -> Any:
    """As `tolist` gives them."""
    reader, key = _reader.get(), ("values", id(x), x._version)
    if key not in reader.known:
        if (answer := next(reader.answers, None)) is None:
            raise Unanswered(x)
        reader.known[key] = x, answer
    return reader.known[key][1]


def constant(values: list[int]) -> Any:
    """A tensor that can be read at no cost."""
    x = torch.tensor(values)
    _reader.get().known["values", id(x), x._version] = x, values
    return x


def _item(x: Any) -> Any:
    if internals.is_constant(x):
        return NotImplemented
    value = values_of(x)
    while isinstance(value, list):
        value = value[0]
    return value


def _nonzero(x: Any) -> Any:
    """Only the count is read, so masks with equal counts share a program."""
    known, key = _reader.get().known, ("count", id(x), x._version)
    if key not in known:
        known[key] = x, values_of((x != 0).sum())
    return torch.nonzero_static(x, size=known[key][1])


def _is_mask(index: Any) -> bool:
    return index is not None and index.dtype in (torch.bool, torch.uint8)


def _without_masks(x: Any, indices: Sequence[Any]) -> list[Any]:
    plain: list[Any] = []
    for index in indices:
        if not _is_mask(index):
            plain.append(index)
        elif index.shape == x.shape[len(plain) : len(plain) + index.ndim]:
            plain += _nonzero(index).unbind(1)
        else:
            raise IndexError(
                f"a mask of shape {list(index.shape)} does not fit a tensor of shape "
                f"{list(x.shape)} at dimension {len(plain)}"
            )
    return plain


def _index(x: Any, indices: Sequence[Any]) -> Any:
    return (
        aten.index(x, _without_masks(x, indices)) if any(map(_is_mask, indices)) else NotImplemented
    )


def _index_put(x: Any, indices: Sequence[Any], values: Any, accumulate: bool = False) -> Any:
    if not any(map(_is_mask, indices)):
        return NotImplemented
    *skipped, mask = indices
    after = x.ndim - len(skipped) - mask.ndim if _is_mask(mask) else -1
    if all(index is None for index in skipped) and (values.ndim <= after or values.numel() == 1):
        # Every chosen place gets the same, so their count does not matter.
        values = values.reshape(()) if values.numel() == 1 else values
        chosen = mask.bool().reshape(*mask.shape, *[1] * after)
        return torch.where(chosen, x + values if accumulate else values.to(x.dtype), x)
    return aten.index_put(x, _without_masks(x, indices), values, accumulate)


def _index_put_in_place(
    x: Any, indices: Any, values: Any, accumulate: bool = False, *_: Any
) -> Any:
    result = _index_put(x, indices, values, accumulate)
    return result if result is NotImplemented else x.copy_(result)


def _masked_select(x: Any, mask: Any) -> Any:
    x, mask = torch.broadcast_tensors(x, mask)
    return _index(x.flatten(), [mask.flatten()])


def _repeats(counts: Any, output_size: int | None = None) -> Any:
    size = values_of(counts.sum()) if output_size is None else output_size
    return torch.searchsorted(counts.cumsum(0), torch.arange(size), right=True).to(counts.dtype)


def _bincount(x: Any, weights: Any = None, minlength: int = 0) -> Any:
    size = values_of((x.max() + 1).clamp(min=minlength)) if x.numel() else minlength
    weights = torch.ones_like(x, dtype=torch.int64) if weights is None else weights
    return weights.new_zeros(size).index_add(0, x, weights)


def _runs(x: Any, inverse: bool = False, counts: bool = False, dim: int | None = None) -> Any:
    if dim is not None and x.ndim > 1:
        return NotImplemented
    flat = x.flatten()
    is_first = (flat != flat.roll(1)) | (torch.arange(len(flat)) == 0)
    firsts = _nonzero(is_first)[:, 0]
    ends = torch.cat([firsts, firsts.new_full((1,), len(flat))])[1:]
    return flat[firsts], (is_first.cumsum(0) - 1).view(x.shape), ends - firsts


def _unique(x: Any, *_: Any, **__: Any) -> Any:
    ordered, order = x.flatten().sort()
    values, places, counts = _runs(ordered)
    return values, torch.empty_like(places).scatter(0, order, places).view(x.shape), counts


DECOMPOSITIONS: internals.Table = {
    aten._index_put_impl_.default: _index_put_in_place,
    aten._local_scalar_dense.default: _item,
    aten._unique2.default: _unique,
    aten.allclose.default: lambda *args, **kwargs: values_of(torch.isclose(*args, **kwargs).all()),
    aten.bincount.default: _bincount,
    aten.equal.default: lambda x, y: x.shape == y.shape and values_of((x == y).all()),
    aten.index.Tensor: _index,
    aten.index_put.default: _index_put,
    aten.index_put_.default: _index_put_in_place,
    aten.masked_select.default: _masked_select,
    aten.nonzero.default: _nonzero,
    aten.repeat_interleave.Tensor: _repeats,
    aten.unique_consecutive.default: _runs,
}
