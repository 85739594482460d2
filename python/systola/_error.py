"""The package's exception."""

import contextlib
import re
from collections.abc import Iterator

_KEYWORDS = {
    "--ignore-memory-limit": "ignore_memory_limit=True",
    "--random-constants": "`systola run --random-constants`",
    "--set": "settings",
    "--queue-depth": "queue_depth",
    "--host-workers": "host_workers",
    "--chip": "chip",
    "--devices": "devices",
    "--topology": "topology",
    "(estimate's --trip-count)": "(estimate's trip_count)",
}
_FLAG = re.compile(rf"(?<![\w-])(?:{'|'.join(map(re.escape, _KEYWORDS))})(?![\w-])")


class Error(Exception):
    """A bad program, chip, file or argument. The message names the place, cause and next step."""

    __module__ = "systola"


def with_keywords(text: str) -> str:
    """The libraries name the command line's flags; here they are keyword arguments."""
    return _FLAG.sub(lambda flag: _KEYWORDS[flag[0]], text)


def with_flags(text: str) -> str:
    """Undoes `with_keywords` for a command, where the keyword is not also a plain word."""
    return text.replace(_KEYWORDS["--ignore-memory-limit"], "--ignore-memory-limit")


def from_library(message: str) -> Error:
    return Error(with_keywords(message))


@contextlib.contextmanager
def needs(extra: str, *modules: str) -> Iterator[None]:
    """For imports of `modules`, which the package's `extra` installs."""
    try:
        yield
    except ModuleNotFoundError as missing:
        if missing.name not in (extra, *modules):
            raise
        raise Error(
            f"error: this needs {missing.name}, which is not installed\n"
            f'hint: install Systola with its `{extra}` extra: pip install ".[{extra}]" in its '
            f'checkout, or "systola[{extra}] @ git+URL"'
        ) from missing
