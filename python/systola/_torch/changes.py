"""Repeats on the caller's objects what a module did to copies of them."""

import collections
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np
import torch

from systola._torch.trees import KEPT_WHOLE

# The parts of a value that are still the objects that they were: None for one that is as it was,
# and its own survivors for one that has changed. Any other part is new.
Survivors = dict[Hashable, "Survivors | None"]

_SEQUENCES = (list, collections.deque)


def _parts(value: Any) -> dict[Any, Any]:
    if isinstance(value, (tuple, *_SEQUENCES)):
        return dict(enumerate(value))
    return dict(value if isinstance(value, dict) else getattr(value, "__dict__", {}))


def _can_change(value: Any) -> bool:
    if isinstance(value, (tuple, dict, set, np.ndarray, *_SEQUENCES)):
        return True
    return hasattr(value, "__dict__") and not isinstance(value, (torch.Tensor, *KEPT_WHOLE))


class Snapshot:
    """The objects inside a value, before a module runs. `contents` tells whether one changes."""

    def __init__(
        self, value: Any, contents: Callable[[Any], Hashable], outer: tuple[int, ...] = ()
    ) -> None:
        self._value, self._contents, self._before = value, contents, contents(value)
        outer = (*outer, id(value))
        self._inner = {
            name: Snapshot(part, contents, outer)
            for name, part in _parts(value).items()
            if isinstance(name, str | int) and _can_change(part) and id(part) not in outer
        }

    def survivors(self, now: Any) -> Survivors:
        parts = _parts(now)
        return {
            name: old.survivors(old._value) if old._contents(old._value) != old._before else None
            for name, old in self._inner.items()
            if parts.get(name) is old._value
        }


def merged(old: Any, new: Any, survivors: Survivors) -> dict[Any, Any]:
    """The parts of `new`, but for the survivors, which are those of `old`, brought up to date."""
    olds, parts = _parts(old), _parts(new)
    for name, inner in survivors.items():
        if name in olds and name in parts:
            if inner is not None:
                _overwrite(olds[name], parts[name], inner)
            parts[name] = olds[name]
    return parts


def _overwrite(old: Any, new: Any, survivors: Survivors) -> None:
    parts = merged(old, new, survivors)
    if isinstance(old, np.ndarray):
        old[...] = new
    elif isinstance(old, set):
        old.clear()
        old.update(new)
    elif isinstance(old, _SEQUENCES):
        old.clear()
        old.extend(parts.values())
    elif not isinstance(old, tuple):
        table = old if isinstance(old, dict) else vars(old)
        table.clear()
        for name, part in parts.items():  # A Counter's `update` would add.
            table[name] = part
