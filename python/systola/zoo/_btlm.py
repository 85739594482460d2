"""BTLM and JAIS: GPT-2 with muP's scales, ALiBi and SwiGLU. The names are their checkpoints'."""

import math
from typing import Any

import torch
import transformers
from huggingface_hub.dataclasses import strict
from torch import nn
from transformers import initialization as init
from transformers.activations import ACT2FN
from transformers.modeling_outputs import CausalLMOutput
from transformers.pytorch_utils import Conv1D

# As the first checkpoints of JAIS have them.
_OLD_NAMES = ("embeddings_scale", "scale_qk_dot_by_d", "width_scale")


@strict
class BTLMConfig(transformers.PreTrainedConfig):
    model_type = "btlm"
    attribute_map = {"max_position_embeddings": "n_positions"}  # noqa: RUF012

    vocab_size: int = 50257
    n_positions: int = 1024
    n_embd: int = 768
    n_layer: int = 12
    n_head: int = 12
    n_inner: int | None = None
    activation_function: str = "gelu_new"
    position_embedding_type: str = "learned"
    alibi_scaling: dict[str, Any] | None = None
    resid_pdrop: float | int = 0.1
    embd_pdrop: float | int = 0.1
    attn_pdrop: float | int = 0.1
    layer_norm_epsilon: float = 1e-5
    initializer_range: float = 0.02
    mup_embeddings_scale: float | int = 1.0
    mup_output_alpha: float | int = 1.0
    mup_width_scale: float | int = 1.0
    mup_scale_qk_dot_by_d: bool = False
    tie_word_embeddings: bool = True

    def __post_init__(self, **others: Any) -> None:
        for name in _OLD_NAMES:
            if name in others:
                setattr(self, f"mup_{name}", others[name])
        if self.n_embd % self.n_head:
            raise ValueError(f"n_embd, {self.n_embd}, is not a multiple of n_head, {self.n_head}")
        if self.position_embedding_type not in ("alibi", "learned"):
            raise ValueError("position_embedding_type is neither alibi nor learned")
        super().__post_init__(**others)


@strict
class JAISConfig(BTLMConfig):
    model_type = "jais"


def _slopes(heads: int) -> list[float]:
    """A geometric series for the largest power of two, and the heads beyond it fall in between."""
    whole = 1 << heads.bit_length() - 1
    steps = [*range(1, whole + 1), *(i + 0.5 for i in range(heads - whole))]
    return [2 ** (-8 * step / whole) for step in steps]


class _Alibi(nn.Module):
    def __init__(self, config: BTLMConfig) -> None:
        super().__init__()
        self.scaling = config.alibi_scaling or {}
        self.slopes = nn.Parameter(torch.empty(config.n_head, 1), requires_grad=False)

    def forward(self, distance: Any) -> Any:
        trained = self.scaling.get("train_seq_len") or len(distance)
        stretch = self.scaling.get("factor") or max(1, len(distance) / trained)
        return self.slopes.detach()[..., None] / -stretch * distance


class _Attention(nn.Module):
    def __init__(self, config: BTLMConfig) -> None:
        super().__init__()
        self.heads, self.dropout = config.n_head, config.attn_pdrop
        self.scale = (config.n_embd // config.n_head) ** (
            -1 if config.mup_scale_qk_dot_by_d else -0.5
        )
        self.c_attn = Conv1D(3 * config.n_embd, config.n_embd)
        self.c_proj = Conv1D(config.n_embd, config.n_embd)

    def forward(self, x: Any, bias: Any) -> Any:
        q, k, v = self.c_attn(x).unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        weights = (q @ k.mT * self.scale + bias).softmax(-1)
        mixed = nn.functional.dropout(weights, self.dropout, self.training) @ v
        return self.c_proj(mixed.transpose(1, 2).flatten(2))


class _FeedForward(nn.Module):
    def __init__(self, config: BTLMConfig) -> None:
        super().__init__()
        inner, gated = config.n_inner or 4 * config.n_embd, config.activation_function == "swiglu"
        self.activation = ACT2FN["silu" if gated else config.activation_function]
        self.c_fc = Conv1D(inner, config.n_embd)
        self.c_fc2 = Conv1D(inner, config.n_embd) if gated else None
        self.c_proj = Conv1D(config.n_embd, inner)

    def forward(self, x: Any) -> Any:
        if self.c_fc2 is None:
            return self.c_proj(self.activation(self.c_fc(x)))
        return self.c_proj(self.c_fc(x) * self.activation(self.c_fc2(x)))


