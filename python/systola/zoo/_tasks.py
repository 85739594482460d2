"""For each task: the classes that can do it, its loss, and its batches."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

import transformers
from transformers.models.auto import modeling_auto as auto

from systola.zoo import _batches, _btlm, _mnist, _objectives
from systola.zoo._spec import TaskName


@dataclasses.dataclass(frozen=True)
class Task:
    # For each architecture, the class of each model that is trained, or its name in transformers.
    classes: Mapping[str, Any]
    batch: Callable[[Any, int, int], _batches.Batch]
    # Makes one module of the models, unless the model has a loss of its own.
    objective: Callable[..., Any] = lambda model: model
    # The module's attribute for each model, which is also its folder in a checkpoint of several.
    parts: tuple[str, ...] = ("",)

    def classes_of(self, architecture: str) -> list[Any]:
        found = self.classes[architecture]
        found = found if isinstance(found, tuple) else (found,)
        return [_class(each) for each in found[: len(self.parts)]]


def _class(named: Any) -> Any:
    if named == "DiTTransformer2DModel":
        import diffusers  # Only here, since it takes seconds.

        return diffusers.DiTTransformer2DModel
    return getattr(transformers, named) if isinstance(named, str) else named


_DECODERS = {
    **auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES,
    "btlm": _btlm.BTLMLMHeadModel,
    "jais": _btlm.JAISLMHeadModel,
}
_TAGGERS = auto.MODEL_FOR_TOKEN_CLASSIFICATION_MAPPING_NAMES
_IMAGE_CLASSIFIERS = {
    **auto.MODEL_FOR_IMAGE_CLASSIFICATION_MAPPING_NAMES,
    "lenet": _mnist.LeNetForImageClassification,
    "mlp": _mnist.MLPForImageClassification,
}

TASKS: dict[TaskName, Task] = {
    "causal-lm": Task(_DECODERS, _batches.causal_lm),
    "masked-lm": Task(auto.MODEL_FOR_MASKED_LM_MAPPING_NAMES, _batches.masked_lm),
    "pretraining": Task({"bert": "BertForPreTraining"}, _batches.pretraining),
    "text-classification": Task(
        auto.MODEL_FOR_SEQUENCE_CLASSIFICATION_MAPPING_NAMES, _batches.text_classification
    ),
    "token-classification": Task(_TAGGERS, _batches.token_classification),
    "extractive-summary": Task(_TAGGERS, _batches.extractive_summary),
    "seq2seq": Task(auto.MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING_NAMES, _batches.seq2seq),
    "retrieval": Task(
        {"dpr": ("DPRQuestionEncoder", "DPRContextEncoder")},
        _batches.retrieval,
        _objectives.Retrieval,
        ("question_encoder", "ctx_encoder"),
    ),
    "preference": Task(_DECODERS, _batches.preference, _objectives.Preference, ("policy",)),
    "image-text": Task({"llava": "LlavaForConditionalGeneration"}, _batches.image_text),
    "diffusion": Task(
        {"dit": "DiTTransformer2DModel"},
        _batches.diffusion,
        _objectives.Denoising,
        ("transformer",),
    ),
    "image-classification": Task(_IMAGE_CLASSIFIERS, _batches.image_classification),
}
