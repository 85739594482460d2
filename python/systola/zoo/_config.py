"""The `config` of a model's file, checked against the class that takes it."""

import inspect
from typing import Any

import transformers

from systola.zoo._spec import suggestion
from systola.zoo._yaml import Document, Key, canonical

_MOST_LAYERS = 1024
_NOT_SETTINGS = {"self", "kwargs"}
# Models read these, though their configs do not declare them.
_UNDECLARED = ("decoder_start_token_id", "model_type", "num_labels")


def is_transformers(model_class: Any) -> bool:
    """Otherwise it is from diffusers, and its constructor takes the settings."""
    return hasattr(model_class, "config_class")


def _keys_of(taker: Any) -> set[str]:
    keys = set(inspect.signature(taker.__init__).parameters) - _NOT_SETTINGS
    if issubclass(taker, transformers.PreTrainedConfig):
        keys |= {*taker.__dataclass_fields__, *taker.attribute_map, *_UNDECLARED}
    return keys


def checked(document: Document, place: Key, settings: dict[str, Any], taker: Any) -> dict[str, Any]:
    """With each key as `taker` spells it. transformers would accept any, and ignore it."""
    known = {canonical(key): key for key in _keys_of(taker)}
    aliases = getattr(taker, "attribute_map", {})
    spelt = {}
    for name, value in settings.items():
        if name not in known:
            hint = suggestion(name, known, f"its settings are {', '.join(sorted(known))}")
            raise document.error(
                (*place, name), f"'{name}' is not a setting of {taker.__name__}", hint
            )
        if (
            name.endswith(("layer", "layers", "depth", "depths"))
            and "feature" not in name
            and not 0 <= _total(value) <= _MOST_LAYERS
        ):
            problem = f"{name} is {value}"
            raise document.error((*place, name), problem, f"give from 0 to {_MOST_LAYERS:,} layers")
        part = getattr(taker, "sub_configs", {}).get(name)
        if part is not None and isinstance(value, dict):
            if part is transformers.AutoConfig:
                kind = canonical(value.get("model_type"))
                if kind not in transformers.CONFIG_MAPPING:
                    problem = f"{name} has no model_type that transformers knows"
                    raise document.error(
                        (*place, name, "model_type"), problem, "give one, such as llama"
                    )
                part, value = transformers.CONFIG_MAPPING[kind], value | {"model_type": kind}
            value = checked(document, (*place, name), value, part)
        spelt[aliases.get(known[name], known[name])] = value
    return spelt


def _total(value: Any) -> float:
    if isinstance(value, list):
        return sum(map(_total, value))
    return value if isinstance(value, int) else 0


def merged(settings: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    return settings | {
        name: merged(settings[name], value)
        if isinstance(value, dict) and isinstance(settings.get(name), dict)
        else value
        for name, value in changes.items()
    }
