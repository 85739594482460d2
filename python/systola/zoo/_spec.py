"""The file that describes a model, and the registry of those that come with the package."""

import difflib
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import pydantic
from pydantic import BeforeValidator, Field

from systola._error import Error
from systola.zoo._yaml import Document, Key, canonical

FORMAT = 1
LARGEST_SIZE = 1 << 20
_FOLDER = Path(__file__).parent / "models"

_Word = BeforeValidator(lambda value: canonical(value).replace("_", "-"))
_Size = Annotated[int, Field(strict=True, ge=1, le=LARGEST_SIZE)]
_Rate = Annotated[float, Field(strict=True, ge=0, allow_inf_nan=False)]
TaskName = Literal[
    "causal-lm",
    "masked-lm",
    "pretraining",
    "text-classification",
    "token-classification",
    "extractive-summary",
    "seq2seq",
    "retrieval",
    "preference",
    "image-text",
    "diffusion",
    "image-classification",
]


class _Sizes(pydantic.BaseModel, extra="forbid"):
    config: dict[str, Any] = {}
    batch: _Size = 1
    sequence: _Size = 128


class Spec(_Sizes):
    format: Literal[1]
    description: str = ""
    task: Annotated[TaskName, _Word]
    architecture: str
    dtype: Annotated[Literal["float32", "bfloat16"], _Word] = "float32"
    learning_rate: _Rate = 3e-4
    weight_decay: _Rate = 0.01
    tiny: _Sizes | None = None


def names() -> list[str]:
    """Of the models that come with the package."""
    return sorted(path.stem for path in _FOLDER.glob("*.yaml"))


def suggestion(word: object, choices: Iterable[str], otherwise: str) -> str:
    close = difflib.get_close_matches(str(word), list(choices), 1)
    return f"did you mean '{close[0]}'?" if close else otherwise


def find(model: str | os.PathLike[str]) -> Path:
    for name in names():
        if isinstance(model, str) and canonical(model) == canonical(name):
            return _FOLDER / f"{name}.yaml"
    if not os.path.exists(model):
        hint = suggestion(str(model).lower(), names(), "`systola zoo list` names the models")
        raise Error(f"error: '{model}' is neither a model of the zoo nor a file\nhint: {hint}")
    return Path(model)


def _rule(broken: Mapping[str, Any]) -> str:
    return str(broken["msg"]).replace("Input", "it").partition(" or instance of")[0]


def _explain(document: Document, error: pydantic.ValidationError) -> Error:
    # A misspelt key also leaves one missing, and says more.
    first = min(error.errors(), key=lambda found: found["type"] != "extra_forbidden")
    key: Key = first["loc"]
    name = ".".join(map(str, key))
    if first["type"] == "extra_forbidden":
        keys = (Spec if len(key) == 1 else _Sizes).model_fields
        hint = suggestion(key[-1], keys, f"the keys are {', '.join(keys)}; sizes go under config")
        return document.error(key, f"'{name}' is not a key of a model's file", hint)
    if first["type"] == "missing":
        return document.error(
            key, f"'{name}' is missing", "`systola zoo list gpt2` prints a whole file"
        )
    return document.error(key, f"{name} is {first['input']!r:.80}", _rule(first))


def read(path: Path) -> tuple[Spec, Document]:
    document = Document(path)
    if not isinstance(document.values, dict):
        raise document.error((), "it has no keys", "`systola zoo list gpt2` prints a file to edit")
    version = document.values.get("format")
    if isinstance(version, int) and version > FORMAT:
        problem = f"it has format {version}, and this release reads up to {FORMAT}"
        raise document.error(("format",), problem, "upgrade Systola")
    try:
        return Spec.model_validate(document.values), document
    except pydantic.ValidationError as error:
        raise _explain(document, error) from None


def checked(changes: dict[str, Any]) -> dict[str, Any]:
    """Values that replace a file's, held to the same rules."""
    rest = {"format": FORMAT, "task": "causal-lm", "architecture": ""}
    try:
        return Spec.model_validate(rest | changes).model_dump(include=set(changes))
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        raise Error(
            f"error: {first['loc'][0]} is {first['input']!r}\nhint: {_rule(first)}"
        ) from None
