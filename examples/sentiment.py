"""Trains a small transformer to tell good reviews from bad ones, and prices it on three TPUs.

The reviews are generated, and "not" turns a verdict round, so that no single word gives the answer.
To use your own, replace `reviews`. It needs `pip install ".[torch]"`.
"""

import itertools
import random
from typing import Any

import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

import systola

LENGTH, WIDTH, BATCH, EPOCHS = 12, 32, 32, 4
PADDING, UNKNOWN = 0, 1
VERDICTS = ("negative", "positive")


# 1. The data. Every text is padded to one length, because each new shape is compiled again.


def reviews() -> list[tuple[str, int]]:
    """Texts, each with its place in VERDICTS."""
    bad = ["dull", "awful", "clumsy", "tedious", "bad"]
    good = ["good", "moving", "superb", "funny", "clever"]
    return [
        (
            f"{opening} the {subject} was {negation} {degree} {word}",
            int((word in good) != bool(negation)),
        )
        for opening, subject, negation, degree, word in itertools.product(
            ["", "honestly", "i thought", "in the end"],
            ["film", "plot", "acting", "music", "ending", "script"],
            ["", "not"],
            ["", "very", "really", "so"],
            bad + good,
        )
    ]


def encode(texts: list[str], vocabulary: dict[str, int]) -> Any:
    rows = [[vocabulary.get(word, UNKNOWN) for word in text.lower().split()] for text in texts]
    return torch.tensor([(row + [PADDING] * LENGTH)[:LENGTH] for row in rows])


# 2. An ordinary PyTorch model. Its loss is inside it, so the loss runs on the device too.


class Classifier(nn.Module):
    def __init__(self, words: int) -> None:
        super().__init__()
        self.words = nn.Embedding(words, WIDTH, padding_idx=PADDING)
        self.places = nn.Parameter(0.1 * torch.randn(LENGTH, WIDTH))
        layer = nn.TransformerEncoderLayer(WIDTH, 4, 2 * WIDTH, dropout=0.1, batch_first=True)
        self.encoder = nn.TransformerEncoder(layer, num_layers=2)
        self.verdict = nn.Linear(WIDTH, len(VERDICTS))

    def forward(self, ids: Any, labels: Any = None) -> Any:
        padding = ids == PADDING
        x = self.encoder(self.words(ids) + self.places, src_key_padding_mask=padding)
        mean = x.masked_fill(padding[..., None], 0).sum(1) / (~padding).sum(1, keepdim=True)
        logits = self.verdict(mean)
        return logits if labels is None else nn.functional.cross_entropy(logits, labels)


def main() -> None:
    torch.manual_seed(0)
    examples = reviews()
    random.Random(0).shuffle(examples)
    texts, labels = [text for text, _ in examples], torch.tensor([label for _, label in examples])
    held_out = len(texts) // 5
    words = sorted({word for text in texts[held_out:] for word in text.lower().split()})
    vocabulary = {word: i for i, word in enumerate(words, UNKNOWN + 1)}
    ids = encode(texts, vocabulary)

    # 3. The added line.
    model = systola.jit(Classifier(len(words) + 2), chip="tpu-v5e")

    # 4. An ordinary loop.
    optimiser = torch.optim.AdamW(model.parameters(), lr=3e-3)
    train = TensorDataset(ids[held_out:], labels[held_out:])
    for epoch in range(1, EPOCHS + 1):
        for batch in DataLoader(train, BATCH, shuffle=True, drop_last=True):
            optimiser.zero_grad()
            loss = model(*batch)
            loss.backward()
            optimiser.step()
        print(f"epoch {epoch}: loss {loss.item():.4f}")

    # 5. How long would a step take on other chips? An estimate needs only shapes.
    for chip in ("tpu-v4", "tpu-v5e", "tpu-v6e"):
        step = systola.jit(model, chip=chip).estimate_training(*batch)
        print(f"{chip}: {1e6 * step.device_seconds:.0f} us of device time for a step's gradients")

    # 6. Reviews that it has not seen.
    model.eval()
    with torch.no_grad():
        answers = model(ids[:held_out]).argmax(1)
    for text, answer in zip(texts[:4], answers, strict=False):
        print(f"{VERDICTS[answer]}: {' '.join(text.split())}")
    print(f"test accuracy {(answers == labels[:held_out]).float().mean():.1%}")


if __name__ == "__main__":
    main()
