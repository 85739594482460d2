"""What a run or an estimate found."""

import html
import json
from collections.abc import Iterator, Mapping
from typing import Any

from systola import _native
from systola._error import Error, with_keywords
from systola._options import count
from systola._profile import Profile


class Report(Mapping[str, Any]):
    """Prints as the command line does, and holds its JSON keys, which are also attributes."""

    __module__ = "systola"

    def __init__(self, program: _native.Program, timeline: _native.Timeline, kernels: int) -> None:
        text, json_text = program.report(timeline, kernels)
        self._subject: tuple[_native.Program, _native.Timeline] | None = (program, timeline)
        self._text = with_keywords(text).rstrip()
        self._values: dict[str, Any] = json.loads(json_text)

    def profile(self, *, tokens: int = 0) -> Profile:
        """Where the time went. Given the `tokens` in a step, it has tokens/s too."""
        if self._subject is None:
            raise Error(
                "error: a copy of a report has only its figures\nhint: profile the original"
            )
        tokens = count("tokens", tokens, 0, 10**15)
        return Profile(_native.Profile.make(*self._subject, tokens, False, 0))

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_subject": None}

    def __getitem__(self, key: str) -> Any:
        return self._values[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if name not in self._values:
            raise AttributeError(f"this report has no {name}; it has {', '.join(self)}")
        return self._values[name]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self]

    def __repr__(self) -> str:
        return self._text

    def _repr_html_(self) -> str:
        return f'<pre style="white-space: pre; overflow-x: auto">{html.escape(self._text)}</pre>'
