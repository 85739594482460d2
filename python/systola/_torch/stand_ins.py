"""What replaces, while tracing, the functions of PyTorch that read values or lack a gradient here.

Each gives the same result from plainer ops, which autograd then differentiates.
"""

import contextlib
import math
from collections.abc import Iterator
from typing import Any
from unittest import mock

import torch
from torch.nn import functional

from systola._error import Error
from systola._torch import internals

_grid_sampler = torch.grid_sampler


def _is_causal(mask: Any, is_causal: bool | None = None, size: int | None = None) -> bool:
    """nn.Transformer looks for a causal mask only to choose a kernel. Any mask is applied."""
    return is_causal is True


def _embedding_bag(
    table: Any,
    indices: Any,
    offsets: Any,
    scale_by_frequency: bool,
    mode: int,
    sparse: bool,
    weights: Any,
    has_last_offset: bool,
    padding: int | None,
) -> Any:
    rows = functional.embedding(
        indices, table, scale_grad_by_freq=scale_by_frequency, sparse=sparse
    )
    if weights is not None:
        rows = rows * weights[:, None]
    count = len(offsets) - has_last_offset
    bags = (torch.arange(len(indices))[:, None] >= offsets).sum(1) - 1
    if padding is not None:
        bags = bags.masked_fill(indices == padding, count)  # One more bag takes what is left out.
    reduced = rows.new_zeros(count + 1, table.shape[1]).scatter_reduce(
        0, bags[:, None].expand_as(rows), rows, ("sum", "mean", "amax")[mode], include_self=False
    )
    return reduced[:count], None, None, None


def _sample_grid(x: Any, *options: Any) -> Any:
    return (internals.grid_sampler_2d if x.ndim == 4 else _grid_sampler)(x, *options)


def _gaussian_loss(
    input: Any,
    target: Any,
    var: Any,
    full: bool = False,
    eps: float = 1e-6,
    reduction: str = "mean",
) -> Any:
    """Without the check that `var` is not negative."""
    var = torch.as_tensor(var)
    if var.shape == input.shape[:-1]:
        var = var[..., None]
    var = var.detach().clamp(min=eps) + (var - var.detach())  # The clamp passes gradients.
    losses = (var.log() + (input - target) ** 2 / var + full * math.log(2 * math.pi)) / 2
    return {"mean": torch.mean, "sum": torch.sum, "none": torch.clone}[reduction](losses)


def _pack(*_: Any) -> Any:
    raise Error(
        "error: the shape of a packed sequence depends on its lengths, and a TPU's are fixed\n"
        "hint: give the padded batch, and take each sequence's output at its length"
    )


_STAND_INS = (
    (torch, "embedding_bag", _embedding_bag),
    (torch, "grid_sampler", _sample_grid),
    (torch._VF, "_pack_padded_sequence", _pack),
    (torch._VF, "lstm", internals.lstm),
    (torch.nn.modules.transformer, "_detect_is_causal_mask", _is_causal),
    (functional, "gaussian_nll_loss", _gaussian_loss),
)


@contextlib.contextmanager
def in_place() -> Iterator[None]:
    with contextlib.ExitStack() as patches:
        for owner, name, stand_in in _STAND_INS:
            patches.enter_context(mock.patch.object(owner, name, stand_in, create=True))
        yield
