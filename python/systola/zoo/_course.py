"""Where training has got to in its data and its random numbers, from one `train` to the next."""

import contextlib
from collections.abc import Iterable, Iterator
from typing import Any

import torch


class Course:
    def __init__(self, seed: int) -> None:
        self._generator = torch.Generator().manual_seed(seed).get_state()
        self._batches: Iterable[Any] | None = None
        self._rest: Iterator[Any] = iter(())

    @contextlib.contextmanager
    def resumed(self) -> Iterator[None]:
        """PyTorch's generator, which shuffles and drops out, goes on from where it stopped."""
        with torch.random.fork_rng(devices=[]):
            torch.set_rng_state(self._generator)
            try:
                yield
            finally:
                self._generator = torch.get_rng_state()

    def next_of(self, batches: Iterable[Any]) -> Any:
        """Goes through them again as needed. None if that gives nothing."""
        if batches is self._batches and (batch := next(self._rest, None)) is not None:
            return batch
        self._batches, self._rest = batches, iter(batches)
        return next(self._rest, None)
