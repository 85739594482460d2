# The sizes of openai-community/gpt2.
format: 1
description: GPT-2 small
task: causal-lm
architecture: gpt2
batch: 4
sequence: 256
config:
  vocab_size: 50257
  n_positions: 1024
  n_embd: 768
  n_layer: 12
  n_head: 12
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
