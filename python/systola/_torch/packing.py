"""Packed sequences. PyTorch's own code reads their lengths from memory, which a traced tensor lacks."""

from collections.abc import Callable
from typing import Any

import torch

from systola._torch import internals, reads


def pack(padded: Any, lengths: Any, batch_first: bool) -> Any:
    padded, lengths = padded.transpose(0, 1) if batch_first else padded, reads.values_of(lengths)
    if lengths != sorted(lengths, reverse=True) or len(lengths) != padded.shape[1]:
        raise RuntimeError("give a length for each sequence, longest first or enforce_sorted=False")
    if lengths[-1] < 1 or lengths[0] > len(padded):
        raise RuntimeError(f"the length of each sequence must be from 1 to {len(padded)}")
    sizes = [sum(length > step for length in lengths) for step in range(lengths[0])]
    return torch.cat([padded[step, :size] for step, size in enumerate(sizes)]), reads.constant(
        sizes
    )


def pad(data: Any, batch_sizes: Any, batch_first: bool, value: float, total_length: int) -> Any:
    sizes = reads.values_of(batch_sizes)
    steps = [
        torch.cat([step, data.new_full((sizes[0] - len(step), *data.shape[1:]), value)])
        for step in data.split(sizes + [0] * (total_length - len(sizes)))
    ]
    lengths = [sum(size > row for size in sizes) for row in range(sizes[0])]
    return torch.stack(steps, int(batch_first)), reads.constant(lengths)


def recurrence(function: Callable[..., Any]) -> Callable[..., Any]:
    """`torch.lstm` or one of its kind, whose second argument is a state or a packing's sizes."""

    def run(x: Any, second: Any, *rest: Any) -> Any:
        if isinstance(second, torch.Tensor) and second.dtype == torch.int64:
            sizes = reads.values_of(second)
            with internals.untraced():
                second = torch.tensor(sizes)
        # PyTorch's LSTM in Python gives the final states an extra dimension.
        with internals.no_python_dispatcher():
            return function(x, second, *rest)

    return run
