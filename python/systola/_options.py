"""The keyword arguments that choose a chip and an engine."""

import operator
import os
from collections.abc import Mapping
from typing import Any, Literal, TypedDict

from systola import _native
from systola._error import Error


class Options(TypedDict, total=False):
    """What `compile`, `load`, `jit` and `estimate` all take. Each is the flag of the same name."""

    chip: str | os.PathLike[str] | None
    settings: Mapping[str, float | bool] | None
    precision: Literal["default", "high", "highest"] | None
    engine: Literal["fast", "stepped", "reference"] | None
    devices: int | None
    topology: str | None
    threads: int | None
    ignore_memory_limit: bool | None


def count(name: str, value: int, least: int, most: int) -> int:
    if not least <= operator.index(value) <= most:
        raise Error(f"error: {name} is {value}\nhint: give a number from {least} to {most:,}")
    return int(value)


def _choice(name: str, value: str, *choices: str) -> str:
    if str(value).lower() not in choices:
        raise Error(f"error: {name} is {value!r}\nhint: choose one of {', '.join(choices)}")
    return str(value).lower()


def _one(name: str, value: object) -> str:
    text = os.fspath(value) if isinstance(value, os.PathLike) else str(value)
    if isinstance(value, list | tuple) or ("," in text and not os.path.exists(text)):
        raise Error(f"error: {name} is a list, {text}\nhint: give one value, and loop to sweep")
    return text


def native_options(options: Mapping[str, Any]) -> _native.Options:
    native = _native.Options()
    for name, value in options.items():
        if name not in Options.__annotations__:
            known = ", ".join(Options.__annotations__)
            raise TypeError(f"unexpected keyword argument {name!r}; the options are {known}")
        if value is None:
            continue
        match name:
            case "chip":
                native.chip = _one(name, value)
            case "settings":
                native.settings = [f"{k}={_one(k, v).lower()}" for k, v in value.items()]
            case "precision":
                native.precision = _choice(name, value, "default", "high", "highest")
            case "engine":
                native.engine = _choice(name, value, "fast", "stepped", "reference")
            case "devices" | "topology":
                setattr(native, name, str(value))
                native.given |= {f"--{name}"}
            case "threads":
                native.threads = count(name, value, 1, 1024)
            case "ignore_memory_limit":
                native.ignore_memory_limit = bool(value)
    return native
