"""A model of the zoo. PyTorch is imported only when one is loaded."""

import functools
import math
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Unpack

from systola._error import Error, needs
from systola._executable import Executable
from systola._jitted_module import JittedModule, jit_module
from systola._options import Options, count
from systola._report import Report
from systola.zoo import _spec

Source = str | os.PathLike[str]

_LIBRARIES = ("torch", "torchax", "jax", "jaxlib", "transformers", "diffusers", "huggingface_hub")
_BAD_BATCH = "check the batch's names and shapes, and the values under config"
# The module's, the device's, the gradients, and AdamW's two moments. In bfloat16 the first three
# are half as large, which leaves room for the float32 masters.
_COPIES_IN_TRAINING = 5


class Model:
    """A PyTorch module with its task's loss, and batches for it. From `load`."""

    __module__ = "systola.zoo"

    def __init__(
        self, path: Path, tiny: bool, weights: list[str], seed: int, changes: dict[str, Any]
    ) -> None:
        spec, document = _spec.read(path)
        if tiny and spec.tiny is None:
            raise document.error(
                (), "it has no tiny size", "add a `tiny:` section, or do not ask for it"
            )
        sizes = (
            spec.tiny.model_dump(exclude_unset=True, exclude={"config"})
            if tiny and spec.tiny
            else {}
        )
        self.name = path.stem
        self._spec = spec.model_copy(update=sizes | changes)
        self._seed = seed
        self._report: Report | None = None
        self._jitted: dict[str, JittedModule] = {}
        with needs("zoo", *_LIBRARIES):
            from systola.zoo._builder import Builder

            self._builder = Builder(self._spec, document, tiny, weights)
        if (context := self._builder.context) and self._spec.sequence > context:
            if "sequence" in changes or ("sequence" in spec.model_fields_set and not weights):
                key = (
                    () if "sequence" in changes else ("tiny", "sequence") if tiny else ("sequence",)
                )
                problem = (
                    f"sequence is {self._spec.sequence}, and the model has {context} positions"
                )
                raise document.error(key, problem, f"give at most {context}")
            self._spec.sequence = context

    @functools.cached_property
    def module(self) -> Any:
        """The `torch.nn.Module`. `module(**batch)["loss"]` is its loss. Its weights are made or
        loaded when this is first read."""
        return self._builder.with_weights(self._seed)

    @property
    def parameter_count(self) -> int:
        return sum(weight.numel() for weight in self._builder.without_weights.parameters())

    @property
    def report(self) -> Report:
        """Of the last `run`, or the last step of `train`."""
        if self._report is None:
            raise Error(f"{self.name}: error: it has not run yet\nhint: run it, or estimate it")
        return self._report

    def random_batch(self, seed: int = 0) -> dict[str, Any]:
        """The module's keyword arguments, with the names and shapes that real data must have."""
        from systola.zoo._builder import seeded

        with seeded(seed):
            return self._builder.batch(self._spec.batch, self._spec.sequence)

    def run(self, batch: Mapping[str, Any] | None = None, **options: Unpack[Options]) -> Any:
        """The module's outputs for a batch, by default a random one, without dropout."""
        import torch

        self._builder.check_memory(2)
        jitted = self._jitted.setdefault(repr(options), jit_module(self.module.eval(), options))
        with torch.no_grad(), self._builder.blaming_the_config("the model fails", _BAD_BATCH):
            outputs = jitted(**self._builder.typed(dict(batch or self.random_batch(self._seed))))
        self._report = jitted.report
        return outputs

    def train(
        self,
        steps: int,
        batches: Iterable[Mapping[str, Any]] | None = None,
        *,
        on_step: Callable[[int, float], object] | None = None,
        **options: Unpack[Options],
    ) -> list[float]:
        """Trains `module` with AdamW on the device, and gives each step's loss, which `on_step`
        also gets, after the step's number. Without `batches`, every step takes the same random one.

        It goes on from the last call, and keeps the steps that finished before an exception.
        """
        count("steps", steps, 1, 10**9)
        if isinstance(batches, Mapping):
            raise Error("error: batches is a single batch\nhint: put it in a list")
        self._builder.check_memory(_COPIES_IN_TRAINING)
        batches = [self.random_batch(self._seed)] if batches is None else batches
        trainer, course = self._training
        losses: list[float] = []
        try:
            self.module.train()
            for step in range(1, steps + 1):
                with course.resumed():
                    if (batch := course.next_of(batches)) is None:
                        raise Error(
                            f"error: the batches ran out after {step - 1} of {steps} steps\n"
                            "hint: give a list or a DataLoader, which can be gone through again"
                        )
                    with self._builder.blaming_the_config("the model fails", _BAD_BATCH):
                        loss, executable = trainer.step(self._builder.typed(dict(batch)), options)
                if not math.isfinite(loss):
                    raise Error(
                        f"{self.name}: error: the loss is {loss} at step {step}\nhint: check "
                        "that tokens and labels are in range, or lower the learning rate"
                    )
                self._report = executable.report
                losses.append(loss)
                if on_step is not None:
                    on_step(step, loss)
        finally:
            self.module.eval()
            trainer.write_back()
        return losses

    def estimate(self, *, training: bool = False, **options: Unpack[Options]) -> Report:
        """Device time and memory of `run`, or of one step of `train`. It needs no weights."""
        module, batch = self._builder.without_weights, self.batch_shapes()
        with self._builder.blaming_the_config("the model fails", "check the values under config"):
            if training:
                step: Executable = self._trainer(module.train()).executable(batch, options)
                return step.estimate()
            return jit_module(module.eval(), options).estimate(**batch)

    def save(self, folder: Source) -> None:
        """Writes a Hugging Face checkpoint to a new folder."""
        self._builder.save(self.module, Path(folder))

    def read_examples(self, path: Source, *, training: bool = False) -> dict[str, Any]:
        """The tensors of a .npz or .safetensors file, checked against what the module takes."""
        from systola.zoo import _data

        return _data.read(Path(path), self._builder.without_weights, self.batch_shapes(), training)

    def batch_shapes(self) -> dict[str, Any]:
        """A batch on the meta device, without values."""
        import torch

        with torch.device("meta"):
            return self._builder.batch(self._spec.batch, self._spec.sequence)

    @functools.cached_property
    def _training(self) -> tuple[Any, Any]:
        from systola.zoo._course import Course

        return self._trainer(self.module), Course(self._seed)

    def _trainer(self, module: Any) -> Any:
        from systola.zoo._training import Trainer

        return Trainer(module, self._spec.learning_rate, self._spec.weight_decay)

    def __repr__(self) -> str:
        return f"<systola.zoo.Model {self.name}: {self.parameter_count:,} parameters>"


def load(
    model: Source,
    *,
    tiny: bool = False,
    weights: Source | Sequence[Source] | None = None,
    seed: int = 0,
    batch: int | None = None,
    sequence: int | None = None,
    dtype: str | None = None,
    learning_rate: float | None = None,
) -> Model:
    """A model by its name or its YAML file. The last four arguments replace the file's keys.

    `weights` is a Hugging Face name or a folder, whose config.json then gives the sizes. Without
    it, the weights are drawn from `seed`.
    """
    given = {"batch": batch, "sequence": sequence, "dtype": dtype, "learning_rate": learning_rate}
    sources = [weights] if isinstance(weights, str | os.PathLike) else weights or []
    return Model(
        _spec.find(model),
        tiny,
        [os.fspath(source) for source in sources],
        count("seed", seed, 0, 2**63 - 1),
        _spec.checked({name: value for name, value in given.items() if value is not None}),
    )
