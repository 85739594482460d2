"""What replaces, while tracing, the functions of PyTorch that read values or lack a gradient here.

Each gives the same result from plainer ops, which autograd then differentiates.
"""

import contextlib
import copy
import math
import weakref
from collections.abc import Iterator
from typing import Any
from unittest import mock

import torch
from torch.nn import functional
from torch.utils import checkpoint

from systola._error import Error
from systola._torch import internals, packing, reads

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


def _ctc_loss(
    odds: Any,
    targets: Any,
    lengths: Any,
    target_lengths: Any,
    blank: int,
    reduction: int,
    zero_infinity: bool,
) -> Any:
    """Graves's forward pass, over the targets with a blank before and after each."""
    is_single, never = odds.ndim == 2, -1e30
    odds = odds[:, None] if is_single else odds
    lengths, sizes = (torch.as_tensor(x).view(-1, 1) for x in (lengths, target_lengths))
    if targets.ndim == 1:  # They follow one another.
        places = sizes.cumsum(0) - sizes + torch.arange(min(len(targets), len(odds)))
        targets = functional.pad(targets, (0, len(odds)))[places]
    targets = targets.long().masked_fill(torch.arange(targets.shape[1]) >= sizes, blank)
    states = torch.stack([torch.full_like(targets, blank), targets], 2).flatten(1)
    states = functional.pad(states, (0, 1), value=blank)
    places, repeats = torch.arange(states.shape[1]), states == states.roll(2, 1)
    paths = torch.where(places == 0, 0, never).to(odds.dtype).expand(states.shape)
    for step, emitted in enumerate(odds.gather(2, states.expand(len(odds), -1, -1))):
        before = functional.pad(paths, (2, 0), value=never)
        ways = torch.stack([paths, before[:, 1:-1], before[:, :-2].masked_fill(repeats, never)])
        paths = torch.where(step < lengths, ways.logsumexp(0) + emitted, paths)
    is_end = (places == 2 * sizes) | (places == 2 * sizes - 1)
    losses = -paths.masked_fill(~is_end, never).logsumexp(1)
    losses = losses.masked_fill(losses > -never / 2, 0 if zero_infinity else math.inf)
    if reduction == 0:
        return losses[0] if is_single else losses
    return (losses / sizes[:, 0].clamp(min=1)).mean() if reduction == 1 else losses.sum()


def _pair_distances(x: Any, p: float = 2) -> Any:
    first, second = torch.triu_indices(len(x), len(x), 1)
    return torch.linalg.vector_norm(x[first] - x[second], p, 1)


def _checkpoint(function: Any, preserve_rng_state: bool, *args: Any) -> Any:
    """The reentrant kind cannot run under `autograd.grad`."""
    return checkpoint.checkpoint(
        function, *args, use_reentrant=False, preserve_rng_state=preserve_rng_state
    )


def _data() -> property:
    """A tracer cannot follow `x.data = y`. A write in place is the same while nothing holds the old."""
    owners: weakref.WeakValueDictionary[tuple[int, int], Any] = weakref.WeakValueDictionary()

    def get(x: Any) -> Any:
        alias = torch.Tensor.data.__get__(x)
        owners[id(x), id(alias)] = alias
        return alias

    def assign(x: Any, value: Any) -> None:
        is_held = any(owner == id(x) and old is not value for (owner, _), old in owners.items())
        if is_held or (x.shape, x.dtype) != (value.shape, value.dtype):
            raise Error(
                "error: a tensor's .data is replaced while the old is still in use, or by another "
                "shape or type\nhint: clone the old, or register a new buffer"
            )
        get(x).copy_(value.detach())

    return property(get, assign)


def _format(x: Any, spec: str) -> str:
    return format(x.item(), spec) if spec else str(x)


_RECURRENCES = {
    name: packing.recurrence(getattr(torch, name))
    for name in ("gru", "lstm", "rnn_relu", "rnn_tanh")
}
_STAND_INS = (
    (torch, "_check_tensor_all_with", lambda *_: None),  # Nothing raises on the device.
    (torch, "ctc_loss", _ctc_loss),
    (torch, "pdist", _pair_distances),
    (functional, "pdist", _pair_distances),
    (checkpoint.CheckpointFunction, "apply", _checkpoint),
    (internals.FakeTensor, "data", _data()),
    (internals.FakeTensor, "__format__", _format),
    (torch, "embedding_bag", _embedding_bag),
    (torch, "grid_sampler", _sample_grid),
    (torch._VF, "_pack_padded_sequence", packing.pack),
    (torch._VF, "_pad_packed_sequence", packing.pad),
    *((torch._VF, name, stand_in) for name, stand_in in _RECURRENCES.items()),
    (internals.FakeTensor, "tolist", lambda x: copy.deepcopy(reads.values_of(x))),
    (torch.nn.modules.transformer, "_detect_is_causal_mask", _is_causal),
    (functional, "gaussian_nll_loss", _gaussian_loss),
)


@contextlib.contextmanager
def in_place() -> Iterator[None]:
    with contextlib.ExitStack() as patches:
        for owner, name, stand_in in _STAND_INS:
            patches.enter_context(mock.patch.object(owner, name, stand_in, create=True))
        yield
