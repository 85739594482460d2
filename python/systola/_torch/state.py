"""What a call of a module reads and may change, besides its arguments."""

import contextlib
from collections.abc import Iterator
from typing import Any

import torch

# The tensors and plain data of one module, by "attribute", "_parameters.name" or "_buffers.name".
State = dict[str, Any]

_TABLES = ("_parameters", "_buffers")
_BOOKKEEPING = frozenset(vars(torch.nn.Module())) - {"training"}
_PLAIN = (torch.Tensor, bool, int, float, str, torch.dtype, type(None))
# State is read at every call. A longer list, such as a vocabulary, is read once, while tracing.
_MOST_ITEMS = 1024


def _is_plain(value: Any, depth: int = 4) -> bool:
    if type(value) in (list, tuple, dict):
        items = value.values() if isinstance(value, dict) else value
        return (
            depth > 0 and len(items) <= _MOST_ITEMS and all(_is_plain(v, depth - 1) for v in items)
        )
    return isinstance(value, _PLAIN)


def everything(module: Any) -> State:
    fields = vars(module)
    state = {name: value for name, value in fields.items() if name not in _BOOKKEEPING}
    for table in _TABLES:
        state.update((f"{table}.{name}", value) for name, value in fields[table].items())
    return state


def read(module: Any) -> State:
    return {name: value for name, value in everything(module).items() if _is_plain(value)}


def write(module: Any, state: State) -> None:
    fields = vars(module)
    for name, value in state.items():
        table, _, entry = name.rpartition(".")
        (fields[table] if table in _TABLES else fields)[entry if table in _TABLES else name] = value


@contextlib.contextmanager
def restored(modules: list[Any]) -> Iterator[None]:
    """Undoes every assignment to the modules' attributes, parameters and buffers."""
    tables = [table for m in modules for table in (vars(m), m._parameters, m._buffers)]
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
