"""Every model of the zoo."""

import json

import pytest
import torch
from parity import assert_matches
from safetensors.torch import load_file, save_file

import systola
from systola import zoo

# In millions, as published. DPO holds two Mistrals, and diffusers gives each of DiT's blocks its own
# embedders, which the paper's 675 million share.
SIZES = {
    "bert": 110, "bert-classifier": 109, "bert-ner": 108, "bert-summary": 109, "bloom": 7069,
    "btlm": 2646, "dit": 750, "dpo": 14483, "dpr": 218, "falcon": 6922, "gpt2": 124, "gpt3": 1316,
    "gptj": 6051, "jais": 13020, "lenet": 0.0617, "llama": 6738, "llava": 7063, "mistral": 7242,
    "mlp": 0.536, "mpt": 6649, "resnet50": 25.6, "roberta": 125, "starcoder": 15517, "t5": 60.5,
    "transformer": 64, "vit": 86.6,
}  # fmt: skip


@pytest.fixture(params=zoo.names())
def name(request):
    return request.param


def test_has_its_published_size(name):
    assert sorted(SIZES) == zoo.names()
    assert zoo.load(name).parameter_count / 1e6 == pytest.approx(SIZES[name], rel=0.006)


def test_matches_pytorch_in_outputs_and_every_gradient(name):
    model = zoo.load(name, tiny=True)
    module, batch = model.module, model.random_batch()
    torch.manual_seed(0)
    with torch.no_grad():  # Fresh biases are 0 and fresh norms 1, which would hide faults.
        for weight in module.parameters():
            weight += 0.1 * torch.randn_like(weight)
    for norm in module.modules():
        norm.training = isinstance(norm, torch.nn.BatchNorm2d)
    if "attention_mask" in batch:
        batch["attention_mask"][0, -3:] = 0
    # DiT takes sines of up to 1,000 radians, where an angle's last bit is worth 6e-5.
    assert_matches(module, **batch, tolerance=1e-4 if name == "dit" else 2e-5)
    assert sum(weight.grad is not None for weight in module.parameters()) >= 4


def test_trains_and_its_checkpoint_gives_the_same_outputs(name, tmp_path):
    model = zoo.load(name, tiny=True, learning_rate=1e-3)
    batch = model.random_batch()
    with torch.no_grad():
        before = model.module(**batch)["loss"]
        assert len(model.train(8)) == 8 and model.report.device_seconds > 0
        after = model.module(**batch)
        assert after["loss"] < before
        model.save(tmp_path / "saved")
        loaded = zoo.load(name, weights=tmp_path / "saved", seed=1).module
        if name == "dpo":  # Only the policy is saved.
            loaded.reference = model.module.reference
        torch.testing.assert_close(loaded(**batch)["loss"], after["loss"])


def test_a_setting_that_changes_after_a_run_counts():
    model = zoo.load("llava", tiny=True)
    batch = model.random_batch()
    before = [model.run(batch, precision="highest").logits for _ in range(2)][-1]
    model.module.config.vision_feature_layer = 0
    after = model.run(batch, precision="highest").logits
    torch.testing.assert_close(after, model.module(**batch).logits)
    assert not after.equal(before)


def test_a_checkpoint_keeps_its_cache_and_needs_its_decoder(tmp_path):
    model = zoo.load("t5", tiny=True)
    model.save(tmp_path)
    assert json.loads((tmp_path / "config.json").read_text())["use_cache"]
    assert not model.module.config.use_cache
    file = tmp_path / "model.safetensors"
    kept = {name: w.clone() for name, w in load_file(file).items() if "decoder." not in name}
    save_file(kept, file, {"format": "pt"})
    with pytest.raises(systola.Error, match=r"lacks \d+ weights, such as decoder"):
        zoo.load("t5", weights=tmp_path).run()


def test_robertas_positions_start_after_its_padding():
    most = zoo.load("roberta", tiny=True).module.config.max_position_embeddings - 2
    assert zoo.load("roberta", tiny=True, sequence=most).run().loss.isfinite()
    with pytest.raises(systola.Error, match=f"give at most {most}"):
        zoo.load("roberta", tiny=True, sequence=most + 1)
