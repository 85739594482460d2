"""Trains LeNet on handwritten digits, at a TPU's precision, with one line added to PyTorch.

FOLDER holds MNIST's four files, gzipped or not, or those of a set in its format such as
Fashion-MNIST. Without it, digits are generated. It needs `pip install ".[torch]"`.
"""

import argparse
import gzip
import math
import sys
import zlib
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

import systola

CHIP = "tpu-v5e"
SIDE, CLASSES, BATCH = 28, 10, 64


# 1. The data: images of bytes, and their labels.


def fail(place: Path, problem: str) -> NoReturn:
    sys.exit(
        f"{place}: error: {problem}\nhint: give a folder with train-images-idx3-ubyte, "
        "train-labels-idx1-ubyte and their t10k- twins, gzipped or not"
    )


def read_idx(folder: Path, name: str, item_shape: tuple[int, ...]) -> Any:
    """An IDX file is a type, a rank, that many sizes, and then the bytes."""
    found = [p for p in folder.rglob("*") if p.name.lower().startswith(name) and p.is_file()]
    if not found:
        fail(folder, f"it has no {name} file")
    path = min(found)
    try:
        data = path.read_bytes()
        data = gzip.decompress(data) if path.suffix.lower() == ".gz" else data
    except (OSError, EOFError, zlib.error) as error:
        fail(path, f"cannot read it: {error}")
    rank = 1 + len(item_shape)
    kind, count, *sizes = (int.from_bytes(data[4 * i : 4 * i + 4]) for i in range(rank + 1))
    if (kind, *sizes) != (0x800 + rank, *item_shape) or count == 0:
        fail(path, f"it is not an IDX file of bytes with the shape {('N', *item_shape)}")
    values = np.frombuffer(data[4 * (rank + 1) :], np.uint8)
    if len(values) != count * math.prod(item_shape):
        fail(path, f"its length does not fit the {count:,} items that it declares")
    return torch.tensor(values).view(count, *item_shape)


def read_digits(folder: Path, part: str) -> tuple[Any, Any]:
    images = read_idx(folder, f"{part}-images", (SIDE, SIDE))
    labels = read_idx(folder, f"{part}-labels", ())
    if len(images) != len(labels) or labels.max() >= CLASSES:
        fail(folder, f"{part}-labels does not hold a label from 0 to 9 for each image")
    return images, labels


def generate_digits(count: int) -> tuple[Any, Any]:
    """Seven-segment digits, each slanted, stretched, moved and speckled."""
    strokes = np.s_[5:7, 9:19], np.s_[13:15, 9:19], np.s_[21:23, 9:19]  # Across, from the top.
    uprights = np.s_[5:15, 9:11], np.s_[5:15, 17:19], np.s_[13:23, 9:11], np.s_[13:23, 17:19]
    lit = ["023456", "46", "01245", "01246", "1346", "01236", "012356", "046", "0123456", "012346"]
    glyphs = torch.zeros(CLASSES, 1, SIDE, SIDE)
    for glyph, segments in zip(glyphs, lit, strict=True):
        for segment in segments:
            glyph[0][(*strokes, *uprights)[int(segment)]] = 200
    labels = torch.randint(CLASSES, (count,))
    warps = torch.eye(2, 3) + 0.1 * torch.randn(count, 2, 3)
    grid = nn.functional.affine_grid(warps, [count, 1, SIDE, SIDE], align_corners=False)
    images = nn.functional.grid_sample(glyphs[labels], grid, align_corners=False)[:, 0]
    return (images + 55 * torch.rand_like(images)).byte(), labels


def dataset(images: Any, labels: Any) -> Any:
    return TensorDataset(images[:, None] / 127.5 - 1, labels.long())


# 2. An ordinary PyTorch model. Nothing here knows about Systola.


def lenet() -> Any:
    return nn.Sequential(
        *(nn.Conv2d(1, 6, 5, padding=2), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(6, 16, 5), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten()),
        *(nn.Linear(400, 120), nn.ReLU(), nn.Linear(120, 84), nn.ReLU(), nn.Linear(84, CLASSES)),
    )


def accuracy(model: Any, examples: Any) -> float:
    with torch.no_grad():
        right = [model(images).argmax(1) == labels for images, labels in DataLoader(examples, 500)]
    return float(torch.cat(right).float().mean())


def main(folder: Path | None) -> None:
    torch.manual_seed(0)
    train = dataset(*(read_digits(folder, "train") if folder else generate_digits(100 * BATCH)))
    test = dataset(*(read_digits(folder, "t10k") if folder else generate_digits(1000)))
    net = lenet()

    # 3. The added line. `model` shares its weights with `net`, and runs on Systola.
    model = systola.jit(net, chip=CHIP)

    # 4. An ordinary loop, for one epoch. The loss and the optimiser stay in PyTorch.
    optimiser = torch.optim.Adam(model.parameters(), lr=3e-3)
    for step, (images, labels) in enumerate(DataLoader(train, BATCH, shuffle=True)):
        optimiser.zero_grad()
        loss = nn.functional.cross_entropy(model(images), labels)
        loss.backward()
        optimiser.step()
        if step == 0:
            print(f"Forward\n\n{model.report}\n\nBackward\n\n{model.backward_report}\n")
        if step % 20 == 0:
            print(f"step {step}: loss {loss.item():.3f}")

    # 5. Does a TPU's precision cost accuracy? `net` still runs in PyTorch, in float32.
    print(
        f"test accuracy {accuracy(model, test):.1%} on {CHIP}, {accuracy(net, test):.1%} in float32"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", metavar="FOLDER", nargs="?", type=Path)
    main(parser.parse_args().folder)
