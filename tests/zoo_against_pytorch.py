"""Holds the zoo's models, with real weights and at the default precision, to PyTorch's top answers.

Usage, with Systola's `zoo` extra and scikit-image, which has the photographs:
    zoo_against_pytorch.py [MODEL...]
"""

import sys

import skimage.data
import torch
from skimage.transform import resize
from transformers import AutoTokenizer, ImageProcessingMixin

from systola import zoo

# Of the largest logit. Products in bfloat16 cost these models up to 1.1%.
MOST_ERROR = 0.02

# Each question gives a batch, a mask of the places whose answers count, and what spells those.


def masked_words(weights, module):
    tokenizer = AutoTokenizer.from_pretrained(weights)
    texts = ["The capital of France is {}.", "She poured the tea into a {} and drank it slowly."]
    texts = [text.format(tokenizer.mask_token) for text in texts]
    batch = tokenizer(texts, padding=True, return_tensors="pt")
    return batch, batch.input_ids == tokenizer.mask_token_id, tokenizer.decode


def entities(weights, module):
    batch = AutoTokenizer.from_pretrained(weights)("Ada left Intel for Paris", return_tensors="pt")
    return batch, batch.attention_mask.bool(), labels_of(module)


def translation(weights, module):
    """If each token of PyTorch's greedy text is the top answer, greedy decoding gives that text."""
    tokenizer = AutoTokenizer.from_pretrained(weights)
    batch = tokenizer("translate English to German: The house is wonderful.", return_tensors="pt")
    text = module.generate(**batch, max_new_tokens=16, do_sample=False)[:, :-1]
    return {**batch, "decoder_input_ids": text}, torch.ones_like(text).bool(), tokenizer.decode


def next_word(weights, module):
    tokenizer = AutoTokenizer.from_pretrained(weights)
    batch = tokenizer("The days are Monday, Tuesday, Wednesday,", return_tensors="pt")
    places = torch.arange(batch.input_ids.shape[1])[None]
    return batch, places == places.max(), tokenizer.decode


def photographs(weights, module):
    """Resized and normalised here, since transformers would need torchvision."""
    settings = ImageProcessingMixin.get_image_processor_dict(weights)[0]
    images = [skimage.data.chelsea(), skimage.data.coffee()]
    images = torch.stack([torch.tensor(resize(image, (224, 224))).float() for image in images])
    images = (images - torch.tensor(settings["image_mean"])) / torch.tensor(settings["image_std"])
    batch = {"pixel_values": images.permute(0, 3, 1, 2)}
    return batch, torch.ones(len(images)).bool(), labels_of(module)


def labels_of(module):
    return lambda classes: "; ".join(module.config.id2label[i] for i in classes)


# The weights, the question, and something that a right answer holds.
CHECKS = {
    "bert": ("google-bert/bert-base-uncased", masked_words, "paris"),
    "t5": ("google-t5/t5-small", translation, "Das Haus ist wunderbar"),
    "resnet50": ("microsoft/resnet-50", photographs, "cat"),
    "vit": ("google/vit-base-patch16-224", photographs, "cat"),
    "bert-ner": ("dslim/bert-base-NER", entities, "B-LOC"),
    "roberta": ("FacebookAI/roberta-base", masked_words, "Paris"),
    "gpt2": ("openai-community/gpt2", next_word, "Thursday"),
    "llama": ("HuggingFaceTB/SmolLM2-135M-Instruct", next_word, "Thursday"),
}


def passes(name):
    weights, question, right = CHECKS[name]
    model = zoo.load(name, weights=weights)
    batch, places, spell = question(weights, model.module)
    with torch.no_grad():
        expected = model.module(**batch)[0][places]
    found = model.run(batch)[0][places]
    answer, pytorchs = (spell(logits.argmax(-1).tolist()) for logits in (found, expected))
    error = (found - expected).abs().max() / expected.abs().max()
    passed = answer == pytorchs and right in answer
    verdict = "ok" if passed else f"FAILED: PyTorch gives {pytorchs!r}, and {right!r} is right"
    if passed and not error <= MOST_ERROR:
        passed, verdict = False, f"FAILED: the bound is {MOST_ERROR:.0%}"
    print(f"{weights}: {answer!r}, logits within {error:.2%} of the largest: {verdict}", flush=True)
    return passed


if __name__ == "__main__":
    if not CHECKS.keys() >= set(sys.argv[1:]):
        sys.exit(f"{__doc__}\nThe models are {', '.join(CHECKS)}.")
    failed = [name for name in sys.argv[1:] or CHECKS if not passes(name)]
    sys.exit(f"failed: {', '.join(failed)}" if failed else 0)
