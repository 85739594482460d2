"""Parts the tensors of any Python value from the rest of it.

Pytrees know only the classes that were registered with them. Pickling also reaches into dataclasses,
distributions and caches, and keeps two references to one tensor as one.
"""

import io
import pickle
import types
import weakref
from collections.abc import Hashable, Sequence
from typing import Any

import torch

KEPT_WHOLE = (
    type,
    types.FunctionType,
    types.BuiltinFunctionType,
    types.ModuleType,
    weakref.ref,
    torch.nn.Module,
    torch.Generator,
)
_ATOMS = frozenset({str, int, float, bool, type(None), tuple, list, dict})


class Skeleton:
    """A value without its tensors."""

    def __init__(self, pickled: bytes, kept: list[Any]) -> None:
        self._pickled = pickled
        self._kept = kept
        self.key: Hashable = pickled, tuple(map(id, kept))

    def fill(self, tensors: Sequence[Any]) -> Any:
        kept = self._kept

        class Filler(pickle.Unpickler):
            def persistent_load(self, place: int) -> Any:
                return tensors[place] if place >= 0 else kept[~place]

        return Filler(io.BytesIO(self._pickled)).load()


class _Splitter(pickle.Pickler):
    def __init__(self, file: io.BytesIO, tensors: dict[int, tuple[int, Any]]) -> None:
        super().__init__(file, pickle.HIGHEST_PROTOCOL)
        self._tensors = tensors
        self.kept: list[Any] = []

    def persistent_id(self, value: Any) -> int | None:
        if type(value) in _ATOMS:
            return None
        if isinstance(value, torch.Tensor):
            return self._tensors.setdefault(id(value), (len(self._tensors), value))[0]
        if isinstance(value, KEPT_WHOLE):
            self.kept.append(value)
            return -len(self.kept)
        return None


class Tensors:
    """The distinct tensors of the values that were split, in the order in which they were met."""

    def __init__(self, first: Sequence[Any] = ()) -> None:
        self._places = {id(tensor): (i, tensor) for i, tensor in enumerate(first)}

    def split(self, value: Any) -> Skeleton:
        file = io.BytesIO()
        splitter = _Splitter(file, self._places)
        splitter.dump(value)
        return Skeleton(file.getvalue(), splitter.kept)

    def all(self) -> list[Any]:
        return [tensor for _, tensor in self._places.values()]
