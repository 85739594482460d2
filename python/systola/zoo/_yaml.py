"""Reads a YAML file, and remembers the line of each key."""

import re
from pathlib import Path
from typing import Any

import yaml

from systola._error import Error

Key = tuple[str | int, ...]

_MOST_BYTES = 1 << 18
_MOST_VALUES = 100_000  # Aliases can make a short file hold many.
_MOST_DEPTH = 16


class _Loader(yaml.SafeLoader):
    pass


# YAML 1.1 takes 3e-4 for a string.
_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float",
    re.compile(r"[-+]?(\d+\.?\d*|\.\d+)[eE][-+]?\d+$"),
    list("-+.0123456789"),
)


def canonical(key: object) -> str:
    return str(key).strip().lower().replace("-", "_")


class Document:
    """`values` has its keys in lower case, with `_` for `-`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lines: dict[Key, int] = {}
        self._count = 0
        try:
            with path.open("rb") as file:
                text = file.read(_MOST_BYTES + 1)
        except OSError as error:
            raise self.error((), f"cannot read it: {error.strerror}", "check the path") from None
        if len(text) > _MOST_BYTES:
            raise self.error((), "it is over 256 KiB", "give a model's YAML file, not its weights")
        try:
            self._loader = _Loader(text)
            self.values = self._convert(self._loader.get_single_node(), ())
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            raise Error(
                f"{path}:{line}: error: this is not YAML: {error.problem}\n"
                "hint: write `key: value`, indent with spaces, and quote text that has a colon"
            ) from None
        except yaml.YAMLError:
            raise self.error((), "this is not UTF-8 text", "save it as UTF-8") from None
        except RecursionError:
            raise self._too_large(()) from None

    def error(self, key: Key, problem: str, hint: str) -> Error:
        """At the line of `key`, or of the nearest key around it."""
        while key and key not in self._lines:
            key = key[:-1]
        line = f":{self._lines[key]}" if key else ""
        return Error(f"{self.path}{line}: error: {problem}\nhint: {hint}")

    def _too_large(self, key: Key) -> Error:
        limits = f"{_MOST_DEPTH} levels or {_MOST_VALUES:,} values"
        return self.error(key, f"it has more than {limits}", "check its aliases and brackets")

    def _convert(self, node: yaml.Node | None, key: Key) -> Any:
        self._count += 1
        if self._count > _MOST_VALUES or len(key) > _MOST_DEPTH:
            raise self._too_large(key)
        if isinstance(node, yaml.SequenceNode):
            return [self._convert(item, (*key, i)) for i, item in enumerate(node.value)]
        if not isinstance(node, yaml.MappingNode):
            try:
                return node and self._loader.construct_object(node)
            except ValueError as error:
                raise self.error(key, str(error), "quote it if it is text") from None
        values = {}
        for name_node, value_node in node.value:
            name = canonical(name_node.value)
            self._lines[*key, name] = name_node.start_mark.line + 1
            if name in values:
                raise self.error((*key, name), f"'{name}' is given twice", "keep one of them")
            values[name] = self._convert(value_node, (*key, name))
        return values
