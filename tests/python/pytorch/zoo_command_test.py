"""`systola zoo`, and the files that it reads."""

import json
import subprocess
import sys

import numpy as np
import pytest
import safetensors.torch
import torch
import transformers

import systola
from systola import zoo
from systola.zoo._command import main

# A stored sample of format 1.
SAMPLE = """format: 1
task: causal-lm
architecture: llama
batch: 2
sequence: 8
learning-rate: 1e-2
config:
  vocab_size: 50
  hidden_size: 16
  intermediate_size: 24
  num_hidden_layers: 1
  num_attention_heads: 2
"""
PARAMETERS = 2 * 50 * 16 + 4 * 16 * 16 + 3 * 16 * 24 + 3 * 16


@pytest.fixture(autouse=True)
def sample(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.yaml").write_text(SAMPLE)
    return tmp_path / "mine.yaml"


@pytest.fixture
def succeeds(capsys):
    def run(line):
        assert main([*line.split(), "--json"]) == 0, capsys.readouterr().err
        return json.loads(capsys.readouterr().out)

    return run


@pytest.fixture
def fails(capsys):
    def run(line):
        assert main(line.split()) == 1
        message = capsys.readouterr().err
        assert "error: " in message and "\nhint: " in message
        return message

    return run


def test_the_command_lists_every_model():
    command = sys.executable, "-c", "import _systola_command as c; c.main()", "zoo", "list"
    listed = json.loads(subprocess.check_output([*command, "--json"]))["models"]
    assert [row["name"] for row in listed] == zoo.names() and len(listed) == 26


def test_trains_on_a_file_and_transformers_reads_the_checkpoint(succeeds):
    ids = np.arange(32).reshape(4, 8)
    np.savez("train.npz", input_ids=ids, labels=ids)
    losses = succeeds("train mine.yaml --data train.npz --steps 20 --output out")["losses"]
    assert len(losses) == 20 and losses[-1] < losses[0] / 2
    np.savez("prompts.npz", input_ids=ids, attention_mask=np.ones_like(ids))
    line = "run llama --weights out --data prompts.npz --precision highest --output y.safetensors"
    assert succeeds(line)["loss"] is None
    expected = transformers.AutoModelForCausalLM.from_pretrained("out")(torch.tensor(ids)).logits
    torch.testing.assert_close(safetensors.torch.load_file("y.safetensors")["logits"], expected)


def test_a_step_is_pytorchs_adamw(sample):
    model, twin = zoo.load(sample), zoo.load(sample).module
    groups = [
        {"params": [w for w in twin.parameters() if w.ndim == rank], "weight_decay": decay}
        for rank, decay in ((1, 0), (2, 0.01))
    ]
    optimiser, expected = torch.optim.AdamW(groups, lr=1e-2), []
    for _ in range(4):
        optimiser.zero_grad()
        loss = twin(**model.random_batch()).loss
        loss.backward()
        optimiser.step()
        expected.append(loss.item())
    assert model.train(4, precision="highest") == pytest.approx(expected, rel=1e-4)


def test_an_estimate_agrees_with_a_step_and_needs_no_weights(succeeds, fails, sample):
    estimate = succeeds("estimate mine.yaml --training --chip v5e")
    step = succeeds("train mine.yaml --steps 1 --chip v5e")
    assert estimate["device_seconds"] == pytest.approx(step["device_seconds"], rel=0.01)
    assert estimate["parameters"] == PARAMETERS
    sample.write_text(SAMPLE.replace("16", "262144").replace("24", "262144"))
    huge = succeeds("estimate mine.yaml --training")
    assert huge["peak_hbm_bytes"] > 12 * huge["parameters"] > 5e12
    assert "hint: estimate it" in fails("run mine.yaml")


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + SAMPLE.replace("\n", " \r\n\r\n"),
        SAMPLE.upper(),
        SAMPLE.replace("_", "-").replace("learning-rate", "learning_rate"),
    ],
)
def test_reads_a_file_as_people_save_it(sample, text):
    sample.write_bytes(text.encode())
    assert zoo.load(sample).parameter_count == PARAMETERS


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("format: 1", "format: 2", ":1: error: it has format 2"),
        ("task: causal-lm\n", "", ": error: 'task' is missing"),
        ("llama", "lama", ":3: error: 'lama' is not an architecture for causal-lm\nhint: did you"),
        ("batch: 2", "batch: 0", ":4: error: batch is 0"),
        ("batch: 2", "bacth: 2", ":4: error: 'bacth' is not a key"),
        ("sequence: 8", "batch: 8", ":5: error: 'batch' is given twice"),
        ("sequence: 8", "sequence: 9000", ":5: error: sequence is 9000"),
        ("  vocab", "\tvocab", ":8: error: this is not YAML"),
        ("hidden_size", "hiden_size", ":9: error: 'hiden_size' is not a setting of LlamaConfig"),
        ("size: 16", "size: wide", ":9: error: cannot build the model"),
        ("layers: 1", "layers: 100000", ":11: error: num_hidden_layers is 100000"),
        ("layers: 1", "layers: -1", ":11: error: num_hidden_layers is -1"),
        ("heads: 2", "heads: 3", ":7: error: cannot build the model"),
    ],
)
def test_a_bad_file_is_refused_at_its_line(fails, sample, old, new, message):
    sample.write_text(SAMPLE.replace(old, new))
    assert f"mine.yaml{message}" in fails("estimate mine.yaml")


def test_bad_names_data_and_checkpoints_are_refused(fails, sample):
    assert "did you mean 'llama'" in fails("run lama")
    ids = np.ones((2, 8), int)
    for arrays, message in [
        ({"input_ids": ids}, "it has no labels"),
        ({"input_ids": ids, "labels": ids, "text": ids}, "takes no text"),
        ({"input_ids": ids / 2, "labels": ids}, "takes integers"),
        ({"input_ids": ids, "labels": ids[:1]}, "different numbers of rows"),
        ({"input_ids": ids * 50, "labels": ids}, "in range"),
        ({"input_ids": ids, "labels": -ids}, "in range"),
    ]:
        np.savez("bad.npz", **arrays)
        assert message in fails("train mine.yaml --data bad.npz --output out")
    assert "not a file of tensors" in fails("train mine.yaml --data mine.yaml")
    model = zoo.load(sample)
    with pytest.raises(systola.Error, match="put it in a list"):
        model.train(1, model.random_batch())
    model.save("out")
    assert "exists already" in fails("train mine.yaml --output out")
    assert "of type llama, and not gpt2" in fails("run gpt2 --weights out")
    (sample.parent / "out/model.safetensors").write_bytes(b"cut")
    assert "cannot load its weights" in fails("run llama --weights out")
