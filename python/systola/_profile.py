"""Where the time goes, as a page, a trace and tables."""

import functools
import html
import json
import os
from collections.abc import Iterator, Mapping
from typing import Any

from systola import _native

_FRAME_HEIGHT = 760


class Profile(Mapping[str, Any]):
    """From the `profile` of a `Report`, an `Executable` or a `Jitted`. It shows itself in a
    notebook, and maps the keys of a saved profile."""

    __module__ = "systola"

    def __init__(self, native: _native.Profile) -> None:
        self._native = native

    @functools.cached_property
    def _values(self) -> dict[str, Any]:
        values: dict[str, Any] = json.loads(self._native.json())
        return values

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the page, or JSON if the name ends in `.json`. `systola diff` opens either."""
        self._native.save(os.fspath(path))

    def save_trace(self, path: str | os.PathLike[str]) -> None:
        """Writes Chrome trace JSON, which Perfetto opens."""
        self._native.save_trace(os.fspath(path))

    def save_tables(self, folder: str | os.PathLike[str]) -> None:
        """Writes each table as CSV."""
        self._native.save_tables(os.fspath(folder))

    def __getitem__(self, key: str) -> Any:
        return self._values[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __repr__(self) -> str:
        return self._native.text()

    def _repr_html_(self) -> str:
        # The frame has an origin of its own, so the page and the notebook cannot touch each other.
        return (
            '<iframe title="Systola profile" sandbox="allow-scripts allow-downloads" '
            f'style="width: 100%; height: {_FRAME_HEIGHT}px; border: 0" '
            f'srcdoc="{html.escape(self._native.page())}"></iframe>'
        )
