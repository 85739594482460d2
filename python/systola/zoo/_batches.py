"""A random batch for each task, with the names and shapes that real data has too."""

from typing import Any

import torch

from systola.zoo._objectives import DIFFUSION_STEPS

Batch = dict[str, Any]

_IGNORED = -100
_SPECIAL_TOKENS = 4  # Most vocabularies start with padding and the like.
_SENTENCE = 16


def _tokens(config: Any, size: int, sequence: int) -> Any:
    count = config.get_text_config().vocab_size
    return torch.randint(min(_SPECIAL_TOKENS, count - 1), count, (size, sequence))


def _images(config: Any, size: int) -> Any:
    side = getattr(config, "image_size", 224)
    return torch.randn(size, config.num_channels, *([side] * 2 if isinstance(side, int) else side))


def _classes(config: Any, *shape: int) -> Any:
    return torch.randint(config.num_labels, shape)


def causal_lm(config: Any, size: int, sequence: int) -> Batch:
    ids = _tokens(config, size, sequence)
    return {"input_ids": ids, "labels": ids.clone()}


def masked_lm(config: Any, size: int, sequence: int) -> Batch:
    hidden = torch.arange(sequence) % 7 == 0
    labels = torch.where(hidden, _tokens(config, size, sequence), _IGNORED)
    return _text(config, size, sequence) | {"labels": labels}


def _text(config: Any, size: int, sequence: int) -> Batch:
    ids = _tokens(config, size, sequence)
    return {"input_ids": ids, "attention_mask": torch.ones_like(ids)}


def pretraining(config: Any, size: int, sequence: int) -> Batch:
    return masked_lm(config, size, sequence) | {
        "token_type_ids": (torch.arange(sequence) >= sequence // 2).long().repeat(size, 1),
        "next_sentence_label": torch.randint(2, (size,)),
    }


def text_classification(config: Any, size: int, sequence: int) -> Batch:
    return _text(config, size, sequence) | {"labels": _classes(config, size)}


def token_classification(config: Any, size: int, sequence: int) -> Batch:
    return _text(config, size, sequence) | {"labels": _classes(config, size, sequence)}


def extractive_summary(config: Any, size: int, sequence: int) -> Batch:
    """As in BERTSUM: segments alternate by sentence, and each sentence's first token has a label."""
    places = torch.arange(sequence)
    return _text(config, size, sequence) | {
        "token_type_ids": (places // _SENTENCE % 2).repeat(size, 1),
        "labels": torch.where(places % _SENTENCE == 0, _classes(config, size, sequence), _IGNORED),
    }


def seq2seq(config: Any, size: int, sequence: int) -> Batch:
    return _text(config, size, sequence) | {"labels": _tokens(config, size, sequence)}


def retrieval(config: Any, size: int, sequence: int) -> Batch:
    return {name: _tokens(config, size, sequence) for name in ("question_ids", "passage_ids")}


def preference(config: Any, size: int, sequence: int) -> Batch:
    answer, prompts = torch.arange(sequence) >= sequence // 2, _tokens(config, size, sequence)
    batch = {}
    for name in ("chosen", "rejected"):
        batch[f"{name}_ids"] = torch.where(answer, _tokens(config, size, sequence), prompts)
        batch[f"{name}_mask"] = answer.long().repeat(size, 1)
    return batch


def image_text(config: Any, size: int, sequence: int) -> Batch:
    """`sequence` counts the text, which follows a token for each of the image's patches."""
    vision, image = config.vision_config, config.image_token_id
    patches = torch.full((size, (vision.image_size // vision.patch_size) ** 2), image)
    text = _tokens(config, size, sequence)
    ids = torch.cat([patches, torch.where(text == image, image - 1, text)], 1)
    labels = torch.where(ids == image, _IGNORED, ids)
    return {"input_ids": ids, "pixel_values": _images(vision, size), "labels": labels}


def diffusion(config: Any, size: int, sequence: int) -> Batch:
    shape = size, config.in_channels, config.sample_size, config.sample_size
    return {
        "latents": torch.randn(shape),
        "noise": torch.randn(shape),
        "timesteps": torch.randint(DIFFUSION_STEPS, (size,)),
        "labels": torch.randint(config.num_embeds_ada_norm, (size,)),
    }


def image_classification(config: Any, size: int, sequence: int) -> Batch:
    return {"pixel_values": _images(config, size), "labels": _classes(config, size)}
