import gzip
import re
import runpy
from pathlib import Path

import numpy as np
import pytest

EXAMPLES = Path(__file__).parents[3] / "examples"


@pytest.fixture(scope="module")
def lenet():
    return runpy.run_path(EXAMPLES / "lenet_mnist.py")


@pytest.fixture
def folder(lenet, tmp_path):
    """In MNIST's format, with the images gzipped."""
    for part, count in (("train", 40 * 64), ("t10k", 500)):
        images, labels = (x.byte().numpy() for x in lenet["generate_digits"](count))
        header = np.array([0x803, count, 28, 28], ">u4").tobytes()
        (tmp_path / f"{part}-images-idx3-ubyte.gz").write_bytes(
            gzip.compress(header + images.tobytes(), 1)
        )
        header = np.array([0x801, count], ">u4").tobytes()
        (tmp_path / f"{part}-labels-idx1-ubyte").write_bytes(header + labels.tobytes())
    return tmp_path


def accuracy(capsys):
    printed = capsys.readouterr().out
    assert "tpu-v5e" in printed
    return float(re.search(r"test accuracy ([\d.]+)%", printed)[1])


def test_lenet_learns_generated_digits(lenet, capsys):
    lenet["main"](None)
    assert accuracy(capsys) > 85


def test_lenet_learns_from_a_folder(lenet, folder, capsys):
    lenet["main"](folder)
    assert accuracy(capsys) > 50


def test_lenet_names_a_file_that_is_cut_short_or_missing(lenet, folder):
    labels = folder / "t10k-labels-idx1-ubyte"
    labels.write_bytes(labels.read_bytes()[:-1])
    with pytest.raises(SystemExit, match="t10k-labels-idx1-ubyte: error: its length"):
        lenet["main"](folder)
    labels.unlink()
    with pytest.raises(SystemExit, match="no t10k-labels file"):
        lenet["main"](folder)


def test_sentiment_learns_negation(capsys):
    runpy.run_path(EXAMPLES / "sentiment.py", run_name="__main__")
    assert accuracy(capsys) > 95
