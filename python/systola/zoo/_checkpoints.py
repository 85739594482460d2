"""Hugging Face checkpoints, in and out."""

import contextlib
import os
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import transformers

from systola._error import Error
from systola.zoo import _files
from systola.zoo._config import is_transformers


def cause_of(error: BaseException) -> str:
    return " ".join(str(error).split())[:400] or type(error).__name__


@contextlib.contextmanager
def _quietly(source: object, doing: str, hint: str) -> Iterator[None]:
    """The libraries raise errors of many kinds, and print tables and progress bars."""
    logging = transformers.utils.logging
    level, had_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    if not os.isatty(2):
        logging.disable_progress_bar()
    try:
        yield
    except (Error, MemoryError):
        raise
    except Exception as error:
        raise Error(f"{source}: error: cannot {doing}: {cause_of(error)}\nhint: {hint}") from error
    finally:
        logging.set_verbosity(level)
        if had_bars:
            logging.enable_progress_bar()


class Checkpoint:
    """The folder or the Hugging Face name that holds one model."""

    def __init__(self, source: str, model_class: Any, labels: int | None) -> None:
        self._source, self._class = source, model_class
        # A diffusion pipeline keeps its model in a folder of its own.
        is_plain = is_transformers(model_class) or Path(source, "config.json").exists()
        self._where = {} if is_plain else {"subfolder": "transformer"}
        hint = "give a Hugging Face name, or a folder with config.json and safetensors weights"
        with _quietly(source, "read its config.json", hint):
            if not is_transformers(model_class):
                found = model_class.load_config(source, **self._where)
                self._check(found.get("norm_type"), "ada_norm_zero")
                self.config = found
                return
            if os.path.isfile(source):
                raise NotADirectoryError("it is a file")
            found = model_class.config_class.get_config_dict(source)[0]
            if not found:
                raise FileNotFoundError("there is none")
            self._check(found.get("model_type"), model_class.config_class.model_type)
            self.config = model_class.config_class.from_dict(found)
            if labels is not None and model_class.__name__ not in (self.config.architectures or ()):
                self.config.num_labels = labels  # For a head that the checkpoint lacks.

    def _check(self, found: object, wanted: str) -> None:
        if found != wanted:
            raise Error(
                f"{self._source}: error: it holds a model of type {found}, and not {wanted}\n"
                "hint: choose the zoo's model of that architecture, or other weights"
            )

    def load(self) -> Any:
        given = {"config": self.config} if is_transformers(self._class) else self._where
        with _quietly(self._source, "load its weights", "check that it is a whole checkpoint"):
            model, found = self._class.from_pretrained(
                self._source, output_loading_info=True, **given
            )
        missing = sorted(found["missing_keys"])
        has_head = getattr(model, "base_model", model) is not model
        body = f"{model.base_model_prefix}." if has_head else ""
        if lost := [name for name in missing if name.startswith(body) and "pooler" not in name]:
            raise Error(
                f"{self._source}: error: it lacks {len(lost)} weights, such as {lost[0]}\n"
                "hint: check that its config.json and its weights belong together"
            )
        if missing:
            warnings.warn(
                f"{self._source} lacks {', '.join(missing)}, which start at random", stacklevel=1
            )
        return model


def sources_of(weights: Sequence[str], parts: Sequence[str]) -> list[str]:
    if len(weights) == len(parts):
        return list(weights)
    if (
        len(weights) == 1
        and all(Path(weights[0], part).is_dir() for part in parts if part)
        and len(parts) > 1
    ):
        return [os.path.join(weights[0], part) for part in parts]
    hint = f"give one for each of {' and '.join(parts)}, or a folder that holds those"
    raise Error(
        f"error: the model takes {len(parts)} checkpoints, and not {len(weights)}\n"
        f"hint: {hint if len(parts) > 1 else 'give one'}"
    )


def check_is_new(folder: Path) -> None:
    with _quietly(folder, "write there", "choose a folder that can be written"):
        if folder.exists() and not (folder.is_dir() and not any(folder.iterdir())):
            raise Error(
                f"{folder}: error: it exists already\nhint: choose a new folder, or remove it"
            )
        folder.absolute().parent.mkdir(parents=True, exist_ok=True)


def save(models: dict[str, Any], folder: Path) -> None:
    check_is_new(folder)
    with (
        _quietly(folder, "write there", "check the folder and the disk's free space"),
        _files.whole(folder) as draft,
    ):
        for part, model in models.items():
            model.save_pretrained(draft / part if len(models) > 1 else draft)
