# The sizes of cerebras/Cerebras-GPT-1.3B.
format: 1
description: GPT-3 XL, as Cerebras-GPT 1.3B
task: causal-lm
architecture: gpt2
batch: 1
sequence: 2048
learning-rate: 2e-4
config:
  vocab_size: 50257
  n_positions: 2048
  n_embd: 2048
  n_layer: 24
  n_head: 16
  activation_function: gelu
  attn_pdrop: 0.0
  embd_pdrop: 0.0
  resid_pdrop: 0.0
tiny:
  batch: 2
  sequence: 8
  config:
    vocab_size: 96
    n_positions: 64
    n_embd: 32
    n_layer: 2
    n_head: 4
    bos_token_id: 1
    eos_token_id: 2
