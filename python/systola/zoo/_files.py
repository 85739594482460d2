"""Output that appears whole or not at all."""

import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path


@contextlib.contextmanager
def whole(path: Path) -> Iterator[Path]:
    """A place to write a file or a folder, which becomes `path` if nothing is raised."""
    path = path.absolute()
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".systola-") as scratch:
        draft = Path(scratch, "draft")
        yield draft
        draft.replace(path)
