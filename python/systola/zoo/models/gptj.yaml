# The sizes of EleutherAI/gpt-j-6b.
format: 1
description: GPT-J 6B
task: causal-lm
architecture: gptj
batch: 1
sequence: 2048
learning-rate: 1.2e-4
config:
  vocab_size: 50400
  n_positions: 2048
  n_embd: 4096
  n_layer: 28
  n_head: 16
  rotary_dim: 64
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
    rotary_dim: 4
