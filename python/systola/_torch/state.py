"""What a call of a module reads and may change, besides its arguments."""

import contextlib
import enum
import types
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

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
_FUNCTIONS = (types.FunctionType, types.BuiltinFunctionType)
# State is read at every call. A longer list, such as a vocabulary, is read once, while tracing.
_MOST_ITEMS = 1024


def _is_plain(value: Any, depth: int = 4) -> bool:
    if type(value) in (list, tuple, dict):
        items = value.values() if isinstance(value, dict) else value
        return (
            depth > 0 and len(items) <= _MOST_ITEMS and all(_is_plain(v, depth - 1) for v in items)
        )
    if isinstance(value, np.ndarray):
        return value.size <= _MOST_ITEMS
    return isinstance(value, _PLAIN)


def holders(module: Any) -> list[Any]:
    """The module, its submodules, and their objects of plain data, such as a config or a cache."""
    modules = list(module.modules())
    held = {
        id(value): value
        for m in modules
        for value in vars(m).values()
        if hasattr(value, "__dict__") and not isinstance(value, _PLAIN) and not callable(value)
    }
    return modules + [x for x in held.values() if all(map(_is_plain, vars(x).values()))]


def behaviour(module: Any) -> tuple[Any, ...]:
    """What decides a module's trace and is not data: its hooks and the functions that it holds."""
    functions = (value for value in vars(module).values() if isinstance(value, _FUNCTIONS))
    return id(module), *module._forward_pre_hooks, *module._forward_hooks, *functions


def everything(holder: Any) -> State:
    fields = vars(holder)
    state = {name: value for name, value in fields.items() if name not in _BOOKKEEPING}
    for table in _TABLES:
        state.update((f"{table}.{name}", value) for name, value in fields.get(table, {}).items())
    return state


def read(holder: Any) -> State:
    return {name: value for name, value in everything(holder).items() if _is_plain(value)}


def write(holder: Any, state: State) -> None:
    fields = vars(holder)
    for name, value in state.items():
        table, _, entry = name.rpartition(".")
        (fields[table] if table in _TABLES else fields)[entry if table in _TABLES else name] = value


@contextlib.contextmanager
def restored(holders: list[Any]) -> Iterator[None]:
    """Undoes every assignment to their attributes, parameters and buffers."""
    tables = [holder.__dict__ for holder in holders]
    tables += [fields[name] for fields in tables for name in _TABLES if name in fields]
    copies = [dict(table) for table in tables]
    try:
        yield
    finally:
        for table, copy in zip(tables, copies, strict=True):
            table.clear()
            table.update(copy)


def overwrite(argument: Any, changed: Any) -> None:
    """Repeats on the caller's object what the module did to a copy of it."""
    if isinstance(argument, list):
        argument[:] = changed
    elif isinstance(argument, dict | set):
        argument.clear()
        argument.update(changed)
    elif isinstance(argument, tuple):
        for old, new in zip(argument, changed, strict=True):
            overwrite(old, new)
    elif argument is not changed and hasattr(argument, "__dict__"):
        vars(argument).update(vars(changed))
