# The sizes of bigcode/starcoder.
format: 1
description: StarCoder 15.5B
task: causal-lm
architecture: gpt_bigcode
batch: 1
sequence: 2048
config:
  vocab_size: 49152
  n_positions: 8192
  n_embd: 6144
  n_layer: 40
  n_head: 48
  multi_query: true
  bos_token_id: 0
  eos_token_id: 0
tiny:
  batch: 2
  sequence: 8
  config:
    vocab_size: 96
    n_positions: 64
    n_embd: 32
    n_layer: 2
    n_head: 4
