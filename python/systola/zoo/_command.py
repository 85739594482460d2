"""`systola zoo`."""

import argparse
import json
import sys
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, cast

from systola._error import Error, with_flags
from systola._options import Options, native_options
from systola.zoo import _spec
from systola.zoo._model import Model, load

# What a command prints: its text, and its JSON.
Result = tuple[str, dict[str, Any]]

_LOADING = ("tiny", "weights", "seed", "batch", "sequence", "dtype", "learning_rate")


def _list(flags: argparse.Namespace) -> Result:
    if flags.model is not None:
        path = _spec.find(flags.model)
        spec = _spec.read(path)[0]
        return path.read_text("utf-8-sig", "replace").rstrip(), spec.model_dump(mode="json")
    specs = {name: _spec.read(_spec.find(name))[0] for name in _spec.names()}
    rows = [{"name": n, "task": s.task, "description": s.description} for n, s in specs.items()]
    lines = [f"{row['name']:17}{row['task']:22}{row['description']}" for row in rows]
    return "\n".join([*lines, "", "`systola zoo list NAME` prints a file to edit."]), {
        "models": rows
    }


def _options(flags: argparse.Namespace) -> Options:
    options = {
        name: value for name, value in vars(flags).items() if name in Options.__annotations__
    }
    options["settings"] = dict(setting.partition("=")[::2] for setting in flags.set)
    native_options(options)
    return cast(Options, options)


def _load(flags: argparse.Namespace) -> Model:
    return load(flags.model, **{k: v for k, v in vars(flags).items() if k in _LOADING})


def _heading(model: Model, *facts: str) -> str:
    first = f"{model.name}, {model.parameter_count:,} parameters"
    return f"{'model':18}{'; '.join([first, *facts])}"


def _facts(flags: argparse.Namespace) -> list[str]:
    weights = f"weights from {' and '.join(flags.weights)}" if flags.weights else "random weights"
    return [weights, f"data from {flags.data}" if flags.data else "one random batch"]


def _result(model: Model, lines: list[str], report: Any, **keys: Any) -> Result:
    values = {"model": model.name, "parameters": model.parameter_count, **keys, **report}
    return "\n".join([*lines, str(report)]), values


def _run(flags: argparse.Namespace) -> Result:
    options, model = _options(flags), _load(flags)
    from systola.zoo import _data

    batch = model.read_examples(flags.data) if flags.data else None
    outputs = _data.tensors_of(model.run(batch, **options))
    if flags.output:
        _data.write(outputs, flags.output)
    lines = [f"{name:17} {list(t.shape) if t.ndim else f'{t:.6g}'}" for name, t in outputs.items()]
    shapes = {name: list(tensor.shape) for name, tensor in outputs.items()}
    lines = [_heading(model, *_facts(flags)), *lines]
    loss = float(outputs["loss"]) if "loss" in outputs else None
    return _result(model, lines, model.report, loss=loss, outputs=shapes)


def _train(flags: argparse.Namespace) -> Result:
    options, model = _options(flags), _load(flags)
    from systola.zoo import _checkpoints, _data

    if flags.output:
        _checkpoints.check_is_new(flags.output)
    batches = None
    if flags.data:
        size = len(next(iter(model.batch_shapes().values())))
        batches = _data.batches(model.read_examples(flags.data, training=True), size)

    def show(step: int, loss: float) -> None:
        print(f"step {step:<13}loss {loss:.4f}", flush=True)

    losses = model.train(flags.steps, batches, on_step=None if flags.json else show, **options)
    if flags.output:
        model.save(flags.output)
    lines = [_heading(model, *_facts(flags), "the last step")]
    return _result(model, lines, model.report, losses=losses)


def _estimate(flags: argparse.Namespace) -> Result:
    options, model = _options(flags), _load(flags)
    report = model.estimate(training=flags.training, **options)
    work = "a training step with AdamW" if flags.training else "a forward pass"
    name, first = next(iter(model.batch_shapes().items()))
    return _result(model, [_heading(model, f"{work} on {name} {list(first.shape)}")], report)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "systola zoo", description="Well-known models, through PyTorch"
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(action: Callable[..., Result], about: str, example: str) -> argparse.ArgumentParser:
        name = action.__name__.lstrip("_")
        epilog = f"example: systola zoo {name} {example}"
        flags = commands.add_parser(
            name, help=about, description=about, epilog=epilog, allow_abbrev=False
        )
        flags.set_defaults(action=action)
        needed = "?" if action is _list else None
        flags.add_argument("model", metavar="MODEL", nargs=needed, help="a name, or a YAML file")
        flags.add_argument("--json", action="store_true", help="print one JSON object")
        return flags

    command(_list, "list the models, or print one as a file to edit", "llama > mine.yaml")
    run = command(_run, "run one batch", "vit --weights google/vit-base-patch16-224")
    train = command(_train, "train with AdamW on the device", "gpt2 --tiny --steps 20 --output out")
    estimate = command(_estimate, "device time and memory, with no weights", "llama --training")
    for flags in (run, train, estimate):
        add = flags.add_argument
        add("--tiny", action="store_true", help="the file's tiny size")
        add("--weights", action="append", metavar="M", help="a Hugging Face name or a folder")
        add("--batch", type=int, metavar="B", help="examples in a batch")
        add("--sequence", type=int, metavar="S", help="tokens in an example")
        add("--dtype", type=str.lower, choices=["float32", "bfloat16"], help="of the weights")
        add("--chip", metavar="NAME|FILE", help="the chip to model; tpu-v4 by default")
        add(
            "--set",
            action="append",
            default=[],
            metavar="KEY=VALUE",
            help="change a field of the chip",
        )
        add(
            "--precision",
            type=str.lower,
            choices=["default", "high", "highest"],
            help="of f32 matmuls",
        )
    for flags in (run, train):
        add = flags.add_argument
        add("--data", type=Path, metavar="FILE", help="examples, as .npz or .safetensors")
        add("--seed", type=int, default=0, metavar="N", help="of random weights, data and dropout")
        add(
            "--engine",
            type=str.lower,
            choices=["fast", "stepped", "reference"],
            help="who computes",
        )
        add("--threads", type=int, metavar="N", help="host threads")
        add(
            "--ignore-memory-limit",
            action="store_true",
            help="run what does not fit the chip's HBM",
        )
    run.add_argument("--output", type=Path, metavar="FILE", help="the outputs, as .safetensors")
    train.add_argument("--output", type=Path, metavar="DIR", help="a new folder for the checkpoint")
    train.add_argument("--steps", type=int, default=10, metavar="N", help="10 by default")
    train.add_argument("--learning-rate", type=float, metavar="X", help="in place of the file's")
    estimate.add_argument("--training", action="store_true", help="a step of train, and not of run")
    return parser


def main(arguments: Sequence[str]) -> int:
    flags = _parser().parse_args(arguments)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: print(
                f"notice: {message}", file=sys.stderr
            )
            text, values = flags.action(flags)
    except Error as error:
        print(with_flags(str(error)), file=sys.stderr)
        return 1
    print(json.dumps(values) if flags.json else with_flags(text))
    return 0
