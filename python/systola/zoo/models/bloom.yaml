# The sizes of bigscience/bloom-7b1.
format: 1
description: BLOOM 7.1B
task: causal-lm
architecture: bloom
batch: 1
sequence: 2048
learning-rate: 1.2e-4
config:
  vocab_size: 250880
  hidden_size: 4096
  n_layer: 30
  n_head: 32
tiny:
  batch: 2
  sequence: 8
  config:
    vocab_size: 96
    hidden_size: 32
    n_layer: 2
    n_head: 4
