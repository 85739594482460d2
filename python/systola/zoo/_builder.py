"""From a model's file, and perhaps its checkpoints, to a PyTorch module and its batches."""

import contextlib
import copy
import functools
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import torch

from systola._error import Error
from systola.zoo import _checkpoints, _config
from systola.zoo._batches import Batch
from systola.zoo._spec import Spec, suggestion
from systola.zoo._tasks import TASKS
from systola.zoo._yaml import Document, canonical


@contextlib.contextmanager
def seeded(seed: int) -> Iterator[None]:
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield


class Builder:
    def __init__(self, spec: Spec, document: Document, tiny: bool, weights: Sequence[str]) -> None:
        self._document = document
        self._task = TASKS[spec.task]
        self._dtype = getattr(torch, spec.dtype)
        known = {canonical(name): name for name in self._task.classes}
        if (architecture := known.get(canonical(spec.architecture))) is None:
            problem = f"'{spec.architecture}' is not an architecture for {spec.task}"
            hint = suggestion(spec.architecture.lower(), known, "give a model_type of transformers")
            raise document.error(("architecture",), problem, hint)
        self._classes = self._task.classes_of(architecture)
        taker = getattr(self._classes[0], "config_class", self._classes[0])
        settings = _config.checked(document, ("config",), spec.config, taker)
        if spec.tiny is not None:
            changes = _config.merged(_types_of(spec.config), spec.tiny.config)
            changes = _config.checked(document, ("tiny", "config"), changes, taker)
            settings = _config.merged(settings, changes) if tiny else settings
        self._settings = settings
        # Those whose `use_cache` is off only here, since a run or a step has no use for a cache.
        self._cached_configs: list[Any] = []
        sources = _checkpoints.sources_of(weights, self._task.parts) if weights else []
        self._checkpoints = [
            _checkpoints.Checkpoint(source, model_class, settings.get("num_labels"))
            for source, model_class in zip(sources, self._classes, strict=False)
        ]

    @contextlib.contextmanager
    def blaming_the_config(self, doing: str, hint: str) -> Iterator[None]:
        """The libraries find a bad value only when they use it, and raise errors of many kinds."""
        try:
            yield
        except (Error, MemoryError):
            raise
        except Exception as error:
            cause = _checkpoints.cause_of(error)
            named = [name for name in self._settings if name in cause]
            raise self._document.error(("config", *named[:1]), f"{doing}: {cause}", hint) from error

    def _new(self, place: int) -> Any:
        model_class = self._classes[place]
        config = self._checkpoints[place].config if self._checkpoints else self._settings
        config = copy.deepcopy(config)
        if not _config.is_transformers(model_class):
            return model_class.from_config(config)
        return model_class(
            model_class.config_class(**config) if isinstance(config, dict) else config
        )

    def _assemble(self, models: list[Any]) -> Any:
        for model in models:
            for weight in model.parameters():  # Buffers, such as rotary frequencies, stay exact.
                weight.data = weight.data.to(self._dtype)
            if _config.is_transformers(model):
                for config in (model.config, model.config.get_text_config()):
                    if getattr(config, "use_cache", False):
                        config.use_cache = False
                        self._cached_configs.append(config)
                model.loss_type = (
                    model.loss_type or "ForCausalLM"
                )  # The default, without a warning.
        return self._task.objective(*models).eval()

    @functools.cached_property
    def without_weights(self) -> Any:
        with (
            self.blaming_the_config("cannot build the model", "check the values under config"),
            torch.device("meta"),
        ):
            return self._assemble([self._new(i) for i in range(len(self._classes))])

    def with_weights(self, seed: int) -> Any:
        self.check_memory(1)
        with seeded(seed):
            loaded = [checkpoint.load() for checkpoint in self._checkpoints]
            return self._assemble(loaded or [self._new(i) for i in range(len(self._classes))])

    def check_memory(self, copies: int) -> None:
        """Before so many copies of the weights are made."""
        needed = copies * sum(4 * weight.numel() for weight in self.without_weights.parameters())
        present = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
        if needed > present:
            raise Error(
                f"{self._document.path.stem}: error: it needs {needed / 1e9:,.0f} GB, and this "
                f"machine has {present / 1e9:,.0f}\n"
                "hint: estimate it, which needs no weights, or choose its tiny size"
            )

    def _parts(self, module: Any) -> dict[str, Any]:
        return {part: module.get_submodule(part) for part in self._task.parts}

    def save(self, module: Any, folder: Path) -> None:
        with contextlib.ExitStack() as undo:
            for config in self._cached_configs:
                undo.callback(setattr, config, "use_cache", config.use_cache)
                config.use_cache = True
            _checkpoints.save(self._parts(module), folder)

    @property
    def _model_config(self) -> Any:
        return next(iter(self._parts(self.without_weights).values())).config

    @property
    def context(self) -> int | None:
        """The most tokens that the model takes."""
        for name, table in self.without_weights.named_modules():
            # RoBERTa and its kind number their positions from after the padding's.
            padding = getattr(table, "padding_idx", None)
            if name.endswith(".position_embeddings") and padding is not None:
                return int(len(table.weight) - padding - 1)
        config = self._model_config
        lengths = (
            getattr(config, name, None) for name in ("max_position_embeddings", "max_seq_len")
        )
        return next((length for length in lengths if length and length > 0), None)

    def batch(self, size: int, sequence: int) -> Batch:
        with self.blaming_the_config("cannot make a batch", "check the values under config"):
            return self.typed(self._task.batch(self._model_config, size, sequence))

    def typed(self, batch: Batch) -> Batch:
        """With the model's type for floats, and PyTorch's for indices."""
        tensors = {name: torch.as_tensor(value) for name, value in batch.items()}
        return {
            name: t.to(self._dtype if t.is_floating_point() else torch.int64)
            for name, t in tensors.items()
        }


def _types_of(config: dict[str, Any]) -> dict[str, Any]:
    """Only the `model_type` of each part, without which its settings cannot be checked."""
    return {
        name: {"model_type": part["model_type"]}
        for name, part in config.items()
        if isinstance(part, dict) and "model_type" in part
    }
