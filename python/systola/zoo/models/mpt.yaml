# The sizes of mosaicml/mpt-7b.
format: 1
description: MPT 7B
task: causal-lm
architecture: mpt
batch: 1
sequence: 2048
config:
  vocab_size: 50432
  d_model: 4096
  n_layers: 32
  n_heads: 32
  max_seq_len: 2048
tiny:
  batch: 2
  sequence: 8
  config:
    vocab_size: 96
    d_model: 32
    n_layers: 2
    n_heads: 4
    max_seq_len: 64
