"""What a call of a module reads and may change, besides its arguments."""

import collections
import contextlib
import enum
import logging
import types
from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np
import torch

from systola._torch import internals

# The tensors and plain data of one holder, by "attribute", "_parameters.name" or "_buffers.name".
State = dict[str, Any]

_TABLES = ("_parameters", "_buffers")
_BOOKKEEPING = frozenset(vars(torch.nn.Module())) - {"training"}
_PLAIN = (
    torch.Tensor,
    bool,
    int,
    float,
    str,
    torch.dtype,
    torch.Size,
    type(None),
    np.generic,
    enum.Enum,
)
_ATOMS = frozenset({bool, int, float, str, type(None)})
_CONTAINERS = (list, tuple, dict, set, frozenset, collections.deque)
# Other subclasses may not survive being copied.
_COPIED = frozenset(
    {*_CONTAINERS, collections.OrderedDict, collections.defaultdict, collections.Counter}
)
# Their fields keep changing, and no `forward` computes with them.
_MACHINERY = (
    types.ModuleType,
    logging.Logger,
    torch.optim.Optimizer,
    torch.optim.lr_scheduler.LRScheduler,
    torch.utils.data.DataLoader,
    torch.utils.data.Dataset,
)
# State is read at every call. What is longer or deeper is read only while tracing.
_MOST_ITEMS = 65536
_MOST_DEPTH = 6


def _items(container: Any) -> Any:
    return [*container, *container.values()] if isinstance(container, dict) else container


def _is_plain(value: Any, depth: int = _MOST_DEPTH) -> bool:
    if type(value) in _COPIED or (isinstance(value, tuple) and hasattr(value, "_fields")):
        if not depth or len(value) > _MOST_ITEMS:
            return False
        items = _items(value)
        return _ATOMS.issuperset(map(type, items)) or all(_is_plain(v, depth - 1) for v in items)
    if isinstance(value, np.ndarray):
        return value.size <= _MOST_ITEMS and not value.dtype.hasobject
    return isinstance(value, _PLAIN)


def _is_holder(value: Any) -> bool:
    kind = type(value)
    return (
        not (callable(value) or isinstance(value, (*_PLAIN, *_MACHINERY)))
        and not hasattr(kind, "__get__")  # As a property has.
        and not kind.__module__.startswith("systola._")
        and isinstance(getattr(value, "__dict__", None), dict)
    )


class Survey:
    """All that a module holds now.

    `holders` are the module, its submodules, and the objects that they lead to, such as a config or
    a cache. `states` has the plain data of each, which a trace is lent copies of. `key` stands for
    the rest: hooks, classes' attributes, and what is known only by its identity.
    """

    def __init__(self, module: Any) -> None:
        modules = list(module.modules())
        self.holders = list(modules)
        self.states: list[State] = []
        self._depths = [_MOST_DEPTH] * len(modules)
        self._places = {id(holder): place for place, holder in enumerate(modules)}
        self._alive: list[Any] = []  # The key holds their addresses.
        key: list[Hashable] = [internals.global_hooks()]
        key += [(id(m), *m._modules, *internals.hooks_of(m)) for m in modules]
        classes = {object, torch.nn.Module}
        for holder, depth in zip(self.holders, self._depths, strict=True):  # Both grow meanwhile.
            fields = everything(holder)
            plain = {name: value for name, value in fields.items() if _is_plain(value)}
            self.states.append(plain)
            others = [(name, value) for name, value in fields.items() if name not in plain]
            for kind in type(holder).__mro__:
                if kind not in classes:
                    classes.add(kind)
                    others += [x for x in vars(kind).items() if not x[0].startswith("__")]
            key.append((type(holder), *((name, self._mark(x, depth)) for name, x in others)))
        self.key: Hashable = tuple(key)

    def _mark(self, value: Any, depth: int) -> Hashable:
        """Equal for two values that trace alike."""
        if type(value) in _ATOMS:
            return repr(value)
        if id(value) in self._places:
            return "holder", self._places[id(value)]
        if isinstance(value, _CONTAINERS):
            if depth and len(value) <= _MOST_ITEMS:
                return type(value), *(self._mark(item, depth - 1) for item in _items(value))
            self._alive.append(value)
            return id(value), len(value)
        if isinstance(value, np.ndarray) and _is_plain(value):
            return value.dtype, value.shape, value.tobytes()
        if depth and _is_holder(value):
            self._places[id(value)] = len(self.holders)
            self.holders.append(value)
            self._depths.append(depth - 1)
            return self._mark(value, depth)
        self._alive.append(value)
        return id(value)


def everything(holder: Any) -> State:
    fields = vars(holder)
    if not isinstance(holder, torch.nn.Module):
        return dict(fields)
    state = {name: value for name, value in fields.items() if name not in _BOOKKEEPING}
    for table in _TABLES:
        state.update((f"{table}.{name}", value) for name, value in fields[table].items())
    return state


def write(holder: Any, state: State) -> None:
    fields = vars(holder)
    for name, value in state.items():
        table, _, entry = name.rpartition(".")
        (fields[table] if table in _TABLES else fields)[entry if table in _TABLES else name] = value


@contextlib.contextmanager
def restored(holders: list[Any]) -> Iterator[None]:
    """Undoes every assignment to their attributes, parameters and buffers."""
    tables = [holder.__dict__ for holder in holders]
    tables += [vars(m)[name] for m in holders if isinstance(m, torch.nn.Module) for name in _TABLES]
    copies = [dict(table) for table in tables]
    try:
        yield
    finally:
        for table, copy in zip(tables, copies, strict=True):
            for name in table.keys() - copy.keys():
                del table[name]
            table.update(copy)