class _Block(nn.Module):
    def __init__(self, config: BTLMConfig) -> None:
        super().__init__()
        self.ln_1 = nn.LayerNorm(config.n_embd, config.layer_norm_epsilon)
        self.attn = _Attention(config)
        self.ln_2 = nn.LayerNorm(config.n_embd, config.layer_norm_epsilon)
        self.mlp = _FeedForward(config)
        self.drop = nn.Dropout(config.resid_pdrop)

    def forward(self, x: Any, bias: Any) -> Any:
        x = x + self.drop(self.attn(self.ln_1(x), bias))
        return x + self.drop(self.mlp(self.ln_2(x)))


class _Decoder(nn.Module):
    def __init__(self, config: BTLMConfig) -> None:
        super().__init__()
        alibi = config.position_embedding_type == "alibi"
        self.scale = config.mup_embeddings_scale
        self.wte = nn.Embedding(config.vocab_size, config.n_embd)
        self.wpe = None if alibi else nn.Embedding(config.n_positions, config.n_embd)
        self.relative_pe = _Alibi(config) if alibi else None
        self.drop = nn.Dropout(config.embd_pdrop)
        self.h = nn.ModuleList(_Block(config) for _ in range(config.n_layer))
        self.ln_f = nn.LayerNorm(config.n_embd, config.layer_norm_epsilon)

    def forward(self, ids: Any, attention_mask: Any) -> Any:
        positions = torch.arange(ids.shape[1], device=ids.device)
        distance = positions[:, None] - positions
        x = self.wte(ids) if self.wpe is None else self.wte(ids) + self.wpe(positions)
        bias = x.new_zeros(()) if self.relative_pe is None else self.relative_pe(distance)
        visible = distance >= 0
        if attention_mask is not None:
            visible = visible & attention_mask[:, None, None, :].bool()
        bias = torch.where(visible, bias, torch.finfo(x.dtype).min / 2)
        x = self.drop(x * self.scale)
        for block in self.h:
            x = block(x, bias)
        return self.ln_f(x)


class BTLMLMHeadModel(transformers.PreTrainedModel):
    config_class: Any = BTLMConfig
    base_model_prefix = "transformer"
    _tied_weights_keys = {"lm_head.weight": "transformer.wte.weight"}  # noqa: RUF012

    def __init__(self, config: BTLMConfig) -> None:
        super().__init__(config)
        self.transformer = _Decoder(config)
        self.lm_head = nn.Linear(config.n_embd, config.vocab_size, bias=False)
        self.post_init()

    def get_input_embeddings(self) -> Any:
        return self.transformer.wte

    def _init_weights(self, module: Any) -> None:
        config = self.config
        hidden = config.initializer_range * math.sqrt(config.mup_width_scale)
        if isinstance(module, _Attention | _FeedForward):
            for name, layer in module.named_children():
                if isinstance(layer, Conv1D):
                    depth = 2 * config.n_layer if name == "c_proj" else 1
                    init.normal_(layer.weight, std=hidden / math.sqrt(depth))
                    init.zeros_(layer.bias)
        elif isinstance(module, _Alibi):
            init.copy_(module.slopes, torch.tensor(_slopes(config.n_head))[:, None])
        else:
            super()._init_weights(module)

    def forward(self, input_ids: Any, attention_mask: Any = None, labels: Any = None) -> Any:
        scale = self.config.mup_output_alpha * self.config.mup_width_scale
        logits = self.lm_head(self.transformer(input_ids, attention_mask)) * scale
        if labels is None:
            return CausalLMOutput(logits=logits)
        following = nn.functional.pad(labels[:, 1:], (0, 1), value=-100)
        loss = nn.functional.cross_entropy(logits.flatten(0, 1).float(), following.flatten())
        return CausalLMOutput(loss=loss, logits=logits)


class JAISLMHeadModel(BTLMLMHeadModel):
    config_class = JAISConfig
