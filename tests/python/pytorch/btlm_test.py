"""The one architecture that is Systola's own, against those of transformers that it is made of."""

import pytest
import torch
import transformers
from transformers.models.bloom.modeling_bloom import build_alibi_tensor

from systola.zoo._btlm import BTLMConfig, BTLMLMHeadModel


@pytest.mark.parametrize("heads", [1, 4, 6, 32, 40])
def test_alibi_is_blooms(heads):
    config = BTLMConfig(
        vocab_size=8, n_embd=heads, n_head=heads, n_layer=1, position_embedding_type="alibi"
    )
    positions = torch.arange(5)
    bias = BTLMLMHeadModel(config).transformer.relative_pe(positions[:, None] - positions)
    blooms = build_alibi_tensor(torch.ones(1, 5), heads, torch.float32)
    # BLOOM's lacks a constant for each query, which a softmax ignores.
    torch.testing.assert_close(bias, blooms - blooms.mT)


def test_the_plain_configuration_is_gpt2():
    torch.manual_seed(0)
    sizes = {"vocab_size": 40, "n_positions": 8, "n_embd": 16, "n_layer": 2, "n_head": 2}
    gpt2 = transformers.GPT2LMHeadModel(transformers.GPT2Config(**sizes)).eval()
    with torch.no_grad():
        for weight in gpt2.parameters():
            weight += 0.2 * torch.randn_like(weight)
    btlm = BTLMLMHeadModel(BTLMConfig(**sizes)).eval()
    btlm.load_state_dict(gpt2.state_dict())
    ids, mask = torch.randint(40, (2, 8)), torch.ones(2, 8).long()
    mask[0, 2:4] = 0
    found, expected = (model(ids, attention_mask=mask, labels=ids) for model in (btlm, gpt2))
    torch.testing.assert_close((found.logits, found.loss), (expected.logits, expected.loss))
